// Package message is what stands between the decoders and the ingest pipeline:
// an event as its sender gave it, and the means to read one out of JSON.
package message

import (
	"errors"
	"fmt"

	"footfall/event/jsonscan"
)

// The limits of a request and of an event in it.
const (
	MaxBodyBytes  = 8 << 20 // after decompression
	MaxEvents     = 10_000
	MaxEventBytes = 64 << 10
	MaxDepth      = 32 // levels of objects and arrays; the event itself is the first
)

// Errors with which a decoder refuses a whole request.
var (
	ErrEmptyBody    = errors.New(`the request is empty: send an event such as {"type":"pageview"}`)
	ErrBodyTooLarge = fmt.Errorf("the body is over %d MiB: send its events in several requests", MaxBodyBytes>>20)
)

// Field is something that a sender may say of an event.
type Field uint8

// The fields. The native decoder relies on their order.
const (
	// These are text, and a number is read as its digits.
	ID Field = iota
	Site
	VisitorID
	UserID
	SessionID
	PageviewID
	OSVersion
	Time
	SentAt
	EngagedMs
	// These are text.
	Type
	URL
	Referrer
	Title
	Language
	Screen
	UserAgent
	Device
	OS
	IP
	Source
	Medium
	Campaign
	Term
	Content
	WriteKey // a token, or else the name of the site
	// These are JSON objects on one line.
	Props
	Hints

	// None is no field, and the number of fields.
	None
)

// Message is one event as its sender gave it: what every decoder makes and the
// pipeline takes. Its strings are borrowed from the body or the batch.
type Message struct {
	Fields [None]string // valid UTF-8; empty where not sent
	Text   string       // the event as it arrived, for _rejected
	Fault  *Fault       // set if the decoder could not read it
	// Relayed is set where the caller is not known to be the visitor's own
	// device, so that its address and user agent say nothing of the visitor.
	Relayed bool
	// Anonymous forbids every use of an address.
	Anonymous bool
	// LooseIP takes the first of a list of addresses, and passes over what is
	// none. Other vendors do, so their users send X-Forwarded-For as it comes.
	LooseIP bool
}

// Batch is the messages of one request, in memory that later ones reuse.
type Batch struct {
	Messages []Message
	// Made holds the strings that are no part of the body. It is only appended
	// to during a request, so views of it stay good even when it moves.
	Made []byte

	members []Member // behind the lists of one event
}

// Add returns a new, empty message, which is good until the next call.
func (b *Batch) Add() *Message {
	b.Messages = append(b.Messages, Message{})
	return &b.Messages[len(b.Messages)-1]
}

// Truncate drops all but the first n messages.
func (b *Batch) Truncate(n int) {
	clear(b.Messages[n:])
	b.Messages = b.Messages[:n]
}

// Full reports whether the request is past its limit, so that reading on is in vain.
func (b *Batch) Full() bool { return len(b.Messages) > MaxEvents }

// Keep takes b.Made with a string appended, and returns that string.
func (b *Batch) Keep(made []byte) string {
	start := len(b.Made)
	b.Made = made
	return jsonscan.View(made[start:])
}

// Join returns its parts as one string.
func (b *Batch) Join(parts ...string) string {
	made := b.Made
	for _, part := range parts {
		made = append(made, part...)
	}
	return b.Keep(made)
}

// Lists gives each list empty room for the members of a usual object.
func (b *Batch) Lists(lists ...*[]Member) {
	const room = 24
	if len(b.members) < room*len(lists) {
		b.members = make([]Member, room*len(lists))
	}
	for i, list := range lists {
		*list = b.members[i*room : i*room : (i+1)*room]
	}
}

// Reset drops the references to the request.
func (b *Batch) Reset() {
	b.Truncate(0)
	clear(b.members)
	b.Made = b.Made[:0]
}
