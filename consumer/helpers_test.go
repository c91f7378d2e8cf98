package consumer_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// probe is a real log that counts calls and can be made to fail them.
type probe struct {
	logstore.Log
	puts, listings atomic.Int64
	readLimit      int // makes Reads end early

	mu       sync.Mutex
	failRead func(logstore.Span) error
	failPut  error
}

// bubbleOptions suit testing/synctest: the zstd encoder is shared by the
// process, and its channel cannot pass from one bubble to the next.
func bubbleOptions() disk.Options {
	return disk.Options{Defaults: logstore.TopicConfig{Compression: logstore.None}, JournalBytes: 32 << 20, MinFreeBytes: 1}
}

func newProbe(t testing.TB) *probe { return &probe{Log: disktest.Open(t, bubbleOptions())} }

func (p *probe) setFaults(read func(logstore.Span) error, put error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failRead, p.failPut = read, put
}

func (p *probe) Topics(ctx context.Context) ([]logstore.Topic, error) {
	p.listings.Add(1)
	return p.Log.Topics(ctx)
}

func (p *probe) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	p.mu.Lock()
	fail := p.failRead
	p.mu.Unlock()
	if fail != nil {
		if err := fail(span); err != nil {
			return logstore.Chunk{}, err
		}
	}
	span.Limit = cmp.Or(p.readLimit, span.Limit)
	return p.Log.Read(ctx, span, buf)
}

func (p *probe) Put(ctx context.Context, changes map[string][]byte) error {
	p.puts.Add(1)
	p.mu.Lock()
	err := p.failPut
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return p.Log.Put(ctx, changes)
}

// expireBefore makes reads of partition 0 fail as if retention had come up to an offset.
func expireBefore(offset int64) func(logstore.Span) error {
	return func(span logstore.Span) error {
		if span.Partition != 0 || span.From.Offset >= offset {
			return nil
		}
		return &logstore.ExpiredError{Topic: span.Topic, Offset: span.From.Offset, Earliest: logstore.Position{Offset: offset}}
	}
}

func create(t fataler, log logstore.Log, partitions int, topics ...string) {
	t.Helper()
	check(t, log.CreateTopics(context.Background(), logstore.TopicConfig{Partitions: partitions}, topics...))
}

func recreate(t fataler, log logstore.Log, topic string) {
	t.Helper()
	check(t, log.DeleteTopic(context.Background(), topic))
	create(t, log, 1, topic)
}

// write appends events to one partition.
func write(t fataler, log logstore.Log, topic string, partition, count int) {
	t.Helper()
	writeAt(t, log, topic, partition, count, time.Now())
}

func writeAt(t fataler, log logstore.Log, topic string, partition, count int, at time.Time) {
	t.Helper()
	described, err := log.Topic(context.Background(), topic)
	check(t, err)
	key := 0
	for logstore.PartitionFor(strconv.Itoa(key), len(described.Partitions)) != partition {
		key++
	}
	records := make([]logstore.Record, count)
	for i := range records {
		value := event.Events.Append(nil, &event.Event{Type: topic, ReceivedAt: at})
		records[i] = logstore.Record{Topic: topic, Key: strconv.Itoa(key), ReceivedMs: at.UnixMilli(), Value: value}
	}
	check(t, log.Append(context.Background(), records))
}

// places names the events of some lines as topic/partition/offset.
func places(t fataler, lines []byte) (names []string) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		var e event.Event
		check(t, event.Events.Decode(line, &e))
		names = append(names, fmt.Sprintf("%s/%d/%d", e.Topic, e.Partition, e.Offset))
	}
	return names
}

func want(t fataler, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Fatalf("got %v, want %s", got, text)
	}
}

func openGroups(t fataler, log logstore.Log) *consumer.Groups {
	t.Helper()
	groups, err := consumer.OpenGroups(context.Background(), log)
	check(t, err)
	return groups
}
