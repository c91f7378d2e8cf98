//go:build integration

package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
	"footfall/logstore/logtest"
)

func TestIntegrationSuite(t *testing.T) {
	t.Parallel()
	logtest.Run(t, func(t *testing.T) func() logstore.Log {
		opts := newFleet(t)
		opts.Dir = t.TempDir()
		return func() logstore.Log { return join(t, opts) }
	})
}

func TestIntegrationGatewaysSeeEachOtherAtOnce(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	a, b := join(t, opts), join(t, opts)
	create(t, a, "a", 1)
	var at logstore.Position
	for i := range 20 {
		appendIDs(t, a, fmt.Sprint(i))
		want(t, readIDs(t, b, logstore.Span{Topic: "a", From: at}), fmt.Sprint(i))
		appendIDs(t, b, fmt.Sprint("skipped", i))
		topic, err := b.Topic(t.Context(), "a")
		logtest.Must(t, err)
		at, a, b = topic.Partitions[0].End, b, a
	}
	if at.Offset != 40 || a.ID() != b.ID() {
		t.Fatalf("the end is %v; ids %s and %s", at, a.ID(), b.ID())
	}
}

func TestIntegrationRacingRetriesAreReadOnce(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	gateways := []*Log{join(t, opts), join(t, opts)}
	create(t, gateways[0], "a", 1)
	var ids []string
	for i := range 100 {
		ids = append(ids, fmt.Sprint(i))
		var senders sync.WaitGroup
		for _, l := range gateways {
			senders.Go(func() {
				if err := l.Append(t.Context(), []logstore.Record{logtest.Record("a", "", ids[i])}); err != nil {
					t.Error(err)
				}
			})
		}
		senders.Wait()
	}
	first, end := logtest.ReadAll(t, gateways[0], logstore.Span{Topic: "a"})
	if end.Offset == 100 {
		t.Fatal("no retry raced with its original")
	}
	for _, l := range append(gateways, join(t, opts)) {
		want(t, readIDs(t, l, logstore.Span{Topic: "a"}), ids...)
		if rest, _ := logtest.ReadAll(t, l, logstore.Span{Topic: "a", From: logstore.Position{Offset: first[50].Offset + 1}}); !slices.Equal(rest, first[51:]) {
			t.Fatalf("from the middle: %v", rest)
		}
	}
}

func TestIntegrationVerdictsAndKeysOutliveGatewaysAndEvents(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	veteran := opts
	veteran.Dir = t.TempDir()
	l := join(t, veteran)
	create(t, l, "a", 1)
	appendIDs(t, l, "x", "y")
	appendBlind(t, l, 0, "x", "z")
	want(t, readIDs(t, l, logstore.Span{Topic: "a"}), "x", "y", "z")
	logtest.Must(t, l.Close())

	// A new gateway starts at the mark, so only the partition can settle what a
	// frozen one delivers late. The writer of the last x vouches that it is new.
	l = join(t, opts)
	if from := l.catalog.Load().partitions[0].heldFrom; from != 4 {
		t.Fatalf("the new gateway follows from %d", from)
	}
	appendBlind(t, l, 1, "y", "w")
	appendBlind(t, l, 3, "x")
	want(t, readIDs(t, l, logstore.Span{Topic: "a"}), "x", "y", "z", "w", "x")
	logtest.Must(t, l.Close())

	l = join(t, veteran)
	want(t, readIDs(t, l, logstore.Span{Topic: "a"}), "x", "y", "z", "w", "x")
	want(t, appendIDs(t, l, "w", "z", "v"), "w", "z")
	want(t, readIDs(t, l, logstore.Span{Topic: "a", From: logstore.Position{Offset: 7}}), "v")
	logtest.Must(t, l.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 5, Retention: time.Millisecond}))
	logtest.Eventually(t, "retention deletes the events", func() bool { return l.catalog.Load().partitions[0].start.Load() == 8 })
	logtest.Must(t, l.Close())
	want(t, appendIDs(t, join(t, opts), "x", "y", "z", "w", "v", "u"), "x", "y", "z", "w", "v")
}

func TestIntegrationRetryAfterAddedPartitions(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	a, b := join(t, opts), join(t, opts)
	create(t, a, "a", 1)
	ids := strings.Fields("1 2 3 4 5 6 7 8")
	appendIDs(t, a, ids...)
	logtest.Must(t, b.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 3}))
	want(t, appendIDs(t, b, ids...), ids...)
	appendIDs(t, b, "new")
	if got := readIDs(t, a, logstore.Span{Topic: "a", Partition: logstore.PartitionFor("new", 3)}); !slices.Contains(got, "new") {
		t.Fatalf("got %v", got)
	}
}

func TestIntegrationManyKeysLeaveMemory(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	opts.maxFreshKeys = 4000
	l := join(t, opts)
	create(t, l, "a", 1)
	const batch = 100
	for i := range 3 * opts.maxFreshKeys / batch {
		logtest.Must(t, l.Append(t.Context(), logtest.Records("a", "", fmt.Sprint(i, "-"), batch)))
	}
	first := scoped(logtest.Record("a", "", "0-0").DupKey, l.catalog.Load().topics["a"].KeyScope)
	logtest.Eventually(t, "the first key has left memory", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		_, held := l.recall(first)
		return !held && l.sent[first] == nil
	})
	for _, gateway := range []*Log{l, join(t, opts)} {
		want(t, appendIDs(t, gateway, "0-0", "19-99"), "0-0", "19-99")
	}
}

