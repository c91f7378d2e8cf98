//go:build integration

package sessions

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"footfall/consumer"
	"footfall/event"
	"footfall/ingest"
	"footfall/internal/testparts"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func dump(t *testing.T, log logstore.Reader, topics ...string) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "lines.ndjson"))
	check(t, err)
	defer file.Close()
	check(t, consumer.Follow(t.Context(), log, consumer.Options{Topics: topics, Once: true}, func(_ context.Context, b consumer.Batch) error {
		_, err := file.Write(b.Lines)
		return err
	}))
	return file.Name()
}

// catchUp is a Run from its start to the end of the log, and one cut there.
func catchUp(t *testing.T, log logstore.Log, timeout time.Duration, idleBeforeMs int64) {
	r := newRunner(log, Options{Timeout: timeout})
	check(t, r.recover(t.Context()))
	check(t, consumer.Follow(t.Context(), log, consumer.Options{Positions: r.positions, Once: true}, r.handle))
	check(t, r.cut(t.Context(), idleBeforeMs))
}

func TestIntegrationVisitsEqualDuckDB(t *testing.T) {
	lines := slices.Collect(bytes.Lines(testparts.Python(t, "../../../shared/traffic.py", "-n", "300000", "--start", "2026-01-01T09:00:00+00:00")))
	// A quarter of the visitors lose their session ids, and a short timeout
	// then gives them several visits.
	const timeout = time.Minute
	sessionID := regexp.MustCompile(`"session_id":"[0-3][^"]*",`)
	for i, line := range lines {
		lines[i] = sessionID.ReplaceAll(line, nil)
	}
	for name, test := range map[string]struct {
		lines    [][]byte
		midwayMs int64
	}{
		"with restarts":    {lines, 0},
		"with late events": {lines[:60_000], math.MaxInt64},
	} {
		t.Run(name, func(t *testing.T) {
			log := disktest.Open(t, disk.Options{})
			ingester := newIngester(t, log)
			for third := range slices.Chunk(test.lines, len(test.lines)/3) {
				for some := range slices.Chunk(third, 2000) {
					result, err := ingester.Native(t.Context(), bytes.Join(some, nil), ingest.Sender{Backend: true, Backfill: true})
					if err != nil || result.Accepted != len(some) {
						t.Fatal(result, err)
					}
				}
				catchUp(t, log, timeout, test.midwayMs)
			}
			catchUp(t, log, timeout, math.MaxInt64)

			var got struct{ Visits, RecordsWrong, MergedWrong int }
			check(t, json.Unmarshal(testparts.Python(t, "testdata/compare.py", dump(t, log), dump(t, log, event.SessionsTopic),
				event.MergedVisitsSQL("visits"), fmt.Sprint(timeout.Milliseconds())), &got))
			t.Logf("%+v", got)
			if got.Visits < len(test.lines)/15 || got.MergedWrong > 0 || (got.RecordsWrong > 0) != (test.midwayMs > 0) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestIntegrationMergedViewInPostgreSQL(t *testing.T) {
	db, err := pgx.Connect(t.Context(), testparts.Postgres(t).URL)
	check(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `SET TIME ZONE 'UTC';
		CREATE TABLE visits ("offset" bigint, session_id text, visitor_id text, user_id text, site text,
			started_at timestamptz, ended_at timestamptz, engaged_ms bigint, pageviews bigint, events bigint,
			landing_url text, exit_url text, source text, medium text, campaign text, channel text, country text, device text);
		INSERT INTO visits VALUES
			(0, 's', 'v', NULL, 'shop', '2027-01-01 09:00:00', '2027-01-01 09:01:00', 5, 2, 3, '/a', '/b', NULL, NULL, NULL, 'direct', 'IR', 'tv'),
			(1, 's', 'v', 'u', 'shop', '2027-01-01 09:02:00', '2027-01-01 09:02:00', NULL, 1, 1, '/c', '/c', 'x', 'y', 'z', 'email', 'DE', 'tv'),
			(2, 's', NULL, 'u', NULL, '2027-01-01 09:03:00.25', '2027-01-01 09:03:00.25', 1, NULL, 1, '/d', '/d', NULL, NULL, NULL, NULL, NULL, NULL)`)
	check(t, err)
	var got string
	check(t, db.QueryRow(t.Context(), "SELECT string_agg(m::text, ';') FROM ("+event.MergedVisitsSQL("visits")+") m").Scan(&got))
	const want = `(s,v,u,shop,"2027-01-01 09:00:00+00","2027-01-01 09:03:00.25+00",180250,6,3,5,/a,/c,,,,direct,IR,tv)`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
