package disk

import (
	"context"
	"runtime"
	"time"

	"footfall/internal/vfs"
)

const (
	// After a round with busyCallers or more, the next starts roundPace after it
	// did. Syncing as fast as possible would spend a busy core on the syncs.
	roundPace   = time.Millisecond
	busyCallers = 8
	// markerDelay is the quiet time after which an empty frame proves the last round.
	markerDelay = 100 * time.Millisecond
	// allEndsEvery this many frames, and in each marker, all ends are written.
	allEndsEvery = 64
	// maxUnsyncedBytes bounds the memory of a lazy flush policy.
	maxUnsyncedBytes = 32 << 20
	// checkpointPercent of the journal in use starts a checkpoint.
	checkpointPercent = 70
)

// committer is the one goroutine that writes the journal.
type committer struct {
	*Log
	watchdog *time.Timer
	busy     bool   // in a write or a sync; under mu
	spare    []byte // the buffer of a finished round
	// ends are the kindEnd entries for the frame last written.
	ends          []byte
	frames        int
	syncedUpTo    int64
	unproven      bool // the last frame is no marker
	lastStart     time.Time
	lastCallers   int
	syncBy        time.Time
	waitingEvents int
	waitingBytes  int
	changed       []string
}

func (l *Log) commitRounds(ctx context.Context) {
	c := &committer{Log: l, syncedUpTo: firstPosition}
	c.watchdog = time.AfterFunc(patience, c.stall)
	c.watchdog.Stop()
	timer := time.NewTimer(markerDelay)
	defer timer.Stop()
	for {
		idle := false
		select {
		case <-ctx.Done():
			return
		case <-l.wakeCommitter:
			c.gather()
		case <-timer.C:
			idle = true
		}
		if err := c.commit(idle); err != nil {
			_ = l.trouble(err) // it reaches every waiter
			return
		}
		if c.waitingBytes > 0 {
			timer.Reset(time.Until(c.syncBy))
		} else if c.unproven {
			timer.Reset(markerDelay)
		}
	}
}

// gather lets more callers join the round. A lone caller is not held up.
func (c *committer) gather() {
	if c.lastCallers >= busyCallers {
		time.Sleep(roundPace - time.Since(c.lastStart))
	} else { // under load this would queue the round behind every request
		runtime.Gosched()
	}
	c.lastStart = time.Now()
}

func (c *committer) stall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy {
		c.opts.Logger.Error("the disk is not answering; appends are refused until it does")
		c.stalled = true
		c.abandonWaiters(errStalled)
	}
}

// commit writes the open round, if any, and syncs when that is due.
func (c *committer) commit(idle bool) error {
	r, position, syncNow, err := c.takeRound(idle && c.unproven && c.waitingBytes == 0)
	if err != nil {
		return err
	}
	c.watchdog.Reset(patience)
	defer c.watchdog.Stop()
	if r != nil {
		// The offsets are given out, so a failed write cannot be passed over.
		if err := c.journal.write(r.buf, position, c.syncedUpTo); err != nil {
			return syncError{err}
		}
		c.metrics.journalBytes.Add(float64(paddedBytes(int64(len(r.buf)))))
		if c.waitingBytes == 0 {
			c.syncBy = time.Now().Add(c.opts.FlushInterval)
		}
		c.waitingEvents, c.waitingBytes = c.waitingEvents+r.events, c.waitingBytes+cap(r.buf)
	}
	// The round that reaches the count waits for its sync, or the count would bound nothing.
	counted := c.opts.FlushMessages > 0 && c.waitingEvents >= c.opts.FlushMessages
	if c.opts.FlushInterval > 0 && r != nil && !counted {
		c.mu.Lock()
		r.written.release(nil)
		c.mu.Unlock()
	}
	due := c.waitingBytes > 0 && (syncNow || counted || !time.Now().Before(c.syncBy) || c.waitingBytes >= maxUnsyncedBytes)
	if due {
		if err := c.sync(); err != nil {
			return err
		}
	}
	c.finish(due)
	return nil
}

