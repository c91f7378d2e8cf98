package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"footfall/logstore"
)

// CommitGroup stores a group's positions, by topic and partition, as the offsets
// of the Kafka group of that name under the prefix, so that Kafka's tools show
// its lag. Kafka forgets the offsets of a group without members after a week, so
// commit idle groups now and then too.
func (l *Log) CommitGroup(ctx context.Context, group string, positions map[string][]logstore.Position) error {
	var offsets kadm.Offsets
	for _, p := range l.catalog.Load().partitions {
		if at := positions[p.name]; int(p.number) < len(at) {
			offsets.AddOffset(p.topic, p.number, p.kafka(at[p.number].Offset), -1)
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	group = l.cluster.Prefix + group
	return l.cluster.explain("commit the offsets of the group "+group, retry(ctx, func(ctx context.Context, _ bool) error {
		results, err := l.cluster.admin.CommitOffsets(ctx, group, offsets)
		return errors.Join(err, results.Error())
	}))
}

// DeleteGroup removes what CommitGroup has stored, if anything.
func (l *Log) DeleteGroup(ctx context.Context, group string) error {
	group = l.cluster.Prefix + group
	return l.cluster.explain("delete the group "+group, retry(ctx, func(ctx context.Context, _ bool) error {
		if _, err := l.cluster.admin.DeleteGroup(ctx, group); !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		return nil
	}))
}
