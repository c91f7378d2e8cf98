package crashfs

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"

	"footfall/internal/vfs"
)

const sectorBytes = 512

type file struct {
	fs   *FS
	node *node
	path string
}

// shared reports whether data is the synced bytes themselves, and must be copied to change.
func (n *node) shared() bool {
	return len(n.data) > 0 && len(n.synced) > 0 && &n.data[0] == &n.synced[0]
}

func resized(data []byte, size int) []byte {
	out := make([]byte, size)
	copy(out, data)
	return out
}

func sector(data []byte, index int) []byte {
	return data[min(len(data), index*sectorBytes):min(len(data), (index+1)*sectorBytes)]
}

func (n *node) markDirty(from, until int) {
	if n.dirty == nil {
		n.dirty = map[int]bool{}
	}
	for s := from / sectorBytes; s*sectorBytes < until; s++ {
		n.dirty[s] = n.dirty[s] || from < len(n.synced) // true: it overwrites
	}
}

func (n *node) tornData(random *rand.Rand, keep float64) []byte {
	if len(n.dirty) == 0 && len(n.data) == len(n.synced) {
		return n.synced
	}
	size := len(n.synced)
	if random.Float64() < keep {
		size = len(n.data)
	} else if len(n.data) > size && random.IntN(2) == 0 {
		size += random.IntN(len(n.data) - size)
	}
	data := resized(n.synced, size)
	for _, s := range slices.Sorted(maps.Keys(n.dirty)) {
		part := sector(data, s)
		if random.Float64() < keep {
			copy(part, sector(n.data, s))
		} else if random.IntN(3) == 0 {
			if !n.dirty[s] {
				part = part[min(len(part), len(sector(n.synced, s))):]
			}
			for i := range part {
				part[i] = byte(random.Uint32())
			}
		}
	}
	return data
}

func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := copy(b, f.node.data[min(int64(len(f.node.data)), offset):])
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	if err := f.fs.before(Op{Path: f.path}); err != nil {
		return 0, pathError(f.path, err)
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n, from := f.node, int(offset)
	until, err := f.fs.grow(n, from+len(b))
	if n.shared() || until > len(n.data) {
		n.data = resized(n.data, max(until, len(n.data)))
	}
	n.markDirty(from, until)
	return copy(n.data[min(from, until):until], b), err
}

func (f *file) Truncate(size int64) error {
	if err := f.fs.before(Op{Path: f.path}); err != nil {
		return pathError(f.path, err)
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.fs.free += int64(max(0, len(f.node.data)-int(size)))
	room, err := f.fs.grow(f.node, int(size))
	if room != len(f.node.data) {
		f.node.data = resized(f.node.data, room)
	}
	return err
}

func (f *file) Allocate(size int64) error { return f.Truncate(size) }

func (f *file) Sync() error {
	err := f.fs.before(Op{Sync: true, Path: f.path})
	if errors.Is(err, ErrSkip) {
		return nil
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := f.node
	dirty := n.dirty
	if n.dirty = nil; err != nil {
		return pathError(f.path, err)
	}
	if len(dirty) > 0 || len(n.synced) != len(n.data) {
		n.synced = resized(n.synced, len(n.data))
		for s := range dirty {
			copy(sector(n.synced, s), sector(n.data, s))
		}
		if slices.Equal(n.data, n.synced) {
			n.data = n.synced
		}
	}
	return nil
}

// Advise can evict a whole clean file, which shows what the disk really holds.
func (f *file) Advise(offset, length int64, advice vfs.Advice) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if n := f.node; advice == vfs.Evict && offset+length == 0 && len(n.dirty) == 0 && len(n.data) == len(n.synced) {
		n.data = n.synced
	}
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *file) Send(w io.Writer, offset, length int64) (int64, error) {
	return io.CopyN(w, io.NewSectionReader(f, offset, length), length)
}

func (*file) Cached(int64) bool { return true }

func (*file) Close() error { return nil }
