package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// cluster makes single requests of Kafka. None of them waits at the broker, so
// they can share connections.
type cluster struct {
	Options
	client       *kgo.Client
	admin        *kadm.Client
	decompressor kgo.Decompressor
	// Metadata from before failedAt is not trusted. A frozen leader uses up a
	// caller's patience in one attempt, so the next caller must know.
	failedAt atomic.Pointer[time.Time]
}

func newCluster(opts Options) (*cluster, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	client, err := opts.connect(kgo.RequestRetries(2))
	if err != nil {
		return nil, err
	}
	c := &cluster{Options: opts, client: client, admin: kadm.NewClient(client), decompressor: kgo.DefaultDecompressor()}
	c.failedAt.Store(new(time.Time))
	return c, nil
}

// address names a partition in Kafka. The id tells a topic from an earlier one of its name.
type address struct {
	topic  string
	id     [16]byte
	number int32
}

func (a address) String() string { return fmt.Sprintf("%s/%d", a.topic, a.number) }

// describe asks for the topics' metadata, unless it has some younger than maxAge.
func (c *cluster) describe(ctx context.Context, maxAge time.Duration, topics ...string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return c.client.RequestCachedMetadata(ctx, req, max(maxAge, time.Nanosecond))
}

// ask sends a request to a partition's leader.
func (c *cluster) ask(ctx context.Context, a address, again bool, req kmsg.Request) (kmsg.Response, error) {
	if again {
		c.failedAt.Store(new(time.Now()))
	}
	meta, err := c.describe(ctx, min(time.Minute, time.Since(*c.failedAt.Load())), a.topic)
	if err != nil {
		return nil, err
	}
	for _, t := range meta.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range t.Partitions {
			if p.Partition == a.number && p.Leader >= 0 {
				resp, err := c.client.Broker(int(p.Leader)).Request(ctx, req)
				if err != nil {
					c.failedAt.Store(new(time.Now()))
				}
				return resp, err
			}
		}
	}
	return nil, kerr.LeaderNotAvailable
}

var errNoAnswer = errors.New("the reply leaves the partition out")

// fetch returns about maxBytes of stored records from an offset below the
// partition's end, and at least one.
func (c *cluster) fetch(ctx context.Context, a address, from int64, maxBytes int32) (records []*kgo.Record, err error) {
	err = retry(ctx, func(ctx context.Context, again bool) error {
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = a.number, from, maxBytes
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: a.topic, TopicID: a.id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
		reply, err := c.ask(ctx, a, again, req)
		resp, ok := reply.(*kmsg.FetchResponse)
		if err != nil || !ok || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return cmp.Or(err, errNoAnswer)
		}
		opts := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, Topic: a.topic, Partition: a.number}
		got, _ := kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], c.decompressor, nil)
		if records = got.Records; len(records) == 0 {
			return cmp.Or[error](got.Err, kerr.OffsetNotAvailable) // a new leader learns the end a moment late
		}
		return nil
	})
	return records, c.explain("read "+a.String(), err)
}

const fetchBytes = 512 << 10

// scan visits the records from one offset up to another, but for those that
// retention has deleted.
func (c *cluster) scan(ctx context.Context, a address, from, until int64, visit func(*kgo.Record) error) error {
	for from < until {
		records, err := c.fetch(ctx, a, from, fetchBytes)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			if start, _ := c.offset(ctx, a, earliest); start > from {
				from = start
				continue
			}
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, r := range records {
			if from = r.Offset + 1; from > until {
				break
			}
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// Times that stand for the ends of a partition.
const latest, earliest = -1, -2

// offsets finds in each partition the first record at or after a time, else -1.
// Beside an error it returns what it did find.
func (c *cluster) offsets(ctx context.Context, atMs int64, addresses ...address) (map[address]int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.TimeoutMillis = int32(time.Second.Milliseconds())
	ids := map[string][16]byte{}
	for _, a := range addresses { // a topic's partitions are neighbours
		if _, known := ids[a.topic]; !known {
			ids[a.topic], req.Topics = a.id, append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: a.topic})
		}
		part, t := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		part.Partition, part.Timestamp = a.number, atMs
		t.Partitions = append(t.Partitions, part)
	}
	found := make(map[address]int64, len(addresses))
	var failure error
	for _, shard := range c.client.RequestSharded(ctx, req) {
		resp, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			failure = cmp.Or(failure, shard.Err)
			continue
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					failure = cmp.Or(failure, err)
				} else {
					found[address{t.Topic, ids[t.Topic], p.Partition}] = p.Offset
				}
			}
		}
	}
	for _, a := range addresses {
		if _, ok := found[a]; !ok {
			return found, fmt.Errorf("%s: %w", a, cmp.Or(failure, errNoAnswer))
		}
	}
	return found, nil
}

// offset is offsets for one partition, with retries.
func (c *cluster) offset(ctx context.Context, a address, atMs int64) (offset int64, err error) {
	err = retry(ctx, func(ctx context.Context, _ bool) error {
		found, err := c.offsets(ctx, atMs, a)
		offset = found[a]
		return err
	})
	return offset, c.explain("describe "+a.String(), err)
}
