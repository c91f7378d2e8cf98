package disk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"footfall/internal/objstore"
)

// A tier's description is a manifest with only the log's identity, topics and
// state, and the data folder that may write there. It is kept twice.
func descriptionKeys() []string { return []string{"manifest.0", "manifest.1"} }

// describe encodes a description. With heads it also says how far each
// partition has come, by which a copy that has fallen behind is noticed.
func describe(m *manifest, heads bool) []byte {
	m = &manifest{LogID: m.LogID, TierOwner: m.TierOwner, LastPartitionID: m.LastPartitionID, Topics: m.clone().Topics, State: m.State}
	for meta := range m.partitions {
		meta.Epochs, meta.LocalFrom, meta.Head = meta.epochsBefore(meta.Head.Next), 0, head{Next: meta.Head.Next}
		if !heads {
			meta.Head = head{}
		}
	}
	data, _ := m.encode() // it holds nothing that JSON cannot
	return data
}

func (t *tier) writeDescription(ctx context.Context, m *manifest) error {
	for _, key := range descriptionKeys() {
		if err := t.put(ctx, key, describe(m, true)); err != nil {
			return err
		}
	}
	return nil
}

// readDescription returns nil where no copy is whole.
func (t *tier) readDescription(ctx context.Context) (*manifest, error) {
	for _, key := range descriptionKeys() {
		var m *manifest
		data, err := t.get(ctx, key)
		if err == nil {
			m, err = decodeManifest(data)
		}
		if !errors.Is(err, objstore.ErrNotFound) && !errors.Is(err, errChecksum) {
			return m, err
		}
	}
	return nil, nil
}

// partition returns the partition of that name and id, or nil.
func (m *manifest) partition(topic string, number int, id uint32) *partitionMeta {
	if t := m.topic(topic); t != nil && number < len(t.Partitions) && t.Partitions[number].ID == id {
		return &t.Partitions[number]
	}
	return nil
}

// shares reports whether a segment that a description's log wrote is part of a
// partition's own history. It needs view.
func (m *manifest) shares(p *partition, s segment) bool {
	theirs := m.partition(p.topic, p.number, p.id)
	return theirs != nil && theirs.position(s.next()) == p.meta.position(s.next())
}

// checkOwner says why this log may not write to a store with that description.
func (t *tier) checkOwner(theirs *manifest, cat *catalog) error {
	switch {
	case theirs == nil:
		return nil
	case theirs.LogID != cat.LogID:
		return fmt.Errorf("%s is the tier of another log: give --tier an empty prefix", t.store)
	case theirs.TierOwner != cat.TierOwner:
		return fmt.Errorf("another data folder owns %s, so this one only reads it: once that server is gone for good, "+
			"start this one with --tier-take-over", t.store)
	}
	t.log.view.RLock()
	defer t.log.view.RUnlock()
	for _, topic := range theirs.Topics {
		for _, meta := range topic.Partitions {
			p := cat.byID[meta.ID]
			if !slices.Contains(cat.TierTrash, topic.Name) && (p == nil || p.topic != topic.Name || !p.fits(meta.position(meta.Head.Next))) {
				return fmt.Errorf("%s has gone further than this data folder, which is an older copy and only reads it: "+
					"once the newer one is gone for good, start this one with --tier-take-over", t.store)
			}
		}
	}
	return nil
}

