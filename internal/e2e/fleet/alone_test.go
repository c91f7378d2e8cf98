package fleet

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
	"footfall/internal/kafkatest"
)

// These need no broker: they point at a free port.
func absentKafka(t *testing.T) []string {
	t.Helper()
	free, err := kafkatest.FreeAddrs(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	return []string{"--kafka", free[0], "--kafka-sasl", "plain", "--kafka-user", "me", "--kafka-password", "hush-hush"}
}

func refusesToStart(t *testing.T, dir, cause string, flags ...string) {
	t.Helper()
	result := harness.Run(t, harness.Command(t, append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}, flags...)...))
	if result.Code != 1 || !strings.Contains(result.Stderr, cause) || strings.Contains(result.Stderr, "hush") {
		t.Fatalf("exit %d, %s; want %q and no password", result.Code, result.Stderr, cause)
	}
}

func TestAServerAloneReportsLagAndKeepsItsFolder(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.Send(`{"type":"a"}`, `{"type":"a"}`)
	s.Must(http.MethodPost, "/v1/groups/bi/poll", "")
	if metrics := string(s.Must(http.MethodGet, "/metrics", "").Body); !strings.Contains(metrics, `footfall_group_lag_events{group="bi",topic="a"} 2`) {
		t.Errorf("no lag in:\n%s", metrics)
	}
	s.Stop()
	refusesToStart(t, s.Dir, "footfall migrate", absentKafka(t)...)
	s.Restart()
}

func TestWithoutKafkaAGatewayDoesNotStart(t *testing.T) {
	t.Parallel()
	refusesToStart(t, t.TempDir(), "is unreachable", absentKafka(t)...)
}

func TestWithoutKafkaAGatewayWithASpoolTakesBeacons(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, append(absentKafka(t), "--ack", "local", "--journal-bytes", "8MiB", "--min-free-bytes", "1")...)
	if reply, err := harness.Request(http.MethodPost, s.PublicURL+"/v1/events", "", `{"type":"a"} {}`); reply.Status != http.StatusOK {
		t.Fatalf("%v %d %s", err, reply.Status, reply.Body)
	}
	s.Must(http.MethodGet, "/readyz", "")
	for _, path := range []string{"/v1/topics", "/v1/groups", "/v1/exports"} {
		if reply, _ := s.Do(http.MethodGet, path, ""); reply.Status != http.StatusServiceUnavailable || !strings.Contains(string(reply.Body), "Kafka") {
			t.Errorf("%s: %d %s", path, reply.Status, reply.Body)
		}
	}
	if metrics := string(s.Must(http.MethodGet, "/metrics", "").Body); !strings.Contains(metrics, "footfall_spool_pending_events 2") {
		t.Errorf("no pending events in:\n%s", metrics)
	}
	s.Kill()
	notes, err := os.ReadFile(filepath.Join(s.Dir, "gateway.json"))
	if err != nil || strings.Contains(s.Log()+s.Stdout()+string(notes), "hush") {
		t.Errorf("%v, or the password was written down", err)
	}
	refusesToStart(t, s.Dir, "give --kafka")
}
