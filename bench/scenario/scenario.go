// Package scenario holds the measurements, one a file, and what they share.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/bench/report"
	"footfall/bench/system"
)

// Options are the flags that scenarios read.
type Options struct {
	Seconds              float64
	Runs                 int
	Seed                 uint64
	Events               int
	Small, Large, Window int
	Long                 time.Duration
	SaleRate             float64
	Workers              int
	Peers                *regexp.Regexp
}

// Validate refuses options with which a run would never end or measure nothing.
func (o Options) Validate() error {
	if min(o.Seconds, o.SaleRate, o.Long.Seconds()) < 0.1 || min(o.Runs, o.Workers) < 1 {
		return errors.New("give -seconds, -long and -sale-rate at least 0.1, and -runs and -workers at least 1")
	}
	if min(o.Events, o.Small, o.Window) < 10_000 || o.Large <= o.Small {
		return errors.New("give -events, -small and -window at least 10000, and -large more than -small")
	}
	return nil
}

// Scenario is one named measurement.
type Scenario struct {
	Name, About string
	Long        bool // run only when named

	run func(*bench)
}

// All lists the scenarios in the order in which they run.
func All() []Scenario {
	return []Scenario{
		{"ingest", "one and 100 events a request, beside every peer", false, ingest},
		{"protocols", "the batches of Segment, RudderStack and Snowplow beside native ones", false, protocols},
		{"latency", "from sending to a waiting reader, on a quiet server", false, latency},
		{"codecs", "size and speed of each compression", false, codecs},
		{"reads", "a backlog read raw, compressed, plain and by a group, beside peers", false, reads},
		{"topics", "500 active topics beside five", false, topics},
		{"pagecache", "tail reads after a restart and during a backfill", false, pageCache},
		{"groups", "15 groups follow 10,000 events a second", false, groups},
		{"idle", "an empty server, then 10,000 waiting long-polls", false, idle},
		{"overload", "three times the load that the server can take", false, overload},
		{"export", "Parquet beside DuckDB, PostgreSQL beside a bare COPY", false, export},
		{"tier", "tail reads during a backfill from the tier", false, tier},
		{"kafka", "the gateway on Kafka beside the thin bridge; reply latency of both ack modes", false, onKafka},
		{"routes", "every other route and command, on a small server and a large one", false, routes},
		{"memory", "full load with the deduplication window full", true, memory},
		{"scale", "appends, seeks, memory and restart at 20 and 100 million events", true, scale},
		{"bytes", "size on disk at 280 and 8,400 events a second, beside Kafka", true, storedBytes},
		{"sale", "ten minutes of a sale, with 15 groups and an export", true, sale},
	}
}

// Choose finds the named scenarios. With no names it gives the short ones.
func Choose(names []string) ([]Scenario, error) {
	all := All()
	if len(names) == 0 {
		return slices.DeleteFunc(all, func(s Scenario) bool { return s.Long }), nil
	}
	var chosen []Scenario
	for _, name := range names {
		i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("no scenario is called %q: -help lists them, and flags go first", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// bench is one run of one scenario.
type bench struct {
	Options
	*system.Rig
	*report.Report

	ctx     context.Context
	sources uint64 // generators made so far
}

// Run measures. A failure is in the report, with the figures taken before it.
func (s Scenario) Run(ctx context.Context, rig *system.Rig, options Options) *report.Report {
	defer rig.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := &bench{Options: options, Rig: rig, Report: &report.Report{Scenario: s.Name}, ctx: ctx}
	start := time.Now()
	if err := must.Catch(func() { s.run(b) }); err != nil {
		b.Error = err.Error()
	}
	b.Took = report.Number(time.Since(start).Seconds())
	return b.Report
}

// duration is the given share of the length of a run.
func (b *bench) duration(share float64) time.Duration {
	return time.Duration(share * b.Seconds * float64(time.Second))
}

func (b *bench) wants(peer string) bool { return b.Peers.MatchString(peer) }

// samples collects figures by name over the runs.
type samples map[string][]float64

func (s samples) add(name string, figure float64) { s[name] = append(s[name], figure) }

// median is NaN for a figure that was never taken.
func (s samples) median(name string) float64 { return report.Median(s[name]) }

// medians gives a row of a table.
func (s samples) medians(names ...string) []float64 {
	row := make([]float64, len(names))
	for i, name := range names {
		row[i] = s.median(name)
	}
	return row
}

// highest is the best median among those taken, else NaN.
func highest(medians ...float64) float64 {
	slices.Sort(medians) // puts NaN first
	return medians[len(medians)-1]
}

func (b *bench) usage(f *system.Footfall) proc.Usage { return must.Get(f.Procs.Usage()) }

// meter returns a function that gives the share of a core, in percent, that the
// server and the benchmark itself have used since. Where the second is near 100,
// the figures beside it are the benchmark's limit and not the server's.
func (b *bench) meter(f *system.Footfall) func() (server, own float64) {
	ownCPU := func() time.Duration { return must.Get(proc.Group{os.Getpid()}.Usage()).CPU }
	start, serverBefore, ownBefore := time.Now(), b.usage(f).CPU, ownCPU()
	return func() (server, own float64) {
		percent := 100 / float64(time.Since(start))
		return float64(b.usage(f).CPU-serverBefore) * percent, float64(ownCPU()-ownBefore) * percent
	}
}

// quiet waits until the server has done its background work.
func (b *bench) quiet(f *system.Footfall) proc.Usage { return must.Get(f.Procs.Settle(b.ctx)) }
