package event

import "time"

// Rejected is one record of the topic _rejected.
type Rejected struct {
	// The log adds these three; they are set on a decoded record only.
	Topic             string
	Partition, Offset int64

	ReceivedAt    time.Time
	Code, Message string
	// Text is what was sent, cut to the event limit, with secrets and addresses masked.
	Text string
}

// Rejections lists the stored fields of a rejected event in order; fields are only ever added.
var Rejections = newSchema(
	text("topic", func(r *Rejected) *string { return &r.Topic }),
	integer("partition", func(r *Rejected) *int64 { return &r.Partition }),
	integer("offset", func(r *Rejected) *int64 { return &r.Offset }),
	timestamp("received_at", func(r *Rejected) *time.Time { return &r.ReceivedAt }),
	text("code", func(r *Rejected) *string { return &r.Code }),
	text("message", func(r *Rejected) *string { return &r.Message }),
	text("text", func(r *Rejected) *string { return &r.Text }),
)
