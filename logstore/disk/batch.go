package disk

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const pageBytes = 8 << 10

type page = [pageBytes]byte

// pagePool recycles the memory of batches. With fixed pages a growing batch is
// never copied and leaves no garbage, so inUse is what batches really cost.
type pagePool struct {
	free  sync.Pool
	inUse atomic.Int64 // bytes
}

func (p *pagePool) get() *page {
	p.inUse.Add(pageBytes)
	if pg, ok := p.free.Get().(*page); ok {
		return pg
	}
	return new(page)
}

// release takes back the pages of a batch that nobody can reach any more.
func (p *pagePool) release(b *batch) {
	p.inUse.Add(-int64(len(b.pages)) * pageBytes)
	for _, pg := range b.pages {
		p.free.Put(pg)
	}
}

// batch is a partition's newest events, with consecutive offsets: durable in
// the journal, readable, and not yet in a segment.
type batch struct {
	first         int64
	ends          []int32 // where each line ends
	pages         []*page
	maxReceivedMs int64
	opened        time.Time
	closed        bool // it takes no more events and waits to be sealed
}

func (b *batch) next() int64 { return b.first + int64(len(b.ends)) }

// bytesBefore is where the line at an offset starts.
func (b *batch) bytesBefore(offset int64) int {
	if offset == b.first {
		return 0
	}
	return int(b.ends[offset-b.first-1])
}

func (b *batch) bytes() int { return b.bytesBefore(b.next()) }

func (b *batch) add(line []byte, receivedMs int64, pool *pagePool) {
	size := b.bytes()
	for len(line) > 0 {
		if size == len(b.pages)*pageBytes {
			b.pages = append(b.pages, pool.get())
		}
		n := copy(b.pages[size/pageBytes][size%pageBytes:], line)
		line, size = line[n:], size+n
	}
	b.ends = append(b.ends, int32(size))
	b.maxReceivedMs = max(b.maxReceivedMs, receivedMs)
}

// parts returns all of the lines where they lie.
func (b *batch) parts() [][]byte {
	parts := make([][]byte, len(b.pages))
	for i, pg := range b.pages {
		parts[i] = pg[:min(pageBytes, b.bytes()-i*pageBytes)]
	}
	return parts
}

// appendLines appends the events from one offset up to another.
func (b *batch) appendLines(dst []byte, from, until int64) []byte {
	at, end := b.bytesBefore(from), b.bytesBefore(until)
	dst = slices.Grow(dst, end-at)
	for at < end {
		part := b.pages[at/pageBytes][at%pageBytes:]
		part = part[:min(len(part), end-at)]
		dst, at = append(dst, part...), at+len(part)
	}
	return dst
}
