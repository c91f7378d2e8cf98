package ingest

import (
	"strings"

	"footfall/event/jsonscan"
)

// member is a top-level member of an event whose name is not exactly a field's.
type member struct {
	name  string
	value int // where its value starts in the body
	text  string
}

// maxMembers is more than an event within the size limit can have.
const maxMembers = MaxEventBytes / len(`"":0,`)

type objectOutcome uint8

const (
	objectRead      objectOutcome = iota // valid JSON, though the message may have a fault
	objectBroken                         // not JSON, or nested too deep
	objectHasEvents                      // perhaps an envelope; reading stopped
)

// fieldNamed returns fieldCount for a name that is no field's.
func fieldNamed(name string) field {
	switch name {
	case "id":
		return fieldID
	case "site":
		return fieldSite
	case "visitor_id":
		return fieldVisitorID
	case "user_id":
		return fieldUserID
	case "session_id":
		return fieldSessionID
	case "pageview_id":
		return fieldPageviewID
	case "os_version":
		return fieldOSVersion
	case "time":
		return fieldTime
	case "sent_at":
		return fieldSentAt
	case "engaged_ms":
		return fieldEngagedMs
	case "type":
		return fieldType
	case "url":
		return fieldURL
	case "referrer":
		return fieldReferrer
	case "title":
		return fieldTitle
	case "language":
		return fieldLanguage
	case "screen":
		return fieldScreen
	case "user_agent":
		return fieldUserAgent
	case "device":
		return fieldDevice
	case "os":
		return fieldOS
	case "ip":
		return fieldIP
	case "props":
		return fieldProps
	case "hints":
		return fieldHints
	}
	return fieldCount
}

// object reads the event whose opening brace is at d.Pos into m.
func (d *nativeDecoder) object(m *message, maybeEnvelope bool) objectOutcome {
	start := d.Pos
	d.Pos++
	d.members = d.members[:0]
	for more := d.Peek() != '}'; more; more = d.Take(',') {
		name, ok := d.name()
		if !ok {
			return objectBroken
		}
		switch f := fieldNamed(name); {
		case f != fieldCount:
			ok = d.value(m, f, name)
		case maybeEnvelope && m.fields[fieldType] == "" && strings.EqualFold(name, "events") && d.Peek() == '[':
			return objectHasEvents
		default:
			ok = d.member(name)
		}
		if !ok {
			return objectBroken
		}
	}
	if !d.Take('}') {
		return objectBroken
	}
	m.text = d.Text[start:d.Pos]
	switch {
	case len(m.text) > MaxEventBytes:
		m.fault = tooLarge()
	case d.BadText:
		m.fault = notUnicode()
	case len(d.members) > 0:
		d.placeMembers(m)
	}
	return objectRead
}

func (d *nativeDecoder) name() (string, bool) {
	name, escaped, ok := d.Key()
	if escaped {
		name = d.keep(jsonscan.AppendUnescaped(d.made, name))
	}
	return name, ok
}

func (d *nativeDecoder) member(name string) bool {
	at := d.Pos
	text, ok := d.Raw(MaxDepth - 1)
	if len(d.members) < maxMembers {
		d.members = append(d.members, member{name: name, value: at, text: text})
	}
	return ok
}

// value reads a field's value into m, and reports whether it is JSON.
func (d *nativeDecoder) value(m *message, f field, name string) bool {
	first := d.Peek()
	if first == '"' && f < fieldProps {
		text, escaped, ok := d.Quoted()
		if escaped {
			text = d.keep(jsonscan.AppendUnescaped(d.made, text))
		}
		m.fields[f] = text
		return ok
	}
	d.Spaced = false
	text, ok := d.Raw(MaxDepth - 1)
	switch {
	case !ok || first == 'n':
	case first == '{' && f >= fieldProps:
		if d.Spaced {
			text = d.keep(jsonscan.AppendCompact(d.made, text))
		}
		m.fields[f] = text
	case f < fieldType && (first == '-' || first-'0' <= 9), f == fieldIP:
		m.fields[f] = text // An ip is judged only if its sender may give one.
	case m.fault != nil:
	case f >= fieldProps:
		m.fault = &fault{CodeInvalidField, name + " has the wrong type: send a JSON object"}
	case f >= fieldType:
		m.fault = &fault{CodeInvalidField, name + " has the wrong type: send a string"}
	default:
		m.fault = &fault{CodeInvalidField, name + " has the wrong type: send a string or a number"}
	}
	return ok
}

// placeMembers reads the fields that are spelled in another case, unless the
// event has them already, and moves the remaining members into props.
func (d *nativeDecoder) placeMembers(m *message) {
	end, unknown := d.Pos, d.members[:0]
	for _, member := range d.members {
		name := strings.ToLower(member.name)
		switch f := fieldNamed(name); {
		case f != fieldCount && m.fields[f] == "":
			d.Pos = member.value
			d.value(m, f, name)
		case f != fieldIP && f != fieldHints: // Those two are never stored.
			unknown = append(unknown, member)
		}
	}
	d.Pos = end
	if len(unknown) > 0 {
		m.fields[fieldProps] = d.keep(appendMerged(d.made, m.fields[fieldProps], unknown))
	}
}

// appendMerged appends props with more members. One whose name props has already
// gains an underscore in front, so that neither value hides the other.
func appendMerged(dst []byte, props string, members []member) []byte {
	taken := map[string]bool{}
	s := jsonscan.Scanner{Text: props}
	for s.Take('{') || s.Take(',') {
		if name, escaped, ok := s.Key(); ok && s.Skip(MaxDepth) {
			if escaped {
				name = string(jsonscan.AppendUnescaped(nil, name))
			}
			taken[name] = true
		}
	}
	separator := byte('{')
	if len(taken) > 0 {
		dst, separator = append(dst, props[:len(props)-1]...), ','
	}
	for _, member := range members {
		dst = append(dst, separator, '"')
		if taken[member.name] {
			dst = append(dst, '_')
		}
		dst = append(jsonscan.AppendEscaped(dst, member.name), '"', ':')
		dst, separator = jsonscan.AppendCompact(dst, member.text), ','
	}
	return append(dst, '}')
}
