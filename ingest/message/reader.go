package message

import (
	"fmt"
	"slices"
	"strings"

	"footfall/event/jsonscan"
)

// ByteOrderMark may stand before a body.
const ByteOrderMark = "\uFEFF"

// Reader reads JSON into a batch. Its methods report whether the text is valid.
type Reader struct {
	jsonscan.Scanner
	*Batch
}

// Read returns a reader of text.
func (b *Batch) Read(text string) Reader {
	return Reader{Scanner: jsonscan.Scanner{Text: text}, Batch: b}
}

// Name reads a member's name and its colon.
func (r *Reader) Name() (string, bool) {
	name, escaped, ok := r.Key()
	if escaped {
		name = r.Keep(jsonscan.AppendUnescaped(r.Made, name))
	}
	return name, ok
}

// Member reads the value of a member, which may have so many levels.
func (r *Reader) Member(name string, levels int) (m Member, ok bool) {
	first := r.Peek()
	start := r.Pos
	if first == '"' {
		_, m.escaped, ok = r.Quoted()
		m.Name, m.Value = name, r.Text[start:r.Pos]
		return m, ok
	}
	r.Spaced = false
	ok = r.Skip(levels)
	if m.Name, m.Value = name, r.Text[start:r.Pos]; ok && r.Spaced {
		m.Value = r.Keep(jsonscan.AppendCompact(r.Made, m.Value))
	}
	return m, ok
}

// Each reads an object. For each member, read must pass the value.
func (r *Reader) Each(read func(name string) bool) bool {
	if !r.Take('{') {
		return false
	}
	for more := r.Peek() != '}'; more; more = r.Take(',') {
		if name, ok := r.Name(); !ok || !read(name) {
			return false
		}
	}
	return r.Take('}')
}

// Members replaces a list with the members of an object of so many levels.
func (r *Reader) Members(list *[]Member, levels int) bool {
	members := (*list)[:0]
	ok := r.Each(func(name string) bool {
		m, ok := r.Member(name, levels-1)
		members = Append(members, m)
		return ok
	})
	*list = members
	return ok
}

// Event adds the message of one event, which read takes from its opening brace
// on. It reports false if the text broke off, so that there is no going on.
func (r *Reader) Event(inArray bool, read func(*Message) bool) bool {
	isObject := r.Peek() == '{'
	m, start := r.Add(), r.Pos
	r.BadText, r.TooDeep = false, false
	if isObject && !read(m) || !isObject && !r.Skip(MaxDepth) {
		r.Reject(m, start, inArray)
		return r.Pos > start && !r.AtEnd()
	}
	if m.Text = r.Text[start:r.Pos]; !isObject {
		m.Fault = &Fault{CodeNotAnObject, "an event must be a JSON object"}
	}
	r.Check(m)
	return true
}

// Check sets the faults that any event can have, once its text is read.
func (r *Reader) Check(m *Message) {
	switch {
	case len(m.Text) > MaxEventBytes:
		m.Fault = TooLarge()
	case r.BadText:
		m.Fault = NotUnicode()
	}
}

// Envelope reads a body that is one object with an array of events under the
// given name. It passes the other members to other. What cannot be read becomes
// a message with a fault, and the events before it stay.
func (r *Reader) Envelope(events string, read func(*Message) bool, other func(Member)) {
	start, found, brokeOff := r.Pos, false, false
	ok := r.Each(func(name string) bool {
		if name != events || !r.Take('[') {
			r.BadText = false
			m, ok := r.Member(name, MaxDepth-1)
			if ok = ok && !r.BadText; ok {
				other(m)
			}
			return ok
		}
		for found = true; !r.Take(']'); r.Take(',') {
			if brokeOff = r.Full() || !r.Event(true, read); brokeOff {
				return false
			}
		}
		start = r.Pos
		return true
	})
	switch {
	case brokeOff:
	case !ok:
		r.RejectRest(start)
	case !found:
		*r.Add() = Message{Text: r.Text, Fault: WrongType(events, "an array of events under that name")}
	case !r.AtEnd():
		r.RejectRest(r.Pos)
	}
}

// RejectRest adds the text from start on as one broken message.
func (r *Reader) RejectRest(start int) {
	*r.Add() = Message{Text: r.Text[start:], Fault: &Fault{CodeInvalidJSON,
		fmt.Sprintf("the body cannot be read from byte %d on: send one whole JSON object, in UTF-8", r.Pos+1)}}
}

// Reject makes m the broken text that begins at start, and moves past it. It
// reports whether that text ran to the end of a line.
func (r *Reader) Reject(m *Message, start int, inArray bool) (lineLost bool) {
	at := r.Pos
	end, found := endInLine(r.Text, start, inArray)
	if !found {
		end = endOfLines(r.Text, start)
	}
	r.Pos = end
	*m = Message{Text: strings.TrimRight(r.Text[start:end], " \t\r\n")}
	switch {
	case r.TooDeep && at < end:
		m.Fault = TooDeep()
	case at >= start+len(m.Text):
		m.Fault = &Fault{CodeInvalidJSON, "the JSON is cut off: send the whole event, with line breaks in strings written as \\n"}
	default:
		m.Fault = &Fault{CodeInvalidJSON, fmt.Sprintf(
			"the text is not valid JSON at byte %d of the event: %s", at-start+1, remedy(r.Text[:at], r.Text[at:]))}
	}
	return !found
}

// remedy names the usual mistakes by the text around a fault.
func remedy(before, after string) string {
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(after, prefix) })
	}
	switch {
	case starts("NaN", "Infinity"):
		return "JSON has no NaN or Infinity, so send null"
	case starts("//", "/*", "#", "```"):
		return "remove the comment or code fence"
	case starts("}", "]") && strings.HasSuffix(strings.TrimRight(before, " \t\r\n"), ","):
		return "remove the comma before the closing bracket"
	case starts("'", "“"):
		return "put strings in straight double quotes"
	}
	return `send an object such as {"type":"pageview"}`
}
