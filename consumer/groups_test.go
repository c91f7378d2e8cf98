package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"footfall/consumer"
	"footfall/logstore"
	"footfall/logstore/disk"
)

// shop is the group "g" on a log with a topic "a".
type shop struct {
	*testing.T
	*consumer.Groups
	log *probe
}

// inShop runs a test on a fake clock, with so many events in each partition.
func inShop(t *testing.T, events []int, test func(s *shop)) {
	synctest.Test(t, func(t *testing.T) {
		log := newProbe(t)
		create(t, log, len(events), "a")
		for partition, count := range events {
			write(t, log, "a", partition, count)
		}
		test(&shop{t, openGroups(t, log), log})
	})
}

// poll checks the events of a lease and returns its receipt.
func (s *shop) poll(request consumer.PollRequest, events string) string {
	s.Helper()
	request.Group = "g"
	lease, err := s.Poll(s.Context(), request)
	check(s, err)
	if lease == nil {
		lease = &consumer.Lease{}
	}
	want(s, places(s, lease.Lines), events)
	return lease.Receipt
}

func (s *shop) pollError(request consumer.PollRequest) error {
	request.Group = "g"
	_, err := s.Poll(s.Context(), request)
	return err
}

func (s *shop) ack(receipt string) error {
	return s.Ack(s.Context(), consumer.ReceiptRequest{Group: "g", Receipt: receipt})
}

func (s *shop) is(err, target error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("got %v, want %v", err, target)
	}
}

func TestAckAndNextLeaseShareAPut(t *testing.T) {
	inShop(t, []int{3, 1}, func(s *shop) {
		first := s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")
		s.log.puts.Store(0)
		receipt := s.poll(consumer.PollRequest{Limit: 1, Ack: first}, "[a/1/0]")
		receipt = s.poll(consumer.PollRequest{Limit: 1, Ack: receipt}, "[a/0/1]")
		receipt = s.poll(consumer.PollRequest{Limit: 1, Ack: receipt}, "[a/0/2]")
		s.poll(consumer.PollRequest{Ack: receipt}, "[]")
		check(s, s.ack(first))
		want(s, s.log.puts.Load(), "4")
	})
}

func TestAnExpiredLeaseWakesAPollWithTheSameRange(t *testing.T) {
	inShop(t, []int{5}, func(s *shop) {
		old := s.poll(consumer.PollRequest{Limit: 2, Lease: time.Second}, "[a/0/0 a/0/1]")
		check(s, s.Extend(s.Context(), consumer.ReceiptRequest{Group: "g", Receipt: old, Lease: time.Minute}))
		s.Groups = openGroups(s, s.log)
		began := time.Now()
		fresh := s.poll(consumer.PollRequest{Limit: 1, Wait: time.Hour}, "[a/0/0 a/0/1]")
		want(s, time.Since(began).Round(time.Second), "1m0s")
		s.is(s.ack(old), consumer.ErrStaleReceipt)
		s.is(s.pollError(consumer.PollRequest{Ack: old}), consumer.ErrStaleReceipt)
		check(s, s.ack(fresh))
		s.is(s.ack(old), consumer.ErrStaleReceipt)
	})
}

func TestAWorkerGetsBackWhatItsDeadPollWasGiven(t *testing.T) {
	inShop(t, []int{0}, func(s *shop) {
		var polls sync.WaitGroup
		for _, p := range []struct{ worker, events string }{{"w", "[a/0/0]"}, {"other", "[]"}, {"w", "[a/0/0]"}} {
			wait := time.Second
			if p.worker == "other" {
				wait = time.Hour // it stays ahead of the second poll of w
			}
			polls.Go(func() { s.poll(consumer.PollRequest{Worker: p.worker, Wait: wait, Lease: 2 * time.Hour}, p.events) })
			synctest.Wait()
		}
		time.AfterFunc(time.Millisecond, func() { write(s, s.log, "a", 0, 1) })
		polls.Wait()
	})
}

