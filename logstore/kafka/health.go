package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	healthEvery = time.Second
	sizesEvery  = 10 * time.Second
)

// Ready implements logstore.Log, with the result of a check that runs every second.
func (l *Log) Ready(context.Context) error {
	if l.life.Err() != nil {
		return errClosed
	}
	return *l.health.Load()
}

func (l *Log) keepHealth() {
	var measured time.Time
	for pause(l.life, healthEvery) {
		if l.checkHealth(l.life); time.Since(measured) >= sizesEvery && *l.health.Load() == nil {
			l.measure(l.life)
			l.compareEnds(l.life)
			measured = time.Now()
		}
	}
}

// checkHealth really writes, and asks every partition's leader: a broker that
// has lost the controllers goes on reporting the cluster as it last knew it.
func (l *Log) checkHealth(ctx context.Context) {
	known := l.catalog.Load()
	_, err := l.state.writer.send(ctx, map[string][]byte{probeKey: {}})
	outdated := false
	if l.lastProbe.Store(new(err)); err == nil {
		err = l.checkTopics(ctx, known)
		outdated = l.catalog.Load() != known
	}
	before := l.health.Load()
	if before != nil && err != nil && (ctx.Err() != nil || outdated) {
		return // closing, or a topic was deleted meanwhile
	}
	l.health.Store(&err)
	if wasWell := before == nil || *before == nil; err != nil && wasWell {
		l.cluster.Logger.Error("Kafka cannot take events", "error", err)
	} else if err == nil && !wasWell {
		l.cluster.Logger.Info("Kafka takes events again")
	}
}

// proveQuorum writes, which also brings State up to date. Beacons queue up behind
// the creation of a topic, so without a quorum it fails sooner than Kafka's
// controller would, and at once for all but the first.
func (l *Log) proveQuorum(ctx context.Context) error {
	if err := *l.lastProbe.Load(); err != nil {
		return err
	}
	limit := patience
	if l.resting() { // the listing before it has used up a part
		limit -= catchUpPatience
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := l.state.writer.put(bounded, map[string][]byte{probeKey: {}})
	if err != nil && ctx.Err() == nil {
		l.lastProbe.Store(&err)
	}
	return err
}

// checkTopics also learns what retention has deleted.
func (l *Log) checkTopics(ctx context.Context, known *catalog) error {
	if len(known.topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ids := map[string][16]byte{}
	req := kmsg.NewPtrMetadataRequest()
	req.IncludeTopicAuthorizedOperations = true
	for _, t := range known.topics {
		name := t.partitions[0].topic
		ids[name], req.Topics = t.ID, append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	meta, err := req.RequestWith(ctx, l.cluster.client)
	if err != nil {
		return l.cluster.explain("describe the topics", err)
	}
	var failure error
	for _, t := range meta.Topics {
		failure = cmp.Or(failure, l.cluster.explain("use "+*t.Topic, l.cluster.usable(t, ids[*t.Topic])))
	}
	starts, err := l.cluster.offsets(ctx, earliest, addresses(known.partitions)...)
	for _, p := range known.partitions {
		if l.expire(p, starts[p.address]); !l.drawsNear(ctx, p) {
			failure = cmp.Or(failure, p.errBehind())
		}
	}
	return cmp.Or(failure, l.cluster.explain("reach every partition", err))
}

func (c *cluster) usable(t kmsg.MetadataResponseTopic, id [16]byte) error {
	if err := kerr.ErrorForCode(t.ErrorCode); err != nil && t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
		return err
	} else if t.TopicID != id {
		return kerr.UnknownTopicID
	}
	for _, right := range []kadm.ACLOperation{kadm.OpWrite, kadm.OpRead} {
		if !slices.Contains(kadm.DecodeACLOperations(t.AuthorizedOperations), right) {
			return fmt.Errorf("%s: %w", right, kerr.TopicAuthorizationFailed)
		}
	}
	for _, p := range t.Partitions {
		if len(p.ISR) < c.MinInSync {
			return fmt.Errorf("partition %d: %w", p.Partition, kerr.NotEnoughReplicas)
		}
	}
	return nil
}

// expire moves a partition's start, and its end past what can no longer be followed.
func (l *Log) expire(p *partition, start int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if start <= p.start.Load() {
		return
	}
	if start > p.end.Load() {
		p.end.Store(start)
		l.progress.notify()
		l.watchers.Notify(p.name)
	}
	p.start.Store(start)
}

// compareEnds learns how far the follower trails, which one that has stalled does not tell.
func (l *Log) compareEnds(ctx context.Context) {
	partitions := l.catalog.Load().partitions
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	ends, _ := l.cluster.offsets(ctx, latest, addresses(partitions)...)
	for _, p := range partitions {
		if end, ok := ends[p.address]; ok {
			p.newest.Store(end)
		}
	}
}

// measure learns the size of each partition's largest replica. That takes a
// right on the cluster, without which sizes stay zero.
func (l *Log) measure(ctx context.Context) {
	partitions := l.catalog.Load().partitions
	if len(partitions) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	var wanted kadm.TopicsSet
	for _, p := range partitions {
		wanted.Add(p.topic, p.number)
	}
	brokers, _ := l.cluster.admin.DescribeAllLogDirs(ctx, wanted)
	for _, p := range partitions {
		size := int64(0)
		for _, dirs := range brokers {
			replica, _ := dirs.LookupPartition(p.topic, p.number)
			size = max(size, replica.Size)
		}
		p.storedBytes.Store(size)
	}
}
