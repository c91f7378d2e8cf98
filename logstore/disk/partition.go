package disk

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
)

type partition struct {
	id          uint32
	topic       string
	number      int
	prefix, dir string
	deleted     atomic.Bool

	// Under Log.mu.
	assigned  int64  // the offset that the next event gets
	lastRound *round // the newest round that has one of its events

	// Under Log.view. Segments come before batches, and only the last batch is open.
	meta     *partitionMeta
	limits   limits
	end      int64
	segments []segment
	batches  []*batch
	// activeSince is zero unless the last segment takes more batches. Changing
	// it, or a local segment, needs files too.
	activeSince time.Time

	// files is held to change the partition's files.
	files sync.Mutex
	dirty dirty
}

// dirty is what the next checkpoint must sync. Files stay open until then:
// the kernel can forget a failed write to a file that nobody has open.
type dirty struct {
	files map[string]vfs.File // by path
	dirs  []string
}

// open returns the handle to write a file with. It needs partition.files.
func (d *dirty) open(fsys vfs.FS, path string) (vfs.File, error) {
	if file := d.files[path]; file != nil {
		return file, nil
	}
	file, err := fsys.OpenWrite(path)
	if err != nil {
		return nil, err
	}
	if d.files == nil {
		d.files = map[string]vfs.File{}
	}
	d.files[path] = file
	return file, nil
}

// drop lets go of a file that needs no sync.
func (d *dirty) drop(path string) {
	if file := d.files[path]; file != nil {
		_ = file.Close()
		delete(d.files, path)
	}
}

func (p *partition) takeDirty() dirty {
	d := p.dirty
	p.dirty = dirty{}
	return d
}

func (d dirty) close() {
	for _, f := range d.files {
		_ = f.Close() // it is synced, or the journal has its events
	}
}

// The methods below need Log.view.

func (p *partition) position(offset int64) logstore.Position { return p.meta.position(offset) }

// fits reports whether this partition's history led to a position.
func (p *partition) fits(at logstore.Position) bool {
	end := p.end
	for _, e := range slices.Backward(p.meta.Epochs) {
		if at.Epoch == 0 || at.Epoch == e.ID {
			return at.Offset >= 0 && at.Offset <= end
		}
		end = e.First
	}
	return false
}

// check says why nothing can be read from a position.
func (p *partition) check(at logstore.Position) error {
	switch {
	case p.deleted.Load():
		return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, p.topic)
	case !p.fits(at):
		return fmt.Errorf("%w: offset %d of %s/%d, which now holds %d up to %d",
			logstore.ErrStalePosition, at.Offset, p.topic, p.number, p.meta.Start, p.end)
	case at.Offset < p.meta.Start:
		return &logstore.ExpiredError{
			Topic: p.topic, Partition: p.number, Offset: at.Offset, Earliest: p.position(p.meta.Start)}
	}
	return nil
}

// sealedEnd is the offset from which events are in batches.
func (p *partition) sealedEnd() int64 {
	if len(p.batches) > 0 {
		return p.batches[0].first
	}
	return p.end
}

func (p *partition) openBatch() *batch {
	if n := len(p.batches); n > 0 && !p.batches[n-1].closed {
		return p.batches[n-1]
	}
	return nil
}

func (p *partition) hasClosedBatch() bool { return len(p.batches) > 0 && p.batches[0].closed }

func (p *partition) closeBatch() {
	if b := p.openBatch(); b != nil {
		b.closed = true
	}
}

func (p *partition) isActive(index int) bool {
	return index == len(p.segments)-1 && !p.activeSince.IsZero()
}

// segmentAt finds the segment that starts at an offset.
func (p *partition) segmentAt(first int64) (int, bool) {
	return slices.BinarySearchFunc(p.segments, first, func(s segment, first int64) int { return int(s.first - first) })
}

// tierOnly reports whether some of its events are nowhere but in the tier.
func (m *partitionMeta) tierOnly() bool { return m.LocalFrom > m.Start }

// epochsBefore returns the epochs up to that of the position at an offset.
func (m *partitionMeta) epochsBefore(offset int64) []epoch {
	kept := len(m.Epochs)
	for kept > 1 && m.Epochs[kept-1].First >= offset {
		kept--
	}
	return m.Epochs[:kept:kept]
}

// expired reports whether a segment file is due to be deleted.
func (m *partitionMeta) expired(s segment) bool { return s.first < max(m.Start, m.LocalFrom) }

// holdsLocally reports whether a segment file is kept, and was synced by the checkpoint.
func (m *partitionMeta) holdsLocally(s segment) bool {
	return !m.expired(s) && s.first < m.Head.Next
}

// position gives an offset the epoch in which the event before it was written.
func (m *partitionMeta) position(offset int64) logstore.Position {
	epochs := m.epochsBefore(offset)
	return logstore.Position{Epoch: epochs[len(epochs)-1].ID, Offset: offset}
}
