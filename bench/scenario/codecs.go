package scenario

import (
	"time"

	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/traffic"
	"footfall/logstore"
)

func codecs(b *bench) {
	table := b.Table("100 events a request", "Written, events a second", "Read plain, events a second", "Bytes an event", "Ratio")
	source := b.live()
	servers, s := map[string]*system.Footfall{}, samples{}
	for _, codec := range logstore.Codecs() {
		servers[string(codec)] = b.Serve(b.ctx, noAnalytics, "--compression", string(codec))
		b.fill(servers[string(codec)], source, b.Events/10)
	}
	for range b.Runs {
		for name, f := range servers {
			s.add(name, b.measure(&f.System, batches(source), 1.0/3).rate())
		}
	}
	for _, codec := range logstore.Codecs() {
		f := servers[string(codec)]
		stored, plain := b.sizes(f)
		table.Add(string(codec), s.median(string(codec)), b.readRate(b.partitionReader(f, countLines)), stored, plain/stored)
	}

	// Times that advance as a site's do compress worse than those of a burst.
	span := time.Duration(b.Events/traffic.DefaultRate) * time.Second
	g := b.generator(traffic.Options{Start: time.Now().Add(-2*span - time.Hour)})
	f := b.Serve(b.ctx, noAnalytics)
	b.fill(f, func(dst []byte, _ time.Time) []byte { return g.Append(dst) }, b.Events)
	stored, plain := b.sizes(f)
	b.Compare("Plain against stored bytes an event, a day's traffic at full speed", plain, stored, report.AtLeast(8))
}

// sizes gives the bytes an event in segments and indexes, and as read back.
func (b *bench) sizes(f *system.Footfall) (stored, plain float64) {
	f.Seal(b.ctx)
	var events float64
	f.Replay(b.ctx, eachLine(func(line []byte) { events, plain = events+1, plain+float64(len(line)) }))
	return f.Stored() / events, plain / events
}