func TestIdlePollsDoNothingAndACommitWakesFew(t *testing.T) {
	inShop(t, []int{0, 0}, func(s *shop) {
		s.poll(consumer.PollRequest{}, "[]")
		ctx, cancel := context.WithCancel(s.Context())
		leases := make(chan *consumer.Lease)
		const polls = 1000
		for range polls {
			go func() {
				lease, _ := s.Poll(ctx, consumer.PollRequest{Group: "g", Wait: time.Hour})
				leases <- lease
			}()
		}
		synctest.Wait()
		s.log.listings.Store(0)
		<-time.After(time.Minute)
		want(s, s.log.listings.Load(), "0")

		write(s, s.log, "a", 0, 1)
		first := <-leases
		write(s, s.log, "a", 0, 1)
		check(s, s.ack(first.Receipt))
		want(s, places(s, (<-leases).Lines), "[a/0/1]")
		synctest.Wait()
		if n := s.log.listings.Load(); n > 12 {
			s.Errorf("two commits and an ack caused %d looks at the log", n)
		}
		cancel()
		for range polls - 2 {
			<-leases
		}
	})
}

func TestTopicsJoinAndTakeTurns(t *testing.T) {
	inShop(t, []int{3}, func(s *shop) {
		receipt := s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")
		create(s, s.log, 1, "b", "_rejected")
		write(s, s.log, "_rejected", 0, 1)
		write(s, s.log, "b", 0, 2)
		for _, events := range []string{"[b/0/0]", "[a/0/1]", "[b/0/1]", "[a/0/2]", "[]"} {
			receipt = s.poll(consumer.PollRequest{Limit: 1, Ack: receipt}, events)
		}
		s.poll(consumer.PollRequest{Topics: []string{"_rejected"}, Start: consumer.Start{Latest: true}}, "[]")
		write(s, s.log, "_rejected", 0, 1)
		s.poll(consumer.PollRequest{Topics: []string{"_rejected"}}, "[_rejected/0/1]")
	})
}

func TestNoEventsGoOutWithoutADurableLease(t *testing.T) {
	inShop(t, []int{2}, func(s *shop) {
		receipt := s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")
		s.log.setFaults(nil, logstore.ErrUnavailable)
		s.is(s.ack(receipt), logstore.ErrUnavailable)
		s.is(s.pollError(consumer.PollRequest{Ack: receipt}), logstore.ErrUnavailable)
		s.log.setFaults(nil, nil)
		s.poll(consumer.PollRequest{Ack: receipt}, "[a/0/1]")
	})
}

func TestAStuckPartitionIsReportedAndTheOthersFlow(t *testing.T) {
	inShop(t, []int{4, 1}, func(s *shop) {
		s.log.setFaults(func(span logstore.Span) error {
			if span.Partition == 0 && span.From.Offset < 3 {
				return &logstore.DamageError{Topic: "a", Next: logstore.Position{Offset: 3}, Cause: "a bad checksum"}
			}
			return nil
		}, nil)
		const remedy = "footfall groups seek g --topics a --partition 0 --offset 3"
		if err := s.pollError(consumer.PollRequest{}); err == nil || !strings.Contains(err.Error(), remedy) {
			s.Fatalf("got %v", err)
		}
		s.poll(consumer.PollRequest{}, "[a/1/0]")
		info, err := s.Describe(s.Context(), "g")
		check(s, err)
		if !strings.Contains(info.Partitions[0].Problem, remedy) || info.Partitions[1].Problem != "" {
			s.Fatalf("got %+v", info)
		}
		check(s, s.Seek(s.Context(), consumer.SeekRequest{Group: "g", Topics: []string{"a"}, Partition: new(0), Offset: new(int64(3))}))
		s.poll(consumer.PollRequest{}, "[a/0/3]")
	})
}

