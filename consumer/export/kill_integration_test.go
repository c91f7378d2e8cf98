//go:build integration

package export

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"

	"footfall/event"
	"footfall/event/jsonscan"
	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

// eventCount is the size of the kill test and of the benchmarks.
func eventCount(t testing.TB, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("FOOTFALL_EXPORT_EVENTS"), strconv.Itoa(otherwise)))
	check(t, err)
	return n
}

func send(server *harness.Server, source *traffic.Generator, n int) {
	for ; n > 0; n -= 5000 {
		server.Send(string(source.Lines(min(n, 5000))))
	}
}

func twentyKills(t *testing.T, database string) {
	const kills = 20
	step := eventCount(t, 40_000) / kills
	server, dir := harness.Start(t), t.TempDir()
	lake := filepath.Join(dir, "parquet")
	source, random := traffic.New(traffic.Options{Seed: 1, Rate: 200}), rand.New(rand.NewPCG(1, 2))

	// The first step runs undisturbed. Its duration is the range of the later kills' moments.
	var usual time.Duration
	interrupted := 0
	for round := range kills + 1 {
		if round < kills {
			send(server, source, step)
		}
		var exporters []*exec.Cmd
		began := time.Now()
		for _, to := range []string{lake, lake, database, database} {
			exporters = append(exporters, server.Command("export", "--to", to))
			check(t, exporters[len(exporters)-1].Start())
		}
		if round > 0 {
			<-time.After(time.Duration(random.Int64N(int64(usual))))
			server.Kill()
			<-time.After(time.Duration(random.Int64N(int64(usual / 10))))
		}
		for _, exporter := range exporters {
			if round > 0 {
				check(t, exporter.Process.Kill())
			}
			if err := exporter.Wait(); round == 0 {
				check(t, err)
			} else if err != nil {
				interrupted++
			}
		}
		if round == 0 {
			usual = time.Since(began)
		} else {
			server.Restart()
		}
	}
	if t.Logf("%d exporters were cut short", interrupted); interrupted < kills {
		t.Error("too few to prove anything")
	}
	server.Run("export", "--to", lake)
	server.Run("export", "--to", database)

	logPath := filepath.Join(dir, "log.ndjson.zst")
	want := dumpLog(t, server, logPath)
	if got := digestPostgres(t, database); got != want || got.rows != kills*step {
		t.Errorf("PostgreSQL has %+v, and the log %+v", got, want)
	}
	wantIDs(t, sql(t, database, "SELECT count(DISTINCT id)::text FROM events"), []string{strconv.Itoa(kills * step)})
	checkFiles(t, lake, "parquet", logPath, kills*step)
}

func TestIntegrationTextFormatsEqualTheLog(t *testing.T) {
	t.Parallel()
	server, dir := harness.Start(t), t.TempDir()
	send(server, traffic.New(traffic.Options{Seed: 2, Rate: 200}), 5000)
	logPath := filepath.Join(dir, "log.ndjson.zst")
	dumpLog(t, server, logPath)
	for _, format := range []string{"csv", "ndjson"} {
		server.Run("export", "--to", filepath.Join(dir, format), "--format", format)
		checkFiles(t, filepath.Join(dir, format), format, logPath, 5000)
	}
}

func duckDBColumns() string {
	types := map[string]string{}
	for _, column := range event.Events.Columns() {
		types[column.Name] = map[event.Kind]string{
			event.Text: "VARCHAR", event.Integer: "BIGINT", event.Timestamp: "TIMESTAMPTZ", event.Object: "JSON",
		}[column.Kind]
	}
	text, _ := json.Marshal(types)
	return string(text)
}

func checkFiles(t *testing.T, folder, format, logPath string, events int) {
	t.Helper()
	var digests map[string]struct {
		Rows, IDs int
		Hash      string
	}
	check(t, json.Unmarshal([]byte(python(t, t.TempDir(), "", "check.py", folder, format, logPath, duckDBColumns())), &digests))
	t.Log(format, digests)
	for reader, got := range digests {
		if got != digests["log"] || got.Rows != events || got.IDs != events || len(digests) < 2 {
			t.Errorf("%s finds %+v in %s, and the log has %+v", reader, got, format, digests["log"])
		}
	}
}

// digest sums up events whatever their order, and that of the keys in their props.
type digest struct {
	rows int
	sum  uint64
}

func (d *digest) add(t *testing.T, line []byte) {
	var e event.Event
	check(t, event.Events.Decode(line, &e))
	if e.Props != "" {
		var props any
		decoder := json.NewDecoder(bytes.NewReader([]byte(e.Props)))
		decoder.UseNumber()
		check(t, decoder.Decode(&props))
		sorted, _ := json.Marshal(props)
		e.Props = string(sorted)
	}
	d.rows++
	d.sum += crc64.Checksum(event.Events.Append(make([]byte, 0, len(line)), &e), crc64.MakeTable(crc64.ECMA))
}

func dumpLog(t *testing.T, server *harness.Server, path string) (d digest) {
	file, err := os.Create(path)
	check(t, err)
	out, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	check(t, err)
	for line := range server.Lines() {
		d.add(t, line)
		_, _ = out.Write(line)
	}
	check(t, errors.Join(out.Close(), file.Close()))
	return d
}

func digestPostgres(t *testing.T, url string) (d digest) {
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), "SELECT * FROM events")
	var line []byte
	for rows.Next() {
		values, err := rows.Values()
		check(t, err)
		line = append(line[:0], `{"":0`...)
		for i, value := range values {
			if value == nil {
				continue
			}
			line = append(jsonscan.AppendString(append(line, ','), rows.FieldDescriptions()[i].Name), ':')
			switch value := value.(type) {
			case string:
				line = jsonscan.AppendString(line, value)
			case int64:
				line = strconv.AppendInt(line, value, 10)
			case time.Time:
				line = fmt.Appendf(line, "%q", value.UTC().Format(time.RFC3339Nano))
			default: // jsonb, whose text keeps every digit
				line = append(line, rows.RawValues()[i]...)
			}
		}
		d.add(t, append(line, '}'))
	}
	check(t, rows.Err())
	return d
}
