package disk

import (
	"cmp"
	"slices"
	"time"

	"footfall/logstore"
)

// catalog is a saved manifest with the live partitions that it names. It is
// immutable, so that appends and reads find a partition without a lock.
type catalog struct {
	*manifest
	topics     map[string]*topic
	byID       map[uint32]*partition
	partitions []*partition
}

type topic struct {
	name              string
	config, effective logstore.TopicConfig
	partitions        []*partition
}

// update saves an edited manifest and then puts it into effect.
func (l *Log) update(edit func(*manifest) error) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	if l.manifests.closed {
		return errClosed
	}
	if err := l.failureSoFar(); err != nil {
		return err
	}
	m := l.catalog.Load().clone()
	if err := edit(m); err != nil {
		return err
	}
	m.Sequence++
	saved, err := l.manifests.save(m)
	if err = l.trouble(err); !saved {
		return err
	} else if err != nil {
		l.opts.Logger.Warn("only one copy of the manifest was saved", "error", err)
	}
	l.install(m)
	return nil
}

// install makes the live topics those of a manifest.
func (l *Log) install(m *manifest) {
	old := l.catalog.Load()
	next := &catalog{manifest: m, topics: map[string]*topic{}, byID: map[uint32]*partition{}}
	l.view.Lock()
	for _, meta := range m.Topics {
		t := &topic{name: meta.Name, config: meta.Config, effective: meta.Config.Or(l.opts.Defaults)}
		for i := range meta.Partitions {
			id := meta.Partitions[i].ID
			p := old.byID[id]
			if p == nil {
				p = l.newPartition(id, t.name, i)
			}
			p.meta, p.limits = &meta.Partitions[i], l.limitsOf(t.effective)
			t.partitions, next.byID[id] = append(t.partitions, p), p
		}
		next.topics[t.name], next.partitions = t, append(next.partitions, t.partitions...)
	}
	for _, p := range old.partitions {
		if next.byID[p.id] == nil {
			p.deleted.Store(true)
		}
	}
	l.catalog.Store(next)
	l.view.Unlock()
	if l.keys != nil && !slices.Equal(old.Keys, m.Keys) {
		l.keys.Install(m.Keys)
	}
}

// limits say when a partition's batches and segments end.
type limits struct {
	codec                    logstore.Codec
	batchBytes, segmentBytes int64
	batchAge, segmentAge     time.Duration
}

// limitsOf keeps segments a fraction of what retention allows, since it
// deletes whole ones, and batches no larger than makes sense for the segments.
func (l *Log) limitsOf(c logstore.TopicConfig) limits {
	const parts, smallestBatchBytes = 4, 16 << 10
	lim := limits{codec: c.Compression, segmentBytes: c.SegmentBytes, segmentAge: c.SegmentAge}
	if c.Retention > 0 {
		lim.segmentAge = min(lim.segmentAge, c.Retention/parts)
	}
	if c.RetentionBytes > 0 {
		lim.segmentBytes = min(lim.segmentBytes, c.RetentionBytes/int64(parts*c.Partitions))
	}
	if l.tier != nil {
		lim.segmentAge = min(lim.segmentAge, l.opts.TierLocalAge)
		lim.segmentBytes = min(lim.segmentBytes, cmp.Or(l.opts.TierLocalBytes/int64(c.Partitions), lim.segmentBytes))
	}
	lim.batchAge = min(l.opts.BatchAge, lim.segmentAge)
	lim.batchBytes = min(l.opts.BatchBytes, max(smallestBatchBytes, parts*min(lim.segmentBytes, maxBatchBytes)))
	return lim
}
