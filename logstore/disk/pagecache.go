package disk

import (
	"context"

	"footfall/internal/vfs"
)

const (
	// tailBytes at the end of each partition belong in the page cache.
	tailBytes = 8 << 20
	// maxPrefetchBytes bounds what a start reads in, over all partitions.
	maxPrefetchBytes = 256 << 20
	maxColdReads     = 4
	// evictBehindBytes covers pages that a socket still held at the last eviction.
	evictBehindBytes = 16 << 20
)

// fetch runs read, which reads a range of a segment. History that is not in the
// page cache waits its turn, and evict then drops it again, so that a backfill
// cannot push out the tail. Pages that were already there are left alone.
func (l *Log) fetch(ctx context.Context, src *source, position, length int64, read func() error) (evict func(), _ error) {
	evict = func() {}
	file, end := src.file, position+length
	if file == nil || src.newerBytes+src.bytes-end < tailBytes || file.Cached(end-1) {
		return evict, read()
	}
	// Readahead would make the next batch look as if it had been there.
	file.Advise(0, 0, vfs.NoReadahead)
	evict = func() {
		const page = 4096
		from := max(0, position-evictBehindBytes)
		file.Advise(from, end-from+page-1, vfs.Evict)
	}
	l.metrics.coldReads.Inc()
	select {
	case l.coldReads <- struct{}{}:
	case <-ctx.Done():
		return evict, ctx.Err()
	}
	defer func() { <-l.coldReads }()
	return evict, read()
}

// prefetchTails asks for the newest stored bytes of each partition, so that
// readers who were following it do not wait for the disk after a reboot.
func (l *Log) prefetchTails() {
	partitions := l.catalog.Load().partitions
	for _, p := range partitions {
		left := min(tailBytes, maxPrefetchBytes/int64(len(partitions)))
		for i := len(p.segments) - 1; i >= 0 && left > 0 && p.segments[i].local; i-- {
			s := p.segments[i]
			if src, err := l.openSource(context.Background(), p, s); err == nil {
				src.file.Advise(max(0, s.bytes-left), min(s.bytes, left), vfs.Prefetch)
				src.index.(vfs.File).Advise(0, s.batches*headerBytes, vfs.Prefetch)
				src.close()
			}
			left -= s.bytes
		}
	}
}
