//go:build integration

package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/e2e/harness"
	"footfall/internal/kafkatest"
)

// shared is the three brokers of all tests. They take turns, each under a
// prefix of its own, and whoever stops a broker brings it back.
var shared struct {
	once    sync.Once
	dir     string
	cluster *kafkatest.Cluster
	err     error
}

func TestMain(m *testing.M) {
	m.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	_ = os.RemoveAll(shared.dir)
}

type fleet struct {
	*kafkatest.Cluster
	t      *testing.T
	prefix string
	flags  []string
}

func newFleet(t *testing.T, flags ...string) *fleet {
	t.Helper()
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "kafka"); shared.err == nil { //nolint:usetesting // it outlives this test
			shared.cluster, shared.err = kafkatest.Start(t.Context(), shared.dir, kafkatest.Options{Brokers: 3})
		}
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	f := &fleet{Cluster: shared.cluster, t: t, prefix: rand.Text()[:6] + "."}
	f.flags = append([]string{"--kafka", strings.Join(f.Addrs(), ","), "--kafka-prefix", f.prefix}, flags...)
	return f
}

func (f *fleet) gateway() *harness.Server {
	f.t.Helper()
	return harness.Start(f.t, f.flags...)
}

// kill returns what restarts the brokers, which also happens when the test ends.
func (f *fleet) kill(brokers ...*kafkatest.Broker) (restart func()) {
	for _, b := range brokers {
		b.Kill()
	}
	restart = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(f.t.Context()), harness.Patience)
		defer cancel()
		var all errgroup.Group
		for _, b := range brokers {
			all.Go(func() error { return b.Restart(ctx) })
		}
		if err := all.Wait(); err != nil {
			f.t.Fatal(err)
		}
	})
	f.t.Cleanup(restart)
	return restart
}

func (f *fleet) kcat(args ...string) string {
	f.t.Helper()
	return output(f.t, exec.CommandContext(f.t.Context(), "kcat", append([]string{"-q", "-b", strings.Join(f.Addrs(), ",")}, args...)...))
}

// partitionZero returns the leader of a topic's first partition, and how many replicas are in sync.
func (f *fleet) partitionZero(topic string) (leader *kafkatest.Broker, inSync int) {
	f.t.Helper()
	var metadata struct {
		Topics []struct {
			Partitions []struct {
				Leader int
				ISRs   []any
			}
		}
	}
	decode(f.t, []byte(f.kcat("-L", "-J", "-m", "60", "-t", f.prefix+topic)), &metadata)
	p := metadata.Topics[0].Partitions[0]
	return f.Brokers[max(p.Leader, 0)], len(p.ISRs)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := harness.Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%s exited with %d:\n%s", filepath.Base(cmd.Path), result.Code, result.Stderr)
	}
	return result.Stdout
}

func decode(t *testing.T, data []byte, into any) {
	t.Helper()
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

// call repeats a request while it gets 503, as a client is told to.
func call(t *testing.T, s *harness.Server, token, method, path, body string, want int) (reply harness.Reply) {
	t.Helper()
	harness.Eventually(t, method+" "+path+" is answered", func() bool {
		var err error
		if reply, err = harness.Request(method, s.AdminURL+path, token, body); err != nil {
			t.Fatal(err)
		}
		if reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
			t.Fatalf("a 503 without Retry-After: %s", reply.Body)
		}
		return reply.Status != http.StatusServiceUnavailable || want == reply.Status
	})
	if reply.Status != want {
		t.Fatalf("%s %s: %d %s; want %d", method, path, reply.Status, reply.Body, want)
	}
	return reply
}

// store sends events until they are taken: a cluster that has just started is slow.
func store(t *testing.T, s *harness.Server, events string) string {
	t.Helper()
	return string(call(t, s, s.Token, http.MethodPost, "/v1/events", events, http.StatusOK).Body)
}

// seen sends a browser's event that names no visitor.
func seen(t *testing.T, s *harness.Server, id string) {
	t.Helper()
	harness.Eventually(t, "a beacon is taken", func() bool {
		reply, _ := harness.Request(http.MethodPost, s.PublicURL+"/v1/events", "", `{"type":"seen","id":"`+id+`"}`)
		return reply.Status == http.StatusOK
	})
}

// oneVisitor requires two events of seen to have been hashed with one salt.
func oneVisitor(t *testing.T, s *harness.Server) {
	t.Helper()
	if events := s.ReadAll("seen"); len(events) != 2 || events[0]["visitor_id"] == nil || events[0]["visitor_id"] != events[1]["visitor_id"] {
		t.Fatalf("one browser is not one visitor: %v", events)
	}
}

func newToken(t *testing.T, s *harness.Server, spec string) string {
	t.Helper()
	var created struct{ Token string }
	decode(t, call(t, s, s.Token, http.MethodPost, "/v1/tokens", spec, http.StatusCreated).Body, &created)
	return created.Token
}

// metric returns a series' value, or -1 without it.
func metric(s *harness.Server, series string) float64 {
	_, rest, _ := strings.Cut(string(s.Must(http.MethodGet, "/metrics", "").Body), "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return number
	}
	return -1
}

func leaderFirst(t *testing.T, a, b *harness.Server) (leader, follower *harness.Server) {
	t.Helper()
	harness.Eventually(t, "a gateway leads", func() bool {
		a, b = b, a
		return metric(a, "footfall_fleet_leader") == 1
	})
	return a, b
}

