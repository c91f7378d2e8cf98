package scenario

import (
	"math"

	"footfall/bench/report"
)

func groups(b *bench) {
	const rate = 10_000
	f := b.Serve(b.ctx)
	fs, source := b.followInGroups(f), b.live()
	want := groupCount * b.send(&f.System, paced(source, rate, b.duration(0.3))).Acked
	fs.catchUp(want)

	s := samples{}
	for range b.Runs {
		used := b.meter(f)
		result := b.send(&f.System, paced(source, rate, b.duration(1)))
		server, own := used()
		s.add("cpu", server)
		s.add("own", own)
		want += groupCount * result.Acked
		delays := fs.catchUp(want)
		s.add("rate", result.Rate())
		s.add("reply", result.Latency.Millis(0.99))
		s.add("p50", delays.Millis(0.5))
		s.add("p99", delays.Millis(0.99))
	}
	fs.stop()

	b.Table("15 groups following", "Events a second", "p99 reply, ms", "p50 receipt, ms", "p99 receipt, ms", "Server CPU, %", "Load CPU, %").
		Add(f.Name, s.medians("rate", "reply", "p50", "p99", "cpu", "own")...)
	b.Check("p99 from sending to receipt, ms", s.median("p99"), report.AtMost(50))
	b.Compare("Events a second sent", s.median("rate"), rate, report.AtLeast(0.98))
	b.Check("Deliveries missing or extra", math.Abs(float64(int64(want)-fs.events.Load())), report.AtMost(0))
}
