package e2e

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"footfall/internal/e2e/harness"
)

// The kernel refuses any write past RLIMIT_FSIZE, also within a file that is
// longer. To the log, a failed write of the journal is a failed sync.
func TestAFailedDiskEndsTheServerAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.Must(http.MethodPost, "/v1/events", `{"type":"a","id":"before"}`)
	if err := unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil); err != nil {
		t.Fatal(err)
	}
	if reply, _ := harness.Request(http.MethodPost, s.PublicURL+"/v1/events", "", `{"type":"a","id":"after"}`); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("a beacon got %d %s", reply.Status, reply.Body)
	}
	if code := s.Wait(); code != 1 || !strings.Contains(s.Log(), "check the disk and start again") {
		t.Errorf("the server exited with %d", code)
	}
	s.Restart()
	if events := s.ReadAll("a"); len(events) != 1 || events[0]["id"] != "before" {
		t.Errorf("after a restart the log has %v", events)
	}
}
