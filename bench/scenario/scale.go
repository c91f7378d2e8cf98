package scenario

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/url"
	"time"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
)

// scale fills one log, and stops to measure at the small size on its way to the large.
func scale(b *bench) {
	f, source := b.Serve(b.ctx, noAnalytics), b.live()
	figures := []string{"Events a second", "Read at an offset, ms", "Read at a time, ms", "Peak memory, MB"}
	const restart = "Restart after kill -9, s"
	columns := append([]string{restart}, figures...)
	table := b.Table("By events stored", columns...)
	var sizes [2]samples
	for i, size := range []int{b.Small, b.Large} {
		for missing := size - b.stored(f); missing > 0; missing = size - b.stored(f) {
			b.fill(f, source, min(missing, 10_000_000))
			log.Print(report.Number(b.stored(f)), " events stored")
		}
		b.quiet(f)
		s := samples{}
		for range b.Runs {
			before := f.Partitions(b.ctx)
			t := b.measure(&f.System, batches(source), 1)
			if lost := b.verify(f.Since(before), t); lost > 0 {
				must.Do(fmt.Errorf("%v acknowledged events were not read back", lost))
			}
			byOffset, byTime := b.randomReads(f)
			for j, figure := range []float64{t.rate(), byOffset, byTime, t.peakMB} {
				s.add(figures[j], figure)
			}
		}
		for range b.Runs {
			s.add(restart, b.crash(f, source).Seconds())
		}
		sizes[i] = s
		name := report.Number(size).String()
		table.Add(name, s.medians(columns...)...)
		b.Check("Slowest restart at "+name+", s", highest(s[restart]...), report.AtMost(3))
	}
	for _, figure := range figures {
		b.Compare(figure+": large against small", sizes[1].median(figure), sizes[0].median(figure), report.Between(0.8, 1.2))
	}
}

func (b *bench) stored(f *system.Footfall) (events int) {
	for _, p := range f.Partitions(b.ctx) {
		events += int(p.End - p.Start)
	}
	return events
}

// crash kills the server straight after a load, while the journal is full, and
// times its way back to readiness.
func (b *bench) crash(f *system.Footfall, source load.Source) time.Duration {
	b.fill(f, source, b.Small/50)
	before := b.stored(f)
	f.Kill()
	start := time.Now()
	f.Start(b.ctx)
	took := time.Since(start)
	if after := b.stored(f); after != before {
		must.Do(fmt.Errorf("%d events before kill -9 and %d after", before, after))
	}
	return took
}

// randomReads gives the median milliseconds to read one event from disk at a
// random offset, and at the time at which a random event was received.
func (b *bench) randomReads(f *system.Footfall) (byOffset, byTime float64) {
	const count = 100
	random, all := rand.New(rand.NewPCG(b.Seed, uint64(b.stored(f)))), f.Partitions(b.ctx)
	var line bytes.Buffer
	keep, discard := system.Into(&line), system.Into(io.Discard)
	var offsets, times load.Histogram
	timed := func(h *load.Histogram, path string, sink system.Sink) {
		start := time.Now()
		f.Admin.Get(b.ctx, path, sink)
		h.Add(time.Since(start))
	}

	// Both sizes start cold: whether a log fits the page cache is the machine's doing.
	evict(f)
	paths := make([]string, count)
	for i := range paths {
		p := all[i%len(all)]
		p.Start += random.Int64N(p.End - p.Start)
		line.Reset()
		timed(&offsets, p.Path(1), keep)
		paths[i] = "/v1/topics/" + p.Topic + "/events?limit=1&from=" + url.QueryEscape(string(load.Field(line.Bytes(), `"received_at":"`)))
	}
	evict(f)
	for _, path := range paths {
		timed(&times, path, discard)
	}
	return offsets.Millis(0.5), times.Millis(0.5)
}
