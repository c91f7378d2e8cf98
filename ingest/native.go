package ingest

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"footfall/event/jsonscan"
)

const byteOrderMark = "\uFEFF"

// nativeDecoder splits a body into events. This file finds the events,
// native_event.go reads one, and native_resume.go gets past a broken one.
type nativeDecoder struct {
	jsonscan.Scanner
	*batch
	broken int // stretches of text that were not JSON
}

func decodeNative(b *batch, body []byte) error {
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		var err error // UTF-16 is what Windows PowerShell writes.
		if body, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(body); err != nil {
			return fmt.Errorf("decode UTF-16: %w", err)
		}
	}
	d := nativeDecoder{Scanner: jsonscan.Scanner{Text: jsonscan.View(body)}, batch: b}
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
	if len(b.messages) > MaxEvents {
		return ErrTooManyEvents
	}
	return nil
}

// nextItem passes what may stand between events, and reports whether to read on.
func (d *nativeDecoder) nextItem() bool {
	for !d.AtEnd() && len(d.messages) <= MaxEvents {
		switch {
		case d.Take(','):
		case strings.HasPrefix(d.Text[d.Pos:], byteOrderMark): // also where files were joined
			d.Pos += len(byteOrderMark)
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
		d.add().fault = &fault{CodeInvalidJSON, "the array is cut off before its closing bracket: send any events that were to follow"}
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
			return d.reject(d.add(), start, inArray)
		}
		*d.add() = message{text: d.Text[start:d.Pos], fault: &fault{CodeNotAnObject,
			`an event must be a JSON object, such as {"type":"pageview"}`}}
		return false
	}
	m := d.add()
	outcome := d.object(m, !inArray)
	if outcome == objectHasEvents {
		d.messages, d.Pos = d.messages[:len(d.messages)-1], start
		if d.envelope() {
			return false
		}
		m, d.Pos, d.BadText, d.TooDeep = d.add(), start, false, false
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
	first, broken := len(d.messages), d.broken
	var wrapper message
	d.Pos++
	for more := true; more; {
		start, whole := d.Pos, wrapper
		name, ok := d.name()
		switch {
		case ok && strings.EqualFold(name, "type") && d.broken == broken:
			clear(d.messages[first:])
			d.messages = d.messages[:first]
			return false
		case ok && strings.EqualFold(name, "events") && d.Take('['):
			more = d.array()
			start = d.Pos
		case ok && strings.EqualFold(name, "sent_at"):
			ok = d.value(&wrapper, fieldSentAt, "sent_at")
		case ok:
			ok = d.Skip(MaxDepth)
		}
		if ok && more && !d.Take(',') {
			more, ok = false, d.Take('}')
		}
		if !ok {
			wrapper = whole // A sent_at that is cut short may still look like a time.
			d.reject(d.add(), start, false)
			break
		}
	}
	for i := first; i < len(d.messages); i++ {
		if m := &d.messages[i]; m.fields[fieldSentAt] == "" && m.fault == nil {
			m.fields[fieldSentAt], m.fault = wrapper.fields[fieldSentAt], wrapper.fault
		}
	}
	return true
}

// reject makes m the broken text that begins at start, and moves past it. It
// reports whether that text ran to the end of a line.
func (d *nativeDecoder) reject(m *message, start int, inArray bool) (lineLost bool) {
	at := d.Pos
	end, found := endInLine(d.Text, start, inArray)
	if !found {
		end = endOfLines(d.Text, start)
	}
	d.Pos = end
	d.broken++
	*m = message{text: strings.TrimRight(d.Text[start:end], " \t\r\n")}
	switch {
	case d.TooDeep && at < end:
		m.fault = &fault{CodeTooDeep, fmt.Sprintf("the event is nested over %d levels deep: flatten it", MaxDepth)}
	case at >= start+len(m.text):
		m.fault = &fault{CodeInvalidJSON, "the JSON is cut off: send the whole event, with line breaks in strings written as \\n"}
	default:
		m.fault = &fault{CodeInvalidJSON, fmt.Sprintf(
			`the text is not valid JSON at byte %d of the event: send an object such as {"type":"pageview"}`, at-start+1)}
	}
	return !found
}
