package scenario

import (
	"bytes"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/system"
	"footfall/internal/traffic"
)

// noAnalytics is for comparisons with peers, which compute no sessions or rollups.
const noAnalytics = "--analytics=false"

// generator returns new traffic whose visits already overlap as they would in
// the middle of a day.
func (b *bench) generator(options traffic.Options) *traffic.Generator {
	const opening = 5 * time.Minute
	b.sources++
	options.Seed = b.Seed<<16 + b.sources
	g := traffic.New(options)
	var line []byte
	for until := g.Time().Add(opening); g.Time().Before(until); {
		line = g.Append(line[:0])
	}
	return g
}

// live is a source of events that carry the time at which they are sent.
func (b *bench) live() load.Source { return b.generator(traffic.Options{}).AppendAt }

func singles(source load.Source) load.Options {
	return load.Options{Source: source, Batch: 1, Conns: 256}
}

func batches(source load.Source) load.Options {
	return load.Options{Source: source, Batch: 100, Conns: 32}
}

// paced is an open loop of single events.
func paced(source load.Source, rate float64, d time.Duration) load.Options {
	return load.Options{Source: source, Batch: 1, Conns: 512, Rate: rate, Duration: d}
}

// send runs a load that must be acknowledged in full.
func (b *bench) send(s *system.System, options load.Options) *load.Result {
	result := must.Get(load.Run(b.ctx, s.Target, options))
	must.Do(result.Err())
	return result
}

// fill adds n events at full speed.
func (b *bench) fill(f *system.Footfall, source load.Source, n int) {
	options := batches(source)
	options.Events = n
	b.send(&f.System, options)
}

// trial is one timed run with what it cost.
type trial struct {
	*load.Result
	owed   time.Duration // CPU time used after the last reply
	cpu    time.Duration // all CPU time
	peakMB float64
	stored int // acknowledged events that were read back; see verify
}

// rate counts only stored events, and charges the work that was left over.
func (t *trial) rate() float64 { return float64(t.stored) / (t.Elapsed + t.owed).Seconds() }

// measure runs a load for a share of the usual time, and waits until the system is quiet.
func (b *bench) measure(s *system.System, options load.Options, share float64) *trial {
	options.Duration, options.Track = b.duration(share), s.Replay != nil
	unix.Sync() // what an earlier run left unwritten must not slow this one
	must.Do(s.Procs.ResetPeak())
	before := must.Get(s.Procs.Usage())
	result := must.Get(load.Run(b.ctx, s.Target, options))
	stopped := must.Get(s.Procs.Usage())
	if s.Flush != nil {
		s.Flush(b.ctx)
	}
	quiet := must.Get(s.Procs.Settle(b.ctx))
	return &trial{Result: result, owed: quiet.CPU - stopped.CPU, cpu: quiet.CPU - before.CPU, peakMB: quiet.PeakMB, stored: result.Acked}
}

// verify reads the system back and lowers each trial's count to the events
// that are there exactly once. It returns how many are not.
func (b *bench) verify(s *system.System, trials ...*trial) (lost float64) {
	if s.Replay == nil {
		return 0
	}
	var ids []uint64
	s.Replay(b.ctx, eachLine(func(line []byte) { ids = append(ids, load.ID(line)) }))
	slices.Sort(ids)
	for _, t := range trials {
		slices.Sort(t.IDs)
		t.stored = countOnce(t.IDs, ids)
		lost += float64(t.Acked - t.stored)
	}
	return lost
}

// countOnce counts the wanted ids that are in all exactly once. Both are sorted.
func countOnce(wanted, all []uint64) (count int) {
	for _, id := range wanted {
		for len(all) > 0 && all[0] < id {
			all = all[1:]
		}
		if len(all) > 0 && all[0] == id && (len(all) == 1 || all[1] != id) {
			count++
		}
	}
	return count
}

func rates(trials []*trial) (all []float64) {
	for _, t := range trials {
		all = append(all, t.rate())
	}
	return all
}

// writer is a function as an io.Writer that never fails.
type writer func(p []byte)

func (w writer) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

// eachLine calls f with every whole line written. The line is only lent.
func eachLine(f func(line []byte)) io.Writer {
	var partial []byte
	return writer(func(p []byte) {
		for line := range bytes.Lines(p) {
			switch {
			case line[len(line)-1] != '\n':
				partial = append(partial, line...)
			case len(partial) > 0:
				f(append(partial, line...))
				partial = partial[:0]
			default:
				f(line)
			}
		}
	})
}
