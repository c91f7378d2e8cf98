package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"footfall/internal/vfs"
)

// The journal is one preallocated file used as a ring. A position counts the
// bytes written since the file was made, and lies at position % size. Each
// round is one frame, padded to whole sectors so that no later write can tear it.
const (
	journalName      = "journal"
	sectorBytes      = 4096
	frameMagic       = "\x00FFJ"
	frameHeaderBytes = 40
	// firstPosition follows the empty frame that a journal is made with. So one
	// with no frame of its generation is damaged or another's, and not just empty.
	firstPosition = sectorBytes
)

var le = binary.LittleEndian

type journal struct {
	file vfs.File
	journalMeta
	cutShort bool // the file is smaller than the manifest says
}

// frame is the header of one round in the journal.
type frame struct {
	position int64
	// synced is the position before which everything was durable when this
	// frame was written. It is the proof that tells damage from a torn tail.
	synced       int64
	payloadBytes int64
	payloadCRC   uint32
}

func paddedBytes(n int64) int64 { return (n + sectorBytes - 1) / sectorBytes * sectorBytes }

func (f frame) end() int64 { return f.position + paddedBytes(frameHeaderBytes+f.payloadBytes) }

// createJournal makes an empty journal. One that is synced after every write
// gains nothing from the page cache, and bypasses it where the file system can.
func createJournal(fsys vfs.FS, path string, size int64, direct bool) (*journal, error) {
	file, err := fsys.OpenWrite(path)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, journalMeta: journalMeta{Generation: randomID(), Bytes: size, ReplayFrom: firstPosition}}
	first := vfs.Aligned(make([]byte, frameHeaderBytes), sectorBytes)
	if direct {
		file.Advise(0, 0, vfs.Direct)
	}
	if err = file.Allocate(size); err == nil {
		err = j.write(first, 0, 0)
	}
	if errors.Is(err, syscall.EINVAL) {
		file.Advise(0, 0, vfs.Buffered)
		err = j.write(first, 0, 0)
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// write fills in the header at the front of buf, which is vfs.Aligned up to the
// end of its last sector, and writes the frame.
func (j *journal) write(buf []byte, position, synced int64) error {
	payload := buf[frameHeaderBytes:]
	h := le.AppendUint64(append(buf[:0], frameMagic...), j.Generation)
	h = le.AppendUint64(le.AppendUint64(h, uint64(position)), uint64(synced))
	h = le.AppendUint32(le.AppendUint32(h, uint32(len(payload))), checksum(payload))
	le.PutUint32(buf[len(h):], checksum(h))
	padded := buf[:paddedBytes(int64(len(buf)))]
	clear(padded[len(buf):])
	return j.wrapped(j.file.WriteAt, padded, position)
}

func (j *journal) wrapped(do func([]byte, int64) (int, error), buf []byte, position int64) error {
	for len(buf) > 0 {
		at := position % j.Bytes
		n, err := do(buf[:min(int64(len(buf)), j.Bytes-at)], at)
		if err != nil {
			return err
		}
		buf, position = buf[n:], position+int64(n)
	}
	return nil
}

// parseFrame accepts a header of this generation, from any lap.
func (j *journal) parseFrame(b []byte) (frame, bool) {
	if len(b) < frameHeaderBytes || string(b[:4]) != frameMagic || le.Uint32(b[36:]) != checksum(b[:36]) {
		return frame{}, false
	}
	if j.Generation == 0 { // a reader without a manifest takes the first that it meets
		j.Generation = le.Uint64(b[4:])
	}
	f := frame{int64(le.Uint64(b[12:])), int64(le.Uint64(b[20:])), int64(le.Uint32(b[28:])), le.Uint32(b[32:])}
	return f, le.Uint64(b[4:]) == j.Generation && f.position >= 0 && f.payloadBytes < j.Bytes
}

// payload reads a frame's entries over buf; it returns nil where they are not whole.
func (j *journal) payload(f frame, buf *[]byte) ([]byte, error) {
	*buf = slices.Grow((*buf)[:0], int(f.payloadBytes)+1)[:f.payloadBytes]
	err := j.wrapped(salvage(j.file), *buf, f.position+frameHeaderBytes)
	if err == nil && checksum(*buf) != f.payloadCRC {
		return nil, nil
	}
	return *buf, err
}

// salvage returns a ReadAt that gives zeros, which fail every checksum, for
// sectors that are unreadable or past the end.
func salvage(r io.ReaderAt) func([]byte, int64) (int, error) {
	return func(buf []byte, offset int64) (int, error) {
		done, err := r.ReadAt(buf, offset)
		for errors.Is(err, syscall.EIO) {
			bad := min(len(buf)-done, int(sectorBytes-(offset+int64(done))%sectorBytes))
			clear(buf[done : done+bad])
			var n int
			n, err = r.ReadAt(buf[done+bad:], offset+int64(done+bad))
			done += bad + n
		}
		if errors.Is(err, io.EOF) {
			clear(buf[done:])
			return len(buf), nil
		}
		return done, err
	}
}

// headers finds every frame header, in order. It looks at
// each sector, since a chain of lengths would end at the first damage.
func (j *journal) headers() ([]frame, error) {
	var frames []frame
	buf := make([]byte, min(j.Bytes, 1<<20))
	for at := int64(0); at < j.Bytes; at += int64(len(buf)) {
		n, err := salvage(j.file)(buf, at)
		if err != nil {
			return nil, err
		}
		for sector := range slices.Chunk(buf[:n], sectorBytes) {
			if f, ok := j.parseFrame(sector); ok {
				frames = append(frames, f)
			}
		}
	}
	slices.SortFunc(frames, func(a, b frame) int { return int(a.position - b.position) })
	return frames, nil
}

// scan returns the frames to replay and the damage between them. A bad stretch
// that a later frame proves to have been synced is damage, and the frames after
// it count. Any other is the torn tail, which nobody was told is durable.
func (j *journal) scan(path string) (whole []frame, faults []Fault, err error) {
	frames, err := j.headers()
	if err != nil {
		return nil, nil, err
	}
	if len(frames) == 0 {
		return nil, []Fault{{File: path, Cause: "it holds no round of the run that the manifest names"}}, nil
	}
	frames = slices.DeleteFunc(frames, func(f frame) bool { return f.position < j.ReplayFrom })
	proven := int64(0)
	for _, f := range frames {
		proven = max(proven, f.synced)
	}
	var buf []byte
	next := j.ReplayFrom
	lost := func(until int64) {
		faults = append(faults, Fault{File: path, Position: next % j.Bytes,
			Cause: fmt.Sprintf("%d bytes of synced rounds are unreadable", until-next)})
	}
	for _, f := range frames {
		if f.position > max(next, proven) {
			break
		}
		payload, err := j.payload(f, &buf)
		if err != nil {
			return nil, nil, err
		} else if payload == nil {
			continue
		}
		if f.position > next {
			lost(f.position)
		}
		whole, next = append(whole, f), f.end()
	}
	if next < proven {
		lost(proven)
	}
	return whole, faults, nil
}

// openJournal opens and scans the journal that a manifest names. It returns a
// nil journal where there is none.
func openJournal(fsys vfs.FS, path string, m *manifest) (*journal, []frame, []Fault, error) {
	if m.Journal == nil {
		// A crash can leave the last run's journal, or an empty new one.
		j, frames, err := unnamedJournal(fsys, path)
		if j == nil {
			return nil, nil, nil, err
		}
		var faults []Fault
		if j.Generation != m.LastGeneration && slices.ContainsFunc(frames, func(f frame) bool { return f.payloadBytes > 0 }) {
			faults = []Fault{{File: path, Cause: "it is of a later run than the manifest, and its events are not replayed"}}
		}
		return nil, nil, faults, j.file.Close()
	}
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, []Fault{{File: path, Cause: "the file is missing, with any events that were only in it"}}, nil
	} else if err != nil {
		return nil, nil, nil, err
	}
	j := &journal{file: file, journalMeta: *m.Journal}
	frames, faults, scanErr := j.scan(path)
	size, err := file.Size()
	if err := errors.Join(scanErr, err); err != nil {
		return nil, nil, nil, errors.Join(err, file.Close())
	}
	if j.cutShort = size < j.Bytes; j.cutShort {
		faults = append(faults, Fault{File: path, Position: size, Cause: "the file is cut short"})
	}
	return j, frames, faults, nil
}

// unnamedJournal opens a journal that no manifest describes, if there is one.
func unnamedJournal(fsys vfs.FS, path string) (*journal, []frame, error) {
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	j := &journal{file: file}
	var frames []frame
	if j.Bytes, err = file.Size(); err == nil {
		frames, err = j.headers()
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return j, frames, nil
}
