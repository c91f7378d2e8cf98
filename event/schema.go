package event

import (
	"fmt"
	"time"

	"github.com/go-faster/jx"
)

// Kind is the type of a stored field.
type Kind uint8

// The kinds of field.
const (
	Text      Kind = iota
	Integer        // 64 bits, signed
	Timestamp      // RFC 3339 in UTC with milliseconds
	Object         // a JSON object
)

// TimeLayout is how a Timestamp is stored.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// Column is a stored field's name and type.
type Column struct {
	Name string
	Kind Kind
}

// field is a column with the accessor of its kind.
type field[T any] struct {
	Column
	text      func(*T) *string
	integer   func(*T) *int64
	timestamp func(*T) *time.Time
}

func text[T any](name string, at func(*T) *string) field[T] {
	return field[T]{Column: Column{name, Text}, text: at}
}

func object[T any](name string, at func(*T) *string) field[T] {
	return field[T]{Column: Column{name, Object}, text: at}
}

func integer[T any](name string, at func(*T) *int64) field[T] {
	return field[T]{Column: Column{name, Integer}, integer: at}
}

func timestamp[T any](name string, at func(*T) *time.Time) field[T] {
	return field[T]{Column: Column{name, Timestamp}, timestamp: at}
}

// Schema encodes and decodes a record type by its list of fields.
type Schema[T any] struct {
	fields []field[T]
	byName map[string]*field[T]
}

func newSchema[T any](fields ...field[T]) *Schema[T] {
	s := &Schema[T]{fields: fields, byName: map[string]*field[T]{}}
	for i := range fields {
		s.byName[fields[i].Name] = &fields[i]
	}
	return s
}

// Columns returns the fields in stored order.
func (s *Schema[T]) Columns() []Column {
	columns := make([]Column, len(s.fields))
	for i, f := range s.fields {
		columns[i] = f.Column
	}
	return columns
}

// Append appends the stored form of a record: one JSON object with no newline.
// Its text must be valid UTF-8.
func (s *Schema[T]) Append(dst []byte, record *T) []byte {
	w := jx.Writer{Buf: append(dst, '{')}
	key := func(name string) {
		if len(w.Buf) > len(dst)+1 {
			w.Comma()
		}
		w.FieldStart(name)
	}
	for i := range s.fields {
		switch f := &s.fields[i]; f.Kind {
		case Text:
			if v := *f.text(record); v != "" {
				key(f.Name)
				w.Str(v)
			}
		case Object:
			if v := *f.text(record); v != "" {
				key(f.Name)
				w.RawStr(v)
			}
		case Integer:
			if v := *f.integer(record); v != 0 {
				key(f.Name)
				w.Int64(v)
			}
		case Timestamp:
			if v := *f.timestamp(record); !v.IsZero() {
				key(f.Name)
				w.Buf = append(v.UTC().AppendFormat(append(w.Buf, '"'), TimeLayout), '"')
			}
		}
	}
	return append(w.Buf, '}')
}

// Decode replaces record with a stored line. Fields that it does not know are skipped.
func (s *Schema[T]) Decode(line []byte, record *T) error {
	var zero T
	*record = zero
	err := jx.DecodeBytes(line).ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		f := s.byName[string(name)]
		if f == nil {
			return d.Skip()
		}
		var raw []byte
		switch f.Kind {
		case Text:
			*f.text(record), err = d.Str()
		case Object:
			raw, err = d.Raw()
			*f.text(record) = string(raw)
		case Integer:
			*f.integer(record), err = d.Int64()
		case Timestamp:
			if raw, err = d.StrBytes(); err == nil {
				err = f.timestamp(record).UnmarshalText(raw)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("decode a stored line: %w", err)
	}
	return nil
}
