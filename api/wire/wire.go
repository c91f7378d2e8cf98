// Package wire holds what the HTTP API and its Go client must agree on: header
// names, media types and JSON bodies. openapi.yaml describes the same.
package wire

import (
	"cmp"
	"time"

	"footfall/api/tokens"
	"footfall/consumer"
	"footfall/logstore"
)

// Reply headers.
const (
	HeaderCursor       = "Footfall-Cursor"
	HeaderNextOffset   = "Footfall-Next-Offset"
	HeaderNextEpoch    = "Footfall-Next-Epoch"
	HeaderCount        = "Footfall-Count"
	HeaderCodec        = "Footfall-Codec"
	HeaderReceipt      = "Footfall-Receipt"
	HeaderRange        = "Footfall-Range"
	HeaderDeliveries   = "Footfall-Deliveries"
	HeaderLeaseExpires = "Footfall-Lease-Expires"
)

// Media types.
const (
	TypeJSON    = "application/json"
	TypeNDJSON  = "application/x-ndjson"
	TypeProblem = "application/problem+json"
	// TypeFrames is a stretch of a segment, compressed as HeaderCodec says.
	TypeFrames = "application/vnd.footfall.frames"
)

// Position is a logstore.Position. An epoch is a string in JSON, because
// JavaScript would round a 64-bit number.
type Position struct {
	Epoch  uint64 `json:"epoch,string"`
	Offset int64  `json:"offset"`
}

// TopicList is the topics that a token may see.
type TopicList struct {
	Log string `json:"log"`
	// Version changes whenever anything in Topics does.
	Version string  `json:"version"`
	Topics  []Topic `json:"topics"`
}

// Topic is a logstore.Topic.
type Topic struct {
	Name       string      `json:"name"`
	Partitions []Partition `json:"partitions"`
	Config     TopicConfig `json:"config"`
	Effective  TopicConfig `json:"effective"`
}

// Partition is a logstore.Partition.
type Partition struct {
	Partition  int    `json:"partition"`
	Start      int64  `json:"start"`
	End        int64  `json:"end"`
	StartEpoch uint64 `json:"start_epoch,string"`
	EndEpoch   uint64 `json:"end_epoch,string"`
	Bytes      int64  `json:"bytes"`
	RawBytes   int64  `json:"raw_bytes"`
}

// TopicConfig is a logstore.TopicConfig in the units that people write.
type TopicConfig struct {
	Partitions     int            `json:"partitions,omitempty"`
	Compression    logstore.Codec `json:"compression,omitempty"`
	Retention      Duration       `json:"retention,omitempty"`
	RetentionBytes Size           `json:"retention_bytes,omitempty"`
	SegmentBytes   Size           `json:"segment_bytes,omitempty"`
	SegmentAge     Duration       `json:"segment_age,omitempty"`
}

// TopicPatch changes the settings that are not nil. A zero value goes back to the default.
type TopicPatch struct {
	Partitions     *int            `json:"partitions,omitempty"`
	Compression    *logstore.Codec `json:"compression,omitempty"`
	Retention      *Duration       `json:"retention,omitempty"`
	RetentionBytes *Size           `json:"retention_bytes,omitempty"`
	SegmentBytes   *Size           `json:"segment_bytes,omitempty"`
	SegmentAge     *Duration       `json:"segment_age,omitempty"`
}

// Apply returns c with the changes.
func (p TopicPatch) Apply(c TopicConfig) TopicConfig {
	return TopicConfig{
		Partitions:     *cmp.Or(p.Partitions, &c.Partitions),
		Compression:    *cmp.Or(p.Compression, &c.Compression),
		Retention:      *cmp.Or(p.Retention, &c.Retention),
		RetentionBytes: *cmp.Or(p.RetentionBytes, &c.RetentionBytes),
		SegmentBytes:   *cmp.Or(p.SegmentBytes, &c.SegmentBytes),
		SegmentAge:     *cmp.Or(p.SegmentAge, &c.SegmentAge),
	}
}

// NewTopic asks for a topic.
type NewTopic struct {
	Name string `json:"name"`
	TopicConfig
}

// FromConfig converts a topic's settings.
func FromConfig(c logstore.TopicConfig) TopicConfig {
	return TopicConfig{
		Partitions: c.Partitions, Compression: c.Compression,
		Retention: Duration(c.Retention), RetentionBytes: Size(c.RetentionBytes),
		SegmentBytes: Size(c.SegmentBytes), SegmentAge: Duration(c.SegmentAge),
	}
}

// Config is the inverse of FromConfig.
func (c TopicConfig) Config() logstore.TopicConfig {
	return logstore.TopicConfig{
		Partitions: c.Partitions, Compression: c.Compression,
		Retention: time.Duration(c.Retention), RetentionBytes: int64(c.RetentionBytes),
		SegmentBytes: int64(c.SegmentBytes), SegmentAge: time.Duration(c.SegmentAge),
	}
}

// FromTopic converts a topic's description.
func FromTopic(t logstore.Topic) Topic {
	out := Topic{Name: t.Name, Config: FromConfig(t.Config), Effective: FromConfig(t.Effective)}
	for n, p := range t.Partitions {
		out.Partitions = append(out.Partitions, Partition{
			Partition: n, Start: p.Start.Offset, End: p.End.Offset,
			StartEpoch: p.Start.Epoch, EndEpoch: p.End.Epoch, Bytes: p.Bytes, RawBytes: p.RawBytes,
		})
	}
	return out
}

// Topic is the inverse of FromTopic.
func (t Topic) Topic() logstore.Topic {
	out := logstore.Topic{Name: t.Name, Config: t.Config.Config(), Effective: t.Effective.Config()}
	for _, p := range t.Partitions {
		out.Partitions = append(out.Partitions, logstore.Partition{
			Start: logstore.Position{Epoch: p.StartEpoch, Offset: p.Start},
			End:   logstore.Position{Epoch: p.EndEpoch, Offset: p.End},
			Bytes: p.Bytes, RawBytes: p.RawBytes,
		})
	}
	return out
}

// GroupList is the groups that a token may see.
type GroupList struct {
	Groups []consumer.GroupInfo `json:"groups"`
}

// TokenList is the stored tokens.
type TokenList struct {
	Tokens []tokens.Info `json:"tokens"`
}
