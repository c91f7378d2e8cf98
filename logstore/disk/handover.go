package disk

import (
	"errors"
	"io"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// Handover is what another backend needs, beside events and State, to go on in
// this log's place. It must be closed.
type Handover struct {
	Topics  map[string]TopicHandover
	KeySeed uint64
	// Keys are all duplicate keys, oldest first.
	Keys  []dupkeys.Run
	files []vfs.File
}

// TopicHandover is the part of a Handover for one topic.
type TopicHandover struct {
	// KeyScope is mixed into the topic's duplicate keys. It differs for each life of a topic.
	KeyScope uint32
	// Epochs lists for each partition its epochs, with the offset of their first event.
	Epochs [][]logstore.Position
}

// Handover makes a checkpoint and describes the log as of then.
func (l *Log) Handover() (*Handover, error) {
	h := &Handover{Topics: map[string]TopicHandover{}}
	var openErr error
	err := l.checkpoint(func(m *manifest) {
		h.KeySeed, h.Keys = m.KeySeed, m.Keys
		for _, t := range m.Topics {
			epochs := make([][]logstore.Position, len(t.Partitions))
			for i, p := range t.Partitions {
				for _, e := range p.Epochs {
					epochs[i] = append(epochs[i], logstore.Position{Epoch: e.ID, Offset: e.First})
				}
			}
			h.Topics[t.Name] = TopicHandover{t.Partitions[0].ID, epochs}
		}
		h.files, openErr = l.openKeyFiles(m.Keys)
	})
	if err = errors.Join(err, openErr); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// openKeyFiles opens the runs, so that a merge cannot take them away. Beside an
// error it returns those that it did open.
func (l *Log) openKeyFiles(runs []dupkeys.Run) (files []vfs.File, err error) {
	for _, run := range runs {
		f, err := l.fs.Open(l.path(keysDir, run.Name()))
		if err != nil {
			return files, err
		}
		files = append(files, f)
	}
	return files, nil
}

// KeyFile is the file of Keys[i].
func (h *Handover) KeyFile(i int) io.ReaderAt { return h.files[i] }

// Close releases the files.
func (h *Handover) Close() {
	for _, f := range h.files {
		_ = f.Close() // only read
	}
}
