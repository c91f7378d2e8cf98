package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxBatchBytes is the max.message.bytes of every topic.
const maxBatchBytes = 8 << 20

// producer is an idempotent producer for one partition whose batches and
// identity are ours to choose, which the client's own does not allow. The broker
// stores a batch whole or not at all, stores a repeated sequence number once,
// and refuses an epoch once it has seen a later one. That gives atomic writes
// and fencing in one round trip. Transactions would take three, and one left
// open by a frozen gateway would hold up every reader.
type producer struct {
	id       int64
	epoch    int16
	sequence int32
}

func (c *cluster) newProducer(ctx context.Context) (p producer, err error) {
	err = retry(ctx, func(ctx context.Context, _ bool) error {
		resp, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		p.id = resp.ProducerID
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return p, c.explain("write to Kafka", err)
}

// write stores the records as one batch on all in-sync replicas, and returns
// the offset after them.
func (c *cluster) write(ctx context.Context, a address, p *producer, records []kgo.Record) (end int64, err error) {
	batch := p.encode(records)
	err = retry(ctx, func(ctx context.Context, again bool) error {
		req := kmsg.NewPtrProduceRequest()
		req.Acks, req.TimeoutMillis = -1, int32((patience - time.Second).Milliseconds())
		req.Topics = []kmsg.ProduceRequestTopic{{Topic: a.topic, TopicID: a.id,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: a.number, Records: batch}}}}
		reply, err := c.ask(ctx, a, again, req)
		resp, ok := reply.(*kmsg.ProduceResponse)
		if err != nil || !ok || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return cmp.Or(err, errNoAnswer)
		}
		end = resp.Topics[0].Partitions[0].BaseOffset + int64(len(records))
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	if err == nil {
		p.sequence = (p.sequence + int32(len(records))) & math.MaxInt32
	}
	return end, c.explain("write to "+a.topic, err)
}

// encode builds an uncompressed record batch. A record without a time gets the present.
func (p *producer) encode(records []kgo.Record) []byte {
	now := time.Now()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: cmp.Or(records[0].Timestamp, now).UnixMilli(),
		ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: p.sequence,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	var scratch []byte
	for i := range records {
		r := &records[i]
		ms := cmp.Or(r.Timestamp, now).UnixMilli()
		record := kmsg.Record{TimestampDelta64: ms - batch.FirstTimestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kmsg.Header(h))
		}
		scratch = record.AppendTo(scratch[:0])
		body := scratch[1:] // after a length of zero
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(body))), body...)
		batch.MaxTimestamp = max(batch.MaxTimestamp, ms)
	}
	// The length and the checksum each cover all that follows them.
	const lengthAt, checksumAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded[lengthAt+4:])))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
