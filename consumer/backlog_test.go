package consumer_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"footfall/consumer"
	"footfall/logstore"
	"footfall/logstore/disk"
)

// indexed is a probe that, like the built-in log, tells where stored batches end.
type indexed struct{ *probe }

func (l indexed) BatchEnd(ctx context.Context, span logstore.Span) (logstore.Position, bool) {
	return l.Log.(*disk.Log).BatchEnd(ctx, span)
}

// inBacklog is inShop with two stored batches of two events.
func inBacklog(t *testing.T, test func(s *shop)) {
	inShop(t, []int{2}, func(s *shop) {
		check(s, s.log.Log.(*disk.Log).Checkpoint(s.Context()))
		write(s, s.log, "a", 0, 2)
		check(s, s.log.Log.(*disk.Log).Checkpoint(s.Context()))
		s.Groups = openGroups(s, indexed{s.log})
		test(s)
	})
}

func TestABacklogsLeaseIsStoredWhileItsEventsAreRead(t *testing.T) {
	inBacklog(t, func(s *shop) {
		first := s.poll(consumer.PollRequest{}, "[a/0/0 a/0/1]")
		s.log.puts.Store(0)
		var putsByTheRead int64
		s.log.setFaults(func(logstore.Span) error {
			synctest.Wait()
			putsByTheRead = s.log.puts.Load()
			return nil
		}, nil)
		second := s.poll(consumer.PollRequest{Ack: first, Worker: "w"}, "[a/0/2 a/0/3]")
		want(s, []int64{putsByTheRead, s.log.puts.Load()}, "[1 1]")

		s.log.setFaults(nil, nil)
		s.Groups = openGroups(s, indexed{s.log})
		want(s, s.poll(consumer.PollRequest{Limit: 1, Worker: "w"}, "[a/0/2 a/0/3]"), second)
	})
}

func TestABacklogGivesOutNoLeaseAfterAFailedPutOrRead(t *testing.T) {
	inBacklog(t, func(s *shop) {
		first := s.poll(consumer.PollRequest{}, "[a/0/0 a/0/1]")
		failure := errors.New("failure")
		s.log.setFaults(nil, failure)
		s.is(s.pollError(consumer.PollRequest{Ack: first}), failure)
		s.log.setFaults(func(logstore.Span) error { return failure }, nil)
		s.is(s.pollError(consumer.PollRequest{Ack: first}), failure)
		s.log.setFaults(nil, nil)
		third := s.poll(consumer.PollRequest{Limit: 1}, "[a/0/2]")
		s.poll(consumer.PollRequest{Ack: third}, "[a/0/3]")
	})
}
