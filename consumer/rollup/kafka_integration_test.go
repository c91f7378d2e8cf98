//go:build integration

package rollup

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"footfall/event"
	"footfall/internal/e2e/harness"
	"footfall/internal/kafkatest"
	"footfall/logstore"
	"footfall/logstore/kafka"
)

func TestIntegrationEachGatewayShowsTheFleet(t *testing.T) {
	brokers := kafkatest.New(t, kafkatest.Options{}).Addrs()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	var fleet []*Rollups
	for i, visitor := range []string{"a", "b"} {
		log, err := kafka.Open(ctx, kafka.Options{Brokers: brokers, Replicas: 1, Dir: t.TempDir()})
		check(t, err)
		t.Cleanup(func() { check(t, log.Close()) })
		if i == 0 {
			check(t, log.CreateTopics(ctx, logstore.TopicConfig{}, "pageview"))
		}
		rollups := New(log, Options{Path: filepath.Join(t.TempDir(), "rollups")})
		running.Go(func() { rollups.Run(ctx) })
		fleet = append(fleet, rollups)
		// Both gateways take the event of "twice", as after a retry.
		for _, id := range []string{"twice", visitor} {
			now := time.Now()
			check(t, log.Append(ctx, []logstore.Record{{
				Topic: "pageview", Key: id, DupKey: logstore.DupKey{id[0]}, ReceivedMs: now.UnixMilli(),
				Value: event.Events.Append(nil, &event.Event{Type: "pageview", Time: noon, ReceivedAt: now, VisitorID: id}),
			}}))
		}
	}
	sent := time.Now()
	for _, rollups := range fleet {
		var report Report
		harness.Eventually(t, "a gateway has counted every visitor", func() bool {
			var err error
			report, err = rollups.Report(Query{Period: "week", End: noon})
			check(t, err)
			return report.Progress.CaughtUp && report.Progress.Through.After(sent) && report.Totals.Visitors == 3
		})
		equal(t, "page views", report.Totals.Pageviews, "3")
	}
}
