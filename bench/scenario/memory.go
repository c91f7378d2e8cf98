package scenario

import (
	"fmt"

	"footfall/bench/report"
)

// fullLoadMB is the memory that the server may use under any load.
const fullLoadMB = 512

func memory(b *bench) {
	const steps = 4
	f, source := b.Serve(b.ctx), b.live()
	table := b.Table("Default settings at full load", "Peak memory, MB")
	var peakMB float64
	for step := range steps {
		b.fill(f, source, b.Window/steps)
		peakMB = b.usage(f).PeakMB
		table.Add(fmt.Sprint(report.Number(b.Window/steps*(step+1)), " events"), peakMB)
	}
	last := b.measure(&f.System, singles(source), 1)
	table.Add("then one event a request", last.peakMB)
	b.Check("Peak memory, MB", max(peakMB, last.peakMB), report.AtMost(fullLoadMB))
}
