// Package dialect respells generated traffic as the SDKs of other vendors would
// send it, so that the protocols can be measured on the same events.
package dialect

import (
	"encoding/base64"
	"strconv"
	"time"

	"footfall/event/jsonscan"
)

// Dialect is one protocol's batch. It is not safe for concurrent use.
type Dialect struct {
	Name, Path string

	open, end string
	event     func(*Dialect, []byte, *native, time.Time) []byte
	scratch   []byte
	native    native
	values    map[string]*string // native's, by name
}

// All returns each protocol, as its server SDK speaks it.
func All() []*Dialect {
	return []*Dialect{
		{Name: "Segment", Path: "/v1/batch", open: `{"batch":[`, end: `],"writeKey":"shop.example"}`, event: (*Dialect).segment},
		{Name: "RudderStack", Path: "/v1/batch", open: `{"batch":[`, end: `]}`, event: (*Dialect).rudderStack},
		{
			Name: "Snowplow", Path: "/com.snowplowanalytics.snowplow/tp2", event: (*Dialect).snowplow,
			open: `{"schema":"` + iglu + `payload_data/jsonschema/1-0-4","data":[`, end: `]}`,
		},
	}
}

// native holds the JSON values of a generated event.
type native struct {
	id, time, kind, visitor, session, user, language, screen, agent, ip, url, title, referrer, engaged, props string
}

// Append appends a generated event as the one at index i in a batch of n.
func (d *Dialect) Append(dst, line []byte, at time.Time, i, n int) []byte {
	e := &d.native
	if *e = (native{}); d.values == nil {
		d.values = map[string]*string{
			"id": &e.id, "time": &e.time, "type": &e.kind, "visitor_id": &e.visitor, "session_id": &e.session, "user_id": &e.user,
			"language": &e.language, "screen": &e.screen, "user_agent": &e.agent, "ip": &e.ip, "url": &e.url, "title": &e.title,
			"referrer": &e.referrer, "engaged_ms": &e.engaged, "props": &e.props,
		}
	}
	for s := (jsonscan.Scanner{Text: jsonscan.View(line)}); s.Take('{') || s.Take(','); {
		name, _, _ := s.Key()
		*d.values[name], _ = s.Raw(8)
	}
	if i == 0 {
		dst = append(dst, d.open...)
	}
	if dst = d.event(d, dst, e, at); i == n-1 {
		return append(dst, d.end...)
	}
	return append(dst, ',')
}

// pairs appends each text with the value after it, where there is a value.
func pairs(dst []byte, parts ...string) []byte {
	for i := 0; i < len(parts); i += 2 {
		if parts[i+1] != "" {
			dst = append(append(dst, parts[i]...), parts[i+1]...)
		}
	}
	return dst
}

func (d *Dialect) segment(dst []byte, e *native, _ time.Time) []byte {
	dst = pairs(message(dst, e, `{"name":"@segment/analytics-node","version":"3.1.0"}`), `,"timestamp":`, e.time)
	return append(dst, `,"integrations":{},"_metadata":{"nodeVersion":"v20.20.2","jsRuntime":"node"}}`...)
}

func (d *Dialect) rudderStack(dst []byte, e *native, _ time.Time) []byte {
	dst = pairs(message(dst, e, `{"name":"analytics-node","version":"3.1.1"}`), `,"originalTimestamp":`, e.time, `,"sentAt":`, e.time)
	return append(dst, `,"channel":"server","_metadata":{"nodeVersion":"20.20.2"}}`...)
}

// message appends what Segment's and RudderStack's messages share, unclosed.
func message(dst []byte, e *native, library string) []byte {
	if e.kind == `"pageview"` {
		dst = append(dst, `{"type":"page"`...)
	} else {
		dst = pairs(dst, `{"type":"track","event":`, e.kind, `,"properties":`, e.props)
	}
	if e.engaged != "" {
		dst = append(pairs(dst, `,"properties":{"ms":`, e.engaged), '}')
	}
	dst = pairs(dst, `,"messageId":`, e.id, `,"anonymousId":`, e.visitor, `,"userId":`, e.user,
		`,"context":{"library":`, library, `,"ip":`, e.ip, `,"userAgent":`, e.agent, `,"locale":`, e.language, `,"sessionId":`, e.session,
		`,"page":{"url":`, e.url, `,"title":`, e.title, `,"referrer":`, e.referrer)
	dst = append(dst, `},"screen":{"width":`...)
	for _, c := range []byte(e.screen[1 : len(e.screen)-1]) {
		if c == 'x' {
			dst = append(dst, `,"height":`...)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, "}}"...)
}

const iglu = "iglu:com.snowplowanalytics.snowplow/"

func (d *Dialect) snowplow(dst []byte, e *native, at time.Time) []byte {
	switch e.kind {
	case `"pageview"`:
		dst = append(dst, `{"e":"pv"`...)
	case `"engagement"`:
		dst = append(dst, `{"e":"pp"`...)
	default:
		d.scratch = pairs(d.scratch[:0], `{"schema":"`+iglu+`unstruct_event/jsonschema/1-0-0","data":{"schema":"iglu:example.shop/`,
			e.kind[1:len(e.kind)-1], `/jsonschema/1-0-0","data":`, e.props)
		dst = d.appendEncoded(append(dst, `{"e":"ue","ue_px":`...), "}}")
	}
	d.scratch = pairs(d.scratch[:0], `{"schema":"`+iglu+`contexts/jsonschema/1-0-0","data":[{"schema":"`+iglu+`web_page/jsonschema/1-0-0","data":{"id":`, e.session)
	dst = d.appendEncoded(append(dst, `,"cx":`...), "}}]}")
	dst = pairs(dst, `,"eid":`, e.id, `,"duid":`, e.visitor, `,"sid":`, e.session, `,"uid":`, e.user, `,"lang":`, e.language, `,"res":`, e.screen,
		`,"ua":`, e.agent, `,"ip":`, e.ip, `,"url":`, e.url, `,"page":`, e.title, `,"refr":`, e.referrer)
	dst = strconv.AppendInt(append(dst, `,"dtm":"`...), at.UnixMilli(), 10)
	dst = strconv.AppendInt(append(dst, `","stm":"`...), at.UnixMilli(), 10)
	return append(dst, `","p":"srv","tv":"node-4.8.0","tna":"sp","aid":"shop.example"}`...)
}

// appendEncoded appends scratch and its end as a string of base64.
func (d *Dialect) appendEncoded(dst []byte, end string) []byte {
	d.scratch = append(d.scratch, end...)
	return append(base64.RawURLEncoding.AppendEncode(append(dst, '"'), d.scratch), '"')
}
