// Package logtest is the one suite that every log backend passes.
package logtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"footfall/logstore"
)

// Backend gives a test an empty log. Each call of open opens that same log
// again; the suite closes it first.
type Backend func(t *testing.T) (open func() logstore.Log)

type fixture struct {
	*testing.T
	log  logstore.Log
	open func() logstore.Log
}

// Run runs the suite.
func Run(t *testing.T, backend Backend) {
	for name, test := range map[string]func(*fixture){
		"Topics": topics, "Order": order, "Spans": spans, "Duplicates": duplicates, "Positions": positions,
		"Seek": seek, "Watch": watch, "State": state, "ConcurrentRetries": concurrentRetries, "Retention": retention,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t, open: backend(t)}
			f.log = f.open()
			defer func() { Must(t, f.log.Close()) }()
			test(f)
		})
	}
}

func (f *fixture) reopen() {
	Must(f, f.log.Close())
	f.log = f.open()
}

func (f *fixture) create(name string, partitions int) {
	f.Helper()
	Must(f, f.log.CreateTopics(f.Context(), logstore.TopicConfig{Partitions: partitions}, name))
}

func (f *fixture) append(records ...logstore.Record) {
	f.Helper()
	Must(f, f.log.Append(f.Context(), records))
}

func (f *fixture) topic(name string) logstore.Topic {
	f.Helper()
	topic, err := f.log.Topic(f.Context(), name)
	Must(f, err)
	return topic
}

func (f *fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got %v, want %v", err, want)
	}
}

func (f *fixture) wantIDs(span logstore.Span, want ...string) {
	f.Helper()
	lines, _ := ReadAll(f, f.log, span)
	var got []string
	for _, line := range lines {
		got = append(got, line.ID)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("%+v: got %v, want %v", span, got, want)
	}
}

func topics(f *fixture) {
	ctx, id := f.Context(), f.log.ID()
	config := logstore.TopicConfig{Partitions: 2, Compression: logstore.LZ4, Retention: time.Hour}
	Must(f, f.log.CreateTopics(ctx, config, "b", "a"))
	f.wantError(f.log.CreateTopics(ctx, config, "c", "a"), logstore.ErrTopicExists)
	f.wantError(f.log.CreateTopics(ctx, config, "../x"), logstore.ErrInvalid)
	f.wantError(f.log.CreateTopics(ctx, logstore.TopicConfig{Compression: "rar"}, "c"), logstore.ErrInvalid)
	f.wantError(f.log.ConfigureTopic(ctx, "a", logstore.TopicConfig{Partitions: 1}), logstore.ErrInvalid)
	f.wantError(f.log.ConfigureTopic(ctx, "c", config), logstore.ErrUnknownTopic)
	f.wantError(f.log.DeleteTopic(ctx, "c"), logstore.ErrUnknownTopic)
	f.wantError(f.log.Append(ctx, []logstore.Record{Record("a", "", "1"), Record("c", "", "2")}), logstore.ErrUnknownTopic)
	Must(f, f.log.ConfigureTopic(ctx, "b", logstore.TopicConfig{Partitions: 3}))
	f.reopen()

	all, err := f.log.Topics(ctx)
	Must(f, err)
	if len(all) != 2 || all[0].Name != "a" || all[0].Config != config || len(all[1].Partitions) != 3 ||
		all[1].Config.Compression != "" || all[1].Effective.Compression != logstore.Zstd {
		f.Fatalf("topics: %+v", all)
	}
	if id == "" || f.log.ID() != id || all[0].Partitions[0].End.Offset+all[0].Partitions[1].End.Offset != 0 {
		f.Fatalf("id %q, then %q; partitions %+v", id, f.log.ID(), all[0].Partitions)
	}
	Must(f, f.log.DeleteTopic(ctx, "a"))
	_, err = f.log.Read(ctx, logstore.Span{Topic: "a"}, nil)
	f.wantError(err, logstore.ErrUnknownTopic)
	_, err = f.log.Read(ctx, logstore.Span{Topic: "b", Partition: 3}, nil)
	f.wantError(err, logstore.ErrUnknownPartition)
	Must(f, f.log.Ready(ctx))
}

func order(f *fixture) {
	f.create("a", 3)
	var want [3][]Line
	for round := range 3 {
		var records []logstore.Record
		for i := range 500 {
			key, id := fmt.Sprint("visitor", i%17), fmt.Sprint(round, "-", i)
			p := logstore.PartitionFor(key, 3)
			records, want[p] = append(records, Record("a", key, id)), append(want[p], Line{"a", p, int64(len(want[p])), id})
		}
		if f.append(records...); round == 1 {
			f.reopen()
		}
	}
	for p, partition := range f.topic("a").Partitions {
		got, end := ReadAll(f, f.log, logstore.Span{Topic: "a", Partition: p, From: partition.Start})
		if !slices.Equal(got, want[p]) || end != partition.End {
			f.Fatalf("partition %d: %d events up to %v, want %d up to %v", p, len(got), end, len(want[p]), partition.End)
		}
	}
}

func spans(f *fixture) {
	f.create("a", 1)
	f.append(Records("a", "", "e", 6)...)
	for range 2 {
		f.wantIDs(logstore.Span{Topic: "a", From: logstore.Position{Offset: 4}}, "e4", "e5")
		f.wantIDs(logstore.Span{Topic: "a", From: logstore.Position{Offset: 1}, Until: 4, Limit: 2}, "e1", "e2", "e3")
		f.wantIDs(logstore.Span{Topic: "a", From: logstore.Position{Offset: 5}, Until: 100, Limit: 1}, "e5")
		f.wantIDs(logstore.Span{Topic: "a", From: logstore.Position{Offset: 6}})
		f.reopen()
	}
}

