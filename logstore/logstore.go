// Package logstore defines the append-only partitioned log that Footfall
// writes to and reads from. Backends live in folders below it and pass the
// suite in logtest.
package logstore

import (
	"context"
	"io"
	"time"
)

// Log is a whole backend. Every method is safe for concurrent use.
type Log interface {
	Reader
	Writer
	Admin
	State

	// Ready returns nil while appends would be accepted, else the reason.
	Ready(ctx context.Context) error
	// Close makes everything appended durable and releases the backend.
	Close() error
}

// Reader reads durable events. A slice that it returns belongs to the caller.
type Reader interface {
	// ID tells this log from every other. It survives restarts and restores.
	ID() string
	// Topics lists every topic, by name.
	Topics(ctx context.Context) ([]Topic, error)
	// Topic describes one topic, or returns ErrUnknownTopic.
	Topic(ctx context.Context, name string) (Topic, error)
	// Read returns the next events of a span without waiting, written over
	// buf where they fit. It may return fewer than there are (the built-in log
	// stops at the end of a batch, a few MiB), so call again from Chunk.Next.
	// At the end of the partition the chunk is empty.
	//
	// Errors: ErrUnknownTopic, ErrUnknownPartition, ErrStalePosition,
	// *ExpiredError, *DamageError, ErrUnavailable.
	Read(ctx context.Context, span Span, buf []byte) (Chunk, error)
	// Seek finds the first event received at or after t, else the end.
	Seek(ctx context.Context, topic string, partition int, t time.Time) (Position, error)
	// Watch signals after each commit to one of the topics (to any, if none is
	// named) and when one is created, changed or deleted. Signals coalesce, so
	// watch first, then read until empty, then wait. The topics need not exist.
	Watch(topics ...string) (signal <-chan struct{}, stop func())
}

// Writer appends events.
type Writer interface {
	// Append stores the records in order and returns once they are durable. It
	// sets Duplicate on each record that it left out, and then also waits for
	// the original to be durable. It keeps no reference to the records.
	//
	// ErrUnknownTopic and ErrInvalid mean that nothing was stored. After any
	// other error some records may be, and a retry is harmless for those with
	// a DupKey.
	Append(ctx context.Context, records []Record) error
}

// Admin manages topics.
type Admin interface {
	// CreateTopics creates all of the topics, or none: ErrTopicExists, ErrInvalid.
	CreateTopics(ctx context.Context, config TopicConfig, names ...string) error
	// ConfigureTopic replaces a topic's settings. Partitions can only grow, and
	// zero keeps their number.
	ConfigureTopic(ctx context.Context, name string, config TopicConfig) error
	// DeleteTopic removes a topic and its events.
	DeleteTopic(ctx context.Context, name string) error
}

// State keeps small values, such as group positions and token hashes, as
// durably as events. All of it is held in memory.
type State interface {
	// List returns the values whose keys start with prefix, by whole key.
	List(ctx context.Context, prefix string) (map[string][]byte, error)
	// Put applies the changes atomically and returns once they are durable,
	// whatever the flush policy. A nil value deletes its key. Concurrent calls
	// share one sync. Keys and values may total MaxRecordBytes. After an error
	// the changes may still take effect, but never after those of a later Put.
	Put(ctx context.Context, changes map[string][]byte) error
}

// FrameReader is a Reader that can hand out events as they are stored.
type FrameReader interface {
	// ReadFrames returns whole stored frames that start exactly at span.From,
	// lie inside the span and have passed their checksums. Where there are none
	// (the middle of a batch, the open batch, a codec that accept refuses) it
	// returns nil, and Read serves the span.
	//
	// With many false the body is exactly one frame, fit for Content-Encoding.
	// With many true it is a stretch of a segment, which the codec's stock
	// decoder reads whole.
	ReadFrames(ctx context.Context, span Span, accept func(Codec) bool, many bool) (*Frames, error)
}

// Frames is compressed NDJSON as stored.
type Frames struct {
	Codec Codec
	Size  int64 // bytes that Body writes
	Count int   // events
	Next  Position
	// Body must be closed. It uses sendfile where the writer has ReadFrom.
	Body interface {
		io.WriterTo
		io.Closer
	}
}

// Position is a place between two events of a partition.
type Position struct {
	// Epoch names the history that led to Offset, so that an offset reused
	// after a restore or a re-created topic is noticed. The log gives the same
	// epoch for the same place every time. Zero skips the check.
	Epoch uint64 `json:"epoch"`
	// Offset is that of the next event to read. Offsets may have gaps.
	Offset int64 `json:"offset"`
}

// Span selects events of one partition.
type Span struct {
	Topic     string
	Partition int
	From      Position
	Until     int64 // stop before this offset; zero for no bound
	Limit     int   // most events; zero for no bound
}

// Chunk is a run of events in offset order.
type Chunk struct {
	// Lines is NDJSON. Each line starts with topic, partition and offset.
	Lines []byte
	Count int
	// Next is where to go on. Over a gap it advances even when Count is zero.
	Next Position
}

// Topic describes a topic at one moment.
type Topic struct {
	Name string
	// Config is what was set for this topic; Partitions is always filled in.
	Config TopicConfig
	// Effective is Config with the log's defaults in place of its zero fields.
	Effective  TopicConfig
	Partitions []Partition
}

// Partition describes one partition; its number is its index in the topic.
type Partition struct {
	Start Position // the earliest event kept
	End   Position // after the newest durable event
	// Bytes is the size of the segments, and RawBytes that of the events in
	// them before compression.
	Bytes, RawBytes int64
}
