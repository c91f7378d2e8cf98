package logstore

import (
	"errors"
	"fmt"
)

// Backends wrap these with the particulars; test for them with errors.Is.
var (
	ErrUnknownTopic     = errors.New("no such topic")
	ErrUnknownPartition = errors.New("no such partition")
	ErrTopicExists      = errors.New("the topic exists")
	ErrInvalid          = errors.New("invalid")
	// ErrStalePosition is a position that this partition never had: past its
	// end, or from before a restore or a re-created topic.
	ErrStalePosition = errors.New("the position does not fit this partition")
	// ErrUnavailable is overload, a full or stalled disk, an unreachable tier
	// or a closed log. The same call may succeed later.
	ErrUnavailable = errors.New("the log is unavailable")
)

// ExpiredError is a read of an offset that retention has deleted.
type ExpiredError struct {
	Topic     string
	Partition int
	Offset    int64
	Earliest  Position
}

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("retention has deleted offset %d of %s/%d; the earliest is %d",
		e.Offset, e.Topic, e.Partition, e.Earliest.Offset)
}

// DamageError is a read of offsets whose stored bytes are wrong or missing.
// The offsets from First up to Next are affected, and reading can go on at Next.
type DamageError struct {
	Topic     string
	Partition int
	First     int64
	Next      Position
	Cause     string // the place in storage and what is wrong there
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("offsets %d to %d of %s/%d are damaged: %s",
		e.First, e.Next.Offset-1, e.Topic, e.Partition, e.Cause)
}
