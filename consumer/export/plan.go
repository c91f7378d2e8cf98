package export

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"footfall/logstore"
)

// settle allows for an event that was stamped but not yet committed when the
// log was listed, and for a difference between clocks.
const settle = time.Minute

// place is how far a partition has been exported.
type place struct {
	logstore.Position
	// Newest is the latest time of receipt exported. Where a restore has made
	// the offset meaningless, it still tells new events from old.
	Newest time.Time `json:"newest_received_at,omitzero"`
}

// places holds a place by topic, then by partition. It outlives the choice of
// topics, so one that is left out and added again goes on where it stopped.
type places map[string][]place

// with returns a copy of p in which one topic has moved.
func (p places) with(topic string, at []place) places {
	moved := make(places, len(p)+1)
	maps.Copy(moved, p)
	moved[topic] = at
	return moved
}

// of gives every partition of a topic a place. A new topic starts at its
// earliest event; a new partition at zero, so that a loss to retention shows.
func (p places) of(topic logstore.Topic) []place {
	at, known := p[topic.Name]
	at = slices.Clone(at)
	for _, partition := range topic.Partitions[min(len(at), len(topic.Partitions)):] {
		var first place
		if !known || partition.Start.Offset == 0 {
			first.Position = partition.Start
		}
		at = append(at, first)
	}
	return at
}

// listing is the chosen topics of the log at one moment.
type listing struct {
	id     string
	at     time.Time
	topics []logstore.Topic
}

func (e *exporter) list(ctx context.Context) (listing, error) {
	at := time.Now()
	topics, err := e.reader.Topics(ctx)
	if err != nil {
		return listing{}, err
	}
	return listing{e.reader.ID(), at, slices.DeleteFunc(topics, func(t logstore.Topic) bool {
		return !exportable(t.Name) || len(e.config.Topics) > 0 && !slices.Contains(e.config.Topics, t.Name)
	})}, nil
}

// names lists the topics for which completeThrough holds. They need not be all,
// even if none were chosen: a token may show only some.
func (l listing) names() []string {
	names := make([]string, len(l.topics))
	for i, topic := range l.topics {
		names[i] = topic.Name
	}
	slices.Sort(names)
	return names
}

// lag counts the offsets that are still to be exported.
func (l listing) lag(reached places) (lag int64) {
	for _, topic := range l.topics {
		at := reached.of(topic)
		for i, partition := range topic.Partitions {
			lag += max(0, partition.End.Offset-at[i].Offset)
		}
	}
	return lag
}

// completeThrough is a time before which every event received has been exported.
func (l listing) completeThrough(reached places) time.Time {
	through := l.at
	for _, topic := range l.topics {
		at := reached.of(topic)
		for i, partition := range topic.Partitions {
			// A place past the end may be from before a restore.
			if at[i].Offset != partition.End.Offset && at[i].Newest.Before(through) {
				through = at[i].Newest
			}
		}
	}
	if through.IsZero() {
		return through
	}
	return through.Add(-settle).UTC().Truncate(time.Second)
}

// job is one step of one topic: one transaction, or one file for each day in it.
type job struct {
	Topic    string    `json:"topic"`
	ListedAt time.Time `json:"listed_at"`
	// EventBytes is the topic's average, by which reads are sized.
	EventBytes int64 `json:"event_bytes"`
	// From has a place for every partition, and Spans names those that move.
	From  []place `json:"from"`
	Spans []span  `json:"spans"`
}

type span struct {
	Partition int   `json:"partition"`
	Until     int64 `json:"until"`
	// End is the partition's end when the job was planned. While the log still
	// knows that position, the span's offsets mean the same events.
	End logstore.Position `json:"end"`
}

// jobSize bounds a job by events, and by their bytes before compression.
type jobSize struct{ events, bytes int64 }

// plan returns the next job of each topic that is behind.
func (e *exporter) plan(ctx context.Context, log listing, reached places, size jobSize) ([]job, error) {
	var jobs []job
	for _, topic := range log.topics {
		j := job{Topic: topic.Name, ListedAt: log.at.UTC(), From: reached.of(topic)}
		var due, kept, bytes int64
		for i, partition := range topic.Partitions {
			moved, err := e.relocate(ctx, topic.Name, i, &j.From[i], partition.End)
			if err != nil {
				return nil, err
			}
			if _, known := reached[topic.Name]; !known && partition.Start.Offset > 0 {
				e.Logger.Warn("export starts after events that retention has deleted", "topic", topic.Name, "partition", i, "offset", partition.Start.Offset)
			}
			if behind := max(0, partition.End.Offset-j.From[i].Offset); behind > 0 || moved {
				j.Spans = append(j.Spans, span{Partition: i, End: partition.End})
				due += behind
			}
			kept, bytes = kept+partition.End.Offset-partition.Start.Offset, bytes+partition.RawBytes
		}
		j.EventBytes = max(1, bytes/max(1, kept))
		// Equal steps leave no small last file.
		steps := max(1, ceilDiv(due, min(size.events, max(1, size.bytes/j.EventBytes))))
		for i, s := range j.Spans {
			from := j.From[s.Partition].Offset
			j.Spans[i].Until = from + ceilDiv(max(0, s.End.Offset-from), steps)
		}
		if len(j.Spans) > 0 {
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// relocate moves a place that the log no longer knows to the first event that
// was received after all those exported, if gaps may be skipped.
func (e *exporter) relocate(ctx context.Context, topic string, partition int, at *place, end logstore.Position) (moved bool, err error) {
	err = e.checkPosition(ctx, topic, partition, at.Position, end)
	if !errors.Is(err, logstore.ErrStalePosition) {
		return false, err
	}
	if err := e.allowGap(topic, partition, err); err != nil {
		return false, err
	}
	at.Position, err = e.reader.Seek(ctx, topic, partition, at.Newest.Add(time.Millisecond))
	return true, err
}
