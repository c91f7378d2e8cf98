package kafka

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/event"
	"footfall/logstore"
)

// partitionCopy copies one partition. Its only record of progress is the end of
// the partition in Kafka. That end is also the next sequence number, so a batch
// that an earlier attempt still has on its way cannot be stored twice.
type partitionCopy struct {
	*importer
	name  string
	topic *topicMeta // changed under importer.mu
	from  logstore.Partition
	to    address

	end        int64 // in Kafka
	next       int64 // the offset that readers would see after the batch
	batch      []kgo.Record
	batchBytes int
}

func (c *partitionCopy) run(ctx context.Context) error {
	c.next = c.topic.Imported[c.to.number].offset(c.end)
	at := max(c.next, c.from.Start.Offset)
	c.advance(at - c.from.Start.Offset)
	var buf []byte
	for at < c.from.End.Offset {
		span := logstore.Span{Topic: c.name, Partition: int(c.to.number), From: logstore.Position{Offset: at}, Until: c.from.End.Offset}
		chunk, err := c.source.Read(ctx, span, buf)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("read the built-in log: %w", err)
		}
		for line := range bytes.Lines(chunk.Lines) {
			if err := c.add(ctx, line); err != nil {
				return err
			}
		}
		if err := c.flush(ctx); err != nil { // the batch borrows from the chunk
			return err
		}
		c.advance(chunk.Next.Offset - at)
		at, buf = chunk.Next.Offset, chunk.Lines
	}
	if err := c.skipTo(ctx, at); err != nil {
		return err
	}
	judged := mark{Next: c.end, RawBytes: c.from.RawBytes}
	// The leader epoch lets gateways notice a loss. It starts at the end, since moved events keep their epochs.
	err := c.cluster.scan(ctx, c.to, max(0, c.end-1), c.end, func(r *kgo.Record) error {
		judged.Epochs = leaderEpochs{{r.LeaderEpoch, c.end}}
		return nil
	})
	if err != nil {
		return err
	}
	return c.state.writer.put(ctx, map[string][]byte{judgedPrefix + partitionID(c.to.id, int(c.to.number)): encode(judged)})
}

// add turns a line back into the value that was appended, in place.
func (c *partitionCopy) add(ctx context.Context, line []byte) error {
	offset, ok := logstore.LineOffset(line)
	if !ok {
		return fmt.Errorf("the built-in log has a line without an offset after %d of %s/%d", c.next, c.name, c.to.number)
	}
	if err := c.skipTo(ctx, offset); err != nil {
		return err
	}
	_, value, _ := bytes.Cut(line, []byte(`,"offset":`))
	value = value[bytes.IndexByte(value, ',') : len(value)-1]
	value[0] = '{'
	var e event.Event
	_ = event.Events.Decode(value, &e) // the key only informs: the partition is given
	received, _ := logstore.LineReceived(value)
	c.batch = append(c.batch, kgo.Record{Key: []byte(cmp.Or(e.VisitorID, e.UserID, e.ID)), Value: value, Timestamp: received,
		Headers: []kgo.RecordHeader{{Key: stampHeader, Value: stamp{}.append(nil)}}})
	if c.next, c.batchBytes = offset+1, c.batchBytes+len(value); c.batchBytes >= fetchBytes {
		return c.flush(ctx)
	}
	return nil
}

// skipTo records a gap, once all before it is stored and before anything after it is.
func (c *partitionCopy) skipTo(ctx context.Context, offset int64) error {
	if offset == c.next {
		return nil
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	h := &c.topic.Imported[c.to.number]
	c.next, h.Shifts = offset, append(h.Shifts, shift{Kafka: c.end, Offset: offset})
	return c.state.writer.put(ctx, map[string][]byte{topicPrefix + c.name: encode(c.topic)})
}

func (c *partitionCopy) flush(ctx context.Context) error {
	if len(c.batch) == 0 {
		return nil
	}
	end, err := c.cluster.write(ctx, c.to, &producer{id: c.meta.Import.Producer, sequence: int32(c.end & math.MaxInt32)}, c.batch)
	if err != nil {
		return err
	}
	if end != c.end+int64(len(c.batch)) {
		return fmt.Errorf("another client writes to %s in Kafka: stop it, and move to another prefix", c.to)
	}
	c.end, c.batch, c.batchBytes = end, c.batch[:0], 0
	return nil
}
