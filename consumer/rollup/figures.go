package rollup

import (
	"cmp"
	"strconv"

	"github.com/zeebo/xxh3"

	"footfall/consumer"
	"footfall/event"
	"footfall/event/jsonscan"
	"footfall/logstore"
)

const (
	pageview = "pageview"
	// The memory of written visits forgets a whole generation at a time. A map
	// of this size is nearly as full as Go lets it be.
	generations         = 5
	visitsPerGeneration = 100_000
)

// span is the first and last event time of a visit.
type span struct{ StartMs, EndMs int64 }

// partition names one partition of a topic.
type partition struct {
	Topic  string
	Number int
}

// figures is everything that follows from the events before positions.
type figures struct {
	positions consumer.Positions
	// receivedMs is when the last event that was read of a partition arrived.
	receivedMs map[partition]int64
	tiers      [tiers]tier
	// visits holds the generations, newest first, by the hash of the id.
	visits [generations]map[uint64]span

	// seed comes from the log's id: the same on every gateway, and unknown to a
	// visitor who would pick ids that inflate a sketch.
	seed uint64
	scan *scanner
	page []byte
}

func newFigures(logID string) *figures {
	f := &figures{
		positions: consumer.Positions{}, receivedMs: map[partition]int64{}, tiers: newTiers(),
		seed: xxh3.HashString(logID), scan: newScanner(),
	}
	for i := range f.visits {
		f.visits[i] = map[uint64]span{}
	}
	return f
}

func (f *figures) hash(text string) uint64 { return xxh3.HashStringSeed(text, f.seed) }

func (f *figures) addBatch(batch consumer.Batch) {
	var last []byte
	for line := range batch.All() {
		last = line
		if batch.Topic == event.SessionsTopic {
			f.addVisit(jsonscan.View(line))
		} else {
			f.addEvent(batch.Topic, jsonscan.View(line))
		}
	}
	if received, ok := logstore.LineReceived(last); ok {
		f.receivedMs[partition{batch.Topic, batch.Partition}] = received.UnixMilli()
	}
}

func (f *figures) addEvent(topic, line string) {
	f.scan.events.Pick(line)
	h := &f.scan.hit
	ms, ok := f.scan.times.Millis(h.time)
	if !ok || h.device == "bot" {
		return
	}
	one := sums{Events: 1}
	if h.engagedMs != "" {
		one.EngagedMs, _ = strconv.ParseInt(h.engagedMs, 10, 64)
	}
	var names [lists]name // one without a hash is not counted
	count := func(list int, text string) { names[list] = name{text, f.hash(text) | 1<<63} }
	count(listTypes, h.kind)
	if topic == pageview || h.kind == pageview {
		one.Pageviews = 1
		f.page = append(append(f.page[:0], h.host...), h.path...)
		count(listPages, jsonscan.View(f.page))
		count(listCountries, h.country)
		count(listDevices, h.device)
		if h.channel != "internal" {
			count(listSources, h.source)
			count(listChannels, h.channel)
		}
	}
	visitor := cmp.Or(h.visitor, h.user)
	visitorHash := f.hash(visitor)
	for i := range f.tiers {
		t := &f.tiers[i]
		b := t.at(ms)
		if b == nil {
			continue
		}
		b.Sums.add(one)
		if visitor != "" {
			b.Visitors.add(visitorHash)
		}
		if visit := cmp.Or(h.session, visitor); i == byMinute && visit != "" {
			b.Active.add(f.hash(visit))
		}
		for list := range names {
			if names[list].hash != 0 {
				b.Tops[list].add(names[list], t.room(b))
			}
		}
	}
}

// addVisit counts a visit at its start. A further record takes back what the
// earlier ones gave, since it may move that start as well as the end.
func (f *figures) addVisit(line string) {
	f.scan.visits.Pick(line)
	start, hasStart := f.scan.times.Millis(f.scan.visit.startedAt)
	end, hasEnd := f.scan.times.Millis(f.scan.visit.endedAt)
	if !hasStart || !hasEnd {
		return
	}
	id, visit := f.hash(f.scan.visit.session), span{start, end}
	for _, generation := range f.visits {
		if known, ok := generation[id]; ok {
			f.countVisit(known, -1)
			visit = span{min(start, known.StartMs), max(end, known.EndMs)}
			break
		}
	}
	f.countVisit(visit, 1)
	if len(f.visits[0]) >= visitsPerGeneration {
		oldest := f.visits[generations-1]
		clear(oldest)
		copy(f.visits[1:], f.visits[:])
		f.visits[0] = oldest
	}
	f.visits[0][id] = visit
}

func (f *figures) countVisit(visit span, times int64) {
	for i := range f.tiers {
		if b := f.tiers[i].at(visit.StartMs); b != nil {
			b.Sums.add(sums{Visits: times, VisitMs: times * (visit.EndMs - visit.StartMs)})
		}
	}
}
