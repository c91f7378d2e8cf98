package disk

import (
	"errors"
	"fmt"
	"io"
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
	var ends map[uint32]int64
	if len(faults) > 0 {
		if ends, err = j.ends(frames); err != nil {
			return false, err
		}
	}
	for _, p := range l.catalog.Load().partitions {
		found, err := l.findSegments(p)
		keep := &p.meta.Head
		if m.Journal == nil {
			keep = nil
		} else if err == nil && len(faults) > 0 {
			keep, err = l.salvageUnsynced(p, found, ends[p.id])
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
	return len(faults) > 0, nil
}

// ends returns how far these frames take each partition, by its id.
func (j *journal) ends(frames []frame) (map[uint32]int64, error) {
	ends := map[uint32]int64{}
	var buf []byte
	for _, f := range frames {
		payload, err := j.payload(f, &buf)
		if err == nil {
			err = eachEntry(payload, func(e *entry) {
				switch e.kind {
				case kindEvent:
					ends[e.partitionID] = max(ends[e.partitionID], e.offset+1)
				case kindEnd:
					ends[e.partitionID] = max(ends[e.partitionID], e.offset)
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return ends, nil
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

// salvageUnsynced says how much of the segments to keep when the journal is
// damaged, so that they may hold the only copy of an event. A power cut may have
// torn them too: they are kept up to the first flaw, and the rest is set aside
// for the journal to replace. It returns nil, for all, if the journal ends earlier.
func (l *Log) salvageUnsynced(p *partition, found []segment, journalEnd int64) (*head, error) {
	keep := p.meta.Head
	keep.Next = max(keep.Next, p.meta.Start)
	found = slices.DeleteFunc(slices.Clone(found), func(s segment) bool {
		return p.meta.expired(s) || s.first < keep.Segment || s.bytes > 0 && keep.syncedBytes(s) == s.bytes
	})
	for _, s := range found {
		headers, _, err := l.scanSegment(p, s)
		if err != nil || s.with(headers).next() > journalEnd {
			return nil, err
		}
		if keep, err = l.pastWholeBatches(p, s, headers, keep); err != nil {
			return nil, err
		}
	}
	for _, s := range found {
		if keep.syncedBytes(s) < s.bytes {
			if err := l.copyAside(p, s); err != nil {
				return nil, err
			}
		}
	}
	return &keep, nil
}

// pastWholeBatches moves a head on while the batch that follows it is whole.
func (l *Log) pastWholeBatches(p *partition, s segment, headers []header, at head) (head, error) {
	file, err := l.fs.Open(p.dataPath(s))
	if err != nil {
		return at, err
	}
	buf := l.borrow()
	defer l.scratch.Put(buf)
	for _, h := range headers {
		if h.first == at.Next && h.position == at.syncedBytes(s) &&
			checkBatch(io.NewSectionReader(file, h.position, h.storedBytes(s.codec)), s.codec, h, buf) == nil {
			at = head{h.next, s.first, h.end(s.codec)}
		}
	}
	return at, file.Close()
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
