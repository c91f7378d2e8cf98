package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"footfall/logstore"
)

// settings are a topic's configs in Kafka.
type settings map[string]*string

func number(n int64) *string { return new(strconv.FormatInt(n, 10)) }

// settings states everything that we rely on, whatever the brokers' defaults.
func (o Options) settings(config logstore.TopicConfig) settings {
	const parts = 4
	config = config.Or(o.Defaults)
	retentionMs, retentionBytes := int64(logstore.Forever), int64(logstore.Forever)
	// Retention deletes whole segments, so they stay a fraction of it.
	if config.Retention > 0 {
		retentionMs, config.SegmentAge = config.Retention.Milliseconds(), min(config.SegmentAge, config.Retention/parts)
	}
	if config.RetentionBytes > 0 {
		retentionBytes = config.RetentionBytes / int64(config.Partitions)
		config.SegmentBytes = min(config.SegmentBytes, retentionBytes/parts)
	}
	codec := string(config.Compression)
	if config.Compression == logstore.None {
		codec = "uncompressed"
	}
	segmentBytes := min(max(config.SegmentBytes, maxBatchBytes), math.MaxInt32) // a batch must fit
	// By default Kafka refuses a time over an hour ahead, and one such event from
	// a wrong clock would stop a move or a spool for good.
	anyTime := number(math.MaxInt64)
	return settings{
		"message.timestamp.after.max.ms":  anyTime,
		"message.timestamp.before.max.ms": anyTime,
		"cleanup.policy":                  new("delete"),
		"compression.type":                &codec,
		"max.message.bytes":               number(maxBatchBytes),
		"message.timestamp.type":          new("CreateTime"),
		"min.insync.replicas":             number(int64(o.MinInSync)),
		"retention.bytes":                 number(retentionBytes),
		"retention.ms":                    number(retentionMs),
		"segment.bytes":                   number(segmentBytes),
		"segment.ms":                      number(max(config.SegmentAge.Milliseconds(), 1)),
		"unclean.leader.election.enable":  new("false"),
	}
}

// stateSettings compact within hours, so that a deleted salt is really gone.
func (o Options) stateSettings() settings {
	s := o.metaSettings(logstore.Forever, time.Hour)
	s["cleanup.policy"] = new("compact")
	s["max.compaction.lag.ms"] = number(time.Hour.Milliseconds())
	s["delete.retention.ms"] = number(logstore.DupWindow.Milliseconds())
	return s
}

func (o Options) keysSettings() settings { return o.metaSettings(logstore.DupWindow, 6*time.Hour) }

func (o Options) metaSettings(retention, segmentAge time.Duration) settings {
	return o.settings(logstore.TopicConfig{Compression: logstore.None,
		Retention: retention, RetentionBytes: logstore.Forever, SegmentBytes: 32 << 20, SegmentAge: segmentAge})
}

// adminPatience bounds a change to the cluster's metadata.
const adminPatience = 20 * time.Second

// ensureTopic creates a topic or adopts one that exists, with at least so many
// partitions, and returns the first once all of them have a leader.
func (c *cluster) ensureTopic(ctx context.Context, name string, partitions int, s settings) (address, error) {
	ctx, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	created, err := c.admin.CreateTopic(ctx, int32(partitions), int16(c.Replicas), s, name)
	exists := errors.Is(err, kerr.TopicAlreadyExists)
	if err != nil && !exists {
		return address{}, c.explain("create the topic "+name, err)
	}
	first := address{topic: name}
	var have, replicas int
	err = retry(ctx, func(ctx context.Context, _ bool) error {
		meta, err := c.describe(ctx, 0, name)
		if err != nil {
			return err
		}
		for _, t := range meta.Topics {
			if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
				return err
			}
			if len(t.Partitions) > 0 && (exists || t.TopicID == created.ID) {
				first.id, have, replicas = t.TopicID, len(t.Partitions), len(t.Partitions[0].Replicas)
				return nil
			}
		}
		return kerr.UnknownTopicID
	})
	switch {
	case err != nil:
		return first, c.explain("describe the topic "+name, err)
	case replicas < c.MinInSync: // Kafka would quietly ask for fewer
		return first, fmt.Errorf("the Kafka topic %s has %d replicas, fewer than --min-insync (%d): add replicas, or lower --min-insync", name, replicas, c.MinInSync)
	case exists:
		if err := c.alter(ctx, name, s); err != nil {
			return first, err
		}
	}
	if have < partitions {
		grown, err := c.admin.UpdatePartitions(ctx, partitions, name)
		if err = errors.Join(err, grown.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) { // another was quicker
			return first, c.explain("add partitions to "+name, err)
		}
	}
	if exists && have >= partitions {
		return first, nil
	}
	for n := range partitions {
		if _, err := c.offset(ctx, address{name, first.id, int32(n)}, latest); err != nil {
			return first, err
		}
	}
	return first, nil
}

func (c *cluster) alter(ctx context.Context, name string, s settings) error {
	var changes []kadm.AlterConfig
	for key, value := range s {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: value})
	}
	results, err := c.admin.AlterTopicConfigs(ctx, changes, name)
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return c.explain("configure the topic "+name, err)
}
