package ingest

import (
	"footfall/event"
	"footfall/ingest/message"
	"footfall/logstore"
)

// batch is the memory of one request, reused by later ones.
type batch struct {
	message.Batch
	scratch []byte // the input of one hash
	event   event.Event
	values  []byte // behind the values of records
	records []logstore.Record
	wanted  []string // for each record, the topic that its type names
	// Here, and not on the stack, it keeps a usual beacon within 8 KiB of that. A
	// larger stack is shrunk by every collection and grown by the next beacon.
	pipeline pipeline
}

// The most that a batch may hold on to between requests.
const (
	maxPooledBytes    = 4 << 20
	maxPooledMessages = 4096
)

// reset drops the references to the request, and reports whether the batch is
// small enough to be reused.
func (b *batch) reset() bool {
	b.Reset()
	clear(b.records)
	clear(b.wanted)
	b.event, b.pipeline = event.Event{}, pipeline{}
	b.records, b.wanted, b.values = b.records[:0], b.wanted[:0], b.values[:0]
	return cap(b.Made)+cap(b.values) <= maxPooledBytes && cap(b.Messages) <= maxPooledMessages
}
