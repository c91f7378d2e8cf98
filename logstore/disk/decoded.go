package disk

import (
	"slices"
	"sync"
	"time"
)

const (
	maxDecodedBytes = 48 << 20
	decodedLife     = 2 * time.Second
)

// decodedBatches holds batches that a reader is part of the way through, for a
// moment. Without it, reading a hundred events at a time would decompress each
// batch forty times.
type decodedBatches struct {
	mu      sync.Mutex
	batches map[batchKey]decodedBatch
	bytes   int
}

type batchKey struct {
	partitionID uint32
	first       int64
}

type decodedBatch struct {
	raw      []byte // never changed
	lastUsed time.Time
}

func (d *decodedBatches) get(key batchKey) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.batches[key].raw
}

// used keeps a batch that has more to read, and drops one that has none. When
// full it takes no more: readers go round the partitions, so evicting the
// oldest would lose each batch just before its turn.
func (d *decodedBatches) used(key batchKey, raw []byte, more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	b, held := d.batches[key]
	switch {
	case !more:
		d.bytes -= len(b.raw)
		delete(d.batches, key)
	case held:
		d.batches[key] = decodedBatch{b.raw, time.Now()}
	case d.bytes+len(raw) <= maxDecodedBytes:
		if d.batches == nil {
			d.batches = map[batchKey]decodedBatch{}
		}
		d.batches[key], d.bytes = decodedBatch{slices.Clone(raw), time.Now()}, d.bytes+len(raw)
	}
}

func (d *decodedBatches) forgetUnused() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, b := range d.batches {
		if time.Since(b.lastUsed) > decodedLife {
			d.bytes -= len(b.raw)
			delete(d.batches, key)
		}
	}
}
