package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a real log with sessions running on it, on a fake clock.
type site struct {
	*testing.T
	log     logstore.Log
	options Options
	stop    func()
}

func onSite(t *testing.T, options Options, test func(s *site)) {
	synctest.Test(t, func(t *testing.T) {
		log := disktest.Open(t, disk.Options{Defaults: logstore.TopicConfig{Partitions: 2, Compression: logstore.None}})
		check(t, log.CreateTopics(t.Context(), logstore.TopicConfig{}, "pageview", "click", "engagement", event.RejectedTopic))
		s := &site{T: t, log: log, options: options}
		s.start(log)
		defer func() { s.stop() }()
		test(s)
	})
}

// start runs sessions on the log, or on a wrapper of it.
func (s *site) start(log logstore.Log) {
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan error, 1)
	go func() { done <- Run(ctx, log, s.options) }()
	s.stop = func() {
		cancel()
		if err := <-done; err != nil && !strings.Contains(err.Error(), errCrash.Error()) {
			s.Error(err)
		}
	}
}

func (s *site) restart() {
	s.stop()
	s.start(s.log)
}

func (s *site) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func (s *site) send(events ...event.Event) {
	s.Helper()
	var records []logstore.Record
	for _, e := range events {
		e.Type, e.ReceivedAt = cmp.Or(e.Type, "pageview"), time.Now()
		e.Time = cmp.Or(e.Time, e.ReceivedAt)
		records = append(records, logstore.Record{
			Topic: e.Type, Key: e.VisitorID, ReceivedMs: e.ReceivedAt.UnixMilli(), Value: event.Events.Append(nil, &e),
		})
	}
	check(s, s.log.Append(s.Context(), records))
}

func readVisits(t testing.TB, log logstore.Reader) (visits []event.Visit) {
	options := consumer.Options{Topics: []string{event.SessionsTopic}, Once: true}
	check(t, consumer.Follow(t.Context(), log, options, func(_ context.Context, batch consumer.Batch) error {
		for line := range batch.All() {
			var v event.Visit
			check(t, event.Visits.Decode(line, &v))
			v.Topic, v.Partition, v.Offset, v.ReceivedAt = "", 0, 0, time.Time{}
			visits = append(visits, v)
		}
		return nil
	}))
	slices.SortStableFunc(visits, func(a, b event.Visit) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.SessionID, b.SessionID))
	})
	return visits
}

// wantCounts checks the events of each record, in order of their start.
func (s *site) wantCounts(want string) []event.Visit {
	s.Helper()
	visits := readVisits(s, s.log)
	var counts []int64
	for _, v := range visits {
		counts = append(counts, v.Events)
	}
	if fmt.Sprint(counts) != want {
		s.Fatalf("records of %v events, want %s", counts, want)
	}
	return visits
}
