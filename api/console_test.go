package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"footfall/api"
	"footfall/consumer/rollup"
	"footfall/internal/e2e/harness"
)

func TestConsoleFilesCarryThePolicy(t *testing.T) {
	f := start(t)
	for _, path := range []string{"/", "/console.js", "/console.css", "/console.svg", "/console.woff2"} {
		r := f.request(f.admin, "GET "+path, "").is(http.StatusOK)
		policy := r.header.Get("Content-Security-Policy")
		if len(r.body) == 0 || !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has %d bytes and the policy %q", path, len(r.body), policy)
		}
	}
}

func TestConsoleCallsNeedSightOfEveryTopic(t *testing.T) {
	f := start(t)
	confined := f.token("c", `"scopes":["read"],"topics":["a"]`)
	for _, path := range []string{"/v1/stats", "/v1/live", "/v1/status"} {
		f.call("GET "+path, "", confined).fails(http.StatusForbidden, "topic_forbidden")
	}
}

func TestStatsFollowEventsAndRebuild(t *testing.T) {
	f := start(t, func(o *api.Options) {
		o.Rollups = rollup.New(o.Log, rollup.Options{Path: filepath.Join(t.TempDir(), "rollups")})
	})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.api.Rollups.Run(ctx) })
	defer running.Wait()
	defer stop()

	f.beacon(`{"type":"pageview","time":"2020-03-01T23:59:59Z","visitor_id":"v"}`).is(http.StatusOK)
	await := func(query string, pageviews int64) {
		t.Helper()
		harness.Eventually(t, query+" is counted", func() bool {
			var report rollup.Report
			check(t, json.Unmarshal(f.call("GET /v1/stats?"+query, "").is(http.StatusOK).body, &report))
			return report.Progress.CaughtUp && report.Totals.Pageviews == pageviews
		})
	}
	for _, query := range []string{"end=2020-03-02", "period=30M&end=2020-03-02t03:30:00+03:30", "period=week&end=1583100000&limit=1"} {
		await(query, 1)
	}
	await("end=2020-03-01", 0)
	f.call("DELETE /v1/topics/pageview", "").is(http.StatusNoContent)
	await("end=2020-03-02", 1)
	f.call("POST /v1/stats/rebuild", "").is(http.StatusNoContent)
	await("end=2020-03-02", 0)

	for _, query := range []string{"period=year", "end=latest", "end=01/03/2020", "limit=101", "from=2020-03-01"} {
		f.call("GET /v1/stats?"+query, "").fails(http.StatusBadRequest, "invalid")
	}
}

func TestStatusSaysWhatIsOffOrWrong(t *testing.T) {
	f := start(t)
	f.call("GET /v1/stats", "").fails(http.StatusNotFound, "analytics_off")
	check(t, f.log.Close())
	if body := string(f.call("GET /v1/status", "").is(http.StatusOK).body); !strings.Contains(body, `"analytics":false`) || !strings.Contains(body, `"problem"`) {
		t.Errorf("got %s", body)
	}
}

func TestLiveSamplesButSearchesEverything(t *testing.T) {
	f := start(t)
	crowd := strings.Repeat(`{"type":"a","visitor_id":"v"}`+"\n", 500)
	f.beacon(`{"type":"a","visitor_id":"v","title":"Red Kettle"}` + "\n" + crowd + `{"type":"b","title":"red"}` + "\n{}").is(http.StatusOK)
	for query, want := range map[string]int{"": 51, "topics=b": 1, "topics=_rejected": 1, "search=RED": 2, "search=kettle+red": 1, "topics=none": 0} {
		if got := strings.Count(string(f.call("GET /v1/live?"+query, "").is(http.StatusOK).body), "\n"); got != want {
			t.Errorf("%q gives %d events, want %d", query, got, want)
		}
	}
	f.call("GET /v1/live?search="+strings.Repeat("x", 201), "").fails(http.StatusBadRequest, "invalid")
}

func TestLiveStreamsNewTopicsAndIsBounded(t *testing.T) {
	f := start(t)
	var last *http.Response
	for range 16 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.admin+"/v1/live?wait=1m", nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+adminToken)
		last, err = f.client.Do(request)
		check(t, err)
		defer last.Body.Close()
	}
	f.call("GET /v1/live", "").fails(http.StatusServiceUnavailable, "overloaded")
	f.beacon(`{"type":"fresh"}`).is(http.StatusOK)
	if line, err := bufio.NewReader(last.Body).ReadString('\n'); !strings.HasPrefix(line, `{"topic":"fresh"`) {
		t.Errorf("got %q, %v", line, err)
	}
}
