//go:build integration

package export

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"footfall/internal/e2e/harness"
	"footfall/internal/testparts"
	"footfall/internal/traffic"
)

// The benchmarks time the real command against a peer doing the same job:
//
//	go test -tags integration -run '^$' -bench . -benchtime 3x ./consumer/export
//
// The targets are x-duckdb of 1, x-copy of 0.8, and peak-MB under 300.

// sealedServer returns a server whose events all lie in segments.
func sealedServer(b *testing.B, variants int) (*harness.Server, int) {
	server, events := harness.Start(b, "--analytics=false"), eventCount(b, 1_000_000)
	send(server, traffic.New(traffic.Options{Seed: 1, Rate: 700, Variants: variants}), events)
	server.Stop()
	server.Restart()
	return server, events
}

// timeExport runs the command, and reports its peak memory where /proc tells it.
// The child's rusage would not do: it starts from this process's own peak.
func timeExport(b *testing.B, server *harness.Server, to string) time.Duration {
	cmd, began := server.Command("export", "--to", to), time.Now()
	check(b, cmd.Start())
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for peak := regexp.MustCompile(`VmHWM:\s*(\d+)`); ; {
		select {
		case err := <-exited:
			check(b, err)
			return time.Since(began)
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := peak.FindSubmatch(status); match != nil {
				kB, _ := strconv.ParseFloat(string(match[1]), 64)
				b.ReportMetric(kB/1000, "peak-MB")
			}
		}
	}
}

func BenchmarkParquet(b *testing.B) {
	for _, topics := range []int{5, 500} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			server, events := sealedServer(b, topics/5)
			convert := fmt.Sprintf(`COPY (SELECT *, received_at::DATE AS date FROM read_ndjson('%s/topics/[a-z]*/*/*.ndjson.zst', columns = %s))
				TO 'out' (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (topic, date))`, server.Dir, strings.ReplaceAll(duckDBColumns(), `"`, `'`))
			timeDuckDB := func(script string) time.Duration {
				began := time.Now()
				python(b, b.TempDir(), script, "query.py", "duckdb")
				return time.Since(began)
			}
			var ours, theirs time.Duration
			for b.Loop() {
				ours += timeExport(b, server, b.TempDir())
				theirs += timeDuckDB(convert) - timeDuckDB("SELECT 1") // less Python's start
			}
			b.ReportMetric(float64(events*b.N)/ours.Seconds(), "events/s")
			b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x-duckdb")
		})
	}
}

// The bare COPY loads the same rows from a file in the binary format, its fastest.
func BenchmarkPostgres(b *testing.B) {
	server, events := sealedServer(b, 1)
	database := testparts.Postgres(b)
	var ours, theirs time.Duration
	for b.Loop() {
		url := database.NewDatabase(b)
		sql(b, url, "CHECKPOINT")
		ours += timeExport(b, server, url)

		conn, err := pgx.Connect(b.Context(), url)
		check(b, err)
		path := filepath.Join(b.TempDir(), "rows")
		file, err := os.Create(path)
		check(b, err)
		_, err = conn.PgConn().CopyTo(b.Context(), file, "COPY events TO STDOUT (FORMAT binary)")
		check(b, err)
		_, err = file.Seek(0, 0)
		check(b, err)
		sql(b, url, "TRUNCATE events")
		sql(b, url, "CHECKPOINT")
		began := time.Now()
		_, err = conn.PgConn().CopyFrom(b.Context(), file, "COPY events FROM STDIN (FORMAT binary)")
		check(b, err)
		theirs += time.Since(began)
		check(b, conn.Close(b.Context()))
		check(b, file.Close())
		check(b, os.Remove(path))
		sql(b, url, "DROP TABLE events")
	}
	b.ReportMetric(float64(events*b.N)/ours.Seconds(), "events/s")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x-copy")
}
