package event

import (
	"encoding/binary"
	"strings"
	"time"
)

// Picker reads some fields of stored lines, several times faster than Decode.
// It relies on what Append writes, the schema's order with no white space, and
// checks nothing. Other bytes give wrong or missing values, but no panic.
type Picker struct {
	steps []pickStep
}

type pickStep struct {
	key string // "name":
	// word is the key's first eight bytes, of which a short key fills mask.
	word, mask uint64
	into       *string
}

// NewPicker returns a Picker that stores the named fields where into points.
// It cannot pick an Object, or what follows one.
func (s *Schema[T]) NewPicker(into map[string]*string) *Picker {
	var steps []pickStep
	last := 0
	for _, f := range s.fields {
		step := pickStep{key: f.key[1:], into: into[f.Name]}
		step.word, step.mask = firstWord(step.key+"        "), ^uint64(0)>>(8*max(0, 8-len(step.key)))
		if steps = append(steps, step); step.into != nil {
			last = len(steps)
		}
	}
	return &Picker{steps[:last]}
}

// Pick stores a line's values, without quotes but still escaped, and empties
// those that it lacks. They are part of the line.
func (p *Picker) Pick(line string) {
	at := 1
	for i := range p.steps {
		s, value := &p.steps[i], ""
		if start := at + len(s.key); start < len(line) && s.starts(line[at:]) {
			if line[start] == '"' {
				start++
				if at = start + strings.IndexByte(line[start:], '"'); at < start || line[at-1] == '\\' {
					at = closingQuote(line, start)
				}
				value, at = line[start:at], at+2
			} else {
				for at = start; at < len(line) && line[at] != ',' && line[at] != '}'; {
					at++
				}
				value, at = line[start:at], at+1
			}
		}
		if s.into != nil {
			*s.into = value
		}
	}
}

// starts reports whether a text that is longer than the key starts with it. Its
// first eight bytes and the place of its end tell a key from every other.
func (s *pickStep) starts(text string) bool {
	if len(text) < 8 {
		return strings.HasPrefix(text, s.key)
	}
	return (firstWord(text)^s.word)&s.mask == 0 && text[len(s.key)-2] == '"' && text[len(s.key)-1] == ':'
}

func firstWord(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }

// closingQuote finds the end of the string that starts at from, else of the text.
func closingQuote(text string, from int) int {
	for ; ; from++ {
		n := strings.IndexByte(text[from:], '"')
		if n < 0 {
			return len(text)
		}
		from += n
		backslashes := 0
		for text[from-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return from
		}
	}
}

// TimeReader reads stored times, quickly where one is of the same minute as the last.
type TimeReader struct {
	minute   [len("2006-01-02T15:04:")]byte
	minuteMs int64
}

// Millis returns an RFC 3339 time in Unix milliseconds.
func (r *TimeReader) Millis(text string) (ms int64, ok bool) {
	const n = len(r.minute)
	stored := len(text) == len(TimeLayout) && text[n+2] == '.' && text[n+6] == 'Z'
	if stored && text[:n] == string(r.minute[:]) && r.minute[0] != 0 {
		a, b, c, d, e := text[n]-'0', text[n+1]-'0', text[n+3]-'0', text[n+4]-'0', text[n+5]-'0'
		return r.minuteMs + int64(a)*10_000 + int64(b)*1000 + int64(c)*100 + int64(d)*10 + int64(e), a <= 5 && max(b, c, d, e) <= 9
	}
	t, err := time.Parse(time.RFC3339, text)
	if stored && err == nil {
		copy(r.minute[:], text)
		r.minuteMs = t.Truncate(time.Minute).UnixMilli()
	}
	return t.UnixMilli(), err == nil
}
