package scenario

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/bench/report"
	"footfall/bench/system"
)

// tailRate is the events a second that tail readers follow.
const tailRate = 10_000

func pageCache(b *bench) {
	// The log keeps the last few MiB of each partition cached. With few
	// partitions, most of a small log lies before that.
	f, source := b.Serve(b.ctx, noAnalytics, "--partitions", "1"), b.live()
	b.fill(f, source, b.Events)
	history := f.Partitions(b.ctx)
	f.Kill()
	evict(f)
	f.Start(b.ctx)
	b.quiet(f)
	old := system.Files(f.Topics, system.SegmentPattern)

	table := b.Table("After kill -9, with no segment cached", "Tail, MB", "History, MB", "Read from disk, MB",
		"p99 of the tail, ms", "History cached, %", "Tail cached, %")
	fs := b.followTails(f)
	var backfilled atomic.Int64
	step := func(name string, work func() (p99 float64)) (diskMB, historyShare, tailShare float64) {
		tail, past, before := fs.bytes.Load(), backfilled.Load(), b.usage(f)
		p99 := work()
		diskMB = b.usage(f).DiskReadMB - before.DiskReadMB
		historyShare, tailShare = cachedShares(f, old)
		table.Add(name, float64(fs.bytes.Load()-tail)/1e6, float64(backfilled.Load()-past)/1e6, diskMB, p99, historyShare, tailShare)
		return diskMB, historyShare, tailShare
	}
	follow := func() float64 { return b.sendTo(fs, f, paced(source, tailRate, b.duration(1))).Millis(0.99) }
	backfill := func(each func(ctx context.Context)) crew {
		return b.background(1, func(ctx context.Context, _ int) {
			sink := system.Into(writer(func(p []byte) {
				backfilled.Add(int64(len(p)))
				each(ctx)
			}))
			for _, p := range history {
				f.Read(ctx, p, sink)
			}
		})
	}

	afterRestart, warmShare, _ := step("tail readers only", follow)
	step("75% tail, 25% history", func() float64 {
		start := fs.bytes.Load()
		reader := backfill(func(ctx context.Context) {
			for 3*backfilled.Load() > fs.bytes.Load()-start && ctx.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
		})
		defer reader.stop()
		return follow()
	})
	_, historyShare, tailShare := step("all history at full speed", func() float64 {
		defer backfill(func(context.Context) {}).wait()
		return follow()
	})
	fs.stop()
	afterBackfill, _, _ := step("the whole tail again", func() float64 {
		f.Since(history).Replay(b.ctx, writer(func(p []byte) { fs.bytes.Add(int64(len(p))) }))
		return math.NaN()
	})

	const metadataMB = 0.1 // what the file system reads in order to append
	b.Check("Disk read by tail readers after a restart, MB", afterRestart, report.AtMost(metadataMB))
	b.Check("Disk read for the tail after a backfill, MB", afterBackfill, report.AtMost(metadataMB))
	b.Check("Tail still cached after a backfill, %", tailShare, report.AtLeast(99))
	b.Check("Cold history that a backfill leaves cached, %", 100*(historyShare-warmShare)/(100-warmShare), report.AtMost(10))
}

func evict(f *system.Footfall) {
	for path := range system.Files(f.Topics, system.SegmentPattern) {
		must.Do(proc.Evict(path))
	}
}

// cachedShares gives the percentages in the page cache of what the segments
// held at the old sizes, and of what they have gained since.
func cachedShares(f *system.Footfall, old map[string]int64) (history, tail float64) {
	var cached, pages [2]float64
	for path, size := range system.Files(f.Topics, system.SegmentPattern) {
		for i, span := range [2][2]int64{{0, old[path]}, {old[path], size}} {
			in, all, err := proc.Cached(path, span[0], span[1])
			must.Do(err)
			cached[i], pages[i] = cached[i]+float64(in), pages[i]+float64(all)
		}
	}
	return 100 * cached[0] / pages[0], 100 * cached[1] / pages[1]
}
