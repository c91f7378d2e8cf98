//go:build integration

package kafkatest_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/internal/kafkatest"
)

func TestIntegrationRecordOutlivesFreezeAndRestart(t *testing.T) {
	cluster := kafkatest.New(t, kafkatest.Options{})
	broker := cluster.Brokers[0]
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...))...)
		must(err)
		t.Cleanup(client.Close)
		return client
	}

	producer := connect(kgo.AllowAutoTopicCreation())
	must(broker.Freeze())
	brief, stop := context.WithTimeout(ctx, 200*time.Millisecond)
	defer stop()
	if producer.Ping(brief) == nil {
		t.Error("a frozen broker answered")
	}
	must(broker.Thaw())
	must(producer.ProduceSync(ctx, &kgo.Record{Topic: "visits", Value: []byte("kept")}).FirstErr())

	before := broker.PID()
	must(broker.Restart(ctx))
	if broker.PID() == before {
		t.Error("the same process serves after a restart")
	}
	records := connect(kgo.ConsumeTopics("visits")).PollFetches(ctx).Records()
	if len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("read %v after the restart", records)
	}
}
