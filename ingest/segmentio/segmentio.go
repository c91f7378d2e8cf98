// Package segmentio decodes what the SDKs of Segment and RudderStack send.
package segmentio

import (
	"cmp"
	"strings"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// Request is a call to the tracking API.
type Request struct {
	Body []byte
	// Call is the type of a single message, such as "track". A batch has none.
	Call string
	// WriteKey, from the header or the URL, holds where the body has none.
	WriteKey string
	// FromBrowser is whether the headers are a browser's.
	FromBrowser bool
}

// Decode adds a message for each event of the request.
func Decode(b *message.Batch, request Request) error {
	d := decoder{Reader: b.Read(strings.TrimPrefix(jsonscan.View(request.Body), message.ByteOrderMark)), Request: request}
	b.Lists(&d.properties, &d.traits, &d.extra, &d.context, &d.page, &d.campaign, &d.os, &d.screen, &d.device, &d.inner)
	if d.AtEnd() {
		return message.ErrEmptyBody
	}
	if request.Call == "" {
		return d.batch()
	}
	if d.Event(false, d.event); !d.AtEnd() {
		d.RejectRest(d.Pos)
	}
	d.complete("", "")
	return nil
}

func (d *decoder) batch() error {
	var sentAt, writeKey, context string
	other := func(m message.Member) {
		switch m.Name {
		case "sentAt":
			sentAt, _ = d.Plain(m)
		case "writeKey":
			writeKey, _ = d.Plain(m)
		case "context":
			context = m.Value
		}
	}
	d.Envelope("batch", d.event, other)
	// Few senders give a batch a context, and it may follow the events.
	if strings.HasPrefix(context, `{"`) && !d.Full() {
		if len(d.Text)+len(context)*len(d.Messages) > message.MaxBodyBytes {
			return message.ErrBodyTooLarge // with its context written out in each event
		}
		d.Truncate(0)
		d.Pos, d.shared = 0, context
		d.Envelope("batch", d.event, other)
	}
	d.complete(sentAt, writeKey)
	return nil
}

// complete gives each message what was said once for all.
func (d *decoder) complete(sentAt, writeKey string) {
	for i := range d.Messages {
		fields := &d.Messages[i].Fields
		fields[message.WriteKey] = cmp.Or(fields[message.WriteKey], writeKey, d.WriteKey)
		if fields[message.SentAt] == exactTime {
			fields[message.SentAt] = ""
		} else {
			fields[message.SentAt] = cmp.Or(sentAt, fields[message.SentAt])
		}
	}
}

// exactTime stands in SentAt, until complete, for a time that needs no
// correction. No sender can write it, since it is not UTF-8.
const exactTime = "\xff"
