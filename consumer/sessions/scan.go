package sessions

import (
	"bytes"
	"strconv"
	"time"
)

// hit is what a visit needs of one event. Texts are borrowed from the line and
// still escaped: most are only compared or dropped.
type hit struct {
	offset, timeMs, receivedMs, engagedMs int64

	kind, site, visitor, user, session, pageview, url  []byte
	source, medium, campaign, channel, country, device []byte
}

// scan reads a stored line, which the log wrote and checked: flat up to props,
// with no white space. A general decoder costs several times as much, and this
// runs for every event beside ingest.
func (h *hit) scan(line []byte) {
	*h = hit{}
	// Each pass starts at the brace or comma before a name.
	for len(line) > 2 && line[1] == '"' {
		end := 2
		for end < len(line) && line[end] != '"' {
			end++
		}
		if end+2 >= len(line) || line[end+2] == '{' {
			return
		}
		name := line[2:end]
		var value []byte
		value, line = cutValue(line[end+2:])
		h.set(name, value)
	}
}

// cutValue cuts a string, less its quotes, or a number off the front of text.
func cutValue(text []byte) (value, rest []byte) {
	if text[0] != '"' {
		end := 0
		for end < len(text) && text[end] != ',' && text[end] != '}' {
			end++
		}
		return text[:end], text[end:]
	}
	for end := 1; ; end++ {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 {
			return nil, nil
		}
		end += n
		backslashes := 0
		for text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return text[1:end], text[end+1:]
		}
	}
}

func (h *hit) set(name, value []byte) {
	switch string(name) {
	case "offset":
		h.offset = parseInt(value)
	case "type":
		h.kind = value
	case "site":
		h.site = value
	case "time":
		h.timeMs = parseMillis(value)
	case "received_at":
		h.receivedMs = parseMillis(value)
	case "visitor_id":
		h.visitor = value
	case "user_id":
		h.user = value
	case "session_id":
		h.session = value
	case "pageview_id":
		h.pageview = value
	case "url":
		h.url = value
	case "source":
		h.source = value
	case "medium":
		h.medium = value
	case "campaign":
		h.campaign = value
	case "channel":
		h.channel = value
	case "country":
		h.country = value
	case "device":
		h.device = value
	case "engaged_ms":
		h.engagedMs = parseInt(value)
	}
}

func parseInt(value []byte) int64 {
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}

func parseMillis(value []byte) int64 {
	var t time.Time
	if t.UnmarshalText(value) != nil {
		return 0
	}
	return t.UnixMilli()
}
