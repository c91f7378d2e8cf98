package scenario

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
)

// tier uses a folder: an S3 server would need a third core.
func tier(b *bench) {
	bucket := b.TempDir()
	f, source := b.Serve(b.ctx, noAnalytics, "--tier", bucket, "--tier-local-age", "1s"), b.live()
	for _, topic := range topicNames() {
		// Only closed segments go to the tier.
		f.Admin.Post(b.ctx, "/v1/topics", strings.NewReader(`{"name": "`+topic+`", "segment_bytes": "1MiB", "segment_age": "2s"}`))
	}
	b.fill(f, source, b.Events)
	f.Seal(b.ctx)
	tiered := func() float64 {
		remote := system.Bytes(bucket, system.SegmentPattern)
		return 100 * remote / (remote + system.Bytes(f.Topics, system.SegmentPattern))
	}
	for giveUp := time.Now().Add(2 * time.Minute); tiered() < 75; time.Sleep(100 * time.Millisecond) {
		must.Do(b.ctx.Err())
		if time.Now().After(giveUp) {
			must.Do(errors.New("segments have not moved to the tier in two minutes"))
		}
	}
	b.quiet(f)
	share, history := tiered(), b.partitionReader(f, countLines)

	fs, s := b.followTails(f), samples{}
	follow := func(share float64) float64 {
		return b.sendTo(fs, f, paced(source, tailRate, b.duration(share))).Millis(0.99)
	}
	follow(0.2)
	for range b.Runs {
		s.add("quiet", follow(1))
		var events atomic.Int64
		backfill, start := b.background(1, func(ctx context.Context, _ int) { history(ctx, &events) }), time.Now()
		s.add("busy", follow(1))
		s.add("backfill", float64(events.Load())/time.Since(start).Seconds())
		backfill.stop()
	}
	fs.stop()

	b.Table("Tail readers at 10,000 events a second", "History only in the tier, %", "Backfill, events a second", "p99 quiet, ms", "p99 in a backfill, ms").
		Add("Footfall", append([]float64{share}, s.medians("backfill", "quiet", "busy")...)...)
	b.Compare("p99 of tail reads in a backfill against quiet, ms", s.median("busy"), s.median("quiet"), report.AtMost(2))
}
