package scenario

import (
	"log"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
)

// entrant is a system in the ingest comparison, with its trials by batch size.
type entrant struct {
	*system.System
	key      string
	footfall *system.Footfall // nil for peers

	trials       map[int][]*trial
	acked        int // warm-ups included
	bytesAnEvent float64
}

func ingest(b *bench) {
	entrants := b.entrants()
	source := b.live()
	shapes := []load.Options{singles(source), batches(source)}
	garbage := samples{}
	for _, shape := range shapes {
		for run := range b.Runs {
			for _, e := range entrants {
				if e.Replay == nil && shape.Batch > 1 {
					continue // a ceiling that skips the body bounds nothing here
				}
				e.signal(unix.SIGCONT)
				if run == 0 {
					b.warmUp(e, shape)
				}
				t := b.measureGarbage(e, shape, garbage)
				e.signal(unix.SIGSTOP)
				log.Printf("%s, %d a request: %.0f a second %s", e.Name, shape.Batch, t.rate(), t.Problem)
				e.acked += t.Acked
				e.trials[shape.Batch] = append(e.trials[shape.Batch], t)
			}
		}
	}

	var lost float64
	for _, e := range entrants {
		e.signal(unix.SIGCONT)
		if missing := b.verify(e.System, slices.Concat(e.trials[1], e.trials[100])...); e.footfall != nil {
			lost += missing
			e.footfall.Seal(b.ctx)
		}
		e.bytesAnEvent = math.NaN()
		if e.Stored != nil {
			e.bytesAnEvent = e.Stored() / float64(e.acked)
		}
	}
	one := b.ingestTable("One event a request, 256 connections", entrants, 1)
	hundred := b.ingestTable("100 events a request, 32 connections", entrants, 100)

	table := b.Table("Footfall's garbage", "Allocations an event", "Allocated bytes an event", "GC pauses, ms a second", "Longest GC pause, ms")
	for _, e := range entrants[:2] {
		for _, shape := range shapes {
			row := garbageRow(e, shape)
			table.Add(row, garbage.medians(row+"objects", row+"bytes", row+"paused", row+"longest")...)
		}
	}

	unsynced, synced := []string{"nats", "kafka", "victorialogs"}, []string{"nats-sync", "kafka-sync"}
	all := slices.Concat(unsynced, synced)
	against := func(what string, rates samples, target report.Target, peers ...string) {
		b.Compare(what, rates.median("footfall"), highest(rates.medians(peers...)...), target)
	}
	against("One: the fastest peer that does not sync", one, report.AtLeast(1.25), unsynced...)
	against("One: the fastest peer that syncs", one, report.AtLeast(5), synced...)
	against("One: the empty handler", one, report.AtLeast(0.45), "empty")
	against("One: the fastest of all", one, report.AtLeast(2).Goal(), all...)
	against("100: NATS's default", hundred, report.AtLeast(2), "nats")
	against("100: VictoriaLogs", hundred, report.AtLeast(2), "victorialogs")
	against("100: Kafka's default", hundred, report.AtLeast(1), "kafka")
	against("100: the fastest of all", hundred, report.AtLeast(2).Goal(), all...)
	b.Compare("One: with analytics against without", one.median("default"), one.median("footfall"), report.AtLeast(0.6))
	b.Compare("100: with analytics against without", hundred.median("default"), hundred.median("footfall"), report.AtLeast(0.6))
	b.Compare("One, default settings: the empty handler", one.median("default"), one.median("empty"), report.AtLeast(0.35))
	b.Compare("100, default settings: NATS's default", hundred.median("default"), hundred.median("nats"), report.AtLeast(1.5))
	b.Check("Acknowledged by Footfall but not read back once", lost, report.AtMost(0))
}