// takeRound returns the open round with its place in the journal, or nil if it
// is empty and no marker is wanted.
func (c *committer) takeRound(marker bool) (r *round, position int64, syncNow bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return nil, 0, false, c.failure
	}
	c.busy, syncNow, c.syncNow = true, c.syncNow, false
	if c.open.empty() && !marker {
		return nil, 0, syncNow, nil
	}
	r, position = c.open, c.head
	c.open, c.spare = newRound(c.spare), nil
	c.unsynced, c.unproven, c.lastCallers = append(c.unsynced, r), !r.empty(), r.callers
	if c.frames++; r.empty() || c.frames%allEndsEvery == 0 {
		c.ends = c.appendAllEnds(c.ends[:0])
	}
	r.buf, c.ends = append(r.buf, c.ends...), c.ends[:0]
	for _, p := range r.partitions {
		c.ends, p.lastRound = appendEnd(c.ends, p.id, p.assigned), nil
	}
	size := paddedBytes(int64(len(r.buf)))
	r.buf, c.head = vfs.Aligned(r.buf, int(size)), c.head+size
	if c.journalFilling() {
		c.wakeKeeper.signal()
	}
	c.madeRoom()
	return r, position, syncNow || !c.unproven, nil
}

// appendAllEnds names every partition that has moved since the checkpoint, so
// that damage to several frames in a row still tells which offsets are lost.
func (c *committer) appendAllEnds(buf []byte) []byte {
	cat := c.catalog.Load()
	for meta := range cat.manifest.partitions {
		if p := cat.byID[meta.ID]; p.assigned > meta.Head.Next {
			buf = appendEnd(buf, p.id, p.assigned)
		}
	}
	return buf
}

// sync makes the written rounds durable and shows them to readers. Only the
// committer changes head and unsynced, so it reads them without mu.
func (c *committer) sync() error {
	started := time.Now()
	if err := c.journal.file.Sync(); err != nil {
		return syncError{err}
	}
	c.metrics.syncSeconds.Observe(time.Since(started).Seconds())
	c.syncedUpTo, c.waitingEvents, c.waitingBytes = c.head, 0, 0
	c.changed = c.changed[:0]
	for _, r := range c.unsynced {
		if err := c.apply(r.buf[frameHeaderBytes:], started, nil); err != nil {
			return syncError{err}
		}
		c.tickBytes.Add(int64(len(r.buf)))
		for _, p := range r.partitions {
			c.changed = append(c.changed, p.topic)
		}
	}
	c.watchers.Notify(c.changed...)
	return nil
}

// finish answers the callers of synced rounds.
func (c *committer) finish(synced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy, c.stalled = false, false
	if !synced {
		return
	}
	for _, r := range c.unsynced {
		r.written.release(nil)
		r.synced.release(nil)
		c.spare = r.buf
	}
	clear(c.unsynced)
	c.unsynced = c.unsynced[:0]
}

// apply shows a durable frame to readers, live or in a replay. A replay may
// repeat what a checkpoint already covers, and hands each event to replayed.
func (l *Log) apply(payload []byte, now time.Time, replayed func(*entry)) error {
	l.view.Lock()
	defer l.view.Unlock()
	byID := l.catalog.Load().byID
	seal := false
	err := eachEntry(payload, func(e *entry) {
		if e.kind != kindEnd && l.dirtySince.IsZero() {
			l.dirtySince = now
		}
		switch e.kind {
		case kindPut:
			l.state[string(e.key)] = append([]byte{}, e.value...)
		case kindDelete:
			delete(l.state, string(e.key))
		default:
			if p := byID[e.partitionID]; p != nil {
				seal = l.extend(p, e, now) || seal
			}
			if replayed != nil && e.kind == kindEvent {
				replayed(e)
			}
		}
	})
	if seal || l.pages.inUse.Load() > l.opts.OpenBytes {
		l.wakeSealer.signal()
	}
	return err
}

// extend adds an entry to its partition, and reports whether that closed a batch.
func (l *Log) extend(p *partition, e *entry, now time.Time) (closed bool) {
	if e.offset > p.end { // the events between were in a damaged frame
		p.closeBatch()
		p.end = e.offset
	}
	if e.kind != kindEvent || e.offset < p.end {
		return false
	}
	b := p.openBatch()
	if b == nil {
		b = &batch{first: e.offset, opened: now}
		p.batches = append(p.batches, b)
	}
	b.add(e.value, e.receivedMs, &l.pages)
	p.end++
	b.closed = int64(b.bytes()) >= p.limits.batchBytes
	return b.closed
}
