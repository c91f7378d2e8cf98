package event

import (
	"time"
	"unsafe"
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

// field is a column and its place in a T. Calling an accessor for each field
// would be slower, and would move every record to the heap.
type field[T any] struct {
	Column
	key    string  // ,"name":
	offset uintptr // of a value of the kind's Go type
}

// newField takes an accessor that returns the address of one of T's own fields.
func newField[T, V any](name string, kind Kind, at func(*T) *V) field[T] {
	record := new(T)
	offset := uintptr(unsafe.Pointer(at(record))) - uintptr(unsafe.Pointer(record))
	if offset >= unsafe.Sizeof(*record) {
		panic("event: the field " + name + " lies outside its record")
	}
	return field[T]{Column: Column{name, kind}, key: `,"` + name + `":`, offset: offset}
}

func text[T any](name string, at func(*T) *string) field[T] {
	return newField(name, Text, at)
}

func object[T any](name string, at func(*T) *string) field[T] {
	return newField(name, Object, at)
}

func integer[T any](name string, at func(*T) *int64) field[T] {
	return newField(name, Integer, at)
}

func timestamp[T any](name string, at func(*T) *time.Time) field[T] {
	return newField(name, Timestamp, at)
}

// in returns the field's address in a record.
func (f *field[T]) in(record *T) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(record), f.offset)
}

// Schema encodes and decodes a record type by its list of fields.
type Schema[T any] struct {
	fields []field[T]
}

func newSchema[T any](fields ...field[T]) *Schema[T] {
	return &Schema[T]{fields: fields}
}

// Columns returns the fields in stored order.
func (s *Schema[T]) Columns() []Column {
	columns := make([]Column, len(s.fields))
	for i, f := range s.fields {
		columns[i] = f.Column
	}
	return columns
}
