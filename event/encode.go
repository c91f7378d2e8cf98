package event

import (
	"strconv"
	"time"

	"footfall/event/jsonscan"
)

// Append appends the stored form of a record: one JSON object with no newline.
// Invalid UTF-8 in a Text becomes U+FFFD; an Object is copied unchecked.
func (s *Schema[T]) Append(dst []byte, record *T) []byte {
	start := len(dst)
	for i := range s.fields {
		switch f := &s.fields[i]; f.Kind {
		case Text:
			if v := *(*string)(f.in(record)); v != "" {
				dst = jsonscan.AppendString(append(dst, f.key...), v)
			}
		case Object:
			if v := *(*string)(f.in(record)); v != "" {
				dst = append(append(dst, f.key...), v...)
			}
		case Integer:
			if v := *(*int64)(f.in(record)); v != 0 {
				dst = strconv.AppendInt(append(dst, f.key...), v, 10)
			}
		case Timestamp:
			if v := (*time.Time)(f.in(record)); !v.IsZero() {
				dst = appendTime(append(dst, f.key...), v.UTC())
			}
		}
	}
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{' // in place of the first key's comma
	return append(dst, '}')
}

// appendTime appends t in TimeLayout and in quotes, several times faster than AppendFormat.
func appendTime(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return append(t.AppendFormat(append(dst, '"'), TimeLayout), '"')
	}
	hour, minute, second := t.Clock()
	ms := t.Nanosecond() / 1e6
	digit := func(n int) byte { return '0' + byte(uint32(n)%10) }
	return append(dst, '"',
		digit(year/1000), digit(year/100), digit(year/10), digit(year), '-',
		digit(int(month)/10), digit(int(month)), '-', digit(day/10), digit(day), 'T',
		digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':', digit(second/10), digit(second), '.',
		digit(ms/100), digit(ms/10), digit(ms), 'Z', '"')
}
