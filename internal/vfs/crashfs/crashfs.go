// Package crashfs is a file system in memory that can lose power.
//
// It keeps what the page cache holds apart from what the disk does. At a power
// loss each unsynced name is kept or not, each unsynced sector is old, new or
// garbage, and a file's size is anywhere between the synced and the current one.
// It makes one promise that file systems rely on too: appending to a sector
// does not destroy the synced bytes before the old end of the file.
package crashfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"footfall/internal/vfs"
)

// Op is an operation that changes something.
type Op struct {
	Sync bool
	Path string
}

// ErrSkip from a hook turns a sync into one that succeeds and does nothing.
var ErrSkip = errors.New("skip this sync")

// FS implements vfs.FS. Paths are absolute.
type FS struct {
	// Before, if set, runs ahead of each Op with no lock held. An error fails the
	// operation; a failed sync leaves its pages clean and unwritten, as Linux does.
	Before func(Op) error

	mu     sync.Mutex
	root   *node
	free   int64
	locked map[*node]bool
}

const capacityBytes = 1 << 40

// node is a folder if it has names, else a file.
type node struct {
	names, syncedNames map[string]*node
	data, synced       []byte
	dirty              map[int]bool // sectors
}

func newDir() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

// New returns an empty file system.
func New() *FS { return &FS{root: newDir(), free: capacityBytes} }

// SetFree sets how much files may grow; a negative number lifts the bound.
func (f *FS) SetFree(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.free = bytes; bytes < 0 {
		f.free = capacityBytes
	}
}

// Clone returns what a killed process leaves: everything, synced or not.
func (f *FS) Clone() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*node]*node{}
	var clone func(*node) *node
	cloneNames := func(names map[string]*node) map[string]*node {
		names = maps.Clone(names)
		for name, child := range names {
			names[name] = clone(child)
		}
		return names
	}
	clone = func(n *node) *node {
		if copies[n] == nil {
			// synced is never changed in place, so it can be shared.
			c := &node{data: n.data, synced: n.synced, dirty: maps.Clone(n.dirty)}
			if !n.shared() {
				c.data = slices.Clone(n.data)
			}
			copies[n], c.names, c.syncedNames = c, cloneNames(n.names), cloneNames(n.syncedNames)
		}
		return copies[n]
	}
	return &FS{root: clone(f.root), free: capacityBytes}
}

// PowerLoss returns one of the things that the disk may hold after a power cut.
func (f *FS) PowerLoss(random *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Some cuts keep nearly everything, some nearly nothing.
	keep := []float64{0, 0.5, 0.9}[random.IntN(3)]
	return &FS{root: f.root.afterPowerLoss(random, keep), free: capacityBytes}
}

func (n *node) afterPowerLoss(random *rand.Rand, keep float64) *node {
	if n.names == nil {
		data := n.tornData(random, keep)
		return &node{data: data, synced: data}
	}
	dir := newDir()
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.names)), maps.Keys(n.syncedNames))
	slices.Sort(names)
	kept := map[*node]bool{} // by file, so that a rename happens whole or not at all
	for _, name := range slices.Compact(names) {
		child := n.syncedNames[name]
		subject := cmp.Or(n.names[name], child)
		if _, decided := kept[subject]; !decided {
			kept[subject] = random.Float64() < keep
		}
		if kept[subject] {
			child = n.names[name]
		}
		if child != nil {
			dir.names[name] = child.afterPowerLoss(random, keep)
		}
	}
	dir.syncedNames = maps.Clone(dir.names)
	return dir
}

func (f *FS) before(op Op) error {
	if f.Before == nil {
		return nil
	}
	return f.Before(op)
}

func pathError(path string, err error) error {
	return &fs.PathError{Op: "crashfs", Path: path, Err: err}
}

func (f *FS) find(path string) *node {
	n := f.root
	for part := range strings.SplitSeq(path, "/") {
		if part != "" && n != nil {
			n = n.names[part]
		}
	}
	return n
}

// change runs edit on the folder that holds path, with its last name.
func (f *FS) change(path string, edit func(dir *node, name string) error) error {
	err := f.before(Op{Path: path})
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if dir := f.find(filepath.Dir(path)); dir == nil || dir.names == nil {
			err = fs.ErrNotExist
		} else {
			err = edit(dir, filepath.Base(path))
		}
	}
	if err != nil {
		return pathError(path, err)
	}
	return nil
}

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(path)
	if n == nil {
		return nil, pathError(path, fs.ErrNotExist)
	}
	return &file{fs: f, node: n, path: path}, nil
}

// OpenWrite implements vfs.FS.
func (f *FS) OpenWrite(path string) (vfs.File, error) {
	if file, err := f.Open(path); err == nil {
		return file, nil
	}
	if err := f.change(path, func(dir *node, name string) error {
		dir.names[name] = &node{}
		return nil
	}); err != nil {
		return nil, err
	}
	return f.Open(path)
}

// Mkdir implements vfs.FS.
func (f *FS) Mkdir(path string) error {
	return f.change(path, func(dir *node, name string) error {
		if dir.names[name] != nil {
			return fs.ErrExist
		}
		dir.names[name] = newDir()
		return nil
	})
}

// Remove implements vfs.FS.
func (f *FS) Remove(path string) error {
	err := f.change(path, func(dir *node, name string) error {
		if n := dir.names[name]; n != nil {
			f.free += int64(len(n.data))
		}
		delete(dir.names, name)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Rename implements vfs.FS. A crash cannot leave the file under neither name.
func (f *FS) Rename(from, to string) error {
	return f.change(from, func(dir *node, name string) error {
		n, target := dir.names[name], f.find(filepath.Dir(to))
		if n == nil || target == nil {
			return fs.ErrNotExist
		}
		delete(dir.names, name)
		if target.names[filepath.Base(to)] = n; target != dir {
			target.syncedNames[filepath.Base(to)] = n
		}
		return nil
	})
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]vfs.Entry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var entries []vfs.Entry
	if n := f.find(dir); n != nil {
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			entries = append(entries, vfs.Entry{Name: name, Size: int64(len(n.names[name].data)), Dir: n.names[name].names != nil})
		}
	}
	return entries, nil
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	if err := f.before(Op{Sync: true, Path: dir}); errors.Is(err, ErrSkip) {
		return nil
	} else if err != nil {
		return pathError(dir, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(dir)
	if n == nil {
		return pathError(dir, fs.ErrNotExist)
	}
	n.syncedNames = maps.Clone(n.names)
	return nil
}

type closerFunc func() error

func (c closerFunc) Close() error { return c() }

// Lock implements vfs.FS.
func (f *FS) Lock(dir string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(dir)
	if f.locked[n] {
		return nil, vfs.ErrLocked
	} else if f.locked == nil {
		f.locked = map[*node]bool{}
	}
	f.locked[n] = true
	return closerFunc(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.locked, n)
		return nil
	}), nil
}

// Space implements vfs.FS.
func (f *FS) Space(string) (free, total int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.free, math.MaxInt64, nil
}

// grow takes space for a file to reach size, and returns the size that there is room for.
func (f *FS) grow(n *node, size int) (int, error) {
	more := min(int64(max(0, size-len(n.data))), f.free)
	if f.free -= more; len(n.data)+int(more) < size {
		return len(n.data) + int(more), syscall.ENOSPC
	}
	return size, nil
}