func TestAGroupThatRetentionOvertookIsTold(t *testing.T) {
	inShop(t, []int{2}, func(s *shop) {
		s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")
		check(s, s.log.ConfigureTopic(s.Context(), "a", logstore.TopicConfig{Retention: time.Minute, SegmentAge: time.Second}))
		check(s, s.log.Log.(*disk.Log).Checkpoint(s.Context()))
		<-time.After(10 * time.Minute)
		write(s, s.log, "a", 0, 1)
		err := s.pollError(consumer.PollRequest{})
		if _, ok := errors.AsType[*logstore.ExpiredError](err); !ok || !strings.HasSuffix(err.Error(), "--partition 0 --to earliest") {
			s.Fatalf("got %v", err)
		}
		lease, err := s.Poll(s.Context(), consumer.PollRequest{Group: "newcomer"})
		check(s, err)
		want(s, places(s, lease.Lines), "[a/0/2]")
		check(s, s.Seek(s.Context(), consumer.SeekRequest{Group: "g", Topics: []string{"a"}, Partition: new(0)}))
		s.poll(consumer.PollRequest{}, "[a/0/2]")
	})
}

func TestARangeIsRepeatedWholeOrUpToDamage(t *testing.T) {
	inShop(t, []int{2}, func(s *shop) {
		write(s, s.log, "a", 0, 2)
		s.poll(consumer.PollRequest{Worker: "w"}, "[a/0/0 a/0/1 a/0/2 a/0/3]")
		write(s, s.log, "a", 0, 1)
		s.log.readLimit = 1
		old := s.poll(consumer.PollRequest{Worker: "w"}, "[a/0/0 a/0/1 a/0/2 a/0/3]")
		s.log.setFaults(func(span logstore.Span) error {
			if span.From.Offset == 2 {
				return &logstore.DamageError{Topic: "a", First: 2, Next: logstore.Position{Offset: 3}}
			}
			return nil
		}, nil)
		s.poll(consumer.PollRequest{Worker: "w"}, "[a/0/0 a/0/1]")
		s.is(s.ack(old), consumer.ErrStaleReceipt)
	})
}

func TestAGroupNoticesARecreatedTopic(t *testing.T) {
	inShop(t, []int{1}, func(s *shop) {
		check(s, s.ack(s.poll(consumer.PollRequest{}, "[a/0/0]")))
		recreate(s, s.log, "a")
		write(s, s.log, "a", 0, 2)
		s.is(s.pollError(consumer.PollRequest{}), logstore.ErrStalePosition)
		check(s, s.Seek(s.Context(), consumer.SeekRequest{Group: "g"}))
		s.poll(consumer.PollRequest{}, "[a/0/0 a/0/1]")
	})
}

func TestSeekAndDeleteFenceReceipts(t *testing.T) {
	inShop(t, []int{1}, func(s *shop) {
		later := <-time.After(time.Minute)
		write(s, s.log, "a", 0, 1)
		receipt := s.poll(consumer.PollRequest{}, "[a/0/0 a/0/1]")
		check(s, s.Seek(s.Context(), consumer.SeekRequest{Group: "g", To: consumer.Start{Time: later.Add(-time.Second)}}))
		s.is(s.ack(receipt), consumer.ErrStaleReceipt)
		receipt = s.poll(consumer.PollRequest{}, "[a/0/1]")

		waiting := make(chan error)
		go func() { waiting <- s.pollError(consumer.PollRequest{Wait: time.Hour}) }()
		synctest.Wait()
		check(s, s.Delete(s.Context(), "g"))
		s.is(<-waiting, consumer.ErrUnknownGroup)
		s.is(s.pollError(consumer.PollRequest{Ack: receipt}), consumer.ErrUnknownGroup)
		left, err := s.log.List(s.Context(), "group")
		check(s, err)
		want(s, left, "map[]")
		s.poll(consumer.PollRequest{}, "[a/0/0 a/0/1]")
		s.is(s.ack(receipt), consumer.ErrStaleReceipt)
	})
}

