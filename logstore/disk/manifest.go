package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// formatVersion covers every file of the data folder that the log owns.
const formatVersion = 1

// manifest is the commit point for all but events: which topics exist, how far
// the segments are synced, and where replay starts. Once saved it is immutable.
type manifest struct {
	Sequence uint64 `json:"sequence"`
	LogID    string `json:"log_id"`
	KeySeed  uint64 `json:"key_seed"`
	// Journal is nil after a clean shutdown.
	Journal         *journalMeta `json:"journal,omitempty"`
	LastGeneration  uint64       `json:"last_generation,omitempty"`
	LastPartitionID uint32       `json:"last_partition_id"`
	Topics          []topicMeta  `json:"topics"`
	// Trash names deleted topics whose folders may still exist.
	Trash []string `json:"trash,omitempty"`
	// TierOwner is set once the log has had a tier, and tells this data folder
	// from those restored from it. TierTrash then names deleted topics that may
	// still have objects there.
	TierOwner uint64 `json:"tier_owner,omitempty"`
	// TierGuest is a restored folder that has not taken its tier over.
	TierGuest bool     `json:"tier_guest,omitempty"`
	TierTrash []string `json:"tier_trash,omitempty"`

	Keys  []dupkeys.Run     `json:"keys,omitempty"`
	State map[string][]byte `json:"state,omitempty"`
}

type journalMeta struct {
	Generation uint64 `json:"generation"`
	Bytes      int64  `json:"bytes"`
	ReplayFrom int64  `json:"replay_from"`
}

type topicMeta struct {
	Name       string               `json:"name"`
	Config     logstore.TopicConfig `json:"config"`
	Partitions []partitionMeta      `json:"partitions"`
}

type partitionMeta struct {
	// ID names the partition in the journal, and is never used again.
	ID uint32 `json:"id"`
	// Epochs has an entry for the creation and for each later run that appended.
	// A restore from a copy cannot be told from a restart, so every start counts.
	Epochs []epoch `json:"epochs"`
	Start  int64   `json:"start,omitempty"`
	// LocalFrom is the offset before which segments are only in the tier.
	LocalFrom int64 `json:"local_from,omitempty"`
	Head      head  `json:"head"`
	// Gaps are offsets that a repair gave up. Any other hole is damage.
	Gaps []offsetRange `json:"gaps,omitempty"`
}

type epoch struct {
	ID    uint64 `json:"id"`
	First int64  `json:"first"`
}

// head is how far a partition's segments are synced: the offsets before Next,
// which end after Bytes of the segment that starts at Segment.
type head struct {
	Next    int64 `json:"next,omitempty"`
	Segment int64 `json:"segment,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
}

// randomID is never zero, and small enough for a JSON number in any language.
func randomID() uint64 { return rand.Uint64N(1<<48-1) + 1 }

func newManifest() *manifest {
	return &manifest{LogID: fmt.Sprintf("%016x", rand.Uint64()), KeySeed: randomID()}
}

// clone copies what edits change in place; they replace the other slices whole.
func (m *manifest) clone() *manifest {
	c := *m
	c.Topics = slices.Clone(m.Topics)
	for i := range c.Topics {
		c.Topics[i].Partitions = slices.Clone(c.Topics[i].Partitions)
	}
	return &c
}

func (m *manifest) topic(name string) *topicMeta {
	for i := range m.Topics {
		if m.Topics[i].Name == name {
			return &m.Topics[i]
		}
	}
	return nil
}

// partitions yields each partition for editing.
func (m *manifest) partitions(yield func(*partitionMeta) bool) {
	for _, t := range m.Topics {
		for i := range t.Partitions {
			if !yield(&t.Partitions[i]) {
				return
			}
		}
	}
}

// grow adds empty partitions up to count.
func (m *manifest) grow(t *topicMeta, count int) {
	created := []epoch{{ID: randomID()}}
	for len(t.Partitions) < count {
		m.LastPartitionID++
		t.Partitions = append(t.Partitions, partitionMeta{ID: m.LastPartitionID, Epochs: created})
	}
	t.Config.Partitions = len(t.Partitions)
}

func checksum(b []byte) uint32 { return extendChecksum(0, b) }

func extendChecksum(crc uint32, b []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), b)
}

// manifestSpareBytes pads a manifest that has outgrown its file, so that most
// saves need no new blocks.
const manifestSpareBytes = 8 << 10

func (m *manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	line := fmt.Appendf(nil, "footfall-log %d %s", formatVersion, body)
	return fmt.Appendf(nil, "%08x %s\n", checksum(line), line), err
}

var errNewerFormat = errors.New("a newer Footfall wrote this data folder: run that version or a later one")

func decodeManifest(data []byte) (*manifest, error) {
	data, padding, _ := bytes.Cut(data, []byte{'\n'})
	crc, line, _ := bytes.Cut(data, []byte{' '})
	fields := bytes.SplitN(line, []byte{' '}, 3)
	if string(crc) != fmt.Sprintf("%08x", checksum(line)) || len(fields) != 3 ||
		len(bytes.TrimLeft(padding, "\n")) > 0 {
		return nil, errChecksum
	}
	if version := string(fields[1]); version != fmt.Sprint(formatVersion) {
		return nil, fmt.Errorf("format version %s: %w", version, errNewerFormat)
	}
	m := &manifest{}
	return m, json.Unmarshal(fields[2], m)
}

// manifestFiles keeps two copies and overwrites them in place, one after the
// other. So one is always whole, damage to one costs nothing, and retention
// can go on when the disk has no room for a temporary file.
type manifestFiles struct {
	fs  vfs.FS
	dir string
	// stale is the copy to write first: the other one is known to be durable.
	stale int
	// closed is set once the folder is no longer ours.
	closed bool
}

func (f *manifestFiles) path(index int) string {
	return filepath.Join(f.dir, fmt.Sprintf("manifest.%d", index))
}

// load returns the newest whole copy, or nil, and what is wrong with each.
func (f *manifestFiles) load() (newest *manifest, faults [2]error) {
	for i := range faults {
		var m *manifest
		data, err := vfs.ReadFile(f.fs, f.path(i))
		if err == nil {
			m, err = decodeManifest(data)
		}
		if faults[i] = err; err == nil && (newest == nil || m.Sequence >= newest.Sequence) {
			newest, f.stale = m, 1-i
		}
	}
	return newest, faults
}

// settle makes load see what the disk holds. A killed process can leave a copy
// that is only in the page cache, and a failed sync one that never leaves it.
func (f *manifestFiles) settle() error {
	for i := range 2 {
		file, err := f.fs.Open(f.path(i))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		err = file.Sync()
		file.Advise(0, 0, vfs.Evict)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// save writes both copies. The manifest counts from the first on, even if the
// second fails.
func (f *manifestFiles) save(m *manifest) (saved bool, err error) {
	data, err := m.encode()
	for n := 0; n < 2 && err == nil; n++ {
		if err = f.write(f.path(f.stale), data); err == nil {
			saved, f.stale = true, 1-f.stale
		}
	}
	return saved, err
}

func (f *manifestFiles) write(path string, data []byte) error {
	file, err := f.fs.OpenWrite(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Size()
	if err != nil {
		return err
	}
	padding := int(size) - len(data)
	if padding < 0 {
		padding = manifestSpareBytes
	}
	if _, err := file.WriteAt(append(data, bytes.Repeat([]byte{'\n'}, padding)...), 0); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return syncError{err}
	}
	return nil
}
