package e2e

import (
	"bytes"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

func exported(folder string) iter.Seq[[]byte] {
	var all []byte
	for _, path := range must(filepath.Glob(filepath.Join(folder, "events", "*", "*", "*.ndjson"))) {
		all = append(all, must(os.ReadFile(path))...)
	}
	return bytes.Lines(all)
}

func TestExportsByCommandAndBySetting(t *testing.T) {
	byCommand, bySetting := t.TempDir(), t.TempDir()
	file := fmt.Sprintf("exports:\n- {name: lake, to: %q, format: ndjson, interval: 100ms}\n", bySetting)
	s := harness.Start(t, "--config", write(t, filepath.Join(t.TempDir(), "footfall.yaml"), file))
	events, sent := traffic.New(traffic.Options{Seed: 1}).Lines(300), ledger{}
	sent.add(t, bytes.Lines(events))
	s.Send(string(events))

	contains(t, s.Run("export", "--to", byCommand, "--format", "ndjson"), "300 events")
	if again := s.Run("export", "--to", byCommand, "--format", "ndjson"); !strings.HasPrefix(again, "0 events") {
		t.Errorf("a rerun: %s", again)
	}
	sent.check(t, exported(byCommand))

	harness.Eventually(t, "the sink is filled", func() bool { return len(slices.Collect(exported(bySetting))) >= 300 })
	contains(t, string(s.Must(http.MethodGet, "/v1/exports", "").Body), `"name":"lake"`)
	contains(t, string(s.Must(http.MethodGet, "/metrics", "").Body), `"lake"`)
}

func TestVisitsFollowTheSessionTimeout(t *testing.T) {
	s := harness.Start(t, "--session-timeout", "100ms")
	s.Send(`{"type":"pageview","visitor_id":"v1","url":"https://shop.example/"}`)
	contains(t, string(s.Must(http.MethodGet, "/v1/topics/_sessions/events?wait=60s", "").Body), `"visitor_id":"v1"`, `"pageviews":1`)
}

func TestTieredEventsAreReadFromTheTier(t *testing.T) {
	tier := t.TempDir()
	s := harness.Start(t, "--tier", tier, "--tier-local-bytes", "1", "--segment-age", "100ms", "--partitions", "1")
	s.Send(`{"type":"a","id":"kept"}`)
	s.Stop() // seals the batch
	s.Restart()
	harness.Eventually(t, "the local copy is dropped", func() bool {
		return len(must(filepath.Glob(filepath.Join(s.Dir, "topics/a/0/*.zst")))) == 0
	})
	contains(t, s.Run("tail", "a", "--no-follow"), `"id":"kept"`)
}
