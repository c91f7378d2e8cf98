package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

// testdata/format1 is a data folder and an export destination of the first
// formats. They, and the cursor and token made with them, must always work.
func TestFormat1GoesOn(t *testing.T) {
	t.Parallel()
	const (
		cursor = "cAH2pd6eDghwYWdldmlldwABvcD08rGlBQLJyUtW" // after two of its three page views
		token  = "ffk_5NEGNMCSTSYEPMDDFQKFCT4SPP"
	)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s := harness.StartIn(t, filepath.Join(dir, "data"), "--session-timeout", "1s")

	read, err := harness.Request("GET", s.AdminURL+"/v1/topics/pageview/events?from="+cursor, token, "")
	if err != nil || read.Status != http.StatusOK || strings.Count(string(read.Body), "\n") != 1 || !strings.Contains(string(read.Body), `"id":"e3"`) {
		t.Fatalf("%d %s %v", read.Status, read.Body, err)
	}
	if leased := s.Must("POST", "/v1/groups/bi/poll?worker=w", "").Header.Get("Footfall-Range"); leased != "pageview/0/1-1/152b1e5d203d" {
		t.Fatalf("the open lease came back as %q", leased)
	}

	s.Send(`{"type":"pageview","id":"new","visitor_id":"later"}`)
	harness.Eventually(t, "the new visit is written", func() bool {
		return strings.Contains(string(s.Must("GET", "/v1/topics/_sessions/events", "").Body), "later")
	})
	if out := s.Run("export", "--to", filepath.Join(dir, "warehouse"), "--format", "ndjson"); !strings.HasPrefix(out, "2 ") {
		t.Fatalf("only the new event and its visit are due: %s", out)
	}
	if log := s.Log(); strings.Contains(log, "rebuilding") || strings.Contains(log, `"ERROR"`) {
		t.Fatal(log)
	}
}
