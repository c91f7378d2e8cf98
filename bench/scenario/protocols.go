package scenario

import (
	"time"

	"footfall/bench/load"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/traffic/dialect"
)

func protocols(b *bench) {
	type side struct {
		name   string
		f      *system.Footfall
		shape  load.Options
		trials []*trial
	}
	sides := []*side{{name: "Native", f: b.Serve(b.ctx), shape: batches(b.live())}}
	for _, d := range dialect.All() {
		s := &side{name: d.Name, f: b.Serve(b.ctx), shape: batches(b.live())}
		s.f.Target.Path, s.shape.Source = d.Path, respelled(s.shape, d)
		sides = append(sides, s)
	}
	for range b.Runs {
		for _, s := range sides {
			s.trials = append(s.trials, b.measure(&s.f.System, s.shape, 1))
		}
	}

	table := b.Table("100 events a request", "Events a second", "CPU an event, µs")
	var missing float64
	for _, s := range sides {
		var acked, stored int64
		var cpu time.Duration
		for _, t := range s.trials {
			acked, cpu = acked+int64(t.Acked), cpu+t.cpu
		}
		// A rejected event gets a 200 too, so only the activity topics tell.
		for _, p := range s.f.Partitions(b.ctx) {
			stored += p.End - p.Start
		}
		missing += float64(max(acked-stored, stored-acked))
		rate := report.Median(rates(s.trials))
		table.Add(s.name, rate, float64(cpu.Microseconds())/float64(acked))
		if native := sides[0]; s != native {
			b.Compare(s.name+" against the native rate", rate, report.Median(rates(native.trials)), report.AtLeast(0.6))
		}
	}
	b.Check("Difference between events acknowledged and stored", missing, report.AtMost(0))
}

// respelled relies on the load asking for whole batches, one after another.
func respelled(native load.Options, d *dialect.Dialect) load.Source {
	var line []byte
	index := -1
	return func(dst []byte, at time.Time) []byte {
		line, index = native.Source(line[:0], at), (index+1)%native.Batch
		return d.Append(dst, line, at, index, native.Batch)
	}
}
