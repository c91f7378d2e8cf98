package spool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
	"footfall/logstore/logtest"
)

// link is a real log behind a network that can be down, or lose replies.
type link struct {
	logstore.Log
	down        atomic.Bool
	lostReplies atomic.Int64
}

func (l *link) Topics(ctx context.Context) ([]logstore.Topic, error) {
	if l.down.Load() {
		return nil, logstore.ErrUnavailable
	}
	return l.Log.Topics(ctx)
}

func (l *link) Append(ctx context.Context, records []logstore.Record) error {
	if l.down.Load() {
		return logstore.ErrUnavailable
	}
	err := l.Log.Append(ctx, records)
	if err == nil && l.lostReplies.Add(-1) >= 0 {
		return logstore.ErrUnavailable
	}
	return err
}

func newLink(t *testing.T) *link { return &link{Log: disktest.Open(t, disk.Options{})} }

func open(t *testing.T, dir string, remote logstore.Log) *Log {
	t.Helper()
	l, err := Open(t.Context(), dir, remote, disk.Options{JournalBytes: 8 << 20, MinFreeBytes: 1, BatchAge: 50 * time.Millisecond})
	logtest.Must(t, err)
	t.Cleanup(func() { logtest.Must(t, l.Close()) })
	return l
}

func wantIDs(t *testing.T, l *Log, topic string, want ...string) {
	t.Helper()
	logtest.Must(t, l.Flush(t.Context()))
	lines, _ := logtest.ReadAll(t, l, logstore.Span{Topic: topic})
	var got []string
	for _, line := range lines {
		got = append(got, line.ID)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", topic, got, want)
	}
}

func TestEventsArriveInOrderAndOnceThroughOutagesAndReplays(t *testing.T) {
	t.Parallel()
	ctx, remote, dir, crashed := t.Context(), newLink(t), t.TempDir(), t.TempDir()
	remote.down.Store(true)
	l := open(t, dir, remote)
	config := logstore.TopicConfig{Partitions: 1, Retention: time.Hour}
	logtest.Must(t, l.Intake().CreateTopics(ctx, config, "a"))
	// Two events without a key are the same in every byte, and both count.
	records := logtest.Records("a", "k", "e", 3)
	records[1].DupKey = logstore.DupKey{}
	logtest.Must(t, l.Append(ctx, append(records, records[1])))
	logtest.Must(t, errors.Join(l.Ready(ctx), l.Close(), os.CopyFS(crashed, os.DirFS(dir))))

	l = open(t, dir, remote)
	if pending := l.Pending(); pending != 4 {
		t.Fatalf("%d events pending", pending)
	}
	remote.lostReplies.Store(2)
	remote.down.Store(false)
	logtest.Must(t, l.Append(ctx, logtest.Records("a", "k", "later", 1)))
	wantIDs(t, l, "a", "e0", "e1", "e2", "e1", "later0")
	if a, _ := remote.Topic(ctx, "a"); a.Config != config {
		t.Fatalf("created with %+v", a.Config)
	}

	// The copy has not saved its position, and gives an offset to another event.
	l = open(t, crashed, remote)
	other := logtest.Records("a", "k", "other", 1)
	other[0].DupKey = logstore.DupKey{}
	logtest.Must(t, l.Append(ctx, other))
	wantIDs(t, l, "a", "e0", "e1", "e2", "e1", "later0", "other0")
}

