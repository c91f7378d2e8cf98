package scenario

import (
	"footfall/bench/load"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/traffic"
)

func topics(b *bench) {
	type side struct {
		name   string
		f      *system.Footfall
		shape  load.Options
		trials []*trial
	}
	sides := []*side{
		{name: "5 topics", shape: batches(b.live())},
		{name: "500 topics", shape: batches(b.generator(traffic.Options{Variants: 100}).AppendAt)},
	}
	for _, s := range sides {
		s.f = b.Serve(b.ctx)
		// Enough to create every topic and to reach the bound on open batches.
		b.fill(s.f, s.shape.Source, b.Events/4)
		b.quiet(s.f)
	}
	for range b.Runs {
		for _, s := range sides {
			s.trials = append(s.trials, b.measure(&s.f.System, s.shape, 1))
		}
	}

	table := b.Table("100 events a request", "Partitions in use", "Events a second", "Peak memory, MB")
	var lost float64
	var rate, peakMB [2]float64
	for i, s := range sides {
		lost += b.verify(&s.f.System, s.trials...)
		rate[i] = report.Median(rates(s.trials))
		for _, t := range s.trials {
			peakMB[i] = max(peakMB[i], t.peakMB)
		}
		table.Add(s.name, float64(len(s.f.Partitions(b.ctx))), rate[i], peakMB[i])
	}
	b.Compare("Rate with 500 topics against five", rate[1], rate[0], report.AtLeast(0.7))
	b.Check("Memory with 500 topics, MB", peakMB[1], report.AtMost(fullLoadMB))
	b.Check("Acknowledged but not read back once", lost, report.AtMost(0))
}
