package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type kafkaBroker struct {
	addr     string
	producer *kgo.Client
}

// connectKafka keeps acks=all and idempotence. Compression would only cost CPU
// on loopback. A longer linger leaves the core idle while senders wait.
func connectKafka(addr string) (broker, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(time.Millisecond), kgo.MaxBufferedRecords(1<<16), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return kafkaBroker{addr, producer}, err
}

// publish avoids ProduceSync, which cuts the linger short.
func (k kafkaBroker) publish(ctx context.Context, events [][]byte) error {
	records := make([]kgo.Record, len(events))
	acks := kgo.AbortingFirstErrPromise(k.producer)
	for i, event := range events {
		records[i].Value = event
		k.producer.Produce(ctx, &records[i], acks.Promise())
	}
	return acks.Err()
}

func (k kafkaBroker) replay(ctx context.Context, each func([]byte) error) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		atEnd := false
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, record := range p.Records {
				err, atEnd = each(record.Value), record.Offset+1 == p.HighWatermark
			}
		})
		if err != nil || atEnd {
			return err
		}
	}
}
