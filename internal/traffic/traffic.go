// Package traffic generates a shop's synthetic traffic as native events.
// Visits overlap as they do on a live site, products are Zipf-distributed and
// ids are random UUIDs, so the events compress like real ones. The addresses in
// them are payload for the location lookup: nothing is ever sent to them.
package traffic

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"time"
)

// DefaultRate is the events a second of a shop with 2 million visits a day.
const DefaultRate = 280

// eventsPerVisit is about what a visit yields. It sets how fast visits start.
const eventsPerVisit = 12

// Options configure a Generator. Zero values are the defaults.
type Options struct {
	// Seed selects the events. Different seeds share no id.
	Seed uint64
	// Rate is events a second of site time, reached after a few minutes of it,
	// once visits overlap fully. Memory grows with it, by about 10 kB a unit.
	Rate float64
	// Start is when the site opens. The default is fixed: 2027-01-01 09:00 UTC.
	Start time.Time
	// Variants, when above one, splits each of the five event types into this
	// many (pageview_0, pageview_1, ...), to load many topics.
	Variants int
}

// Generator yields an endless stream of events. It is not safe for concurrent use.
type Generator struct {
	options Options
	random  *rand.Rand
	agents  weighted[agent]
	sources weighted[source]
	catalog catalog

	open      visitQueue
	spare     []*visit // finished visits, kept for their buffers
	nextVisit float64  // seconds of site time, like every float64 time here

	stampSecond int64
	stamp       []byte // stampSecond as text, up to the decimal point
}

// New returns a generator. Equal options give equal events.
func New(options Options) *Generator {
	options.Rate = cmp.Or(options.Rate, DefaultRate)
	if options.Start.IsZero() {
		options.Start = time.Date(2027, time.January, 1, 9, 0, 0, 0, time.UTC)
	}
	return &Generator{
		options: options,
		random:  rand.New(rand.NewPCG(options.Seed, mix(options.Seed))),
		agents:  agents(),
		sources: sources(),
		catalog: newCatalog(options.Seed),
	}
}

// Append appends the next event and a newline. Its time is site time.
func (g *Generator) Append(dst []byte) []byte {
	return g.AppendAt(dst, g.Time())
}

// AppendAt is Append with the event's time given, as a live sender would.
func (g *Generator) AppendAt(dst []byte, at time.Time) []byte {
	g.admit()
	v := g.open[0].visit

	dst = g.appendUUID(append(dst, `{"id":"`...))
	dst = g.appendTime(append(dst, `","time":"`...), at)
	dst = append(append(dst, `","type":"`...), v.step.String()...)
	if g.options.Variants > 1 {
		dst = g.appendBelow(append(dst, '_'), g.options.Variants)
	}
	dst = append(append(dst, '"'), v.fields...)
	dst = append(g.appendDetail(dst, v), "}\n"...)

	if next, more := g.advance(v); more {
		g.open[0].at = next
		heap.Fix(&g.open, 0)
	} else {
		heap.Pop(&g.open)
		g.spare = append(g.spare, v)
	}
	return dst
}

// Lines returns the next n events as NDJSON.
func (g *Generator) Lines(n int) []byte {
	var lines []byte
	for range n {
		lines = g.Append(lines)
	}
	return lines
}

// Time is the site time of the next event. It never goes back.
func (g *Generator) Time() time.Time {
	g.admit()
	return g.options.Start.Add(time.Duration(g.open[0].at * float64(time.Second)))
}

// admit starts every visit that begins before the next event of an open one.
func (g *Generator) admit() {
	for len(g.open) == 0 || g.nextVisit <= g.open[0].at {
		var v *visit
		if last := len(g.spare) - 1; last >= 0 {
			v, g.spare = g.spare[last], g.spare[:last]
		} else {
			v = new(visit)
		}
		g.begin(v, g.nextVisit)
		heap.Push(&g.open, v)
		g.nextVisit += g.random.ExpFloat64() * eventsPerVisit / g.options.Rate
	}
}

func (g *Generator) appendTime(dst []byte, at time.Time) []byte {
	if second := at.Unix(); g.stamp == nil || second != g.stampSecond {
		g.stampSecond = second
		g.stamp = at.UTC().AppendFormat(g.stamp[:0], "2006-01-02T15:04:05.")
	}
	return append(appendDigits(append(dst, g.stamp...), at.Nanosecond()/1e6, 3), 'Z')
}

func (g *Generator) appendUUID(dst []byte) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], g.random.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], g.random.Uint64()>>2|1<<63)
	dst = append(hex.AppendEncode(dst, id[:4]), '-')
	dst = append(hex.AppendEncode(dst, id[4:6]), '-')
	dst = append(hex.AppendEncode(dst, id[6:8]), '-')
	dst = append(hex.AppendEncode(dst, id[8:10]), '-')
	return hex.AppendEncode(dst, id[10:])
}

// appendBelow appends a random number from 0 to n-1.
func (g *Generator) appendBelow(dst []byte, n int) []byte {
	return strconv.AppendInt(dst, int64(g.random.IntN(n)), 10)
}

func (g *Generator) oneOf(choices ...string) string {
	return choices[g.random.IntN(len(choices))]
}

// appendDigits appends the last width digits of n.
func appendDigits(dst []byte, n, width int) []byte {
	dst = append(dst, make([]byte, width)...)
	for i := range width {
		dst[len(dst)-1-i] = "0123456789"[n%10]
		n /= 10
	}
	return dst
}

// visitQueue orders open visits by their next event. It holds the time beside
// the pointer, so that sifting does not touch the visits.
type visitQueue []struct {
	at    float64
	visit *visit
}

func (q *visitQueue) Len() int           { return len(*q) }
func (q *visitQueue) Less(i, j int) bool { return (*q)[i].at < (*q)[j].at }
func (q *visitQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }

func (q *visitQueue) Push(x any) {
	v, _ := x.(*visit)
	*q = append(*q, visitQueue{{at: v.pageAt, visit: v}}...)
}

func (q *visitQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
