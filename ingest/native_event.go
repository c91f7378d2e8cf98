package ingest

import (
	"strings"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

type objectOutcome uint8

const (
	objectRead      objectOutcome = iota // valid JSON, though the message may have a fault
	objectBroken                         // not JSON, or nested too deep
	objectHasEvents                      // perhaps an envelope; reading stopped
)

// fieldNamed returns message.None for a name that is no field's.
func fieldNamed(name string) message.Field {
	switch name {
	case "id":
		return message.ID
	case "site":
		return message.Site
	case "visitor_id":
		return message.VisitorID
	case "user_id":
		return message.UserID
	case "session_id":
		return message.SessionID
	case "pageview_id":
		return message.PageviewID
	case "os_version":
		return message.OSVersion
	case "time":
		return message.Time
	case "sent_at":
		return message.SentAt
	case "engaged_ms":
		return message.EngagedMs
	case "type":
		return message.Type
	case "url":
		return message.URL
	case "referrer":
		return message.Referrer
	case "title":
		return message.Title
	case "language":
		return message.Language
	case "screen":
		return message.Screen
	case "user_agent":
		return message.UserAgent
	case "device":
		return message.Device
	case "os":
		return message.OS
	case "ip":
		return message.IP
	case "props":
		return message.Props
	case "hints":
		return message.Hints
	}
	return message.None
}

// object reads the event whose opening brace is at d.Pos into m.
func (d *nativeDecoder) object(m *message.Message, maybeEnvelope bool) objectOutcome {
	start := d.Pos
	d.Pos++
	d.members = d.members[:0]
	for more := d.Peek() != '}'; more; more = d.Take(',') {
		name, ok := d.Name()
		if !ok {
			return objectBroken
		}
		switch f := fieldNamed(name); {
		case f != message.None:
			ok = d.value(m, f, name)
		case maybeEnvelope && m.Fields[message.Type] == "" && strings.EqualFold(name, "events") && d.Peek() == '[':
			return objectHasEvents
		default:
			var member message.Member
			member, ok = d.Member(name, MaxDepth-1)
			d.members = message.Append(d.members, member)
		}
		if !ok {
			return objectBroken
		}
	}
	if !d.Take('}') {
		return objectBroken
	}
	m.Text = d.Text[start:d.Pos]
	if d.Check(m); m.Fault == nil && len(d.members) > 0 {
		d.placeMembers(m)
	}
	return objectRead
}

// value reads a field's value into m, and reports whether it is JSON.
func (d *nativeDecoder) value(m *message.Message, f message.Field, name string) bool {
	first := d.Peek()
	if first == '"' && f < message.Props {
		text, escaped, ok := d.Quoted()
		if escaped {
			text = d.Keep(jsonscan.AppendUnescaped(d.Made, text))
		}
		m.Fields[f] = text
		return ok
	}
	d.Spaced = false
	text, ok := d.Raw(MaxDepth - 1)
	switch {
	case !ok || first == 'n':
	case first == '{' && f >= message.Props:
		if d.Spaced {
			text = d.Keep(jsonscan.AppendCompact(d.Made, text))
		}
		m.Fields[f] = text
	case f < message.Type && (first == '-' || first-'0' <= 9), f == message.IP:
		m.Fields[f] = text // An ip is judged only if its sender may give one.
	case m.Fault != nil:
	case f >= message.Props:
		m.Fault = message.WrongType(name, "a JSON object")
	case f >= message.Type:
		m.Fault = message.WrongType(name, "a string")
	default:
		m.Fault = message.WrongType(name, "a string or a number")
	}
	return ok
}

// placeMembers reads the fields that are spelled in another case, unless the
// event has them already, and moves the remaining members into props.
func (d *nativeDecoder) placeMembers(m *message.Message) {
	unknown := d.members[:0]
	for _, member := range d.members {
		name := strings.ToLower(member.Name)
		switch f := fieldNamed(name); {
		case f != message.None && m.Fields[f] == "":
			again := nativeDecoder{Reader: d.Read(member.Value)}
			again.value(m, f, name)
		case f != message.IP && f != message.Hints: // Those two are never stored.
			unknown = append(unknown, member)
		}
	}
	if len(unknown) > 0 {
		props := d.Read(m.Fields[message.Props])
		props.Members(&d.props, MaxDepth)
		m.Fields[message.Props] = d.Object(d.Merge(d.props, unknown))
	}
}
