package sessions

import (
	"bytes"
	"cmp"
	"strconv"

	"footfall/event"
	"footfall/event/jsonscan"
)

// groupHits is how many events are read before any is added.
const groupHits = 32

// hit is what a visit needs of one event. Texts are borrowed from the line and
// still escaped: most are only compared or dropped.
type hit struct {
	offset, time, received, engaged                    string
	kind, site, visitor, user, session, pageview, url  string
	source, medium, campaign, channel, country, device string

	owner              []byte // of its visit
	timeMs, receivedMs int64
}

// scanner reads stored lines into its own hit.
type scanner struct {
	hit
	*event.Picker
	times, receipts event.TimeReader
	group           [groupHits]hit
	owners          []byte
}

func newScanner() *scanner {
	s := new(scanner)
	s.Picker = event.Events.NewPicker(map[string]*string{
		"offset": &s.offset, "time": &s.time, "received_at": &s.received, "engaged_ms": &s.engaged,
		"type": &s.kind, "site": &s.site, "url": &s.url,
		"visitor_id": &s.visitor, "user_id": &s.user, "session_id": &s.session, "pageview_id": &s.pageview,
		"source": &s.source, "medium": &s.medium, "campaign": &s.campaign, "channel": &s.channel,
		"country": &s.country, "device": &s.device,
	})
	return s
}

// next reads lines until it has a group of events that belong to visits. The
// hits last until the next call.
func (s *scanner) next(lines []byte) (hits []hit, rest []byte) {
	hits, s.owners = s.group[:0], s.owners[:0]
	for len(lines) > 0 && len(hits) < groupHits {
		var line []byte
		line, lines, _ = bytes.Cut(lines, []byte{'\n'})
		s.Pick(jsonscan.View(line))
		kind, id := byte(ownedBySession), s.session
		if id == "" {
			kind, id = ownedByVisitor, s.visitor
		}
		if id == "" {
			kind, id = ownedByUser, s.user
		}
		if id == "" || s.device == "bot" {
			continue
		}
		start := len(s.owners)
		s.owners = packID(append(s.owners, kind), id)
		s.owner, s.receivedMs = s.owners[start:], parseMillis(&s.receipts, s.received)
		s.timeMs = cmp.Or(parseMillis(&s.times, s.time), s.receivedMs)
		hits = append(hits, s.hit)
	}
	return hits, lines
}

// parseInt, like parseMillis, returns zero for a field that is absent.
func parseInt(text string) (n int64) {
	if text != "" { // an error would be allocated
		n, _ = strconv.ParseInt(text, 10, 64)
	}
	return n
}

func parseMillis(r *event.TimeReader, text string) int64 {
	if ms, ok := r.Millis(text); ok {
		return ms
	}
	return 0
}
