package disk

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/objstore"
	"footfall/logstore"
)

// descriptionKey holds a manifest with only the topics: enough to restore from.
const descriptionKey = "manifest"

// maxTierRequests is how many indexes are asked for at once while listing.
const maxTierRequests = 16

var errTierNotListed = errors.New("these offsets are in the tier, which has not answered")

func (t *tier) listed() bool { return t != nil && t.isListed.Load() }

func (t *tier) whyNotListed() error {
	return unavailable(errors.Join(errTierNotListed, t.log.TierError()))
}

// awaitListing lets a read that comes right after the start wait for the tier.
func (t *tier) awaitListing(ctx context.Context) {
	if t == nil || t.listed() {
		return
	}
	select {
	case <-t.tried:
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

// describe encodes the topics for the store. With heads it also says how far
// each partition has come, by which a log that has fallen behind is noticed.
func (t *tier) describe(cat *catalog, heads bool) []byte {
	m := cat.clone()
	m = &manifest{LogID: m.LogID, LastPartitionID: m.LastPartitionID, Topics: m.Topics}
	for meta := range m.partitions {
		meta.Epochs, meta.LocalFrom, meta.Head = meta.epochsBefore(meta.Head.Next), 0, head{Next: meta.Head.Next}
		if !heads {
			meta.Head = head{}
		}
	}
	data, _ := m.encode() // it holds nothing that JSON cannot
	return data
}

func (t *tier) readDescription(ctx context.Context) (*manifest, error) {
	data, err := t.get(ctx, descriptionKey)
	if errors.Is(err, objstore.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, fmt.Errorf("the manifest in %s: %w", t.store, err)
	}
	return m, nil
}

// checkOwner refuses a store that holds a history other than ours: that of
// another log, or of a copy of this one that has gone further.
func (t *tier) checkOwner(ctx context.Context, cat *catalog) (described bool, _ error) {
	m, err := t.readDescription(ctx)
	if m == nil {
		return false, err
	}
	if m.LogID != cat.LogID {
		return true, fmt.Errorf("%s is the tier of another log: give --tier an empty prefix", t.store)
	}
	t.log.view.RLock()
	defer t.log.view.RUnlock()
	for _, theirs := range m.Topics {
		for _, meta := range theirs.Partitions {
			p := cat.byID[meta.ID]
			end := logstore.Position{Epoch: meta.Epochs[len(meta.Epochs)-1].ID, Offset: meta.Head.Next}
			if !slices.Contains(cat.TierTrash, theirs.Name) && (p == nil || p.topic != theirs.Name || !p.fits(end)) {
				return true, fmt.Errorf("%s holds events of %s that this data folder never had: another copy of the log "+
					"wrote them; restore from the tier into an empty data folder", t.store, theirs.Name)
			}
		}
	}
	return true, nil
}

// list learns, once, which segments the store holds.
func (t *tier) list(ctx context.Context) error {
	if t.listed() {
		return nil
	}
	l, cat := t.log, t.log.catalog.Load()
	described, err := t.checkOwner(ctx, cat)
	if err != nil {
		return err
	}
	found, err := t.segments(ctx)
	if err != nil {
		return err
	}
	dropped := false
	for meta := range cat.manifest.partitions {
		dropped = dropped || meta.tierOnly()
	}
	if !described && dropped != (len(found) > 0) {
		return fmt.Errorf("%s is not the tier of this log: give --tier the place that it had before, or, the first time, an empty prefix", t.store)
	}
	for _, p := range cat.partitions {
		if slices.Contains(cat.TierTrash, p.topic) {
			continue
		}
		p.files.Lock()
		l.view.Lock()
		for _, s := range found[p.key("")] {
			t.adopt(p, s)
		}
		l.view.Unlock()
		p.files.Unlock()
	}
	t.isListed.Store(true)
	return nil
}

// adopt adds a listed segment to its partition.
func (t *tier) adopt(p *partition, s segment) {
	i, known := p.segmentAt(s.first)
	switch {
	case s.first < p.meta.Start:
		t.forget(p, []segment{s})
	case known:
		local := &p.segments[i]
		local.tiered = local.codec == s.codec && local.bytes == s.bytes && local.last == s.last && s.batches > 0
	case s.batches > 0 && s.next() <= p.meta.Head.Next:
		p.segments = slices.Insert(p.segments, i, s)
	case s.batches == 0 && s.first >= p.meta.LocalFrom && s.first >= p.meta.Head.Next:
		t.forget(p, []segment{s}) // half an upload from before a restore
	}
}

// segments returns what the store holds, by the key of the partition's folder.
// A segment without a readable index has no batches.
func (t *tier) segments(ctx context.Context) (map[string][]segment, error) {
	objects, err := bounded(ctx, transferTimeout, func(ctx context.Context) ([]objstore.Object, error) {
		return t.store.List(ctx, topicsDir+"/")
	})
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, o := range objects {
		sizes[o.Key] = o.Size
	}
	var mu sync.Mutex
	found := map[string][]segment{}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(maxTierRequests)
	for _, o := range objects {
		folder, name := path.Split(o.Key)
		s, ok := parseSegmentName(name)
		if !ok {
			continue
		}
		requests.Go(func() error {
			s.bytes, s.tiered = o.Size, true
			if entries := sizes[folder+s.indexName()] / headerBytes; entries > 0 {
				var b [headerBytes]byte
				if _, err := t.object(ctx, folder+s.indexName()).ReadAt(b[:], (entries-1)*headerBytes); err != nil {
					return err
				}
				if last, ok := parseHeader(b[:]); ok {
					s.batches, s.last = entries, last
				}
			}
			mu.Lock()
			defer mu.Unlock()
			found[folder] = append(found[folder], s)
			return nil
		})
	}
	return found, requests.Wait()
}

// restore returns the manifest for an empty data folder: that of the log in the
// store, ending where its segments do, or a new one if the store is empty.
func (t *tier) restore() (*manifest, error) {
	ctx := context.Background()
	m, err := t.readDescription(ctx)
	if m == nil {
		return newManifest(), err
	}
	found, err := t.segments(ctx)
	if err != nil {
		return nil, err
	}
	for _, topic := range m.Topics {
		for i := range topic.Partitions {
			meta, end := &topic.Partitions[i], topic.Partitions[i].Start
			for _, s := range found[(&partition{topic: topic.Name, number: i}).key("")] {
				end = max(end, s.last.next)
			}
			meta.Epochs, meta.LocalFrom, meta.Head = meta.epochsBefore(end), end, head{Next: end}
			meta.Gaps = slices.DeleteFunc(meta.Gaps, func(g offsetRange) bool { return g.Next > end })
		}
	}
	m.KeySeed = randomID()
	t.log.opts.Logger.Info("restoring the log from its tier", "tier", t.store.String(), "topics", len(m.Topics))
	return m, t.put(ctx, descriptionKey, t.describe(&catalog{manifest: m}, true))
}
