package vfs

import (
	"errors"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (f osFile) Sync() error {
	if err := unix.Fdatasync(f.fd); err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

func (f osFile) Allocate(size int64) error {
	err := unix.Fallocate(f.fd, 0, 0, size)
	if errors.Is(err, unix.EOPNOTSUPP) { // ZFS and older NFS
		return f.Truncate(size)
	} else if err != nil {
		return &fs.PathError{Op: "fallocate", Path: f.Name(), Err: err}
	}
	return nil
}

// Advise ignores errors: a hint that is not taken costs only speed.
func (f osFile) Advise(offset, length int64, advice Advice) {
	switch advice {
	case Prefetch:
		// The kernel cuts each request to the device's readahead size.
		const step = 128 << 10
		for at := offset; at < offset+length; at += step {
			_ = unix.Fadvise(f.fd, at, step, unix.FADV_WILLNEED)
		}
	case Evict:
		_ = unix.Fadvise(f.fd, offset, length, unix.FADV_DONTNEED)
	case NoReadahead:
		_ = unix.Fadvise(f.fd, offset, length, unix.FADV_RANDOM)
	case Direct:
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT)
	case Buffered:
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, 0)
	case WriteBack:
		_ = unix.SyncFileRange(f.fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
	}
}

func (f osFile) Cached(offset int64) bool {
	page := unix.Getpagesize()
	mapped, err := unix.Mmap(f.fd, offset-offset%int64(page), page, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return true
	}
	defer func() { _ = unix.Munmap(mapped) }()
	var resident byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapped[0])), uintptr(page), uintptr(unsafe.Pointer(&resident)))
	return errno != 0 || resident&1 == 1
}