func TestBadRequestsMoveNothing(t *testing.T) {
	inShop(t, []int{2, 0}, func(s *shop) {
		receipt := s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")
		foreign, err := s.Poll(s.Context(), consumer.PollRequest{Group: "other"})
		check(s, err)
		s.log.puts.Store(0)
		for _, request := range []consumer.PollRequest{
			{}, {Group: "a/b"}, {Group: ".."}, {Group: strings.Repeat("g", 65)},
			{Group: "g", Topics: []string{"A b"}}, {Group: "g", Lease: 13 * time.Hour}, {Group: "g", Worker: "\xff"},
			{Group: "g", Ack: receipt[1:]}, {Group: "g", Ack: foreign.Receipt},
		} {
			_, err := s.Poll(s.Context(), request)
			s.is(err, logstore.ErrInvalid)
		}
		a := []string{"a"}
		for cause, request := range map[error]consumer.SeekRequest{
			consumer.ErrUnknownGroup:     {Group: "none"},
			logstore.ErrUnknownTopic:     {Group: "g", Topics: []string{"none"}},
			logstore.ErrUnknownPartition: {Group: "g", Topics: a, Partition: new(2)},
			logstore.ErrInvalid:          {Group: "g", Topics: a, Partition: new(0), Offset: new(int64(3))},
		} {
			s.is(s.Seek(s.Context(), request), cause)
		}
		s.is(s.Seek(s.Context(), consumer.SeekRequest{Group: "g", Offset: new(int64(0))}), logstore.ErrInvalid)
		want(s, s.log.puts.Load(), "0")
	})
}

func TestGroupsAreBoundedAndVersioned(t *testing.T) {
	log := newProbe(t)
	stored := map[string][]byte{}
	for i := range consumer.MaxGroups {
		stored[fmt.Sprint("group/g", i)] = fmt.Appendf(nil, `{"version":1,"id":%d}`, i)
	}
	check(t, log.Put(t.Context(), stored))
	if _, err := openGroups(t, log).Poll(t.Context(), consumer.PollRequest{Group: "more"}); !errors.Is(err, consumer.ErrTooManyGroups) {
		t.Errorf("got %v", err)
	}
	check(t, log.Put(t.Context(), map[string][]byte{"group/g0": []byte(`{"version":2}`)}))
	_, err := consumer.OpenGroups(t.Context(), log)
	want(t, err, "the stored group/g0 has version 2 and this Footfall knows 1: upgrade it")
}

func TestLagMetrics(t *testing.T) {
	inShop(t, []int{3, 2}, func(s *shop) {
		check(s, s.ack(s.poll(consumer.PollRequest{Limit: 1}, "[a/0/0]")))
		<-time.After(time.Minute)
		collector := consumer.NewLagCollector(s.Groups)
		check(s, testutil.CollectAndCompare(collector, strings.NewReader(`
# HELP footfall_group_lag_events Events that a group has not acked.
# TYPE footfall_group_lag_events gauge
footfall_group_lag_events{group="g",topic="a"} 4
`), "footfall_group_lag_events"))
		info, err := s.Describe(s.Context(), "g")
		check(s, err)
		want(s, int(info.LagSeconds), "60")
	})
}

// droppedFirst reads as Kafka's backend does where an epoch starts with a retry.
type droppedFirst struct{ logstore.Log }

func (l droppedFirst) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	if span.From.Offset == 0 {
		return logstore.Chunk{Next: logstore.Position{Offset: 1}}, nil
	}
	return l.Log.Read(ctx, span, buf)
}

func TestLagLooksPastOffsetsWithoutEvents(t *testing.T) {
	log := droppedFirst{newProbe(t)}
	create(t, log, 1, "a")
	groups := openGroups(t, log)
	_, err := groups.Poll(t.Context(), consumer.PollRequest{Group: "g"})
	check(t, err)
	writeAt(t, log, "a", 0, 2, time.Now().Add(-time.Hour))
	info, err := groups.Describe(t.Context(), "g")
	check(t, err)
	want(t, info.LagSeconds >= 3600, "true")
}
