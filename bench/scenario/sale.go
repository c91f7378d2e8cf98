package scenario

import (
	"fmt"
	"log"
	"math"
	"time"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/internal/traffic"
)

func sale(b *bench) {
	f := b.Serve(b.ctx)
	warehouse := b.TempDir()
	exporter := f.Export(b.ctx, "--to", warehouse, "--format", "parquet", "--follow")
	fs := b.followInGroups(f)

	table := b.Table("One event a request on 5,000 connections that come and go", "Events a second",
		"p50 reply, ms", "p99 reply, ms", "Longest reply, ms", "p99 lag, ms", "Longest lag, ms", "Server CPU, %", "Load CPU, %", "Peak memory, MB")
	var trials []*trial
	var acked, errors int
	var p99, lag float64
	phase := func(name string, rate float64, d time.Duration) {
		options := paced(b.generator(traffic.Options{Rate: rate}).AppendAt, rate, d)
		options.Conns, options.Churn, options.Track = 5000, 12, true
		used := b.meter(f)
		result := must.Get(load.Run(b.ctx, f.Target, options))
		server, own := used()
		trials = append(trials, &trial{Result: result})
		acked, errors = acked+result.Acked, errors+result.Refused+result.Failed+result.Unsent
		delays := fs.catchUp(groupCount * acked)
		p99, lag = max(p99, result.Latency.Millis(0.99)), max(lag, delays.Millis(1))
		if err := result.Err(); err != nil {
			log.Print(name, ": ", err)
		}
		table.Add(name, append(append([]float64{result.Rate()}, latencyRow(&result.Latency)...),
			delays.Millis(0.99), delays.Millis(1), server, own, b.usage(f).PeakMB)...)
	}
	phase("before", traffic.DefaultRate, b.Long/60)
	phase("the sale", b.SaleRate, b.Long)
	fs.stop()

	b.Check("Events refused, failed or not sent in time", float64(errors), report.AtMost(0))
	b.Check("p99 reply, ms", p99, report.AtMost(25))
	b.Check("Longest lag of a group, ms", lag, report.AtMost(2000))
	b.Check("Deliveries missing or extra", math.Abs(float64(int64(groupCount*acked)-fs.events.Load())), report.AtMost(0))
	b.Check("Acknowledged but not read back once", b.verify(&f.System, trials...), report.AtMost(0))

	// A last run exports what the stopped one had not yet committed.
	must.Do(exporter.Stop())
	must.Get(f.Export(b.ctx, "--to", warehouse, "--format", "parquet").Wait())
	if b.wants("duckdb") {
		b.Check("Parquet rows missing or extra", math.Abs(b.parquetRows(warehouse)-float64(acked)), report.AtMost(0))
	}
}

func (b *bench) parquetRows(warehouse string) float64 {
	rows, _ := b.DuckDB(b.ctx, fmt.Sprintf("SELECT count(*) FROM read_parquet(%s)", quote(warehouse+"/events/**/*.parquet")))
	return rows
}
