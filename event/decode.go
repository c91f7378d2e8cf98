package event

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"footfall/event/jsonscan"
)

// maxLevels bounds the stack that a line can claim. It is far more than ingest lets in.
const maxLevels = 1000

// Decode replaces record with a stored line. Fields that it does not know are skipped.
//
// The line may be reused at once. The record's strings share one copy of it, so
// strings.Clone any that is kept for long: it would hold the whole copy in memory.
func (s *Schema[T]) Decode(line []byte, record *T) error {
	var zero T
	*record = zero
	scan := jsonscan.Scanner{Text: string(line)}
	if !s.decode(&scan, record) {
		return fmt.Errorf("decode a stored line: it is malformed near byte %d", scan.Pos)
	}
	return nil
}

func (s *Schema[T]) decode(scan *jsonscan.Scanner, record *T) bool {
	if !scan.Take('{') {
		return false
	}
	next := 0
	for more := scan.Peek() != '}'; more; more = scan.Take(',') {
		i, ok := s.readKey(scan, next)
		if i >= 0 {
			ok, next = ok && s.fields[i].decode(scan, record), i+1
		} else {
			ok = ok && scan.Skip(maxLevels)
		}
		if !ok {
			return false
		}
	}
	return scan.Take('}') && scan.AtEnd()
}

// readKey returns the index of the field that comes next, or -1 for an unknown one.
func (s *Schema[T]) readKey(scan *jsonscan.Scanner, from int) (index int, ok bool) {
	// In a line that Append wrote, it is one of the next few keys, byte for byte.
	rest := scan.Text[scan.Pos:]
	for i := from; i < len(s.fields); i++ {
		key := s.fields[i].key[1:]
		if len(rest) > len(key) && rest[len(key)-1] == ':' && rest[:len(key)] == key {
			scan.Pos += len(key)
			return i, true
		}
	}
	name, escaped, ok := scan.Key()
	name = unescaped(name, escaped)
	return slices.IndexFunc(s.fields, func(f field[T]) bool { return f.Name == name }), ok
}

func (f *field[T]) decode(scan *jsonscan.Scanner, record *T) (ok bool) {
	var raw string
	var escaped bool
	var err error
	switch f.Kind {
	case Text:
		raw, escaped, ok = scan.Quoted()
		*(*string)(f.in(record)) = unescaped(raw, escaped)
	case Object:
		*(*string)(f.in(record)), ok = scan.Raw(maxLevels)
	case Integer:
		raw, ok = scan.Raw(0)
		*(*int64)(f.in(record)), err = strconv.ParseInt(raw, 10, 64)
	case Timestamp:
		raw, _, ok = scan.Quoted()
		*(*time.Time)(f.in(record)), err = time.Parse(time.RFC3339, raw)
	}
	return ok && err == nil
}

func unescaped(raw string, escaped bool) string {
	if !escaped {
		return raw
	}
	return jsonscan.View(jsonscan.AppendUnescaped(make([]byte, 0, len(raw)), raw))
}
