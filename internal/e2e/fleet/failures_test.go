//go:build integration

package fleet

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"footfall/internal/e2e/harness"
)

func TestIntegrationFailuresLoseAndDoubleNothing(t *testing.T) {
	flags, lake := withExport(t)
	f := newFleet(t, flags...)
	a, b := f.gateway(), f.gateway()
	load := startLoad(t, a, b)
	load.goesOn("at first")

	broker, _ := f.partitionZero("pageview")
	restart := f.kill(broker)
	load.goesOn("without a partition's leader")

	leader, follower := leaderFirst(t, a, b)
	leader.Kill()
	call(t, follower, follower.Token, get, "/v1/groups", "", http.StatusOK)
	load.goesOn("without the leading gateway")
	leader.Restart()
	restart()
	harness.Eventually(t, "the broker has caught up", func() bool {
		var inSync int
		broker, inSync = f.partitionZero("pageview")
		return inSync == 3
	})

	t.Cleanup(func() { _ = broker.Thaw() })
	if err := broker.Freeze(); err != nil {
		t.Fatal(err)
	}
	load.goesOn("with a frozen broker")
	if err := broker.Thaw(); err != nil {
		t.Fatal(err)
	}

	// A leader that was only paused comes back believing that it leads.
	leader, follower = leaderFirst(t, a, b)
	leader.Signal(syscall.SIGSTOP)
	call(t, follower, follower.Token, get, "/v1/groups", "", http.StatusOK)
	leader.Signal(syscall.SIGCONT)
	load.goesOn("at last")

	ids := load.finish()
	if t.Logf("%d events, %d retries", len(ids), load.retries.Load()); load.retries.Load() == 0 {
		t.Error("no sender had to retry")
	}
	awaitLake(t, lake, ids)
	eachOnce(t, "a group", drain(t, "bi", len(ids), a, b), ids)
}

// OUTAGE=60s makes the outage as long as that.
func TestIntegrationOutageOfEveryBroker(t *testing.T) {
	outage, err := time.ParseDuration(cmp.Or(os.Getenv("OUTAGE"), "10s"))
	if err != nil {
		t.Fatal(err)
	}
	f := newFleet(t, "--analytics=false")
	strict := f.gateway()
	f.flags = append(f.flags, "--ack", "local")
	running, restarted := f.gateway(), f.gateway()
	writer := newToken(t, restarted, `{"name":"shop","scopes":["write"]}`)
	store(t, strict, `{"type":"before"}`)

	var sent []string
	send := func(s *harness.Server, name, token string) {
		t.Helper()
		// No id, new topics, and a visitor that needs the salt.
		title := fmt.Sprintf("%s-%06d", name, len(sent))
		body := fmt.Sprintf(`{"type":"t%d","title":%q}`, len(sent)%3, title)
		if token != "" {
			body = fmt.Sprintf(`{"type":"order","title":%q,"visitor_id":%q}`, title, name)
		}
		if reply, err := harness.Request(post, s.PublicURL+"/v1/events", token, body); reply.Status != http.StatusOK {
			t.Fatalf("a beacon to the %s gateway: %v %d %s", name, err, reply.Status, reply.Body)
		}
		sent = append(sent, title)
	}
	send(running, "running", writer)
	harness.Eventually(t, "the event is forwarded", func() bool { return metric(running, "footfall_spool_pending_events") == 0 })

	restart := f.kill(f.Brokers...)
	send(restarted, "restarted", writer)
	restarted.Restart()
	fresh := f.gateway()
	for end := time.Now().Add(outage); time.Now().Before(end) && pause(t, 10*time.Millisecond); {
		send(running, "running", "")
		send(running, "running", writer)
		send(restarted, "restarted", "")
		send(restarted, "restarted", writer)
		send(fresh, "fresh", "")
	}
	for _, s := range []*harness.Server{running, restarted, fresh} {
		s.Must(get, "/readyz", "")
		if up, pending := metric(s, "footfall_kafka_up"), metric(s, "footfall_spool_pending_events"); up != 0 || pending < 1 {
			t.Fatalf("Kafka is up: %v; pending: %v", up, pending)
		}
	}
	call(t, fresh, writer, post, "/v1/events", `{"type":"unknown token"}`, http.StatusServiceUnavailable)
	contains(t, string(call(t, strict, "", get, "/readyz", "", http.StatusServiceUnavailable).Body), "Kafka")
	for _, body := range []string{`{"type":"before"}`, `{"type":"new"}`} {
		began := time.Now()
		call(t, strict, strict.Token, post, "/v1/events", body, http.StatusServiceUnavailable)
		t.Logf("--ack replicated refused %s after %v", body, time.Since(began))
	}

	// One spool is left for a run without --ack local to forward.
	fresh.Kill()
	restart()
	harness.Eventually(t, "the spools are forwarded", func() bool {
		return metric(running, "footfall_spool_pending_events")+metric(restarted, "footfall_spool_pending_events") == 0 && metric(running, "footfall_kafka_up") == 1
	})
	fresh.Restart(f.flags[:len(f.flags)-2]...)

	var titles []string
	visitors := map[string]bool{}
	for _, topic := range []string{"t0", "t1", "t2", "order"} {
		lines := slices.Concat(slices.Collect(fresh.Lines(topic))...)
		inTopic := field(t, "title", lines)
		titles = append(titles, inTopic...)
		for i, visitor := range field(t, "visitor_id", lines) {
			if topic != "order" && inTopic[i][0] == 'r' {
				visitors[visitor] = true
			}
		}
		if own := slices.DeleteFunc(slices.Clone(inTopic), func(s string) bool { return !strings.HasPrefix(s, "restarted") }); topic == "order" && !slices.IsSorted(own) {
			t.Fatalf("one visitor's events are out of order: %v", own)
		}
	}
	t.Logf("%d beacons in an outage of %v", len(sent), outage)
	eachOnce(t, "Kafka", titles, sent)
	if len(visitors) != 1 {
		t.Fatalf("gateways that had been connected made %d visitors of one", len(visitors))
	}
}
