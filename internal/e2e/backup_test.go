package e2e

import (
	"bytes"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

// This follows "Backup and restore" in docs/operations.md.
func TestABackupUnderLoadRestores(t *testing.T) {
	s := harness.Start(t)
	const first = `{"type":"signup","id":"first","visitor_id":"v"}`
	s.Send(first)
	token := strings.TrimSpace(s.Run("tokens", "create", "loader", "--scope", "read"))
	receipt := s.Must(http.MethodPost, "/v1/groups/bi/poll?topics=signup", "").Header.Get("Footfall-Receipt")
	s.Must(http.MethodPost, "/v1/groups/bi/ack?receipt="+receipt, "")

	var (
		senders sync.WaitGroup
		done    atomic.Bool
		mu      sync.Mutex
		sent    = ledger{"first": 0}
	)
	acknowledged := func() ledger {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(sent)
	}
	stop := func() { done.Store(true); senders.Wait() }
	t.Cleanup(stop)
	for seed := range uint64(4) {
		senders.Go(func() {
			shop := traffic.New(traffic.Options{Seed: seed + 1, Rate: 5, Start: time.Now().Add(-48 * time.Hour)})
			for !done.Load() {
				body := shop.Lines(5)
				if reply, err := s.Do(http.MethodPost, "/v1/events", string(body)); reply.Status != http.StatusOK {
					t.Errorf("a sender got %d %s %v", reply.Status, reply.Body, err)
					return
				}
				mu.Lock()
				sent.add(t, bytes.Lines(body))
				mu.Unlock()
			}
		})
	}
	harness.Eventually(t, "the load is on", func() bool { return len(acknowledged()) > 2000 })
	before, archive := acknowledged(), filepath.Join(t.TempDir(), "footfall.tar")
	s.Run("backup", archive)
	stop()

	// Readers get ahead of the backup.
	s.Send(`{"type":"signup","id":"lost","visitor_id":"v"}`)
	cursor := s.Must(http.MethodGet, "/v1/topics/signup/events", "").Header.Get("Footfall-Cursor")
	lake := t.TempDir()
	export := []string{"export", "--to", lake, "--format", "ndjson", "--topics", "signup"}
	s.Run(export...)

	dir := t.TempDir()
	if result := harness.Run(t, exec.Command("tar", "-xf", archive, "-C", dir)); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	s.Run("verify", "--data", dir)
	restored := harness.StartIn(t, dir)

	// Events that arrived during the backup may be in it or not.
	want, original := ledger{}, map[string]bool{}
	for line := range s.Lines() {
		original[string(line)] = true
	}
	for line := range restored.Lines() {
		if !original[string(line)] {
			t.Fatalf("not in the original, or not at that offset: %s", line)
		}
		id := decode(t, line).ID
		before[id] = sent[id]
	}
	for _, id := range slices.SortedFunc(maps.Keys(before), func(a, b string) int { return sent[a] - sent[b] }) {
		want[id] = len(want)
	}
	want.check(t, restored.Lines())

	if reply := must(harness.Request(http.MethodPost, restored.AdminURL+"/v1/groups/bi/poll?topics=signup", token, "")); reply.Status != http.StatusNoContent {
		t.Errorf("the loader's token and position: %d %s", reply.Status, reply.Body)
	}
	if restored.Token == s.Token {
		t.Error("the admin token was in the backup")
	}
	contains(t, string(restored.Must(http.MethodPost, "/v1/events", first).Body), `"duplicates":1`)

	// A new event takes the lost one's offset, and no reader passes over it.
	restored.Send(`{"type":"signup","id":"new","visitor_id":"v"}`)
	if reply := must(restored.Do(http.MethodGet, "/v1/topics/signup/events?from="+url.QueryEscape(cursor), "")); reply.Status != http.StatusConflict {
		t.Errorf("a cursor from after the backup: %d %s", reply.Status, reply.Body)
	}
	contains(t, fails(t, restored, export...), "--skip-gaps")
	restored.Run(append(export, "--skip-gaps")...)
	var ids []string
	for line := range exported(lake) {
		ids = append(ids, decode(t, line).ID)
	}
	if want := []string{"first", "lost", "new"}; !slices.Equal(ids, want) {
		t.Errorf("exported %v, want %v", ids, want)
	}
}
