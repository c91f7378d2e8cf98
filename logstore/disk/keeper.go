package disk

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"footfall/internal/vfs"
)

// keeperTick is how often ages and free space are looked at.
const keeperTick = 500 * time.Millisecond

// keep does what is due by age or by space.
func (l *Log) keep(ctx context.Context) {
	ticker := time.NewTicker(keeperTick)
	defer ticker.Stop()
	var lastErr error
	for {
		// After a failure only the tick retries.
		wake := l.wakeKeeper
		if lastErr != nil {
			wake = nil
		}
		var err error
		select {
		case <-ctx.Done():
			return
		case <-l.failed:
			return
		case <-wake:
		case <-ticker.C:
			l.lastTickBytes.Store(l.tickBytes.Swap(0))
			l.closeAged()
			err = cmp.Or(l.expire(), l.emptyTrash())
			l.checkSpace()
			l.decoded.forgetUnused()
		}
		if l.checkpointDue() {
			err = cmp.Or(l.Checkpoint(ctx), err)
		}
		if err != nil && lastErr == nil {
			l.opts.Logger.Error("upkeep of the log failed and will be retried", "error", err)
		}
		lastErr = err
	}
}

// journalFilling needs mu.
func (l *Log) journalFilling() bool { return (l.head-l.tail)*100 >= l.journal.Bytes*checkpointPercent }

// checkpointDue also holds by age, so that a quiet log does not pin the journal.
func (l *Log) checkpointDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view.RLock()
	defer l.view.RUnlock()
	return l.journalFilling() ||
		!l.dirtySince.IsZero() && time.Since(l.dirtySince) >= l.opts.BatchAge
}

// closeAged closes the batches and segments that are past their age.
func (l *Log) closeAged() {
	var aged []*partition
	var local, tiered, pending int64
	l.view.Lock()
	for _, p := range l.catalog.Load().partitions {
		if b := p.openBatch(); b != nil && time.Since(b.opened) >= p.limits.batchAge {
			b.closed = true
		}
		if p.hasClosedBatch() {
			l.wakeSealer.signal()
		}
		if !p.activeSince.IsZero() && time.Since(p.activeSince) >= p.limits.segmentAge {
			aged = append(aged, p)
		}
		for i, s := range p.segments {
			if s.local {
				local += s.bytes
			}
			if s.tiered {
				tiered += s.bytes
			} else if l.tier != nil && !p.isActive(i) {
				pending += s.bytes
			}
		}
	}
	l.view.Unlock()
	for _, p := range aged {
		l.roll(p)
	}
	l.metrics.storedBytes.Set(float64(local))
	l.metrics.tierBytes.Set(float64(tiered))
	l.metrics.tierPendingBytes.Set(float64(pending))
	l.metrics.openBytes.Set(float64(l.pages.inUse.Load()))
}

// spareBytes is the free space above the floor.
func (l *Log) spareBytes() (spare, floor int64, err error) {
	free, total, err := l.fs.Space(l.dir)
	floor = vfs.Floor(l.opts.MinFreeBytes, total)
	return free - floor, floor, err
}

// checkSpace refuses appends below the floor, and takes them again above it.
func (l *Log) checkSpace() {
	spare, floor, err := l.spareBytes()
	l.metrics.freeBytes.Set(float64(spare + floor))
	if err == nil && spare < 0 {
		err = fmt.Errorf("the disk is full (under %d MiB free): free some space or set a retention", floor>>20)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.full == nil {
		l.opts.Logger.Error("appends are refused", "error", err)
	} else if err == nil && l.full != nil {
		l.opts.Logger.Info("the disk has room again")
	}
	l.full = unavailable(err)
}

// compactKeys merges and expires the runs of duplicate keys. A large merge
// takes seconds, so it has a goroutine of its own and never holds up a checkpoint.
func (l *Log) compactKeys(ctx context.Context) {
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wakeCompactor:
		case <-ticker.C:
		}
		if err := l.compactKeysOnce(ctx); err != nil && ctx.Err() == nil {
			l.opts.Logger.Warn("cannot merge duplicate keys now", "error", err)
		}
	}
}

func (l *Log) compactKeysOnce(ctx context.Context) error {
	spare, _, err := l.spareBytes()
	if err != nil {
		return err
	}
	change, err := l.keys.Compact(ctx, l.clock.now(), spare)
	if change == nil {
		return err
	}
	err = l.update(func(m *manifest) error {
		m.Keys = change.Apply(m.Keys)
		return nil
	})
	if l.discardUnsaved(change.New, err); err == nil {
		l.wakeCompactor.signal()
	}
	return err
}
