package main

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type natsBroker struct {
	js jetstream.JetStream
}

func connectNATS(addr string) (broker, error) {
	conn, err := nats.Connect(addr)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<16))
	if err != nil {
		return nil, err
	}
	_, err = js.CreateStream(context.Background(), jetstream.StreamConfig{Name: topic, Storage: jetstream.FileStorage})
	return natsBroker{js}, err
}

func (n natsBroker) publish(ctx context.Context, events [][]byte) (err error) {
	acks := make([]jetstream.PubAckFuture, len(events))
	for i, event := range events {
		if acks[i], err = n.js.PublishAsync(topic, event); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (n natsBroker) replay(ctx context.Context, each func([]byte) error) error {
	stream, err := n.js.Stream(ctx, topic)
	if err != nil {
		return err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(4000))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for range stream.CachedInfo().State.Msgs {
		message, err := messages.Next()
		if err != nil {
			return err
		}
		if err := each(message.Data()); err != nil {
			return err
		}
	}
	return nil
}
