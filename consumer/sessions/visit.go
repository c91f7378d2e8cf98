package sessions

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"footfall/event"
	"footfall/event/jsonscan"
)

// The kinds of id that a visit can be known by.
const (
	ownedBySession = 's'
	ownedByVisitor = 'v'
	ownedByUser    = 'u'
)

// key is the hash of a client's session id, or of a visitor. The site is no
// part of it: it defaults to the page's host, so it changes on the way to a
// checkout subdomain, and an order that a back end reports has none.
type key [2]uint64

// hashKey keeps equal ids of different kinds apart.
func hashKey(kind byte, id string) key {
	sum := xxh3.HashString128(id)
	return key{sum.Hi + uint64(kind), sum.Lo}
}

// Grades of a candidate for landing or exit page; the highest wins.
const (
	gradeAny = iota + 1
	gradeURL
	gradePageview
)

// choice is the best event so far for some purpose.
type choice struct {
	timeMs int64
	// place orders events of the same millisecond: by offset in one partition,
	// arbitrarily but always alike between two.
	place uint64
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

// link is a URL in the pool. Its query is apart, since a click id in it would
// keep visits from sharing the rest.
type link struct{ page, query ref }

// visit is an open visit. It holds only sums, extremes and choices, so the
// order in which its events are added does not matter.
type visit struct {
	owner                   []byte // the kind of id that it is known by, and that id, packed
	startMs, endMs          int64  // event time
	heardMs                 int64  // the last received_at
	engagedMs               int64
	firstCut                int64
	events, pageviews       int64
	landing, exit, identity choice

	landingURL, exitURL link
	traits              ref // the landing event's site, source and so on, a line each
	// landingID is the landing event's visitor id, packed. Where that is the
	// owner, it is the event's page view id.
	landingID []byte
	user      []byte // packed
}

// byVisitor says that the client sent no session id.
func (v *visit) byVisitor() bool { return v.owner[0] != ownedBySession }

func (v *visit) key() key { return hashKey(v.owner[0], unescape(unpackID(v.owner[1:]))) }

func (v *visit) count(other *visit) {
	v.startMs, v.endMs = min(v.startMs, other.startMs), max(v.endMs, other.endMs)
	v.heardMs, v.firstCut = max(v.heardMs, other.heardMs), min(v.firstCut, other.firstCut)
	v.engagedMs += min(other.engagedMs, math.MaxInt64-v.engagedMs)
	v.events += other.events
	v.pageviews += other.pageviews
}

// merge adds another visit, and leaves that one the texts which lost.
func (v *visit) merge(other *visit) {
	v.count(other)
	if other.landing.beats(&v.landing, false) {
		v.landing, v.landingID = other.landing, other.landingID
		v.landingURL, other.landingURL, v.traits, other.traits = other.landingURL, v.landingURL, other.traits, v.traits
	}
	if other.exit.beats(&v.exit, true) {
		v.exit, v.exitURL, other.exitURL = other.exit, other.exitURL, v.exitURL
	}
	if other.identity.beats(&v.identity, false) {
		v.identity, v.user = other.identity, other.user
	}
}

func (v *visit) choices() [3]*choice { return [...]*choice{&v.landing, &v.exit, &v.identity} }

func (v *visit) pooled() [5]*ref {
	return [...]*ref{&v.traits, &v.landingURL.page, &v.landingURL.query, &v.exitURL.page, &v.exitURL.query}
}

// record returns the visit as it is stored, but for ReceivedAt. Where the client
// gave no session id, the landing page view's id stands in its place.
func (t *table) record(v *visit) event.Visit {
	url := func(l link) string { return unescape(string(t.pool.text(l.page)) + string(t.pool.text(l.query))) }
	r := event.Visit{
		StartedAt: time.UnixMilli(v.startMs), EndedAt: time.UnixMilli(v.endMs), DurationMs: v.endMs - v.startMs,
		EngagedMs: v.engagedMs, Pageviews: v.pageviews, Events: v.events,
		LandingURL: url(v.landingURL), ExitURL: url(v.exitURL), UserID: unescape(unpackID(v.user)),
	}
	switch owner, other := unescape(unpackID(v.owner[1:])), unescape(unpackID(v.landingID)); v.owner[0] {
	case ownedBySession:
		r.SessionID, r.VisitorID = owner, other
	case ownedByVisitor:
		r.SessionID, r.VisitorID = other, owner
	}
	rest := string(t.pool.text(v.traits))
	for _, field := range [...]*string{&r.Site, &r.Source, &r.Medium, &r.Campaign, &r.Channel, &r.Country, &r.Device} {
		*field, rest, _ = strings.Cut(rest, "\n")
		*field = unescape(*field)
	}
	return r
}

func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return string(jsonscan.AppendUnescaped(nil, text))
}

func appendUint64s(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return dst
}
