package scenario

import (
	"fmt"
	"math"

	"footfall/bench/load"
	"footfall/bench/report"
)

func groups(b *bench) {
	table := b.Table("15 groups following", "Events a second", "p99 reply, ms", "p50 receipt, ms", "p99 receipt, ms", "Server CPU, %", "Load CPU, %")
	for _, batch := range []int{1, 100} {
		b.follow(table, batch)
	}
}

func (b *bench) follow(table *report.Table, batch int) {
	const rate = 10_000
	name := fmt.Sprint(batch, " a request")
	f := b.Serve(b.ctx)
	fs, source := b.followInGroups(f), b.live()
	shape := func(share float64) load.Options {
		options := paced(source, rate, b.duration(share))
		options.Batch = batch
		return options
	}
	want := groupCount * b.send(&f.System, shape(0.3)).Acked
	fs.catchUp(want)

	s := samples{}
	for range b.Runs {
		used := b.meter(f)
		result := b.send(&f.System, shape(1))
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

	table.Add(name, s.medians("rate", "reply", "p50", "p99", "cpu", "own")...)
	b.Check(name+": p99 from sending to receipt, ms", s.median("p99"), report.AtMost(50))
	b.Compare(name+": events a second sent", s.median("rate"), rate, report.AtLeast(0.98))
	b.Check(name+": deliveries missing or extra", math.Abs(float64(int64(want)-fs.events.Load())), report.AtMost(0))
}
