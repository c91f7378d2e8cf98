package ingest

import (
	"footfall/event"
	"footfall/event/jsonscan"
	"footfall/logstore"
)

// field is something that a sender may say of an event.
type field uint8

const (
	// These are text, and a number is read as its digits.
	fieldID field = iota
	fieldSite
	fieldVisitorID
	fieldUserID
	fieldSessionID
	fieldPageviewID
	fieldOSVersion
	fieldTime
	fieldSentAt
	fieldEngagedMs
	// These are text.
	fieldType
	fieldURL
	fieldReferrer
	fieldTitle
	fieldLanguage
	fieldScreen
	fieldUserAgent
	fieldDevice
	fieldOS
	fieldIP
	// These are JSON objects on one line.
	fieldProps
	fieldHints

	fieldCount
)

// message is one event as its sender gave it: what every decoder makes and the
// pipeline takes. Its strings are borrowed from the body or the batch.
type message struct {
	fields [fieldCount]string // valid UTF-8; empty where not sent
	text   string             // the event as it arrived, for _rejected
	fault  *fault             // set if the decoder could not read it
}

// batch is the memory of one request, reused by later ones.
type batch struct {
	messages []message
	members  []member // the native decoder's, for one event
	// made holds the strings that are no part of the body. It is only appended
	// to during a request, so views of it stay good even when it moves.
	made    []byte
	scratch []byte // the input of one hash
	event   event.Event
	values  []byte // behind the values of records
	records []logstore.Record
	wanted  []string // for each record, the topic that its type names
}

// The most that a batch may hold on to between requests.
const (
	maxPooledBytes    = 4 << 20
	maxPooledMessages = 4096
)

// add returns a new, empty message, which is good until the next call.
func (b *batch) add() *message {
	b.messages = append(b.messages, message{})
	return &b.messages[len(b.messages)-1]
}

// keep takes b.made with a string appended, and returns that string.
func (b *batch) keep(made []byte) string {
	start := len(b.made)
	b.made = made
	return jsonscan.View(made[start:])
}

// reset drops the references to the request, and reports whether the batch is
// small enough to be reused.
func (b *batch) reset() bool {
	clear(b.messages)
	clear(b.members[:cap(b.members)])
	clear(b.records)
	clear(b.wanted)
	b.event = event.Event{}
	b.messages, b.records, b.wanted = b.messages[:0], b.records[:0], b.wanted[:0]
	b.made, b.values = b.made[:0], b.values[:0]
	return cap(b.made)+cap(b.values) <= maxPooledBytes && cap(b.messages)+cap(b.members) <= maxPooledMessages
}
