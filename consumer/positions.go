// Package consumer reads the log: one loop for built-in readers (Follow), a
// cursor for readers that keep their own place (Cursor), and groups for those
// that leave it to the server (Groups). None of them skips an event silently.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"footfall/event"
	"footfall/logstore"
)

// Positions says where to go on: by topic, then by partition number.
type Positions map[string][]logstore.Position

// Clone returns a copy that shares nothing with p.
func (p Positions) Clone() Positions {
	clone := make(Positions, len(p))
	for topic, positions := range p {
		clone[topic] = slices.Clone(positions)
	}
	return clone
}

// Start is where a reader without a position begins. The zero value is the
// earliest event kept.
type Start struct {
	Latest bool      `json:"latest,omitempty"`
	Time   time.Time `json:"time,omitzero"` // of receipt
}

// ParseStart reads earliest (or nothing), latest, or a time as an event may
// spell it. Its error is a logstore.ErrInvalid.
func ParseStart(text string) (Start, error) {
	switch text = strings.ToUpper(strings.TrimSpace(text)); text {
	case "", "EARLIEST":
		return Start{}, nil
	case "LATEST":
		return Start{Latest: true}, nil
	}
	// A small number is more likely meant as an offset than as a day in 1970.
	const minSeconds = 1e8
	if n, err := strconv.ParseFloat(text, 64); err != nil || n >= minSeconds {
		if ms, ok := event.ParseTime(text); ok {
			return Start{Time: time.UnixMilli(max(ms, 0)).UTC()}, nil
		}
	}
	return Start{}, fmt.Errorf("%w start: use earliest, latest, or a time such as 2026-11-27T09:00:00Z", logstore.ErrInvalid)
}

// resolve finds the start in every partition of a topic.
func (s Start) resolve(ctx context.Context, reader logstore.Reader, topic logstore.Topic) ([]logstore.Position, error) {
	positions := make([]logstore.Position, len(topic.Partitions))
	for i, partition := range topic.Partitions {
		switch {
		case s.Latest:
			positions[i] = partition.End
		case s.Time.IsZero():
			positions[i] = partition.Start
		default:
			var err error
			if positions[i], err = reader.Seek(ctx, topic.Name, i, s.Time); err != nil {
				return nil, err
			}
		}
	}
	return positions, nil
}

// extend adds positions for partitions that appeared after a reader began.
// They start at offset zero and not at the earliest event kept, so that a
// reader whom retention beat to them is told.
func extend(positions []logstore.Position, topic logstore.Topic) []logstore.Position {
	for _, partition := range topic.Partitions[min(len(positions), len(topic.Partitions)):] {
		var first logstore.Position
		if partition.Start.Offset == 0 {
			first = partition.Start
		}
		positions = append(positions, first)
	}
	return positions
}

// atEnd reports whether a read can be spared. A position past the end or of
// another epoch is not at the end: the read is what tells its owner so.
func atEnd(at, end logstore.Position) bool {
	return at.Offset == end.Offset && (at.Epoch == 0 || at.Epoch == end.Epoch)
}

// describeTopics describes those of the named topics that exist, or every
// topic if none is named.
func describeTopics(ctx context.Context, reader logstore.Reader, names []string) ([]logstore.Topic, error) {
	if len(names) == 0 {
		return reader.Topics(ctx)
	}
	topics := make([]logstore.Topic, 0, len(names))
	for _, name := range names {
		topic, err := reader.Topic(ctx, name)
		if err == nil {
			topics = append(topics, topic)
		} else if !errors.Is(err, logstore.ErrUnknownTopic) {
			return nil, err
		}
	}
	return topics, nil
}

// isGone reports a read that lost a race with the deletion of its topic.
func isGone(err error) bool {
	return errors.Is(err, logstore.ErrUnknownTopic) || errors.Is(err, logstore.ErrUnknownPartition)
}

// GapError is a place where reading cannot go on without a decision. It wraps
// a *logstore.ExpiredError, a *logstore.DamageError or logstore.ErrStalePosition.
type GapError struct {
	Topic     string
	Partition int
	At        logstore.Position
	// Resume is past the deleted or damaged events. For a stale position it is
	// the earliest event kept, so events may come again.
	Resume logstore.Position
	// Cursor goes on at Resume. Only a Cursor sets it.
	Cursor string
	// Remedy says how to get past the gap, where the reader knows.
	Remedy string
	Err    error
}

func (e *GapError) Error() string {
	message := fmt.Sprintf("cannot read on from offset %d of %s/%d: %v", e.At.Offset, e.Topic, e.Partition, e.Err)
	if e.Remedy != "" {
		message += "; " + e.Remedy
	}
	return message
}

func (e *GapError) Unwrap() error { return e.Err }

// asGap returns the gap that a read of span ran into, or nil for another error.
func asGap(err error, span logstore.Span, earliest logstore.Position) *GapError {
	gap := &GapError{Topic: span.Topic, Partition: span.Partition, At: span.From, Resume: earliest, Err: err}
	if expired, ok := errors.AsType[*logstore.ExpiredError](err); ok {
		gap.Resume = expired.Earliest
	} else if damage, ok := errors.AsType[*logstore.DamageError](err); ok {
		gap.Resume = damage.Next
	} else if !errors.Is(err, logstore.ErrStalePosition) {
		return nil
	}
	return gap
}
