package disk

import (
	"cmp"
	"errors"
	"slices"
)

// expire deletes the segments that retention no longer covers. The manifest
// moves the start first, so that a crash leaves spare files and never a hole.
func (l *Log) expire() error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if l.backups.Load() > 0 {
		return nil
	}
	starts := map[uint32]int64{}
	var active []*partition
	cat, nowMs := l.catalog.Load(), l.clock.now().UnixMilli()
	l.view.RLock()
	for _, t := range cat.topics {
		for i, count := range l.expired(t, nowMs) {
			p := t.partitions[i]
			if count > 0 && p.isActive(count-1) { // it may yet gain a batch: close it, and look again
				active, count = append(active, p), count-1
			}
			if count > 0 {
				starts[p.id] = p.segments[count-1].next()
			}
		}
	}
	l.view.RUnlock()
	for _, p := range active {
		l.roll(p)
	}
	if len(starts) == 0 {
		return nil
	}
	err := l.update(func(m *manifest) error {
		for meta := range m.partitions {
			meta.Start = max(meta.Start, starts[meta.ID])
			meta.Gaps = slices.DeleteFunc(slices.Clone(meta.Gaps), func(g offsetRange) bool { return g.Next <= meta.Start })
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id := range starts {
		err = errors.Join(err, l.trimLocal(cat.byID[id]))
		l.watchers.Notify(cat.byID[id].topic)
	}
	return err
}

// expired counts, for each partition, the oldest segments that are due.
func (l *Log) expired(t *topic, nowMs int64) []int {
	age, size := t.effective.Retention, t.effective.RetentionBytes
	if age <= 0 && size <= 0 && l.opts.Consumed == nil {
		return nil
	}
	counts, total := make([]int, len(t.partitions)), int64(0)
	for i, p := range t.partitions {
		if p.meta.tierOnly() && !l.tier.listed() {
			return nil // its oldest segments are not known yet
		}
		// A segment of no known age, being unreadable or stamped by a clock that
		// had jumped ahead, goes with the next one that is due.
		for j, s := range p.segments {
			aged := age > 0 && nowMs-s.last.sealedMs > age.Milliseconds()
			if s.batches > 0 && (aged || l.opts.Consumed != nil && s.next() <= l.opts.Consumed(t.name, i)) {
				counts[i] = j + 1
			} else if s.batches > 0 && s.last.sealedMs <= l.clock.stamp().UnixMilli() {
				break
			}
		}
		for _, s := range p.segments[counts[i]:] {
			total += s.bytes
		}
	}
	for size > 0 && total > size {
		oldest, oldestMs := -1, int64(0)
		for i, p := range t.partitions {
			if counts[i] < len(p.segments) && (oldest < 0 || p.segments[counts[i]].last.sealedMs < oldestMs) {
				oldest, oldestMs = i, p.segments[counts[i]].last.sealedMs
			}
		}
		total -= t.partitions[oldest].segments[counts[oldest]].bytes
		counts[oldest]++
	}
	return counts
}

// trimLocal deletes a partition's files that the manifest no longer keeps here.
func (l *Log) trimLocal(p *partition) error {
	p.files.Lock()
	defer p.files.Unlock()
	var doomed []segment
	l.view.Lock()
	for i := 0; i < len(p.segments) && p.meta.expired(p.segments[i]); i++ {
		if p.segments[i].local {
			doomed, p.segments[i].local = append(doomed, p.segments[i]), false
		}
	}
	kept, _ := p.segmentAt(p.meta.Start)
	l.tier.forget(p, p.segments[:kept])
	p.segments = slices.Delete(p.segments, 0, kept)
	l.view.Unlock()
	l.metrics.expiredSegments.Add(float64(kept))
	if len(doomed) == 0 {
		return nil
	}
	var err error
	for _, s := range doomed {
		err = cmp.Or(err, l.removeSegment(p, s))
	}
	return l.trouble(errors.Join(err, syncDirs(l.fs, p.dir)))
}
