package spool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"footfall/event"
	"footfall/logstore"
)

// keepEvery is how often the position is saved and the remote topics are listed.
const keepEvery = time.Second

// catalog is the topics that events are taken for. It is replaced, never changed.
type catalog map[string]entry

type entry struct {
	Config logstore.TopicConfig `json:"config"`
	// Pending is a topic that the remote log gets with its first event.
	Pending bool `json:"pending,omitempty"`
}

// Intake is the log as its writers need it: listing and creating topics never
// wait for the remote log. The topics that it lists have only name and settings.
func (l *Log) Intake() logstore.Log { return intake{l} }

type intake struct{ *Log }

func (in intake) Topics(context.Context) ([]logstore.Topic, error) {
	known := *in.topics.Load()
	topics := make([]logstore.Topic, 0, len(known))
	for _, name := range slices.Sorted(maps.Keys(known)) {
		topics = append(topics, logstore.Topic{Name: name, Config: known[name].Config})
	}
	return topics, nil
}

func (in intake) CreateTopics(ctx context.Context, config logstore.TopicConfig, names ...string) error {
	if err := config.Validate(); err != nil {
		return err
	}
	in.saving.Lock()
	defer in.saving.Unlock()
	topics := maps.Clone(*in.topics.Load())
	for _, name := range names {
		if err := logstore.ValidateTopicName(name); err != nil {
			return err
		} else if _, exists := topics[name]; exists {
			return fmt.Errorf("%w: %s", logstore.ErrTopicExists, name)
		}
		topics[name] = entry{Config: config, Pending: true}
	}
	return in.save(ctx, topics)
}

// createMissing also brings back a topic that was deleted while events for it
// were in the spool: they have been acknowledged.
func (l *Log) createMissing(ctx context.Context, records []logstore.Record) error {
	existing, err := l.Topics(ctx)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, topic := range existing {
		seen[topic.Name] = true
	}
	known, missing := *l.topics.Load(), map[logstore.TopicConfig][]string{}
	for i := range records {
		if name := records[i].Topic; !seen[name] {
			seen[name], missing[known[name].Config] = true, append(missing[known[name].Config], name)
		}
	}
	for config, names := range missing {
		// After a race with another gateway, the next attempt creates the rest.
		if err := l.CreateTopics(ctx, config, names...); err != nil && !errors.Is(err, logstore.ErrTopicExists) {
			return err
		}
	}
	return nil
}

// keep saves the position, which lets the local log trim, and follows the
// remote log's topics, so that writers count those of the whole fleet.
func (l *Log) keep(ctx context.Context) {
	for tick := time.Tick(keepEvery); ctx.Err() == nil; {
		remote, err := l.Topics(ctx)
		l.saving.Lock()
		known := *l.topics.Load()
		topics := known
		if err == nil {
			topics = known.updated(remote)
		}
		if l.forwarded.Load() != l.saved.Load() || !maps.Equal(topics, known) {
			_ = l.save(ctx, topics) // Ready tells of a disk in trouble, and the next tick tries again
		}
		l.saving.Unlock()
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// updated forgets the activity topics that the remote log has deleted. The
// system's keep their settings, such as the retention of rejected events.
func (c catalog) updated(remote []logstore.Topic) catalog {
	next := catalog{}
	for name, e := range c {
		if e.Pending || !event.IsActivity(name) {
			next[name] = e
		}
	}
	for _, topic := range remote {
		next[topic.Name] = entry{Config: topic.Config}
	}
	return next
}
