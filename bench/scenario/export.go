package scenario

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/event"
)

func export(b *bench) {
	f := b.Serve(b.ctx, noAnalytics)
	b.fill(f, b.live(), b.Events)
	f.Seal(b.ctx)
	events := float64(b.stored(f))

	const parquet, duck, postgres, bare = "Footfall to Parquet", "DuckDB to Parquet", "Footfall to PostgreSQL", "bare binary COPY"
	rates, peaks := samples{}, samples{}
	note := func(name string, rows, seconds float64) {
		if rows != events {
			must.Do(fmt.Errorf("%s: %.0f rows of %.0f", name, rows, events))
		}
		rates.add(name, rows/seconds)
	}
	run := func(name string, flags ...string) (seconds float64) {
		start := time.Now()
		peaks.add(name, must.Get(f.Export(b.ctx, flags...).Wait()))
		return time.Since(start).Seconds()
	}

	for range b.Runs {
		warehouse := b.TempDir()
		seconds := run(parquet, "--to", warehouse, "--format", "parquet")
		if !b.wants("duckdb") {
			note(parquet, events, seconds)
			continue
		}
		note(parquet, b.parquetRows(warehouse), seconds)
		rows, seconds := b.DuckDB(b.ctx, conversion(f, b.TempDir()))
		note(duck, rows, seconds)
	}

	if b.wants("postgres") {
		db, dump := b.Postgres(b.ctx), quote(filepath.Join(b.TempDir(), "rows"))
		rows := func() float64 {
			return must.Get(strconv.ParseFloat(strings.TrimSpace(db.SQL(b.ctx, "SELECT count(*) FROM events")), 64))
		}
		for i := range b.Runs {
			db.SQL(b.ctx, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public", "CHECKPOINT")
			seconds := run(postgres, "--to", db.URL)
			note(postgres, rows(), seconds)
			if i == 0 {
				db.SQL(b.ctx, `\copy events TO `+dump+" (FORMAT binary)")
			}
			db.SQL(b.ctx, "TRUNCATE events", "CHECKPOINT")
			start := time.Now()
			db.SQL(b.ctx, `\copy events FROM `+dump+" (FORMAT binary)")
			seconds = time.Since(start).Seconds()
			note(bare, rows(), seconds)
		}
	}

	table := b.Table(fmt.Sprint("Exporting ", report.Number(events), " events"), "Events a second", "Peak memory, MB")
	for _, name := range []string{parquet, duck, postgres, bare} {
		table.Add(name, rates.median(name), peaks.median(name))
	}
	b.Compare("Parquet against DuckDB", rates.median(parquet), rates.median(duck), report.AtLeast(1))
	b.Compare("PostgreSQL against a bare COPY", rates.median(postgres), rates.median(bare), report.AtLeast(0.8))
	b.Check("The exporter's memory, MB", highest(append(peaks[parquet], peaks[postgres]...)...), report.AtMost(300))
}

// conversion is DuckDB's statement for the same job. It is told the columns, so
// that it need not sample the files.
func conversion(f *system.Footfall, to string) string {
	types := map[event.Kind]string{event.Text: "VARCHAR", event.Integer: "BIGINT", event.Timestamp: "TIMESTAMP", event.Object: "JSON"}
	var columns []string
	for _, column := range event.Events.Columns() {
		columns = append(columns, quote(column.Name)+": "+quote(types[column.Kind]))
	}
	return fmt.Sprintf("COPY (FROM read_ndjson(%s, columns = {%s})) TO %s (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)",
		quote(f.Topics+"/[a-z]*/*/*.ndjson.zst"), strings.Join(columns, ", "), quote(to+"/events.parquet"))
}

// quote makes a string literal of SQL.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
