//go:build integration

package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
	"footfall/logstore/logtest"
)

func value(t testing.TB, s logstore.State, key string) string {
	t.Helper()
	values, err := s.List(t.Context(), key)
	logtest.Must(t, err)
	return string(values[key])
}

func TestIntegrationStateIsSharedAndAtomic(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	a, b := join(t, opts), join(t, opts)
	changed, stop := b.WatchState("pair/")
	defer stop()
	var writers sync.WaitGroup
	for i := range 200 {
		writers.Go(func() {
			n := fmt.Append(nil, i)
			if err := a.Put(t.Context(), map[string][]byte{"pair/1": n, "pair/2": n}); err != nil {
				t.Error(err)
			}
		})
	}
	<-changed
	for range 50 {
		if pair, err := b.List(t.Context(), "pair/"); err != nil || len(pair) != 2 || string(pair["pair/1"]) != string(pair["pair/2"]) {
			t.Errorf("got %q, %v", pair, err)
		}
	}
	writers.Wait()
	logtest.Must(t, a.Put(t.Context(), map[string][]byte{"token": []byte("t")}))
	want(t, []string{value(t, b, "token"), value(t, b, "pair/1")}, "t", value(t, a, "pair/1"))
}

func TestIntegrationPutIfAbsentHasOneWinnerAlsoAfterCompaction(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	gateways := []*Log{join(t, opts), join(t, opts)}
	got := make([]string, 8)
	var racers sync.WaitGroup
	for i := range got {
		racers.Go(func() {
			salt, err := gateways[i%2].PutIfAbsent(t.Context(), "salt", fmt.Append(nil, i))
			if got[i] = string(salt); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	l, stored := gateways[0], 0
	logtest.Must(t, l.cluster.alter(t.Context(), l.state.address.topic, settings{"segment.ms": number(1), "max.compaction.lag.ms": number(1)}))
	before := l.state.next.Load()
	logtest.Eventually(t, "Kafka compacts the state topic", func() bool {
		stored = 0
		logtest.Must(t, l.cluster.scan(t.Context(), l.state.address, 0, before, func(r *kgo.Record) error {
			if string(r.Key) == probeKey {
				stored++
			}
			return nil
		}))
		return stored == 0
	})
	for _, salt := range got {
		want(t, []string{salt}, got[0])
	}
	want(t, []string{value(t, join(t, opts), "salt")}, got[0])

	logtest.Must(t, l.Put(t.Context(), map[string][]byte{"salt": nil}))
	again, err := l.PutIfAbsent(t.Context(), "salt", []byte("next"))
	logtest.Must(t, err)
	want(t, []string{string(again), value(t, gateways[1], "salt")}, "next", "next")
}

type term struct {
	address string
	log     logstore.Log
	ended   <-chan struct{}
}

func stand(t *testing.T, l *Log, address string, terms chan<- term) (withdraw func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var leading sync.WaitGroup
	leading.Go(func() {
		l.Lead(ctx, address, func(ctx context.Context, log logstore.Log) {
			terms <- term{address, log, ctx.Done()}
			<-ctx.Done()
		})
	})
	withdraw = func() {
		cancel()
		leading.Wait()
	}
	t.Cleanup(withdraw)
	return withdraw
}

func TestIntegrationOneLeaderHandsOver(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	gateways := map[string]*Log{"a": join(t, opts), "b": join(t, opts), "c": join(t, opts)}
	terms, withdraw := make(chan term, 10), map[string]func(){}
	for address, l := range gateways {
		withdraw[address] = stand(t, l, address, terms)
	}
	for previous := ""; len(gateways) > 0; {
		now := <-terms
		want(t, []string{value(t, now.log, "progress")}, previous)
		logtest.Must(t, now.log.Put(t.Context(), map[string][]byte{"progress": []byte(now.address)}))
		for address, l := range gateways {
			want(t, []string{value(t, l, "progress")}, now.address)
			if leader, self := l.Leader(); leader != now.address || self != (address == leader) || len(terms) > 0 {
				t.Fatalf("%s sees the leader %q (self: %v), and %d more terms began", address, leader, self, len(terms))
			}
		}
		withdraw[now.address]()
		if err := now.log.Put(t.Context(), map[string][]byte{"progress": nil}); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("a Put after the term gave %v", err)
		}
		delete(gateways, now.address)
		previous = now.address
	}
}

func TestIntegrationKafkaFencesAFrozenLeader(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	frozen, successor := join(t, opts), join(t, opts)
	// It wins and writes, and then sends no heartbeat and notices nothing.
	p, err := frozen.cluster.newProducer(t.Context())
	logtest.Must(t, err)
	heard, stop := frozen.state.watch(leaderKey)
	defer stop()
	frozen.campaign(t.Context(), office{p.id, "frozen"}, -1, heard)
	put := func(text string) error {
		_, err := frozen.cluster.write(t.Context(), frozen.state.address, &p, []kgo.Record{{Key: []byte(userPrefix + "progress"), Value: []byte(text)}})
		return err
	}
	logtest.Must(t, put("in time"))

	terms := make(chan term, 10)
	stand(t, successor, "successor", terms)
	now := <-terms
	if err := put("too late"); !errors.Is(err, kerr.InvalidProducerEpoch) {
		t.Fatalf("the old leader's write gave %v", err)
	}
	// A rival that saw the same silence comes second.
	_, err = frozen.cluster.write(t.Context(), frozen.state.address, &producer{id: p.id, epoch: 1},
		[]kgo.Record{{Key: []byte(userPrefix + "progress"), Value: []byte("rival")}})
	logtest.Must(t, err)
	want(t, []string{value(t, now.log, "progress")}, "in time")

	// A leader that runs is told as soon as it writes.
	current, err := decode[office](leaderKey, successor.state.get(leaderKey))
	logtest.Must(t, err)
	p, err = frozen.cluster.newProducer(t.Context())
	logtest.Must(t, err)
	frozen.campaign(t.Context(), office{p.id, "usurper"}, current.Producer, heard)
	if err := now.log.Put(t.Context(), map[string][]byte{"progress": nil}); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("a fenced Put gave %v", err)
	}
	<-now.ended
	want(t, []string{value(t, frozen, "progress")}, "in time")
}