// join returns a manifest moved forward to the end of the tier. Given none, it
// restores the tier's log, or starts a new one on an empty store.
func (t *tier) join(m *manifest) (*manifest, error) {
	ctx := context.Background()
	theirs, err := t.readDescription(ctx)
	if err != nil {
		return nil, err
	}
	found, err := t.segments(ctx, topicsDir+"/")
	switch {
	case err != nil:
		return nil, err
	case theirs == nil && m == nil && len(found) > 0:
		return nil, fmt.Errorf("%s holds segments but no whole manifest: put one back, or copy its topics folder into a data folder and run footfall repair", t.store)
	case m == nil:
		if m = newManifest(); theirs != nil {
			m.LogID, m.TierOwner, m.TierGuest = theirs.LogID, randomID(), true
		}
	}
	// A former owner never takes the tier back, whatever its settings still say.
	if theirs == nil || theirs.LogID != m.LogID || !m.TierGuest && m.TierOwner != theirs.TierOwner {
		return m, nil
	}
	before, m := m, m.clone()
	if m.neverStarted() {
		if err := t.dropDeleted(m, theirs); err != nil {
			return nil, err
		}
	}
	for _, topic := range theirs.Topics {
		if slices.Contains(m.TierTrash, topic.Name) {
			continue
		} else if err := t.joinTopic(m, topic, found); err != nil {
			return nil, err
		}
	}
	m.LastPartitionID = max(m.LastPartitionID, theirs.LastPartitionID)
	if m.neverStarted() && m.events() > before.events() {
		// Readers' progress must be as new as the events, or visits would be written again.
		m.State = theirs.State
		t.log.opts.Logger.Warn("restored from the tier", "tier", t.store.String(),
			"events", m.events(), "events_known_not_to_be_in_it", max(0, theirs.events()-m.events()))
	}
	if !t.log.opts.TierTakeOver {
		return m, nil
	}
	m.TierGuest = false
	return m, t.writeDescription(ctx, m)
}

// neverStarted holds for a restored folder until its first start.
func (m *manifest) neverStarted() bool { return m.TierGuest && m.LastGeneration == 0 }

// events counts the offsets that were ever synced.
func (m *manifest) events() (n int64) {
	for meta := range m.partitions {
		n += meta.Head.Next
	}
	return n
}

// dropDeleted sets aside the topics of a backup that the log has deleted since.
func (t *tier) dropDeleted(m, theirs *manifest) (err error) {
	m.Topics = slices.DeleteFunc(m.Topics, func(topic topicMeta) bool {
		id := topic.Partitions[0].ID
		deleted := id <= theirs.LastPartitionID && theirs.partition(topic.Name, 0, id) == nil
		if deleted {
			err = errors.Join(err, t.log.setAside(t.log.path(topicsDir, topic.Name)))
		}
		return deleted
	})
	return err
}

func (t *tier) joinTopic(m *manifest, theirs topicMeta, found map[string][]segment) error {
	parted := fmt.Errorf("this data folder and %s have both changed %s: take over from the untouched backup, or from an empty folder", t.store, theirs.Name)
	if m.topic(theirs.Name) == nil {
		m.addTopic(theirs.Name, theirs.Config, 0)
	}
	topic := m.topic(theirs.Name)
	for i, their := range theirs.Partitions {
		if i == len(topic.Partitions) {
			if their.ID <= m.LastPartitionID {
				return parted
			}
			topic.Partitions = append(topic.Partitions, partitionMeta{ID: their.ID, Epochs: their.Epochs[:1]})
			topic.Config.Partitions = i + 1
		}
		ours := &topic.Partitions[i]
		end, whole := their.Start, true
		for _, s := range found[t.log.newPartition(0, topic.Name, i).key("")] {
			// Local segments are about to give way, so the tier must have all that they do.
			whole = whole && (their.skipGaps(end) >= s.first || end >= ours.Head.Next || s.first <= max(ours.Start, ours.LocalFrom))
			end = max(end, s.next())
		}
		switch {
		case ours.ID == their.ID && end <= ours.Head.Next && ours.position(end) == their.position(end):
		case ours.ID == their.ID && whole && m.Journal == nil && ours.position(ours.Head.Next) == their.position(ours.Head.Next):
			*ours = partitionMeta{
				ID: ours.ID, Epochs: their.epochsBefore(end), Start: max(ours.Start, their.Start), LocalFrom: end, Head: head{Next: end},
				Gaps: slices.DeleteFunc(their.Gaps, func(g offsetRange) bool { return g.Next > end }),
			}
		default:
			return parted
		}
	}
	return nil
}
