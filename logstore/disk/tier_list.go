package disk

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/objstore"
)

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

// list learns, once, which segments of this log's history the store holds.
// That needs no right to write there.
func (t *tier) list(ctx context.Context) error {
	if t.listed() {
		return nil
	}
	l, cat := t.log, t.log.catalog.Load()
	theirs, err := t.readDescription(ctx)
	if err != nil {
		return err
	}
	if theirs != nil && theirs.LogID != cat.LogID {
		return t.checkOwner(theirs, cat)
	}
	found, err := t.segments(ctx, topicsDir+"/")
	if err != nil {
		return err
	}
	if theirs == nil { // none yet, or both copies are lost and this log writes them again
		dropped := false
		for meta := range cat.manifest.partitions {
			dropped = dropped || meta.tierOnly()
		}
		if dropped != (len(found) > 0) {
			return fmt.Errorf("%s is not the tier of this log: give --tier the place that it had before, or, the first time, an empty prefix", t.store)
		}
		theirs = cat.manifest
	}
	for _, p := range cat.partitions {
		p.files.Lock()
		l.view.Lock()
		for _, s := range found[p.key("")] {
			if theirs.shares(p, s) {
				t.adopt(p, s)
			}
		}
		l.view.Unlock()
		p.files.Unlock()
	}
	t.isListed.Store(true)
	t.sweep(cat, found)
	return nil
}

// adopt adds a listed segment to its partition.
func (t *tier) adopt(p *partition, s segment) {
	i, known := p.segmentAt(s.first)
	switch {
	case s.first < p.meta.Start || s.batches == 0 || s.next() > p.meta.Head.Next:
	case !known:
		p.segments = slices.Insert(p.segments, i, s)
	case s.next() > p.segments[i].next(): // the local copy is cut short
		p.segments[i] = s
	default:
		local := &p.segments[i]
		local.tiered = local.codec == s.codec && local.bytes == s.bytes && local.next() == s.next()
	}
}

// sweep has the objects deleted that retention passed while the tier was away.
func (t *tier) sweep(cat *catalog, found map[string][]segment) {
	for meta := range cat.manifest.partitions {
		p := cat.byID[meta.ID]
		t.forget(p, slices.DeleteFunc(found[p.key("")], func(s segment) bool { return s.first >= meta.Start }))
	}
}

// segments returns what the store holds under a prefix, in order, by the key of
// the partition's folder.
func (t *tier) segments(ctx context.Context, prefix string) (map[string][]segment, error) {
	objects, err := bounded(ctx, transferTimeout, func(ctx context.Context) ([]objstore.Object, error) {
		return t.store.List(ctx, prefix)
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
		parts := strings.Split(folder, "/")
		s, ok := parseSegmentName(name)
		if !ok || len(parts) != 4 {
			continue
		}
		number, _ := strconv.Atoi(parts[2])
		requests.Go(func() error {
			s.bytes, s.tiered = o.Size, true
			s, err := t.summarise(ctx, t.log.newPartition(0, parts[1], number), s, sizes[folder+s.indexName()])
			mu.Lock()
			defer mu.Unlock()
			found[folder] = append(found[folder], s)
			return err
		})
	}
	err = requests.Wait()
	for _, segments := range found {
		slices.SortFunc(segments, func(a, b segment) int { return int(a.first - b.first) })
	}
	return found, err
}

// summarise needs only the last entry of an index that is whole.
func (t *tier) summarise(ctx context.Context, p *partition, s segment, indexBytes int64) (segment, error) {
	if entries := indexBytes / headerBytes; entries > 0 {
		if last, err := readIndexEntry(t.object(ctx, p.key(s.indexName())), entries-1); err == nil && last.end(s.codec) == s.bytes {
			s.batches, s.last = entries, last
			return s, nil
		}
	}
	headers, err := t.headers(ctx, p, s)
	return s.with(headers), err
}
