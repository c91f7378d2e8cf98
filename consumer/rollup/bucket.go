package rollup

import (
	"cmp"
	"slices"
	"time"
)

// The top lists of a bucket.
const (
	listPages = iota
	listSources
	listChannels
	listCountries
	listDevices
	listTypes
	lists
)

// The tiers, which count the same events in buckets of different lengths.
const (
	byMinute = iota
	byHour
	byDay
	tiers
)

const (
	// maxCapacity is the most names in any top list.
	maxCapacity = 1000
	// agedCapacity leaves an aged bucket room for late events.
	agedCapacity = 2 * MaxRows
)

// sums are the figures that add up exactly.
type sums struct {
	Events, Pageviews, EngagedMs int64
	Visits, VisitMs              int64
}

func (s *sums) add(other sums) {
	s.Events += other.Events
	s.Pageviews += other.Pageviews
	s.EngagedMs += other.EngagedMs
	s.Visits += other.Visits
	s.VisitMs += other.VisitMs
}

// bucket is the figures of one minute, hour or day. Exported fields are saved.
type bucket struct {
	StartMs  int64
	Sums     sums
	Visitors distinct
	// Active sees the visits that have an event here. Only minutes fill it.
	Active distinct
	Tops   [lists]top
	// Aged says that the lists were cut to the rows that a query can ask for.
	Aged bool
}

func (b *bucket) age() {
	b.Aged = true
	for i := range b.Tops {
		b.Tops[i].shrink(MaxRows)
	}
}

// tier keeps the newest buckets that have something in them. Which ones those
// are does not depend on the order of the events, so a kept bucket is whole.
type tier struct {
	stepMs int64
	// Of the keep buckets, the newest young have lists of capacity names. Those
	// cover the periods that end now. The rest are aged, since lists are most of
	// the memory.
	keep, young, capacity int

	buckets []*bucket // oldest first
	last    *bucket   // the one that at returned last
	// dropped says that there were events before the oldest bucket.
	dropped bool
}

func newTiers() [tiers]tier {
	return [tiers]tier{
		byMinute: {stepMs: time.Minute.Milliseconds(), keep: 90, young: 32, capacity: maxCapacity / 2},
		byHour:   {stepMs: time.Hour.Milliseconds(), keep: 8 * 24, young: 50, capacity: maxCapacity / 2},
		byDay:    {stepMs: 24 * time.Hour.Milliseconds(), keep: 120, young: 32, capacity: maxCapacity},
	}
}

// floor returns the start of a time's bucket, before 1970 too.
func (t *tier) floor(ms int64) int64 { return ms - (ms%t.stepMs+t.stepMs)%t.stepMs }

func (t *tier) search(startMs int64) (int, bool) {
	return slices.BinarySearchFunc(t.buckets, startMs, func(b *bucket, ms int64) int { return cmp.Compare(b.StartMs, ms) })
}

// at returns the bucket of a time, or nil if that is too old to keep.
func (t *tier) at(ms int64) *bucket {
	if b := t.last; b != nil && ms >= b.StartMs && ms < b.StartMs+t.stepMs {
		return b
	}
	start := t.floor(ms)
	i, found := t.search(start)
	if !found {
		if len(t.buckets) >= t.keep {
			if t.dropped = true; i == 0 {
				return nil
			}
			t.buckets, i = slices.Delete(t.buckets, 0, 1), i-1
		}
		t.buckets = slices.Insert(t.buckets, i, &bucket{StartMs: start, Visitors: newDistinct(), Active: newDistinct()})
		if newestAged := len(t.buckets) - 1 - t.young; newestAged >= 0 {
			t.buckets[min(i, newestAged)].age()
		}
	}
	t.last = t.buckets[i]
	return t.last
}

// room returns the most names in each list of one of the tier's buckets.
func (t *tier) room(b *bucket) int {
	if b.Aged {
		return agedCapacity
	}
	return t.capacity
}

// between returns the buckets that start from one time up to another.
func (t *tier) between(fromMs, toMs int64) []*bucket {
	from, _ := t.search(fromMs)
	to, _ := t.search(toMs)
	return t.buckets[from:to]
}

// lacks reports whether events from a time on may have been dropped.
func (t *tier) lacks(fromMs int64) bool { return t.dropped && fromMs < t.buckets[0].StartMs }
