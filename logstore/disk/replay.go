package disk

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"footfall/logstore"
)

// replay loads the segments and adds what only the journal has.
func (l *Log) replay(m *manifest) (damaged bool, _ error) {
	j, frames, faults, err := openJournal(l.fs, l.path(journalName), m)
	if err != nil {
		return false, err
	}
	if j != nil {
		defer func() { _ = j.file.Close() }()
	}
	for _, fault := range faults {
		l.metrics.damage.Inc()
		l.opts.Logger.Error("the journal is damaged; readers are told which offsets are lost", "damage", fault.String())
	}
	reached := map[*partition]int64{}
	for _, p := range l.catalog.Load().partitions {
		found, err := l.findSegments(p)
		var keep *head
		switch {
		case err != nil:
		case m.Journal != nil && len(faults) == 0:
			keep = &p.meta.Head
		case len(frames) > 0 && !j.cutShort: // else the segments are all there is
			keep, reached[p], err = l.salvageUnsynced(p, found)
		}
		if err == nil {
			err = l.loadPartition(p, found, m.Journal != nil, keep)
		}
		if err != nil {
			return false, err
		}
	}
	var buf []byte
	now := time.Now()
	for _, f := range frames {
		payload, err := j.payload(f, &buf)
		if err == nil {
			err = l.apply(payload, now, func(e *entry) {
				if e.dupKey != (logstore.DupKey{}) {
					l.newKeys.add(e.dupKey, e.claimedMs, e.receivedMs)
				}
			})
		}
		select {
		case <-l.wakeSealer:
			err = errors.Join(err, l.sealClosed())
		default:
		}
		if err != nil {
			return false, err
		}
	}
	for p, end := range reached { // so that readers are told of what was cut and not replaced
		l.extend(p, &entry{kind: kindEnd, offset: end}, now)
	}
	return len(faults) > 0, nil
}

// findSegments lists a partition's segments, with repairs in place.
func (l *Log) findSegments(p *partition) ([]segment, error) {
	if p.meta.tierOnly() && l.tier == nil {
		return nil, fmt.Errorf("older events of %s are only in the tier: start with the same --tier as before", p.topic)
	}
	if err := l.finishRepairs(p); err != nil {
		return nil, err
	}
	return l.listSegments(p)
}

// salvageUnsynced says how much of the segments to keep, and what offset they
// reach, when they may hold the only copy of a damaged round. A power cut may
// have torn them too: they are kept up to the first flaw, and the rest is set
// aside for the journal to replace.
func (l *Log) salvageUnsynced(p *partition, found []segment) (_ *head, reached int64, _ error) {
	keep := p.meta.Head
	keep.Next = max(keep.Next, p.meta.Start)
	found = slices.DeleteFunc(slices.Clone(found), func(s segment) bool {
		return p.meta.expired(s) || keep.syncedBytes(s) == s.bytes
	})
	for _, s := range found {
		headers, _, err := l.scanSegment(p, s)
		if err == nil {
			err = l.eachWholeBatch(p, s, headers, func(h header) {
				if h.first == keep.Next && h.position == keep.syncedBytes(s) {
					keep = head{h.next, s.first, h.end(s.codec)}
				}
			})
		}
		if err == nil && keep.syncedBytes(s) < s.bytes {
			err = l.copyAside(p, s)
		}
		if err != nil {
			return nil, 0, err
		}
		reached = max(reached, s.with(headers).next())
	}
	return &keep, reached, nil
}

// loadPartition reads a partition's segments, cut to keep unless that is nil.
// With a whole journal, all that lies past the last checkpoint is cut and
// written again, since reading it back cannot show that it reached the disk.
func (l *Log) loadPartition(p *partition, found []segment, crashed bool, keep *head) error {
	p.end = max(p.meta.Head.Next, p.meta.Start)
	// A recovery that was killed may have cut without syncing, so the last
	// segment and the folder are synced whatever they look like.
	if crashed && len(found) > 0 {
		p.dirty.dirs = append(p.dirty.dirs, p.dirs()...)
	}
	for _, s := range found {
		unsynced := crashed && s.first >= p.meta.Head.Segment
		cut := unsynced && keep != nil
		if p.meta.mayFillTieredGap(s) {
			l.opts.Logger.Warn("a segment is not served, since the tier has taken its place", "file", p.dataPath(s))
			if err := l.setAside(p.dataPath(s)); err != nil {
				return err
			}
		}
		if p.meta.expired(s) || cut && keep.syncedBytes(s) == 0 {
			if err := l.removeSegment(p, s); err != nil {
				return err
			}
			continue
		}
		if unsynced {
			file, err := p.dirty.open(l.fs, p.dataPath(s))
			if err == nil && cut {
				s.bytes = keep.syncedBytes(s)
				err = file.Truncate(s.bytes)
			}
			if err != nil {
				return err
			}
		}
		s, err := l.loadIndex(p, s)
		if err != nil {
			return err
		}
		p.segments, p.end = append(p.segments, s), max(p.end, s.next())
	}
	return nil
}

// syncedBytes is how much of a segment the checkpoint covers.
func (h head) syncedBytes(s segment) int64 {
	switch {
	case s.first < h.Segment:
		return s.bytes
	case s.first == h.Segment:
		return min(s.bytes, h.Bytes)
	}
	return 0
}
