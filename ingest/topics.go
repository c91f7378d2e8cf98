package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"footfall/event"
	"footfall/logstore"
)

const (
	// maxAttempts bounds the tries against others who create and delete topics.
	maxAttempts = 8
	// fullFor is how long a listing with no room is believed. Without it, every
	// request with a type past the limit would list every topic.
	fullFor = time.Second
)

// topics appends records, and creates their topics on first use.
type topics struct {
	log logstore.Log
	now func() time.Time
	// known is replaced, never changed. It may be out of date: the log then
	// refuses the append, or the creation, and it is listed again.
	known atomic.Pointer[listing]
	// creating makes counting the topics and adding to them one step.
	creating sync.Mutex
}

// listing is the log's topics at one moment.
type listing struct {
	// names maps each name to a copy that is not borrowed from a request.
	names map[string]string
	room  int // for more activity topics
	at    time.Time
}

func newTopics(log logstore.Log, now func() time.Time) *topics {
	t := &topics{log: log, now: now}
	t.known.Store(&listing{room: event.MaxTopics})
	return t
}

// append stores each record in the topic that it wants or, past the limit, in _other.
func (t *topics) append(ctx context.Context, records []logstore.Record, wanted []string) error {
	var err error
	for range maxAttempts {
		if known := t.known.Load(); err != nil || !t.route(known, records, wanted) {
			err = t.create(ctx, records, wanted)
		}
		if err == nil {
			err = t.log.Append(ctx, records)
		}
		if !errors.Is(err, logstore.ErrUnknownTopic) && !errors.Is(err, logstore.ErrTopicExists) {
			return err
		}
	}
	return fmt.Errorf("%w: its topics keep changing (%s)", logstore.ErrUnavailable, err.Error())
}

// route sets the topic of each record, and reports whether the listing sufficed.
func (t *topics) route(known *listing, records []logstore.Record, wanted []string) bool {
	overflows := false
	for i, name := range wanted {
		topic := known.names[name]
		if topic == "" && known.room <= 0 && event.IsActivity(name) {
			topic, overflows = known.names[event.OtherTopic], true
		}
		if topic == "" {
			return false
		}
		records[i].Topic = topic
	}
	return !overflows || t.now().Sub(known.at).Abs() < fullFor
}

// create lists the topics, creates those that the records lack, and routes them.
func (t *topics) create(ctx context.Context, records []logstore.Record, wanted []string) error {
	t.creating.Lock()
	defer t.creating.Unlock()
	known, err := t.list(ctx)
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	for i, name := range wanted {
		if known.names[name] == "" && event.IsActivity(name) && known.room <= 0 {
			name = event.OtherTopic
		}
		if known.names[name] == "" {
			missing[known.add(strings.Clone(name))] = true
		}
		records[i].Topic = known.names[name]
	}
	if missing[event.RejectedTopic] {
		delete(missing, event.RejectedTopic)
		err = t.log.CreateTopics(ctx, rejectedConfig(), event.RejectedTopic)
	}
	if err == nil && len(missing) > 0 {
		err = t.log.CreateTopics(ctx, logstore.TopicConfig{}, slices.Sorted(maps.Keys(missing))...)
	}
	if err != nil {
		return fmt.Errorf("create topics: %w", err)
	}
	t.known.Store(known)
	return nil
}

func (t *topics) list(ctx context.Context) (*listing, error) {
	all, err := t.log.Topics(ctx)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	known := &listing{names: make(map[string]string, len(all)), room: event.MaxTopics, at: t.now()}
	for i := range all {
		known.add(all[i].Name)
	}
	return known, nil
}

func (l *listing) add(name string) string {
	l.names[name] = name
	if event.IsActivity(name) && name != event.OtherTopic {
		l.room--
	}
	return name
}

// rejectedConfig bounds what strangers can make us keep. Retention deletes whole
// segments, so small ones keep it close to its limits.
func rejectedConfig() logstore.TopicConfig {
	return logstore.TopicConfig{
		Partitions:     1,
		Retention:      7 * 24 * time.Hour,
		RetentionBytes: 1 << 30,
		SegmentBytes:   32 << 20,
		SegmentAge:     time.Hour,
	}
}
