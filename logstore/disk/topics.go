package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"footfall/logstore"
)

// Topics implements logstore.Reader.
func (l *Log) Topics(context.Context) ([]logstore.Topic, error) {
	l.view.RLock()
	defer l.view.RUnlock()
	cat := l.catalog.Load()
	topics := make([]logstore.Topic, len(cat.Topics))
	for i, meta := range cat.Topics {
		topics[i] = cat.topics[meta.Name].describe()
	}
	return topics, nil
}

// Topic implements logstore.Reader.
func (l *Log) Topic(_ context.Context, name string) (logstore.Topic, error) {
	l.view.RLock()
	defer l.view.RUnlock()
	t := l.catalog.Load().topics[name]
	if t == nil {
		return logstore.Topic{}, unknownTopic(name)
	}
	return t.describe(), nil
}

func unknownTopic(name string) error { return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, name) }

func (t *topic) describe() logstore.Topic {
	partitions := make([]logstore.Partition, len(t.partitions))
	for i, p := range t.partitions {
		d := &partitions[i]
		d.Start, d.End = p.position(p.meta.Start), p.position(p.end)
		for j := range p.segments {
			d.Bytes, d.RawBytes = d.Bytes+p.segments[j].bytes, d.RawBytes+p.segments[j].last.rawTotal
		}
	}
	return logstore.Topic{Name: t.name, Config: t.config, Effective: t.effective, Partitions: partitions}
}

// CreateTopics implements logstore.Admin.
func (l *Log) CreateTopics(_ context.Context, config logstore.TopicConfig, names ...string) error {
	if err := cmp.Or(config.Validate(), l.emptyTrash()); err != nil {
		return err
	}
	defer l.watchers.Notify(names...)
	return l.update(func(m *manifest) error {
		for _, name := range names {
			if err := logstore.ValidateTopicName(name); err != nil {
				return err
			} else if m.topic(name) != nil {
				return fmt.Errorf("%w: %s", logstore.ErrTopicExists, name)
			} else if slices.Contains(m.Trash, name) {
				return unavailable(fmt.Errorf("the topic %s is still being deleted", name))
			}
			m.addTopic(name, config, cmp.Or(config.Partitions, l.opts.Defaults.Partitions))
		}
		return nil
	})
}

// addTopic keeps the topics in order of name.
func (m *manifest) addTopic(name string, config logstore.TopicConfig, partitions int) {
	t := topicMeta{Name: name, Config: config}
	m.grow(&t, partitions)
	at, _ := slices.BinarySearchFunc(m.Topics, name, func(t topicMeta, name string) int { return strings.Compare(t.Name, name) })
	m.Topics = slices.Insert(m.Topics, at, t)
}

// ConfigureTopic implements logstore.Admin. A new codec starts with the next batch.
func (l *Log) ConfigureTopic(_ context.Context, name string, config logstore.TopicConfig) error {
	if err := config.Validate(); err != nil {
		return err
	}
	defer l.watchers.Notify(name)
	return l.update(func(m *manifest) error {
		t := m.topic(name)
		if t == nil {
			return unknownTopic(name)
		}
		if config.Partitions != 0 && config.Partitions < len(t.Partitions) {
			return fmt.Errorf("%w partitions %d: %s has %d, and partitions can only be added",
				logstore.ErrInvalid, config.Partitions, name, len(t.Partitions))
		}
		t.Config = config
		m.grow(t, config.Partitions)
		return nil
	})
}

// DeleteTopic implements logstore.Admin.
func (l *Log) DeleteTopic(_ context.Context, name string) error {
	if err := l.dropTopic(name); err != nil {
		return err
	}
	l.watchers.Notify(name)
	return l.emptyTrash()
}

func (l *Log) dropTopic(name string) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	var partitions []*partition
	err := l.update(func(m *manifest) error {
		t := l.catalog.Load().topics[name]
		if t == nil {
			return unknownTopic(name)
		}
		partitions = t.partitions
		m.Topics = slices.DeleteFunc(m.Topics, func(t topicMeta) bool { return t.Name == name })
		m.Trash = append(slices.Clip(m.Trash), name)
		if m.TierOwner != 0 {
			m.TierTrash = append(slices.Clip(m.TierTrash), name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, p := range partitions {
		p.files.Lock()
		p.takeDirty().close()
		l.view.Lock()
		for _, b := range p.batches {
			l.pages.release(b)
		}
		p.batches, p.segments = nil, nil
		l.view.Unlock()
		p.files.Unlock()
	}
	return nil
}

// emptyTrash removes the folders of deleted topics.
func (l *Log) emptyTrash() error {
	if len(l.catalog.Load().Trash) == 0 {
		return nil
	}
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	var err error
	for _, name := range l.catalog.Load().Trash {
		err = errors.Join(err, l.fs.Remove(l.path(topicsDir, name)))
	}
	if err = errors.Join(err, syncDirs(l.fs, l.path(topicsDir))); err != nil {
		return l.trouble(err)
	}
	return l.update(func(m *manifest) error {
		m.Trash = nil
		return nil
	})
}