// withExport returns the flags of a Parquet sink, and its folder.
func withExport(t *testing.T) (flags []string, lake string) {
	t.Helper()
	lake, file := t.TempDir(), filepath.Join(t.TempDir(), "footfall.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, "session-timeout: 2s\nexports:\n- {name: lake, to: %q, interval: 1s}\n", lake), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--config", file}, lake
}

// query has DuckDB read the Parquet files that match a pattern as the table t.
func query(t *testing.T, pattern, sql string) []string {
	t.Helper()
	if files, _ := filepath.Glob(pattern); len(files) == 0 {
		return nil
	}
	sql = fmt.Sprintf("with t as (from read_parquet('%s')) %s", pattern, sql)
	return strings.Fields(output(t, exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-c", sql)))
}

// awaitLake requires each event in the export once, and in one visit.
func awaitLake(t *testing.T, lake string, ids []string) {
	t.Helper()
	var exported []string
	var inVisits int
	harness.Eventually(t, "the export has every event and visit", func() bool {
		exported = query(t, filepath.Join(lake, "events/*/*/*.parquet"), "select id from t")
		inVisits, _ = strconv.Atoi(strings.Join(query(t, filepath.Join(lake, "sessions/*/*.parquet"), "select sum(events) from t"), ""))
		return len(exported) >= len(ids) && inVisits >= len(ids) || !pause(t, 500*time.Millisecond)
	})
	eachOnce(t, "the export", exported, ids)
	if inVisits != len(ids) {
		t.Fatalf("visits count %d events of %d", inVisits, len(ids))
	}
}

// pause paces a loop, and reports whether the test still runs.
func pause(t *testing.T, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-t.Context().Done():
	}
	return t.Context().Err() == nil
}

func eachOnce(t *testing.T, where string, got, want []string) {
	t.Helper()
	counts := map[string]int{}
	for _, id := range got {
		counts[id]++
	}
	for _, id := range want {
		if counts[id] != 1 {
			t.Fatalf("%s has %s %d times", where, id, counts[id])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s has %d events of %d", where, len(got), len(want))
	}
}

// field returns a string field of each line.
func field(t *testing.T, name string, ndjson []byte) (values []string) {
	t.Helper()
	for line := range bytes.Lines(ndjson) {
		var event map[string]any
		decode(t, line, &event)
		values = append(values, fmt.Sprint(event[name]))
	}
	return values
}

// pageviews returns count events of seven visitors, and their ids.
func pageviews(prefix string, count int) (body string, ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(prefix, "-", i))
		body += fmt.Sprintf(`{"type":"pageview","id":%q,"visitor_id":"v%d","url":"https://shop.example/"}`+"\n", ids[i], i%7)
	}
	return body, ids
}

// drain polls and acks until the group has had count events. The gateways take turns.
func drain(t *testing.T, group string, count int, gateways ...*harness.Server) (ids []string) {
	t.Helper()
	ack := ""
	for turn := 0; ; turn++ {
		s, wait, want := gateways[turn%len(gateways)], "60s", http.StatusOK
		if len(ids) >= count {
			wait, want = "0s", http.StatusNoContent
		}
		reply := call(t, s, s.Token, http.MethodPost, "/v1/groups/"+group+"/poll?worker=w&limit=10000&wait="+wait+ack, "", want)
		if want == http.StatusNoContent {
			return ids
		}
		ids, ack = append(ids, field(t, "id", reply.Body)...), "&ack="+reply.Header.Get("Footfall-Receipt")
	}
}

// load is senders that repeat a beacon on the next gateway until it gets a 200.
type load struct {
	t                *testing.T
	replies, retries atomic.Int64
	done             atomic.Bool
	senders          sync.WaitGroup

	mu  sync.Mutex
	ids []string
}

func startLoad(t *testing.T, gateways ...*harness.Server) *load {
	l := &load{t: t}
	for sender, size := range []int{1, 1, 1, 5, 20, 20} {
		l.senders.Go(func() {
			send := func(turn int, body string) bool {
				reply, err := harness.Request(http.MethodPost, gateways[turn%len(gateways)].PublicURL+"/v1/events", "", body)
				return err == nil && reply.Status == http.StatusOK
			}
			for n := sender; !l.done.Load() && pause(t, 20*time.Millisecond); n++ {
				body, ids := pageviews(fmt.Sprint(sender, "-", n), size)
				var impatient sync.WaitGroup
				if n%5 == 0 { // a retry that races with its original
					impatient.Go(func() { send(n+1, body) })
				}
				for turn := n; !send(turn, body) && pause(t, 20*time.Millisecond); turn++ {
					l.retries.Add(1)
				}
				impatient.Wait()
				l.mu.Lock()
				l.ids = append(l.ids, ids...)
				l.mu.Unlock()
				l.replies.Add(1)
			}
		})
	}
	t.Cleanup(l.senders.Wait)
	return l
}

func (l *load) goesOn(when string) {
	l.t.Helper()
	goal := l.replies.Load() + 150
	harness.Eventually(l.t, "beacons are answered "+when, func() bool { return l.replies.Load() >= goal })
}

func (l *load) finish() []string {
	l.done.Store(true)
	l.senders.Wait()
	return l.ids
}
