package logstore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// Codec is a compression format.
type Codec string

// The codecs. Snappy is its framed format.
const (
	Zstd   Codec = "zstd"
	LZ4    Codec = "lz4"
	Snappy Codec = "snappy"
	Gzip   Codec = "gzip"
	None   Codec = "none"
)

// Codecs lists every codec.
func Codecs() []Codec { return []Codec{Zstd, LZ4, Snappy, Gzip, None} }

// MaxPartitions bounds the partitions of one topic.
const MaxPartitions = 256

// Forever as Retention or RetentionBytes deletes nothing whatever the default.
const Forever = -1

// TopicConfig holds a topic's settings. A zero field follows the log's default.
type TopicConfig struct {
	Partitions  int   `json:"partitions,omitempty"`
	Compression Codec `json:"compression,omitempty"`
	// Retention is how long events are kept.
	Retention time.Duration `json:"retention_ns,omitempty"`
	// RetentionBytes bounds the stored size of all partitions together.
	RetentionBytes int64 `json:"retention_bytes,omitempty"`
	// A segment is closed once it reaches SegmentBytes or SegmentAge.
	SegmentBytes int64         `json:"segment_bytes,omitempty"`
	SegmentAge   time.Duration `json:"segment_age_ns,omitempty"`
}

// DefaultTopicConfig is what applies where neither the topic nor the log says otherwise.
func DefaultTopicConfig() TopicConfig {
	return TopicConfig{
		Partitions: 4, Compression: Zstd, Retention: Forever, RetentionBytes: Forever,
		SegmentBytes: 256 << 20, SegmentAge: 24 * time.Hour,
	}
}

// Or fills the zero fields of c from defaults.
func (c TopicConfig) Or(defaults TopicConfig) TopicConfig {
	return TopicConfig{
		Partitions:     cmp.Or(c.Partitions, defaults.Partitions),
		Compression:    cmp.Or(c.Compression, defaults.Compression),
		Retention:      cmp.Or(c.Retention, defaults.Retention),
		RetentionBytes: cmp.Or(c.RetentionBytes, defaults.RetentionBytes),
		SegmentBytes:   cmp.Or(c.SegmentBytes, defaults.SegmentBytes),
		SegmentAge:     cmp.Or(c.SegmentAge, defaults.SegmentAge),
	}
}

// Validate returns an ErrInvalid that names the setting at fault.
func (c TopicConfig) Validate() error {
	switch {
	case c.Partitions < 0 || c.Partitions > MaxPartitions:
		return fmt.Errorf("%w partitions %d: use 1 to %d", ErrInvalid, c.Partitions, MaxPartitions)
	case c.Compression != "" && !slices.Contains(Codecs(), c.Compression):
		return fmt.Errorf("%w compression %q: use one of %v", ErrInvalid, c.Compression, Codecs())
	case c.Retention < Forever || c.RetentionBytes < Forever:
		return fmt.Errorf("%w retention: it cannot be negative", ErrInvalid)
	case c.SegmentBytes < 0 || c.SegmentAge < 0:
		return fmt.Errorf("%w segment size or age: it cannot be negative", ErrInvalid)
	}
	return nil
}

var topicName = regexp.MustCompile(`^[a-z0-9_]{1,60}$`)

// ValidateTopicName accepts the names that are safe as a folder, as a Kafka
// topic and, unescaped, in JSON.
func ValidateTopicName(name string) error {
	if !topicName.MatchString(name) {
		return fmt.Errorf("%w topic name %.80q: use 1 to 60 of a-z, 0-9 and _", ErrInvalid, name)
	}
	return nil
}
