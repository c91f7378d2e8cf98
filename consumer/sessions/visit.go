package sessions

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"

	"footfall/event"
)

// key is the hash of a client's session id, or of a visitor. The site is no
// part of it: it defaults to the page's host, so it changes on the way to a
// checkout subdomain, and an order that a back end reports has none.
type key [2]uint64

// hashKey keeps equal ids of different kinds apart.
func hashKey(kind uint64, id []byte) key {
	sum := xxh3.Hash128(id)
	return key{sum.Hi + kind, sum.Lo}
}

// Grades of a candidate for landing or exit page; the highest wins.
const (
	gradeAny = iota + 1
	gradeURL
	gradePageview
)

// choice is the text of the best event so far for some purpose.
type choice struct {
	timeMs int64
	// place orders events of the same millisecond: by offset in one partition,
	// arbitrarily but always alike between two.
	place uint64
	text  ref   // in the pool
	grade uint8 // zero for none yet
}

// beats prefers the higher grade, then the earlier event, or with latest the later.
func (c *choice) beats(other *choice, latest bool) bool {
	if c.grade != other.grade {
		return c.grade > other.grade
	}
	earlier := c.timeMs < other.timeMs || c.timeMs == other.timeMs && c.place < other.place
	return earlier != latest
}

// visit is an open visit. It holds only sums, extremes and choices, so the
// order in which its events are added does not matter.
type visit struct {
	key                     key
	startMs, endMs          int64 // event time
	heardMs                 int64 // the last received_at
	engagedMs               int64
	firstCut                int64
	events, pageviews       int64 // no events: the slab's item is free
	landing, exit, identity choice
	ids, traits             ref  // the landing event's other fields, packed
	byVisitor               bool // the client sent no session id
}

func (v *visit) count(other *visit) {
	v.startMs, v.endMs = min(v.startMs, other.startMs), max(v.endMs, other.endMs)
	v.heardMs, v.firstCut = max(v.heardMs, other.heardMs), min(v.firstCut, other.firstCut)
	v.engagedMs += min(other.engagedMs, math.MaxInt64-v.engagedMs)
	v.events += other.events
	v.pageviews += other.pageviews
}

func (v *visit) pooled() [4]*ref {
	return [...]*ref{&v.traits, &v.landing.text, &v.exit.text, &v.identity.text}
}

// pack joins escaped texts, a line each.
func pack(dst []byte, texts ...[]byte) []byte {
	for _, text := range texts {
		dst = append(append(dst, text...), '\n')
	}
	return dst
}

// record returns the visit as it is stored, but for ReceivedAt. Where the client
// gave no session id, the landing page view's id stands in its place.
func (t *table) record(v *visit) event.Visit {
	r := event.Visit{
		StartedAt: time.UnixMilli(v.startMs), EndedAt: time.UnixMilli(v.endMs), DurationMs: v.endMs - v.startMs,
		EngagedMs: v.engagedMs, Pageviews: v.pageviews, Events: v.events,
	}
	t.scratch = t.pool.appendTo(t.ids.appendTo(t.scratch[:0], v.ids), v.traits)
	for _, text := range [...]ref{v.landing.text, v.exit.text, v.identity.text} {
		t.scratch = append(t.pool.appendTo(t.scratch, text), '\n')
	}
	var text []byte
	rest := t.scratch
	for _, field := range [...]*string{
		&r.SessionID, &r.VisitorID, &r.Site, &r.Source, &r.Medium, &r.Campaign, &r.Channel, &r.Country, &r.Device,
		&r.LandingURL, &r.ExitURL, &r.UserID,
	} {
		text, rest, _ = bytes.Cut(rest, []byte{'\n'})
		*field = unescape(text)
	}
	return r
}

func unescape(text []byte) string {
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text)
	}
	plain, _ := jx.DecodeStr(`"` + string(text) + `"`).Str()
	return plain
}

// compareVisits is the order of writing. It puts one visitor's visits in order of time.
func compareVisits(a, b *visit) int {
	return cmp.Or(cmp.Compare(a.startMs, b.startMs), cmp.Compare(a.key[0], b.key[0]))
}

func appendUint64s(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return dst
}
