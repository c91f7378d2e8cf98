package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"footfall/logstore"
)

// maxAdminCalls bounds the topics that are worked on at once.
const maxAdminCalls = 8

// Topics implements logstore.Reader.
func (l *Log) Topics(ctx context.Context) ([]logstore.Topic, error) {
	l.catchUp(ctx)
	all := l.catalog.Load().topics
	topics := make([]logstore.Topic, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		topics = append(topics, l.describe(all[name]))
	}
	return topics, nil
}

// Topic implements logstore.Reader.
func (l *Log) Topic(ctx context.Context, name string) (logstore.Topic, error) {
	l.catchUp(ctx)
	t := l.catalog.Load().topics[name]
	if t == nil {
		return logstore.Topic{}, unknownTopic(name)
	}
	return l.describe(t), nil
}

// describe estimates RawBytes from the mean size of all events so far.
func (l *Log) describe(t *topic) logstore.Topic {
	partitions := make([]logstore.Partition, len(t.partitions))
	for i, p := range t.partitions {
		start, end := p.start.Load(), p.end.Load()
		partitions[i] = logstore.Partition{
			Start: p.earliest(), End: p.position(p.offset(end)),
			Bytes: p.storedBytes.Load(), RawBytes: p.rawBytes.Load() / max(end, 1) * (end - start),
		}
	}
	return logstore.Topic{Name: t.name, Config: t.Config, Effective: t.Config.Or(l.cluster.Defaults), Partitions: partitions}
}

// topic finds a topic, also one that another gateway has just created.
func (l *Log) topic(ctx context.Context, name string) (*topic, error) {
	if t := l.catalog.Load().topics[name]; t != nil {
		return t, nil
	}
	return l.currentTopic(ctx, name)
}

// currentTopic finds a topic as the last change on any gateway has left it.
func (l *Log) currentTopic(ctx context.Context, name string) (*topic, error) {
	if err := l.state.sync(ctx); err != nil {
		return nil, err
	}
	if t := l.catalog.Load().topics[name]; t != nil {
		return t, nil
	}
	return nil, unknownTopic(name)
}

// CreateTopics implements logstore.Admin. When two gateways race, one gets
// ErrTopicExists, and its other topics may have been created.
func (l *Log) CreateTopics(ctx context.Context, config logstore.TopicConfig, names ...string) error {
	if err := cmp.Or(config.Validate(), l.proveQuorum(ctx)); err != nil {
		return err
	}
	for i, name := range names {
		if err := logstore.ValidateTopicName(name); err != nil {
			return err
		} else if l.catalog.Load().topics[name] != nil || slices.Contains(names[:i], name) {
			return fmt.Errorf("%w: %s", logstore.ErrTopicExists, name)
		}
	}
	config.Partitions = cmp.Or(config.Partitions, l.cluster.Defaults.Partitions)
	// A topic that a failure leaves in Kafka alone is adopted by the next attempt.
	made := make([]address, len(names))
	var group errgroup.Group
	group.SetLimit(maxAdminCalls)
	for i, name := range names {
		group.Go(func() (err error) {
			made[i], err = l.cluster.ensureTopic(ctx, l.cluster.Prefix+name, config.Partitions, l.cluster.settings(config))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, name := range names {
		group.Go(func() error {
			_, won, err := l.state.putIfAbsent(ctx, topicPrefix+name, encode(newTopicMeta(made[i].id, config)))
			if err != nil || won {
				return err
			}
			// Both have configured the topic in Kafka, and the winner's settings must stay.
			t, err := l.currentTopic(ctx, name)
			if err == nil {
				err = l.cluster.alter(ctx, made[i].topic, l.cluster.settings(t.Config))
			}
			return cmp.Or(err, fmt.Errorf("%w: %s", logstore.ErrTopicExists, name))
		})
	}
	return group.Wait()
}

// ConfigureTopic implements logstore.Admin.
func (l *Log) ConfigureTopic(ctx context.Context, name string, config logstore.TopicConfig) error {
	t, err := l.currentTopic(ctx, name)
	if err = cmp.Or(config.Validate(), err); err != nil {
		return err
	}
	if config.Partitions = cmp.Or(config.Partitions, len(t.partitions)); config.Partitions < len(t.partitions) {
		return fmt.Errorf("%w partitions %d: %s has %d, and partitions can only be added",
			logstore.ErrInvalid, config.Partitions, name, len(t.partitions))
	}
	made, err := l.cluster.ensureTopic(ctx, l.cluster.Prefix+name, config.Partitions, l.cluster.settings(config))
	if err != nil {
		return err
	}
	meta := t.topicMeta
	if meta.Config = config; made.id != t.ID { // it was deleted behind our back
		meta = newTopicMeta(made.id, config)
	}
	return l.state.writer.put(ctx, map[string][]byte{topicPrefix + name: encode(meta), grownKey(meta.ID, config.Partitions): {}})
}

// DeleteTopic implements logstore.Admin. The events go first, so that after a
// failure the topic is still there to be deleted again.
func (l *Log) DeleteTopic(ctx context.Context, name string) error {
	if _, err := l.currentTopic(ctx, name); err != nil {
		return err
	}
	return l.deleteTopic(ctx, name)
}

func (l *Log) deleteTopic(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	if _, err := l.cluster.admin.DeleteTopic(ctx, l.cluster.Prefix+name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return l.cluster.explain("delete the topic "+l.cluster.Prefix+name, err)
	}
	return l.state.writer.put(ctx, map[string][]byte{topicPrefix + name: nil})
}

// applyDefaults carries this gateway's defaults and --min-insync to every topic.
func (l *Log) applyDefaults(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(maxAdminCalls)
	for name, t := range l.catalog.Load().topics {
		group.Go(func() error {
			if err := l.cluster.alter(ctx, l.cluster.Prefix+name, l.cluster.settings(t.Config)); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			}
			return nil // Ready names it, and a running gateway can delete it
		})
	}
	return group.Wait()
}
