package ingest

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// nativeDecoder splits a body into events. This file finds the events, and
// native_event.go reads one.
type nativeDecoder struct {
	message.Reader
	// Of one event: the members whose name is not exactly a field's, and its props.
	members, props []message.Member
	broken         int // stretches of text that were not JSON
}

func decodeNative(b *message.Batch, body []byte) error {
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		var err error // UTF-16 is what Windows PowerShell writes.
		if body, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(body); err != nil {
			return fmt.Errorf("decode UTF-16: %w", err)
		}
	}
	d := nativeDecoder{Reader: b.Read(jsonscan.View(body))}
	b.Lists(&d.members, &d.props)
	if !d.nextItem() {
		return ErrEmptyBody
	}
	for more := true; more; more = d.nextItem() {
		if d.Take('[') {
			d.array()
		} else {
			d.item(false)
		}
	}
	return nil
}

// nextItem passes what may stand between events, and reports whether to read on.
func (d *nativeDecoder) nextItem() bool {
	for !d.AtEnd() && !d.Full() {
		switch {
		case d.Take(','):
		case strings.HasPrefix(d.Text[d.Pos:], message.ByteOrderMark): // also where files were joined
			d.Pos += len(message.ByteOrderMark)
		default:
			return true
		}
	}
	return false
}

// array reads the events after an opening bracket, and reports whether it found
// the closing one.
func (d *nativeDecoder) array() bool {
	start, broken := d.Pos, d.broken
	d.Peek()
	oneLine := !strings.Contains(d.Text[start:d.Pos], "\n")
	for d.nextItem() {
		if d.Take(']') {
			return true
		}
		if strings.HasPrefix(d.Text[d.Pos-1:], "\n[") {
			break // The next line's array, after this one was cut off between events.
		}
		if lineLost := d.item(true); lineLost && oneLine {
			return false // The array was cut off with its line.
		}
	}
	if d.broken == broken {
		d.broken++
		d.Add().Fault = message.NewFault(message.CodeInvalidJSON, "the array is cut off before its closing bracket: send any events that were to follow")
	}
	return false
}

// item reads what stands in the place of an event. It reports whether that was
// broken, and took the rest of its line with it.
func (d *nativeDecoder) item(inArray bool) (lineLost bool) {
	start := d.Pos
	d.BadText, d.TooDeep = false, false
	if d.Peek() != '{' {
		if !d.Skip(MaxDepth) || !d.endsValue(inArray) {
			return d.reject(d.Add(), start, inArray)
		}
		*d.Add() = message.Message{Text: d.Text[start:d.Pos], Fault: message.NewFault(message.CodeNotAnObject,
			`an event must be a JSON object, such as {"type":"pageview"}`)}
		return false
	}
	m := d.Add()
	outcome := d.object(m, !inArray)
	if outcome == objectHasEvents {
		d.Truncate(len(d.Messages) - 1)
		d.Pos = start
		if d.envelope() {
			return false
		}
		m, d.Pos, d.BadText, d.TooDeep = d.Add(), start, false, false
		outcome = d.object(m, false)
	}
	return outcome == objectBroken && d.reject(m, start, inArray)
}

// endsValue tells a whole value from the start of other text, such as a line of CSV.
func (d *nativeDecoder) endsValue(inArray bool) bool {
	rest := strings.TrimLeft(d.Text[d.Pos:], " \t\r")
	return rest == "" || rest[0] == '\n' || inArray && (rest[0] == ',' || rest[0] == ']')
}

// envelope reads {"events": [...], "sent_at": ...}. If the object turns out to
// have a type, it is an event itself: envelope then adds nothing and reports false.
func (d *nativeDecoder) envelope() bool {
	first, broken := len(d.Messages), d.broken
	var wrapper message.Message
	d.Pos++
	for more := true; more; {
		start, whole := d.Pos, wrapper
		name, ok := d.Name()
		switch {
		case ok && strings.EqualFold(name, "type") && d.broken == broken:
			d.Truncate(first)
			return false
		case ok && strings.EqualFold(name, "events") && d.Take('['):
			more = d.array()
			start = d.Pos
		case ok && strings.EqualFold(name, "sent_at"):
			ok = d.value(&wrapper, message.SentAt, "sent_at")
		case ok:
			ok = d.Skip(MaxDepth)
		}
		if ok && more && !d.Take(',') {
			more, ok = false, d.Take('}')
		}
		if !ok {
			wrapper = whole // A sent_at that is cut short may still look like a time.
			d.reject(d.Add(), start, false)
			break
		}
	}
	for i := first; i < len(d.Messages); i++ {
		if m := &d.Messages[i]; m.Fields[message.SentAt] == "" && m.Fault == nil {
			m.Fields[message.SentAt], m.Fault = wrapper.Fields[message.SentAt], wrapper.Fault
		}
	}
	return true
}

// reject is Reject that counts.
func (d *nativeDecoder) reject(m *message.Message, start int, inArray bool) (lineLost bool) {
	d.broken++
	return d.Reject(m, start, inArray)
}
