package proc

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Evict drops a file from the page cache, as a reboot would.
func Evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}

// Cached counts the pages that hold bytes from to to of a file, and how many of
// them are in the page cache.
func Cached(path string, from, to int64) (cached, pages int, err error) {
	if from >= to {
		return 0, 0, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	page := int64(os.Getpagesize())
	from -= from % page
	mapped, err := unix.Mmap(int(file.Fd()), from, int(to-from), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = unix.Munmap(mapped) }()
	states := make([]byte, (to-from+page-1)/page)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&states[0])))
	if errno != 0 {
		return 0, 0, errno
	}
	for _, state := range states {
		cached += int(state & 1)
	}
	return cached, len(states), nil
}