func TestARetryIsMarkedAndStillFillsADeletedTopic(t *testing.T) {
	t.Parallel()
	ctx, remote := t.Context(), newLink(t)
	l := open(t, t.TempDir(), remote)
	records := logtest.Records("a", "k", "e", 1)
	for round := range 2 {
		logtest.Eventually(t, "the topic is unknown", func() bool {
			topics, _ := l.Intake().Topics(ctx)
			return len(topics) == 0
		})
		if err := l.Append(ctx, records); !errors.Is(err, logstore.ErrUnknownTopic) {
			t.Fatalf("an unknown topic: %v", err)
		}
		logtest.Must(t, l.Intake().CreateTopics(ctx, logstore.TopicConfig{Partitions: 1}, "a"))
		if logtest.Must(t, l.Append(ctx, records)); records[0].Duplicate != (round == 1) {
			t.Fatalf("round %d: duplicate is %v", round, records[0].Duplicate)
		}
		wantIDs(t, l, "a", "e0")
		logtest.Eventually(t, "the topic is seen", func() bool { return !(*l.topics.Load())["a"].Pending })
		logtest.Must(t, l.DeleteTopic(ctx, "a"))
	}
}

func TestOnlyForwardedEventsLeaveTheDisk(t *testing.T) {
	t.Parallel()
	ctx, remote, dir := t.Context(), newLink(t), t.TempDir()
	l := open(t, dir, remote)
	logtest.Must(t, l.Intake().CreateTopics(ctx, logstore.TopicConfig{Partitions: 1}, "a"))
	start := func() int64 {
		topic, err := l.local.Topic(ctx, queue)
		logtest.Must(t, err)
		return topic.Partitions[0].Start.Offset
	}
	logtest.Must(t, l.Append(ctx, logtest.Records("a", "k", "first", 2)))
	logtest.Must(t, l.Flush(ctx))
	remote.down.Store(true)
	logtest.Must(t, errors.Join(l.local.ConfigureTopic(ctx, queue, logstore.TopicConfig{SegmentBytes: 1}), l.local.Checkpoint(ctx)))
	logtest.Must(t, errors.Join(l.Append(ctx, logtest.Records("a", "k", "held", 1)), l.local.Checkpoint(ctx)))
	logtest.Eventually(t, "the forwarded events are trimmed", func() bool { return start() > 0 })
	if start() != 2 {
		t.Fatalf("trimmed up to %d", start())
	}
	remote.down.Store(false)
	wantIDs(t, l, "a", "first0", "first1", "held0")
	logtest.Eventually(t, "no segment is left", func() bool {
		segments, _ := filepath.Glob(filepath.Join(dir, "topics", queue, "0", "*.lz4"))
		return len(segments) == 0
	})
}

func TestANewerSpoolIsRefused(t *testing.T) {
	t.Parallel()
	dir, options := t.TempDir(), disk.Options{JournalBytes: 8 << 20, MinFreeBytes: 1}
	local, err := disk.Open(dir, options)
	logtest.Must(t, err)
	logtest.Must(t, errors.Join(local.Put(t.Context(), map[string][]byte{stateKey: []byte(`{"version":2}`)}), local.Close()))
	if _, err := Open(t.Context(), dir, newLink(t), options); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatal(err)
	}
}

func TestAnEnvelopeGivesItsRecordBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := logstore.Record{
			Topic: rapid.StringMatching(`[a-z_]{1,60}`).Draw(t, "topic"), Key: string(rapid.SliceOfN(rapid.Byte(), 0, 400).Draw(t, "key")),
			DupKey: logstore.DupKey{1, rapid.Byte().Draw(t, "dup")}, ClaimedMs: rapid.Int64().Draw(t, "claimed"), ReceivedMs: rapid.Int64().Draw(t, "received"),
			Value: fmt.Appendf(nil, `{"spool":%q,"a":1}`, rapid.String().Draw(t, "text")),
		}
		got, err := openEnvelope(logstore.AppendLine(nil, logstore.LinePrefix(queue, 0), 7, appendEnvelope(nil, &want)), 1)
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func FuzzOpenEnvelope(f *testing.F) {
	f.Add(appendEnvelope(nil, new(logtest.Record("a", "k", "e"))))
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := openEnvelope(bytes.Clone(line), 1); err == nil && (r.Value[0] != '{' || r.DupKey == logstore.DupKey{}) {
			t.Fatalf("%q gave %+v", line, r)
		}
	})
}
