//go:build integration

package kafka

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/logstore"
	"footfall/logstore/logtest"
)

// The tests here are of gateways whose view or clock is not the fleet's.

// To the broker, a producer that it has forgotten is like one that never wrote.
func TestIntegrationForgottenFenceMakesNoSecondLeader(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	leader, returning := join(t, opts), join(t, opts)
	newOffice := func(address string) office {
		p, err := leader.cluster.newProducer(t.Context())
		logtest.Must(t, err)
		return office{p.id, address}
	}
	terms := make(chan term, 10)
	stand(t, leader, "leader", terms)
	now := <-terms
	logtest.Must(t, returning.claim(t.Context(), newOffice("long gone"), newOffice("returning")))
	logtest.Must(t, returning.state.sync(t.Context()))
	if got := returning.office().Address; got == "returning" {
		t.Fatal("a claim on an old office was stored")
	}

	rival := map[string][]byte{leaderKey: encode(newOffice("rival"))}
	logtest.Eventually(t, "the leader gives way to a rival that has not fenced it", func() bool {
		logtest.Must(t, returning.state.writer.put(t.Context(), rival))
		select {
		case <-now.ended:
			return true
		default:
			return false
		}
	})
}

// The next start loads only the keys stored since the copy was last current.
func TestIntegrationKeysOfACutOffGatewayAreNotCurrent(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	other, l := join(t, opts), join(t, opts)
	create(t, other, "a", 1)
	logtest.Must(t, l.state.sync(t.Context()))
	l.stop(errClosed)
	l.workers.Wait()
	advances := func() bool {
		before := l.keys.manifest.Current
		if !l.checkpointOrWarn(t.Context()) {
			t.Fatal("the checkpoint failed")
		}
		return l.keys.manifest.Current.After(before)
	}
	if !advances() {
		t.Fatal("a copy that lacks nothing is not current")
	}
	appendIDs(t, other, "x")
	want(t, readIDs(t, other, logstore.Span{Topic: "a"}), "x")
	logtest.Must(t, other.Close())
	if advances() {
		t.Fatal("a copy that lacks a key is current")
	}
	l.cluster.client.Close()
	if !l.behindOthers(t.Context(), &checkpoint{marks: map[*partition]mark{l.catalog.Load().partitions[0]: {Next: 1}}}) {
		t.Fatal("a copy is current without word from Kafka")
	}
}

// In an outage checkpoints are tried over and over, and each reads the topics.
func TestIntegrationCheckpointsDoNotHideAnOutage(t *testing.T) {
	t.Parallel()
	l := join(t, newFleet(t))
	create(t, l, "a", 1)
	known := l.catalog.Load()
	if l.obsolete(); l.catalog.Load() != known {
		t.Fatal("a checkpoint looks like a change of topics, after which a failed health check does not count")
	}
	l.cluster.client.Close()
	logtest.Eventually(t, "the gateway is not ready", func() bool { return l.Ready(t.Context()) != nil })
}

func TestIntegrationRacingChangeKeepsAddedPartitions(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	l := join(t, opts)
	create(t, l, "a", 1)
	stale := l.state.list(topicPrefix)
	logtest.Must(t, l.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 2}))
	logtest.Must(t, l.state.writer.put(t.Context(), stale))
	logtest.Must(t, l.Close())

	l = join(t, opts)
	if got := len(l.catalog.Load().partitions); got != 2 {
		t.Fatalf("a new gateway sees %d partitions", got)
	}
	logtest.Must(t, l.DeleteTopic(t.Context(), "a"))
	logtest.Must(t, l.Close())
	if left := l.state.list(grownPrefix); len(left) > 0 {
		t.Fatalf("the deleted topic left %q", left)
	}
}

func TestIntegrationWrongClockAndMetrics(t *testing.T) {
	t.Parallel()
	opts, registry := newFleet(t), prometheus.NewRegistry()
	opts.Metrics = registry
	l := join(t, opts)
	wantMetric := func(name string, value float64) {
		t.Helper()
		logtest.Eventually(t, name+" has its value", func() bool {
			families, err := registry.Gather()
			logtest.Must(t, err)
			for _, family := range families {
				if m := family.GetMetric()[0]; family.GetName() == "footfall_kafka_"+name {
					return m.GetGauge().GetValue()+m.GetCounter().GetValue()+float64(m.GetHistogram().GetSampleCount()) == value
				}
			}
			return false
		})
	}
	create(t, l, "a", 1)
	logtest.Must(t, l.Append(t.Context(), []logstore.Record{logtest.RecordAt("a", "", "x", time.Now().AddDate(1, 0, 0), "")}))
	appendBlind(t, l, 0, "x")
	want(t, readIDs(t, l, logstore.Span{Topic: "a"}), "x")
	for name, value := range map[string]float64{
		"append_duration_seconds": 1, "hidden_duplicates_total": 1, "losses_total": 0, "follower_lag_records": 0,
	} {
		wantMetric(name, value)
	}

	// A follower that has stalled, as behind a full disk, fetches no news of its lag.
	l.follower.PauseFetchTopics(opts.Prefix + "a")
	appendIDs(t, l, "y", "z")
	l.compareEnds(t.Context())
	wantMetric("follower_lag_records", 2)
	logtest.Must(t, l.Close())
	join(t, opts) // the registry is free again
}
