package disk

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/vfs"
	"footfall/logstore/codec"
)

const (
	// maxSealers bounds the batches compressed at once, each with its own buffers.
	maxSealers = 4
	// Above busyTickBytes a tick, closed batches stay in memory for followerGrace.
	// Otherwise each follower would decompress every batch for its last few events.
	busyTickBytes = 2 << 20
	followerGrace = 40 * time.Millisecond
)

// sealBatches seals batches as they close.
func (l *Log) sealBatches(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wakeSealer:
		}
		if err := l.sealClosed(); err != nil {
			l.opts.Logger.Error("cannot write a segment; its events stay in the journal", "error", err)
			select { // keep wakes us again
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

// sealClosed moves every closed batch into its segment. Over the memory bound
// it first closes the largest open ones, which compress best.
func (l *Log) sealClosed() error {
	partitions := l.catalog.Load().partitions
	l.view.Lock()
	if l.pages.inUse.Load() > l.opts.OpenBytes {
		closeLargest(partitions, l.opts.OpenBytes-l.opts.OpenBytes/8)
	}
	var due []*partition
	for _, p := range partitions {
		if p.hasClosedBatch() {
			due = append(due, p)
		}
	}
	l.view.Unlock()
	if len(due) > 0 && l.lastTickBytes.Load() > busyTickBytes && l.pages.inUse.Load() < l.opts.OpenBytes+l.opts.OpenBytes/4 {
		time.Sleep(followerGrace)
	}

	var sealers errgroup.Group
	sealers.SetLimit(sealerCount())
	for _, p := range due {
		sealers.Go(func() error {
			defer l.rest(time.Now())
			return l.seal(p)
		})
	}
	return sealers.Wait()
}

// rest spreads out the sealing of a checkpoint while traffic is calm, so that it
// takes a fifth of a core for a while and not all of one from requests.
func (l *Log) rest(workedSince time.Time) {
	const restsPerWork, longest = 4, 100 * time.Millisecond
	l.mu.Lock()
	hurried := l.closed || l.room != nil
	l.mu.Unlock()
	if worked := time.Since(workedSince); worked > time.Millisecond && !hurried && l.effort() == codec.Thorough {
		time.Sleep(min(longest, restsPerWork*worked))
	}
}

func closeLargest(partitions []*partition, keepBytes int64) {
	var open []*batch
	for _, p := range partitions {
		if b := p.openBatch(); b != nil {
			open, keepBytes = append(open, b), keepBytes-int64(len(b.pages))*pageBytes
		}
	}
	slices.SortStableFunc(open, func(a, b *batch) int { return cmp.Compare(len(b.pages), len(a.pages)) })
	for ; keepBytes < 0; open = open[1:] {
		open[0].closed, keepBytes = true, keepBytes+int64(len(open[0].pages))*pageBytes
	}
}

// seal appends a partition's closed batches to its segments. Nothing is synced:
// the journal has the events until a checkpoint does that.
func (l *Log) seal(p *partition) error {
	p.files.Lock()
	defer p.files.Unlock()
	for {
		l.view.RLock()
		if p.deleted.Load() || !p.hasClosedBatch() {
			l.view.RUnlock()
			return nil
		}
		b, lim := p.batches[0], p.limits
		s := segment{first: b.first, codec: lim.codec, local: true}
		if last := len(p.segments) - 1; p.isActive(last) && p.segments[last].codec == lim.codec {
			s = p.segments[last]
		}
		l.view.RUnlock()

		isNew := s.bytes == 0
		s, err := l.writeBatch(p, s, b)
		if err != nil {
			return err
		}

		l.view.Lock()
		if isNew {
			p.segments, p.activeSince = append(p.segments, s), b.opened
		}
		p.segments[len(p.segments)-1] = s
		if s.bytes >= lim.segmentBytes {
			p.activeSince = time.Time{}
		}
		p.batches = slices.Delete(p.batches, 0, 1)
		l.view.Unlock()
		l.pages.release(b)
		l.mu.Lock()
		l.madeRoom()
		l.mu.Unlock()
	}
}

// calmBytesPerSecond for each sealer is the traffic under which compressing
// thoroughly takes less than a twentieth of a core.
const calmBytesPerSecond = 16 << 20

func sealerCount() int { return min(maxSealers, runtime.NumCPU(), runtime.GOMAXPROCS(0)) }

// effort is quick during recovery, and from the moment that traffic picks up.
func (l *Log) effort() codec.Effort {
	calmTickBytes := int64(keeperTick.Seconds()*calmBytesPerSecond) * int64(sealerCount())
	if l.journal != nil && max(l.lastTickBytes.Load(), l.tickBytes.Load()) < calmTickBytes {
		return codec.Thorough
	}
	return codec.Quick
}

// writeBatch returns the segment as it is with the batch, or leaves it as it was.
func (l *Log) writeBatch(p *partition, s segment, b *batch) (segment, error) {
	stored := l.borrow()
	defer l.scratch.Put(stored)
	h := header{
		first: b.first, next: b.next(), count: b.next() - b.first, position: s.bytes, rawBytes: int64(b.bytes()),
		maxReceivedMs: b.maxReceivedMs, sealedMs: l.clock.stamp().UnixMilli(),
	}.after(s.last)
	var err error
	if *stored, err = l.opts.coder.Compress(s.codec, l.effort(), h.appendLead((*stored)[:0], s.codec), b.parts()...); err != nil {
		return s, err
	}
	frame := (*stored)[leadBytes(s.codec):]
	h.frameBytes, h.frameCRC = int64(len(frame)), checksum(frame)
	h.appendLead((*stored)[:0], s.codec)

	file, err := l.activeFile(p, s)
	if err != nil {
		return s, err
	}
	if _, err = file.WriteAt(*stored, s.bytes); err == nil {
		err = l.writeIndex(p, s, s.batches, h.append(nil))
	}
	if err != nil {
		if s.bytes == 0 {
			return s, errors.Join(err, l.removeSegment(p, s))
		}
		return s, errors.Join(err, file.Truncate(s.bytes))
	}
	l.metrics.rawBytes.Add(float64(h.rawBytes))
	l.metrics.segmentBytes.Add(float64(len(*stored)))
	s.bytes, s.batches, s.last = h.end(s.codec), s.batches+1, h
	return s, nil
}

// activeFile opens the segment to append to, and leaves it for the next checkpoint to sync.
func (l *Log) activeFile(p *partition, s segment) (vfs.File, error) {
	if s.bytes == 0 {
		// Even a folder that exists may be one that a killed process never synced.
		p.dirty.dirs = append(p.dirty.dirs, p.dirs()...)
		if err := vfs.MkdirAll(l.fs, p.dir); err != nil {
			return nil, err
		}
		// A power cut can keep an index without its segment. Were that overwritten,
		// which is never synced, another cut would bring its checksums back.
		if err := l.removeIndex(p, s); err != nil {
			return nil, err
		}
	}
	return p.dirty.open(l.fs, p.dataPath(s))
}

// roll closes a partition's active segment.
func (l *Log) roll(p *partition) {
	p.files.Lock()
	defer p.files.Unlock()
	l.view.Lock()
	defer l.view.Unlock()
	p.activeSince = time.Time{}
}
