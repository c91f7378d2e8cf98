// Package snowplow decodes what Snowplow's trackers send.
package snowplow

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// DefaultHeartbeat is the usual time between page pings.
const DefaultHeartbeat = 10 * time.Second

// Request is what is known of a request besides its events.
type Request struct {
	// FromBrowser is whether the headers are a browser's.
	FromBrowser bool
	// Anonymous is whether it has the header SP-Anonymous.
	Anonymous bool
	// Heartbeat is the engaged time that a page ping stands for. A ping does not say.
	Heartbeat time.Duration
}

// Decode adds a message for each event of a POST.
func Decode(b *message.Batch, body []byte, request Request) error {
	d := decoder{Reader: b.Read(strings.TrimPrefix(jsonscan.View(body), message.ByteOrderMark)), Request: request}
	b.Lists(&d.data, &d.extra, &d.tracker, &d.inner)
	if d.AtEnd() {
		return message.ErrEmptyBody
	}
	d.Envelope("data", d.event, func(message.Member) {})
	return nil
}

// DecodeQuery adds the message of a GET.
func DecodeQuery(b *message.Batch, rawQuery string, request Request) error {
	d := decoder{Reader: b.Read(""), Request: request}
	b.Lists(&d.data, &d.extra, &d.tracker, &d.inner)
	query, err := url.ParseQuery(rawQuery)
	first := func(dst []byte, _ string, values []string) []byte { return jsonscan.AppendString(dst, values[0]) }
	if d.Query(query, first, d.event); err != nil {
		m := &b.Messages[len(b.Messages)-1]
		m.Text, m.Fault = rawQuery, message.NewFault(message.CodeInvalidField, "the query cannot be read: percent-encode its values")
	}
	return nil
}

type decoder struct {
	message.Reader
	Request
	said
	// data is the event's own, extra goes beside it, tracker has the parameters
	// with no column, and inner is for any passing use.
	data, extra, tracker, inner []message.Member
}

// said is what an event says that is no field as it stands.
type said struct {
	kind, action, platform, version, trueTime, networkID string
	unstruct, unstruct64, contexts, contexts64           string
}

// event reads one event.
func (d *decoder) event(m *message.Message) bool {
	start := d.Pos
	d.said = said{}
	d.data, d.extra, d.tracker = d.data[:0], d.extra[:0], d.tracker[:0]
	if !d.Each(func(name string) bool { return d.parameter(m, name) }) {
		return false
	}
	if m.Fault == nil && d.Pos-start <= message.MaxEventBytes {
		m.Fault = d.build(m)
	}
	return true
}

func (d *decoder) parameter(m *message.Message, name string) bool {
	member, ok := d.Member(name, message.MaxDepth-2)
	if !ok {
		return false
	}
	text, kept := d.textNamed(m, name)
	if text != nil {
		if *text, ok = d.Plain(member); !ok {
			m.Fault = message.WrongType(name, "a string")
		}
	}
	if !kept {
		return true
	}
	long, numeric := dataNamed(name)
	if long == "" {
		d.tracker = message.Append(d.tracker, member)
		return true
	}
	if member.Name = long; numeric {
		if digits, _ := d.Plain(member); isNumber(digits) {
			member = message.Member{Name: long, Value: digits}
		}
	}
	d.data = message.Append(d.data, member)
	return true
}

func isNumber(text string) bool {
	s := jsonscan.Scanner{Text: text}
	return text != "" && (text[0] == '-' || text[0]-'0' <= 9) && s.Skip(0) && s.Pos == len(text)
}

func (d *decoder) build(m *message.Message) *message.Fault {
	fields := &m.Fields
	switch d.kind {
	case "pv":
		fields[message.Type] = "pageview"
	case "pp":
		fields[message.Type] = "engagement"
		fields[message.EngagedMs] = d.Keep(strconv.AppendInt(d.Made, cmp.Or(d.Heartbeat, DefaultHeartbeat).Milliseconds(), 10))
	case "se":
		fields[message.Type] = d.action
	case "tr":
		fields[message.Type] = "transaction"
	case "ti":
		fields[message.Type] = "transaction_item"
	case "ue":
		if fault := d.selfDescribing(m); fault != nil {
			return fault
		}
	}
	if fields[message.Type] == "" {
		return message.NewFault(message.CodeMissingType,
			"the event has no name: send e as pv, pp, tr or ti, as se with se_ac, or as ue with an iglu schema in ue_pr or ue_px")
	}
	d.extra = d.Nest(d.extra, "tracker", d.tracker)
	if fault := d.readContexts(m); fault != nil {
		return fault
	}
	if d.trueTime != "" {
		fields[message.Time], fields[message.SentAt] = d.trueTime, ""
	}
	if d.networkID != noID {
		fields[message.VisitorID] = cmp.Or(fields[message.VisitorID], d.networkID)
	}
	fields[message.Props] = d.Object(d.Merge(d.data, d.extra))
	m.Relayed, m.Anonymous = d.platform == "srv" || !d.FromBrowser && !d.fromDevice(), d.Anonymous
	m.LooseIP = true
	return nil
}

// fromDevice knows the trackers that run in the visitor's apps. Any other counts
// as a server's, even a browser's without its headers. The platform does not
// tell, as Python's says "pc".
func (d *decoder) fromDevice() bool {
	switch name, _, _ := strings.Cut(d.version, "-"); name {
	case "ios", "osx", "tvos", "watchos", "andr", "rn", "flutter", "roku":
		return true
	}
	return false
}
