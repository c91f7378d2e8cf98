// Package vfs is the only way that stored data reaches a file, so that tests
// can put a file system that loses power in its place.
package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"unsafe"
)

// FS is a file system. Nothing is durable until it is synced: a file's bytes
// and size by File.Sync, a name by SyncDir on its folder.
type FS interface {
	// Open opens a file to read.
	Open(path string) (File, error)
	// OpenWrite opens a file to read and write, creating it for its owner alone.
	OpenWrite(path string) (File, error)
	// Mkdir creates one folder, for its owner alone.
	Mkdir(path string) error
	// Remove deletes a file or a whole folder. A missing one is no error.
	Remove(path string) error
	Rename(from, to string) error
	// List returns a folder's entries by name. A missing folder has none.
	List(dir string) ([]Entry, error)
	SyncDir(dir string) error
	// Lock holds a folder until it is closed or the process ends, or returns ErrLocked.
	Lock(dir string) (io.Closer, error)
	// Space returns the free and the total bytes of the disk under dir.
	Space(dir string) (free, total int64, err error)
}

// ErrLocked means that another process holds the folder.
var ErrLocked = errors.New("in use by another process")

// Entry is a name in a folder.
type Entry struct {
	Name string
	Size int64
	Dir  bool
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate grows an empty file to size and reserves its blocks.
	Allocate(size int64) error
	// Sync makes bytes and size durable. After a failure the kernel counts the
	// pages as clean, so a second call proves nothing.
	Sync() error
	// Send copies a range to w, by sendfile where w can. One call at a time.
	Send(w io.Writer, offset, length int64) (int64, error)
	// Advise hints at the use of a range; length zero means up to the end.
	Advise(offset, length int64, advice Advice)
	// Cached reports whether the byte at offset is in the page cache.
	Cached(offset int64) bool
}

// Advice is a hint to the page cache.
type Advice int

// The hints.
const (
	Prefetch    Advice = iota // read the range in
	Evict                     // drop its clean pages
	NoReadahead               // read only what this handle asks for
	WriteBack                 // start writing its dirty pages, without waiting
	Direct                    // write past the cache from now on; takes buffers from Aligned, and whole pages
	Buffered                  // undo Direct
)

// Aligned returns buf, or a copy, with room for size bytes from a page boundary.
func Aligned(buf []byte, size int) []byte {
	const page = 4096
	past := func(b []byte) int { return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % page) }
	if cap(buf) >= size && past(buf) == 0 {
		return buf
	}
	room := make([]byte, max(size, cap(buf))+page)
	return append(room[(page-past(room))%page:][:0], buf...)
}

// ReadFile returns a whole file.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}

// WriteFile replaces a file atomically and durably.
func WriteFile(fsys FS, path string, data []byte) error {
	return Replace(fsys, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Replace is WriteFile for contents that fill streams.
func Replace(fsys FS, path string, fill func(io.Writer) error) error {
	temp := path + ".tmp"
	f, err := fsys.OpenWrite(temp)
	if err != nil {
		return err
	}
	if err = f.Truncate(0); err == nil {
		err = fill(io.NewOffsetWriter(f, 0))
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, fsys.Remove(temp))
	}
	if err := fsys.Rename(temp, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// MkdirAll creates a folder and its missing parents, and syncs nothing.
func MkdirAll(fsys FS, path string) error {
	err := fsys.Mkdir(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// MkdirSynced is MkdirAll that also makes the whole path durable, whoever made
// it. It stops at a folder that may not be read, which was there before.
func MkdirSynced(fsys FS, path string) error {
	path, err := filepath.Abs(path)
	if err == nil {
		err = MkdirAll(fsys, path)
	}
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		err = fsys.SyncDir(filepath.Dir(path))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) { // EINVAL: a read-only kind of root
			return nil
		}
	}
	return err
}

// Floor is the free space to leave on a disk: the configured bytes, or else
// 512 MiB or an eighth of the disk, whichever is less.
func Floor(configured, total int64) int64 { return cmp.Or(configured, min(512<<20, total/8)) }
