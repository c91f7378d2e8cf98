//go:build integration

package rollup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"footfall/event"
	"footfall/internal/e2e/harness"
	"footfall/internal/testparts"
)

// counted returns a report that covers all that the log holds now.
func counted(t *testing.T, server *harness.Server, query string) (report Report) {
	now := time.Now()
	harness.Eventually(t, "the log is counted", func() bool {
		report = Report{}
		check(t, json.Unmarshal(server.Must(http.MethodGet, "/v1/stats?"+query, "").Body, &report))
		return report.Progress.CaughtUp && report.Progress.Through.After(now)
	})
	return report
}

// awaitVisits waits until the records of _sessions hold every event but the bots'.
func awaitVisits(t *testing.T, server *harness.Server) {
	left, from := counted(t, server, "period=month&end=2026-01-05").Totals.Events, "earliest"
	harness.Eventually(t, "every visit is written", func() bool {
		reply := server.Must(http.MethodGet, "/v1/topics/_sessions/events?wait=1s&from="+from, "")
		from = reply.Header.Get("Footfall-Cursor")
		for line := range bytes.Lines(reply.Body) {
			var visit event.Visit
			check(t, event.Visits.Decode(line, &visit))
			left -= visit.Events
		}
		return left <= 0
	})
}

// TestIntegrationFiguresEqualDuckDB takes its size from ROLLUP_TEST_EVENTS.
func TestIntegrationFiguresEqualDuckDB(t *testing.T) {
	size := cmp.Or(os.Getenv("ROLLUP_TEST_EVENTS"), "200000")
	// The traffic crosses midnight, so that every tier has several buckets.
	lines := slices.Collect(strings.Lines(string(testparts.Python(t, "../../../shared/traffic.py", "-n", size, "--start", "2026-01-01T23:53:00+00:00"))))
	agent := regexp.MustCompile(`"user_agent":"[^"]*"`)
	for i, line := range lines {
		if strings.Contains(line, `"visitor_id":"0`) {
			lines[i] = agent.ReplaceAllString(line, `"user_agent":"Googlebot/2.1"`)
		}
	}
	server := harness.Start(t, "--session-timeout", "1s")
	send := func(lines []string) {
		for some := range slices.Chunk(lines, 4000) {
			server.Send(strings.Join(some, ""))
		}
	}
	third := len(lines) / 3
	send(lines[third : 2*third])
	awaitVisits(t, server) // those cut off here get further records, both earlier and later
	equal(t, "exit code", server.Stop(), "0")
	_, err := os.Stat(filepath.Join(server.Dir, "rollups"))
	check(t, err)
	server.Restart()
	send(lines[:third])
	server.Restart() // kill -9
	send(lines[2*third:])
	awaitVisits(t, server)

	ask := func() (reports []Report) {
		for _, query := range []string{"period=30m&end=2026-01-02T00:05:00Z", "end=2026-01-02T12:00:00Z", "period=week&end=2026-01-03", "period=month&end=2026-01-03"} {
			reports = append(reports, counted(t, server, query))
		}
		return reports
	}
	stages := map[string][]Report{"as counted": ask()}
	server.Restart()
	stages["after kill -9"] = ask()
	server.Must(http.MethodPost, "/v1/stats/rebuild", "")
	stages["rebuilt"] = ask()

	var windows [][2]int64
	for _, r := range stages["as counted"] {
		windows = append(windows, [2]int64{r.From.UnixMilli(), r.To.UnixMilli()})
		for _, point := range r.Series {
			windows = append(windows, [2]int64{point.Time.UnixMilli(), point.Time.UnixMilli() + 1000*r.StepSeconds})
		}
	}
	lake := t.TempDir()
	server.Run("export", "--to", lake)
	text, err := json.Marshal(windows)
	check(t, err)
	var truths []truth
	check(t, json.Unmarshal(testparts.Python(t, "testdata/figures.py", lake, event.MergedVisitsSQL("records"), string(text)), &truths))
	for stage, reports := range stages {
		rest := truths
		for _, r := range reports {
			where := stage + ", " + r.Period
			rest[0].compareTotals(t, where, r.Totals)
			rest[0].compareLists(t, where, r.Top)
			for i, point := range r.Series {
				rest[1+i].compareTotals(t, where+", step "+strconv.Itoa(i), point.Totals)
			}
			t.Logf("%s: %d events, %d visits, %d visitors for %d", where, r.Totals.Events, r.Totals.Visits, r.Totals.Visitors, rest[0].Totals.Visitors)
			rest = rest[1+len(r.Series):]
		}
		if month := reports[3].Totals; month.Events < int64(len(lines))*8/10 || month.Events >= int64(len(lines)) {
			t.Errorf("%d of %d events count, where a sixteenth are bots'", month.Events, len(lines))
		}
	}
}

type truth struct {
	Totals Totals
	Top    map[string]map[string]int64
}

func (want truth) compareTotals(t *testing.T, where string, got Totals) {
	near := func(what string, got, want, share float64) {
		if math.Abs(got-want) > share*want {
			t.Errorf("%s: %s is %v, and %v in DuckDB", where, what, got, want)
		}
	}
	none := new(1e15)
	near("events", float64(got.Events), float64(want.Totals.Events), 0)
	near("page views", float64(got.Pageviews), float64(want.Totals.Pageviews), 0)
	near("visits", float64(got.Visits), float64(want.Totals.Visits), 0)
	near("visit duration", *cmp.Or(got.VisitDurationMs, none), *cmp.Or(want.Totals.VisitDurationMs, none), 1e-12)
	near("time on page", *cmp.Or(got.TimeOnPageMs, none), *cmp.Or(want.Totals.TimeOnPageMs, none), 1e-12)
	near("visitors", float64(got.Visitors), float64(want.Totals.Visitors), 0.02)
	if got.ActiveVisits != nil {
		near("active visits", float64(*got.ActiveVisits), float64(*want.Totals.ActiveVisits), 0.02)
	}
}

// compareLists requires the same ranking, and a count that is short only by what its row admits.
func (want truth) compareLists(t *testing.T, where string, got map[string]List) {
	for title, counts := range want.Top {
		ranked := slices.Sorted(maps.Values(counts))
		slices.Reverse(ranked)
		equal(t, where+": rows of "+title, len(got[title].Rows), strconv.Itoa(min(10, len(ranked))))
		for i, row := range got[title].Rows {
			if n := counts[row.Name]; n < row.Count || n > row.Count+row.Missed || n != ranked[i] && !got[title].Estimated {
				t.Errorf("%s: %s has %+v at %d, and DuckDB %d", where, title, row, i, n)
			} else if row.Count != ranked[i] {
				t.Logf("%s: %s estimates %+v for %d", where, title, row, n)
			}
		}
	}
}
