package scenario

import (
	"fmt"

	"footfall/bench/load"
	"footfall/bench/report"
)

func overload(b *bench) {
	f, source := b.Serve(b.ctx), b.live()
	table := b.Table("An open loop at three times the peak rate, events a second",
		"Connections", "Peak", "Sent", "Stored", "Refused", "Failed", "p99 of 200s, ms", "Peak memory, MB")
	conns := map[int]int{1: 10_000, 100: 4000} // by batch size: more than the server admits at once
	var all []*trial
	for _, shape := range []load.Options{singles(source), batches(source)} {
		b.measure(&f.System, shape, 0.2)
		s := samples{}
		for range b.Runs {
			peak := b.measure(&f.System, shape, 0.5)
			flood := shape
			flood.Conns, flood.Rate = conns[shape.Batch], 3*peak.rate()
			t := b.measure(&f.System, flood, 1)
			all = append(all, peak, t)
			s.add("conns", float64(flood.Conns))
			s.add("peak", peak.rate())
			s.add("sent", float64(t.Acked+t.Refused+t.Failed)/t.Elapsed.Seconds())
			s.add("stored", t.rate())
			s.add("refused", float64(t.Refused)/t.Elapsed.Seconds())
			s.add("failed", float64(t.Failed)/t.Elapsed.Seconds())
			s.add("p99", t.Latency.Millis(0.99))
			s.add("memory", t.peakMB)
		}
		name := fmt.Sprint(shape.Batch, " a request")
		table.Add(name, s.medians("conns", "peak", "sent", "stored", "refused", "failed", "p99", "memory")...)
		b.Compare(name+": stored against the peak", s.median("stored"), s.median("peak"), report.AtLeast(0.8))
		b.Check(name+": memory, MB", highest(s["memory"]...), report.AtMost(fullLoadMB))
	}
	b.Check("Acknowledged but not read back once", b.verify(&f.System, all...), report.AtMost(0))
}