// entrants starts the two Footfalls and then the peers, all frozen.
func (b *bench) entrants() (entrants []*entrant) {
	enter := func(key string, s *system.System, f *system.Footfall) {
		e := &entrant{System: s, key: key, footfall: f, trials: map[int][]*trial{}}
		e.signal(unix.SIGSTOP)
		entrants = append(entrants, e)
	}
	bare, full := b.Serve(b.ctx, noAnalytics), b.Serve(b.ctx)
	enter("footfall", &bare.System, bare)
	enter("default", &full.System, full)
	peer := func(key string, start func() *system.System) {
		if b.wants(key) {
			enter(key, start(), nil)
		}
	}
	peer("nginx", func() *system.System { return b.Nginx(b.ctx, b.TempDir()) })
	peer("empty", func() *system.System { return b.Empty(b.ctx) })
	peer("nats", func() *system.System { return &b.NATS(b.ctx, false).System })
	peer("nats-sync", func() *system.System { return &b.NATS(b.ctx, true).System })
	peer("kafka", func() *system.System { return &b.Kafka(b.ctx, false).System })
	peer("kafka-sync", func() *system.System { return &b.Kafka(b.ctx, true).System })
	peer("victorialogs", func() *system.System { return b.VictoriaLogs(b.ctx) })
	return entrants
}

func (e *entrant) isKafka() bool { return strings.HasPrefix(e.key, "kafka") }

// signal freezes or thaws. Work that a frozen system has put off by a timer
// falls into its own next run and not into another's. Kafka is left running,
// since it would take its broker for dead.
func (e *entrant) signal(signal unix.Signal) {
	if !e.isKafka() {
		must.Do(e.Procs.Signal(signal))
	}
}

// warmUp is brief, but a JVM on one core compiles for many seconds. It gets
// whole runs until two in a row are no faster.
func (b *bench) warmUp(e *entrant, shape load.Options) {
	if !e.isKafka() {
		e.acked += b.measure(e.System, shape, 0.2).Acked
		return
	}
	var best float64
	for run, flat := 0, 0; run < 4*b.Runs && flat < 2; run++ {
		t := b.measure(e.System, shape, 1)
		if flat++; t.rate() > 1.04*best {
			flat = 0
		}
		best, e.acked = max(best, t.rate()), e.acked+t.Acked
	}
}

func garbageRow(e *entrant, shape load.Options) string {
	return e.Name + ", " + report.Number(shape.Batch).String() + " a request"
}

// measureGarbage is measure that also notes what Footfall's Go runtime reports.
func (b *bench) measureGarbage(e *entrant, shape load.Options, garbage samples) *trial {
	if e.footfall == nil {
		return b.measure(e.System, shape, 1)
	}
	before := e.footfall.Metrics(b.ctx)
	t := b.measure(e.System, shape, 1)
	after := e.footfall.Metrics(b.ctx)
	row := garbageRow(e, shape)
	note := func(name, series string, base map[string]float64, scale float64) {
		value, ok := after[series]
		if !ok {
			value = math.NaN()
		}
		garbage.add(row+name, (value-base[series])*scale)
	}
	note("objects", "footfall_go_memstats_mallocs_total", before, 1/float64(t.Acked))
	note("bytes", "footfall_go_memstats_alloc_bytes_total", before, 1/float64(t.Acked))
	note("paused", "footfall_go_gc_duration_seconds_sum", before, 1000/t.Elapsed.Seconds())
	note("longest", `footfall_go_gc_duration_seconds{quantile="1"}`, nil, 1000)
	return t
}

// ingestTable reports one batch size and returns its rates by entrant.
func (b *bench) ingestTable(title string, entrants []*entrant, batch int) samples {
	table := b.Table(title, "Events a second", "Slowest run", "Fastest run", "p50, ms", "p99, ms",
		"CPU an event, µs", "Owed, ms", "Peak memory, MB", "Stored bytes an event", "Refused or failed", "Lost")
	byEntrant := samples{}
	for _, e := range entrants {
		if len(e.trials[batch]) == 0 {
			continue
		}
		s := samples{"rate": rates(e.trials[batch])}
		var refused, lost int
		for _, t := range e.trials[batch] {
			s.add("p50", t.Latency.Millis(0.5))
			s.add("p99", t.Latency.Millis(0.99))
			s.add("cpu", t.cpu.Seconds()*1e6/float64(t.Acked))
			s.add("owed", t.owed.Seconds()*1000)
			s.add("memory", t.peakMB)
			refused, lost = refused+t.Refused+t.Failed, lost+t.Acked-t.stored
		}
		table.Add(e.Name, slices.Concat(
			[]float64{s.median("rate"), slices.Min(s["rate"]), slices.Max(s["rate"])},
			s.medians("p50", "p99", "cpu", "owed", "memory"),
			[]float64{e.bytesAnEvent, float64(refused), float64(lost)})...)
		byEntrant[e.key] = s["rate"]
	}
	return byEntrant
}
