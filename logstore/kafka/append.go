package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// For growthWindow after partitions were added, a retry may be bound for another
// partition than its original, where readers would not notice it. Append then
// first catches up, so that it knows every key that was acknowledged.
const growthWindow = time.Minute

// outcome is how the records of one Append fared.
type outcome struct {
	pending atomic.Int64
	failure atomic.Pointer[error]
	done    chan struct{}
}

func (o *outcome) settle(r *kgo.Record, err error) {
	if err != nil {
		o.failure.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", r.Topic, err)))
	}
	if o.pending.Add(-1) == 0 {
		close(o.done)
	}
}

// call is the memory of one Append. The producer may hold on to it after a
// failure, so it has a copy of the values and is reused only after a success.
type call struct {
	partitions []*partition
	seen       []int64
	probes     []dupkeys.Probe
	records    []kgo.Record
	headers    []kgo.RecordHeader
	bytes      []byte
}

// Append implements logstore.Writer. Durable here means on all in-sync replicas.
// A retry that races with its original on another gateway is not marked as a
// Duplicate; it is stored, and readers never see it.
func (l *Log) Append(ctx context.Context, records []logstore.Record) error {
	if l.life.Err() != nil {
		return errClosed
	}
	defer prometheus.NewTimer(l.metrics.appendSeconds).ObserveDuration()
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, ok := l.calls.Get().(*call)
	if !ok {
		c = new(call)
	}
	if err := l.plan(bounded, c, records); err != nil {
		return err
	}
	mine := &outcome{done: make(chan struct{})}
	awaited := l.findDuplicates(c, mine)
	l.produce(c, records, mine)
	for _, o := range awaited {
		select {
		case <-o.done:
			if failure := o.failure.Load(); failure != nil {
				return l.appendError(*failure)
			}
		case <-bounded.Done():
			return l.appendError(cmp.Or(ctx.Err(), kgo.ErrRecordTimeout))
		}
	}
	if cap(c.bytes) <= 4*logstore.MaxRecordBytes {
		l.calls.Put(c)
	}
	return nil
}

// appendError prefers what the health check knows to a bare timeout.
func (l *Log) appendError(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	if health := *l.health.Load(); health != nil && errors.Is(err, kgo.ErrRecordTimeout) {
		return health
	}
	return l.cluster.explain("write events", err)
}

func (l *Log) plan(ctx context.Context, c *call, records []logstore.Record) (err error) {
	c.partitions, c.probes = c.partitions[:0], c.probes[:0]
	var t *topic
	size, grown := 0, false
	for i := range records {
		r := &records[i]
		if t == nil || t.name != r.Topic {
			if t, err = l.topic(ctx, r.Topic); err != nil {
				return err
			}
			grown = grown || !t.grown.IsZero() && time.Since(t.grown) < growthWindow
		}
		if len(r.Value) < len(`{"":0}`) || r.Value[0] != '{' || len(r.Value) > logstore.MaxRecordBytes {
			return fmt.Errorf("%w record: it must be a JSON object of at most %d bytes", logstore.ErrInvalid, logstore.MaxRecordBytes)
		}
		p := t.partitions[logstore.PartitionFor(r.Key, len(t.partitions))]
		if !l.drawsNear(ctx, p) {
			return p.errBehind()
		}
		c.partitions = append(c.partitions, p)
		c.probes = append(c.probes, dupkeys.Probe{Key: scoped(r.DupKey, t.KeyScope), ClaimedMs: r.ClaimedMs})
		size += len(r.Key) + len(r.Value) + stampBytes
	}
	if grown {
		l.catchUp(ctx)
	}
	c.bytes = slices.Grow(c.bytes[:0], size)
	c.records, c.headers = slices.Grow(c.records[:0], len(records)), slices.Grow(c.headers[:0], len(records))
	return nil
}

// findDuplicates answers the probes, and returns the outcomes that the Append
// depends on. Keys move from memory to the store, so memory is asked first.
func (l *Log) findDuplicates(c *call, mine *outcome) []*outcome {
	awaited := []*outcome{mine}
	c.seen = c.seen[:0]
	l.mu.Lock()
	for i := range c.probes {
		probe := &c.probes[i]
		c.seen = append(c.seen, c.partitions[i].end.Load())
		if keyless(probe.Key) {
			continue
		}
		if _, probe.Found = l.recall(probe.Key); probe.Found {
			continue
		}
		if first := l.sent[probe.Key]; first != nil && first.failure.Load() == nil {
			if probe.Found = true; !slices.Contains(awaited, first) {
				awaited = append(awaited, first)
			}
		} else if len(l.sent) < l.cluster.maxFreshKeys {
			l.sent[probe.Key] = mine
		}
	}
	l.mu.Unlock()
	l.keys.Find(c.probes, time.Now)
	return awaited
}

func (l *Log) produce(c *call, records []logstore.Record, mine *outcome) {
	settle := mine.settle
	mine.pending.Store(1)
	for i := range records {
		r, p := &records[i], c.partitions[i]
		if r.Duplicate = c.probes[i].Found; r.Duplicate {
			continue
		}
		at := len(c.bytes)
		c.bytes = append(append(c.bytes, r.Key...), r.Value...)
		c.bytes = stamp{c.probes[i].Key, c.seen[i], r.ClaimedMs}.append(c.bytes)
		key, rest := c.bytes[at:at+len(r.Key)], c.bytes[at+len(r.Key):]
		c.headers = append(c.headers, kgo.RecordHeader{Key: stampHeader, Value: rest[len(r.Value):]})
		c.records = append(c.records, kgo.Record{
			Topic: p.topic, Partition: p.number, Timestamp: time.UnixMilli(r.ReceivedMs),
			Key: key, Value: rest[:len(r.Value)], Headers: c.headers[len(c.headers)-1:],
		})
	}
	mine.pending.Add(int64(len(c.records)))
	for i := range c.records {
		// Not the caller's context: its end would fail others' records in the same batch.
		l.producer.TryProduce(context.Background(), &c.records[i], settle)
	}
	l.unsent.add(len(c.records))
	settle(nil, nil)
}