func TestIntegrationGatewayThatTrailsSaysSo(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	ahead, trailing := join(t, opts), join(t, opts)
	create(t, ahead, "a", 1)
	appendIDs(t, trailing, "x")
	want(t, readIDs(t, trailing, logstore.Span{Topic: "a"}), "x")
	trailing.follower.PauseFetchTopics(opts.Prefix + "a")
	appendIDs(t, ahead, "y")
	_, cursor := logtest.ReadAll(t, ahead, logstore.Span{Topic: "a"})
	trailing.catalog.Load().partitions[0].newest.Store(2 * maxLag)

	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := trailing.Read(brief, logstore.Span{Topic: "a", From: cursor}, nil)
	wantError(t, err, "unavailable", "catching up")
	wantError(t, trailing.Append(brief, logtest.Records("a", "", "z", 1)), "unavailable", "catching up")
	trailing.follower.ResumeFetchTopics(opts.Prefix + "a")
	appendIDs(t, trailing, "z")
	want(t, readIDs(t, trailing, logstore.Span{Topic: "a", From: cursor}), "z")
}

func TestIntegrationKafkasOwnToolsAndClients(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	l := join(t, opts)
	config := logstore.TopicConfig{Partitions: 1, Compression: logstore.Gzip, Retention: 48 * time.Hour, RetentionBytes: 1 << 30}
	logtest.Must(t, l.CreateTopics(t.Context(), config, "a"))
	records := logtest.Records("a", "visitor", "e", 3)
	logtest.Must(t, l.Append(t.Context(), records))
	logtest.Must(t, l.CommitGroup(t.Context(), "bi", map[string][]logstore.Position{"a": {{Offset: 1}}}))
	tool := func(class string, args ...string) string {
		output, err := shared.cluster.Command(t.Context(), "org.apache.kafka.tools."+class, append(args, "--bootstrap-server", opts.Brokers[0])...).Output()
		logtest.Must(t, err)
		return strings.Join(strings.Fields(string(output)), " ")
	}
	got := tool("consumer.ConsoleConsumer", "--topic", opts.Prefix+"a", "--partition", "0", "--offset", "earliest",
		"--max-messages", "1", "--formatter-property", "print.key=true")
	want(t, []string{got}, "visitor "+string(records[0].Value))
	if got := tool("consumer.group.ConsumerGroupCommand", "--describe", "--group", opts.Prefix+"bi"); !strings.Contains(got, opts.Prefix+"a 0 1 3 2") {
		t.Fatalf("want a lag of 2: %s", got)
	}
	for range 2 {
		logtest.Must(t, l.DeleteGroup(t.Context(), "bi"))
	}
	if offsets, _ := l.cluster.admin.FetchOffsets(t.Context(), opts.Prefix+"bi"); len(offsets) > 0 {
		t.Fatalf("after deletion: %v", offsets)
	}

	described, err := l.cluster.admin.DescribeTopicConfigs(t.Context(), opts.Prefix+"a")
	logtest.Must(t, err)
	configs := map[string]string{}
	for _, c := range described[0].Configs {
		configs[c.Key] = c.MaybeValue()
	}
	want(t, []string{configs["compression.type"], configs["retention.ms"], configs["retention.bytes"], configs["min.insync.replicas"]},
		"gzip", "172800000", "1073741824", "2")

	logtest.Must(t, l.producer.ProduceSync(t.Context(), &kgo.Record{Topic: opts.Prefix + "a", Value: []byte("{not JSON}")}).FirstErr())
	appendIDs(t, l, "after")
	_, err = l.Read(t.Context(), logstore.Span{Topic: "a", From: logstore.Position{Offset: 3}, Until: 5}, nil)
	damage, ok := errors.AsType[*logstore.DamageError](err)
	if !ok {
		t.Fatalf("another client's record gave %v", err)
	}
	want(t, readIDs(t, l, logstore.Span{Topic: "a", From: damage.Next}), "after")

	_, err = l.cluster.admin.DeleteTopic(t.Context(), opts.Prefix+"a")
	logtest.Must(t, err)
	logtest.Eventually(t, "the gateway misses the topic", func() bool { return l.Ready(t.Context()) != nil })
	wantError(t, l.Ready(t.Context()), opts.Prefix+"a", "delete it in Footfall too")
	logtest.Must(t, l.DeleteTopic(t.Context(), "a"))
	logtest.Eventually(t, "the gateway is ready", func() bool { return l.Ready(t.Context()) == nil })
}

func BenchmarkAppend(b *testing.B) {
	l := join(b, newFleet(b))
	create(b, l, "a", 4)
	template := logtest.RecordAt("a", "", "", time.Now(), strings.Repeat("a page of the shop ", 35))
	b.SetParallelism(32)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		sender, records := fmt.Sprintf("%p", pb), make([]logstore.Record, 0, 50)
		for i := 0; pb.Next(); i++ {
			r := template
			r.Key = fmt.Sprint(sender, i)
			sum := sha256.Sum256([]byte(r.Key))
			r.DupKey = logstore.DupKey(sum[:])
			if records = append(records, r); len(records) == cap(records) {
				if err := l.Append(b.Context(), records); err != nil {
					b.Error(err)
				}
				records = records[:0]
			}
		}
	})
}
