package disk

import (
	"context"
	"errors"
	"io"
	"slices"

	"footfall/internal/objstore"
	"footfall/internal/vfs"
)

// replaceDamaged puts the tier's copy in place of each damaged or missing local
// segment for which it has a whole one.
func (t *tier) replaceDamaged(p *partition) error {
	if t == nil {
		return nil
	}
	l, ctx := t.log, context.Background()
	var report Report
	if _, err := l.inspect(p, &report); err != nil || len(report.Faults) == 0 {
		return err
	}
	theirs, err := t.readDescription(ctx)
	if theirs == nil || theirs.LogID != l.ID() {
		return errors.Join(err, t.checkOwner(theirs, l.catalog.Load()))
	}
	found, err := t.segments(ctx, p.key(""))
	for _, s := range found[p.key("")] {
		if err == nil && theirs.shares(p, s) && p.meta.holdsLocally(s) && s.next() <= p.meta.Head.Next &&
			slices.ContainsFunc(report.Faults, func(f Fault) bool { return f.First < s.next() && f.Next > s.first }) {
			err = t.download(ctx, p, s)
		}
	}
	return err
}

var errTierCopyDamaged = errors.New("the tier's copy is damaged too")

func (t *tier) download(ctx context.Context, p *partition, s segment) error {
	l := t.log
	headers, err := t.headers(ctx, p, s)
	if err != nil {
		return err
	}
	body, err := t.store.Get(ctx, p.key(s.name()), 0, objstore.ToEnd)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := vfs.MkdirAll(l.fs, p.dir); err != nil {
		return err
	}
	p.dirty.dirs = append(p.dirty.dirs, p.dirs()...)
	err = vfs.Replace(l.fs, p.dataPath(s)+repairedSuffix, func(w io.Writer) error {
		err := l.checkSegment(io.TeeReader(body, w), s, headers)
		if errors.Is(err, errChecksum) {
			return errTierCopyDamaged
		}
		return err
	})
	if errors.Is(err, errTierCopyDamaged) {
		return nil
	} else if err == nil {
		err = l.setAside(p.dataPath(s))
	}
	if err != nil {
		return err
	}
	return l.finishRepairs(p)
}

// identify gives a rebuilt manifest the identity and the history that the tier
// remembers, so that it stays the log of that tier.
func (t *tier) identify(m *manifest) error {
	if t == nil {
		return nil
	}
	ctx := context.Background()
	theirs, err := t.readDescription(ctx)
	if theirs == nil {
		return err
	}
	found, err := t.segments(ctx, topicsDir+"/")
	m.LogID, m.TierOwner = theirs.LogID, theirs.TierOwner
	for _, topic := range theirs.Topics {
		if m.topic(topic.Name) == nil {
			m.addTopic(topic.Name, topic.Config, 0)
		}
		ours := m.topic(topic.Name)
		m.grow(ours, len(topic.Partitions))
		for i, their := range topic.Partitions {
			meta := &ours.Partitions[i]
			if meta.LocalFrom = meta.Start; meta.Head.Next == 0 { // it has no local segment
				meta.LocalFrom = their.Start
				for _, s := range found[t.log.newPartition(0, topic.Name, i).key("")] {
					meta.LocalFrom = max(meta.LocalFrom, s.next())
				}
				meta.Head.Next = meta.LocalFrom
			}
			meta.ID, meta.Epochs, meta.Start, meta.Gaps = their.ID, their.Epochs, min(their.Start, meta.LocalFrom), their.Gaps
		}
	}
	return err
}
