//go:build integration

package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
	"footfall/logstore/logtest"
)

func TestIntegrationImportKeepsEveryPosition(t *testing.T) {
	t.Parallel()
	ctx, opts, dir := t.Context(), newFleet(t), t.TempDir()
	diskOpts := disk.Options{JournalBytes: 8 << 20, MinFreeBytes: 1}
	var source *disk.Log
	open := func() {
		var err error
		source, err = disk.Open(dir, diskOpts)
		logtest.Must(t, err)
	}
	open()
	defer func() { logtest.Must(t, source.Close()) }()

	// Topic a gets four segments in four epochs and loses the second. Retention empties b.
	logtest.Must(t, source.CreateTopics(ctx, logstore.TopicConfig{Partitions: 1, SegmentBytes: 1}, "a"))
	logtest.Must(t, source.CreateTopics(ctx, logstore.TopicConfig{Partitions: 1, Retention: 100 * time.Millisecond}, "b"))
	logtest.Must(t, source.Append(ctx, logtest.Records("b", "", "expired", 3)))
	logtest.Eventually(t, "retention deletes the events", func() bool {
		b, _ := source.Topic(ctx, "b")
		return b.Partitions[0].Start.Offset == 3
	})
	logtest.Must(t, source.ConfigureTopic(ctx, "b", logstore.TopicConfig{Partitions: 2}))
	logtest.Must(t, source.Append(ctx, logtest.Records("b", "", "kept", 3)))
	create(t, source, "deleted", 1)
	var cursors []logstore.Position
	for round := range 4 {
		logtest.Must(t, source.Append(ctx, logtest.Records("a", "", fmt.Sprint(round, "-"), 10)))
		a, err := source.Topic(ctx, "a")
		logtest.Must(t, errors.Join(err, source.Close()))
		cursors = append(cursors, a.Partitions[0].End)
		open()
	}
	logtest.Must(t, source.Put(ctx, map[string][]byte{"group": []byte("old"), "revoked": []byte("x")}))
	logtest.Must(t, source.Close())
	segments, _ := filepath.Glob(filepath.Join(dir, "topics/a/0/*.zst"))
	logtest.Must(t, os.Remove(segments[1]))
	_, err := disk.Repair(dir, diskOpts)
	logtest.Must(t, err)
	open()

	interrupted, interrupt := context.WithCancel(ctx)
	defer interrupt()
	if Import(interrupted, source, opts, func(copied, _ int64) {
		if copied >= 10 {
			interrupt()
		}
	}) == nil {
		t.Fatal("the import was not interrupted")
	}
	wantError(t, tryOpen(t, opts), "unfinished")

	// The built-in log serves again before the second attempt.
	logtest.Must(t, source.Close())
	open()
	appendIDs(t, source, "between")
	logtest.Must(t, source.DeleteTopic(ctx, "deleted"))
	logtest.Must(t, source.Put(ctx, map[string][]byte{"group": []byte("new"), "revoked": nil}))
	var copied, total int64
	for range 2 {
		logtest.Must(t, Import(ctx, source, opts, func(c, of int64) { copied, total = c, of }))
	}
	l := join(t, opts)
	if l.ID() != source.ID() || copied != 44 || total != 44 {
		t.Fatalf("id %s for %s; copied %d of %d", l.ID(), source.ID(), copied, total)
	}

	describe := func(log logstore.Log) (all []any) {
		topics, err := log.Topics(ctx)
		logtest.Must(t, err)
		for _, topic := range topics {
			for n, p := range topic.Partitions {
				lines, end := logtest.ReadAll(t, log, logstore.Span{Topic: topic.Name, Partition: n, From: p.Start})
				all = append(all, topic.Name, topic.Config, p.Start, p.End, lines, end)
			}
		}
		for _, at := range append(cursors, logstore.Position{Offset: 15}) {
			lines, end := logtest.ReadAll(t, log, logstore.Span{Topic: "a", From: at, Until: 35})
			all = append(all, lines, end)
		}
		first, err := log.Read(ctx, logstore.Span{Topic: "a", Limit: 2}, nil)
		logtest.Must(t, err)
		_, expired := log.Read(ctx, logstore.Span{Topic: "b"}, nil)
		_, stale := log.Read(ctx, logstore.Span{Topic: "a", From: logstore.Position{Epoch: cursors[0].Epoch, Offset: 25}}, nil)
		state, err := log.List(ctx, "")
		logtest.Must(t, err)
		return append(all, string(first.Lines), expired, errors.Is(stale, logstore.ErrStalePosition), state)
	}
	if got, expected := describe(l), describe(source); !reflect.DeepEqual(got, expected) {
		t.Fatalf("in Kafka:\n%v\nbuilt in:\n%v", got, expected)
	}
	want(t, appendIDs(t, l, "0-0", "between", "new"), "0-0", "between")
	want(t, readIDs(t, l, logstore.Span{Topic: "a", From: cursors[3]}), "between", "new")

	appendIDs(t, source, "left behind")
	wantError(t, Import(ctx, source, opts, nil), "has changed since")
	wantError(t, Import(ctx, disktest.Open(t, disk.Options{}), opts, nil), "already holds another log")
}
