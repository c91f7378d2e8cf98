package export

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"footfall/internal/units"
	"footfall/logstore"
)

func supervise(t *testing.T, log logstore.Reader, to string) (*Supervisor, func() Status) {
	t.Helper()
	s, err := NewSupervisor(log, []Config{{Name: "lake", To: to, Interval: units.Duration(20 * time.Millisecond)}}, Options{})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return s, func() Status { return s.Status(ctx)[0] }
}

func TestSupervisorReportsAFailureAndRecovers(t *testing.T) {
	log, dir := newLog(t), filepath.Join(t.TempDir(), "lake")
	log.add("a", 7)
	check(t, os.WriteFile(dir, nil, 0o600))
	s, status := supervise(t, log, dir)
	eventually(t, "the error shows", func() bool { return strings.Contains(status().LastError, "not a directory") })
	check(t, testutil.CollectAndCompare(s, strings.NewReader(`
# HELP footfall_export_lag_events Events that the sink's destination lacks.
# TYPE footfall_export_lag_events gauge
footfall_export_lag_events{sink="lake"} 7
`), "footfall_export_lag_events"))
	check(t, os.Remove(dir))
	for _, topic := range []string{"a", "later"} {
		log.add(topic, 3)
		eventually(t, "it catches up", func() bool { return status().Lag == 0 && status().LastError == "" })
		wantIDs(t, idsIn(t, dir), log.ids)
	}
}

func TestConfigFaultsAreNamedWithoutSecrets(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{}, "export to a folder"},
		{Config{To: "mysql://u:hunter2@h/db"}, "export to a folder"},
		{Config{To: "postgres:/u:hunter2@h/db"}, "export to a folder"},
		{Config{To: "u:hunter2@h:5432/db"}, "export to a folder"},
		{Config{To: "~/lake"}, "write the home folder out"},
		{Config{To: "host=h password=hunter2"}, "export to a folder"},
		{Config{To: "postgres://u:hunter2%@h/db"}, "percent-encoded"},
		{Config{To: "postgres://u:12/hunter2@h/db"}, "percent-encoded"},
		{Config{To: "postgres://u:12?hunter2@h/db"}, "percent-encoded"},
		{Config{To: "postgres://u:hunter2@h/db", Format: "csv"}, "files only"},
		{Config{To: "s3://k:hunter2@bucket"}, "AWS_ACCESS_KEY_ID"},
		{Config{To: "out", Format: "avro"}, "parquet, csv or ndjson"},
		{Config{To: "out", Topics: []string{"_rejected"}}, "cannot be exported"},
		{Config{To: "out", Topics: []string{"../x"}}, "topic name"},
	} {
		err := c.config.Validate()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gives %v, want %q", c.config, err, c.want)
		}
	}
	if got := (Config{To: "postgres://u:hunter2@h:1/db?password=hunter2"}).Destination(); got != "postgres://h:1/db" {
		t.Errorf("the destination is %s", got)
	}
	wantError(t, ValidateAll([]Config{{Name: "a", To: "x"}, {Name: "a", To: "y"}}), "export 2", "name")
}
