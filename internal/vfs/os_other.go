//go:build !linux

package vfs

// Off Linux, Sync is that of os.File (F_FULLFSYNC on macOS), blocks are not
// reserved, and the page cache is left to itself.

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }

func (osFile) Advise(int64, int64, Advice) {}

func (osFile) Cached(int64) bool { return true }