func duplicates(f *fixture) {
	f.create("a", 1)
	keyless := Record("a", "", "keyless")
	keyless.DupKey = logstore.DupKey{}
	f.append(Record("a", "", "x"), Record("a", "", "x"), keyless, keyless, Record("a", "", "y"))
	f.reopen()
	retry := []logstore.Record{Record("a", "", "y"), Record("a", "", "z")}
	f.append(retry...)
	if !retry[0].Duplicate || retry[1].Duplicate {
		f.Fatalf("duplicate: %v and %v", retry[0].Duplicate, retry[1].Duplicate)
	}
	f.wantIDs(logstore.Span{Topic: "a"}, "x", "keyless", "keyless", "y", "z")
}

func positions(f *fixture) {
	f.create("a", 1)
	f.append(Records("a", "", "old", 2)...)
	old := f.topic("a").Partitions[0].End
	f.reopen()
	if again := f.topic("a").Partitions[0].End; again != old || old.Epoch == 0 {
		f.Fatalf("the end was %v and is %v", old, again)
	}
	f.append(Record("a", "", "later"))
	f.wantIDs(logstore.Span{Topic: "a", From: old}, "later")
	_, err := f.log.Read(f.Context(), logstore.Span{Topic: "a", From: logstore.Position{Offset: 4}}, nil)
	f.wantError(err, logstore.ErrStalePosition)

	Must(f, f.log.DeleteTopic(f.Context(), "a"))
	f.create("a", 1)
	f.append(Records("a", "", "old", 3)...)
	f.wantIDs(logstore.Span{Topic: "a"}, "old0", "old1", "old2")
	_, err = f.log.Read(f.Context(), logstore.Span{Topic: "a", From: old}, nil)
	f.wantError(err, logstore.ErrStalePosition)
}

func seek(f *fixture) {
	f.create("a", 1)
	base := time.Now().Truncate(time.Second).Add(-time.Minute)
	for i, second := range []int{1, 3, 2, 5, 5, 8} { // requests overtake each other
		if f.append(RecordAt("a", "", fmt.Sprint(i), base.Add(time.Duration(second)*time.Second), "")); i%3 == 0 {
			f.reopen()
		}
	}
	for second, want := range []int64{0, 0, 1, 1, 3, 3, 5, 5, 5, 6} {
		at, err := f.log.Seek(f.Context(), "a", 0, base.Add(time.Duration(second)*time.Second))
		if Must(f, err); at.Offset != want || at.Epoch == 0 {
			f.Fatalf("second %d: got %v, want offset %d", second, at, want)
		}
	}
}

func watch(f *fixture) {
	f.create("other", 1)
	signal, stop := f.log.Watch("a")
	defer stop()
	everything, stopAll := f.log.Watch()
	defer stopAll()
	f.append(Record("other", "", "1"))
	<-everything
	if len(signal) > 0 {
		f.Fatal("woken for another topic")
	}
	f.create("a", 1)
	<-signal
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		if err := f.log.Append(f.Context(), Records("a", "", "e", 1)); err != nil {
			f.Error(err)
		}
	})
	for f.topic("a").Partitions[0].End.Offset == 0 {
		<-signal
	}
	f.wantIDs(logstore.Span{Topic: "a"}, "e0")
}

func state(f *fixture) {
	ctx := f.Context()
	Must(f, f.log.Put(ctx, map[string][]byte{"a/1": []byte("x"), "a/2": []byte("y"), "a/3": {}, "b": {0, 255}}))
	Must(f, f.log.Put(ctx, map[string][]byte{"a/1": []byte("z"), "a/2": nil}))
	f.wantError(f.log.Put(ctx, map[string][]byte{"a/big": make([]byte, logstore.MaxRecordBytes+1)}), logstore.ErrInvalid)
	for range 2 {
		got, err := f.log.List(ctx, "a/")
		if Must(f, err); !maps.EqualFunc(got, map[string][]byte{"a/1": []byte("z"), "a/3": {}}, slices.Equal) {
			f.Fatalf("state: %q", got)
		}
		f.reopen()
	}
}

func concurrentRetries(f *fixture) {
	f.create("a", 1)
	var senders sync.WaitGroup
	var want []string
	for i := range 200 {
		want = append(want, fmt.Sprint(i))
	}
	for range 8 {
		senders.Go(func() {
			for _, id := range want {
				if err := f.log.Append(f.Context(), []logstore.Record{Record("a", "", id)}); err != nil {
					f.Error(err)
				}
			}
		})
	}
	senders.Wait()
	f.wantIDs(logstore.Span{Topic: "a"}, want...)
}

func retention(f *fixture) {
	config := logstore.TopicConfig{Partitions: 1, Retention: 200 * time.Millisecond, SegmentAge: 100 * time.Millisecond}
	Must(f, f.log.CreateTopics(f.Context(), config, "a"))
	f.append(Records("a", "", "e", 3)...)
	Eventually(f, "retention deletes the events", func() bool { return f.topic("a").Partitions[0].Start.Offset == 3 })
	Must(f, f.log.ConfigureTopic(f.Context(), "a", logstore.TopicConfig{}))
	f.reopen()
	f.append(Record("a", "", "kept"))
	_, err := f.log.Read(f.Context(), logstore.Span{Topic: "a"}, nil)
	expired, ok := errors.AsType[*logstore.ExpiredError](err)
	if !ok || expired.Earliest.Offset != 3 {
		f.Fatalf("got %v", err)
	}
	f.wantIDs(logstore.Span{Topic: "a", From: expired.Earliest}, "kept")
}
