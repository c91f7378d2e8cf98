package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"footfall/event"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

// testLog is a real log that remembers the ids it was given.
type testLog struct {
	*disk.Log
	t   testing.TB
	ids []string
	now time.Time
}

func newLog(t testing.TB) *testLog {
	return &testLog{Log: disktest.Open(t, disk.Options{}), t: t, now: time.Date(2026, 3, 1, 23, 59, 50, 0, time.UTC)}
}

// put appends one event for each run of JSON members, a step of time apart.
func (l *testLog) put(topic string, step time.Duration, members ...string) {
	l.t.Helper()
	if _, err := l.Topic(l.t.Context(), topic); err != nil {
		check(l.t, l.CreateTopics(l.t.Context(), logstore.TopicConfig{Partitions: 2}, topic))
	}
	var records []logstore.Record
	for _, m := range members {
		id := fmt.Sprintf("e%06d", len(l.ids))
		if l.now = l.now.Add(step); event.IsActivity(topic) {
			l.ids = append(l.ids, id)
		}
		value := fmt.Sprintf(`{"id":%q,"received_at":%q,%s}`, id, l.now.Format(event.TimeLayout), m)
		records = append(records, logstore.Record{Topic: topic, Key: id, ReceivedMs: l.now.UnixMilli(), Value: []byte(value)})
	}
	check(l.t, l.Append(l.t.Context(), records))
}

func (l *testLog) add(topic string, n int) {
	l.t.Helper()
	l.put(topic, time.Second, slices.Repeat([]string{`"type":"t"`}, n)...)
}

// awkward is what has blocked other exporters.
var awkward = []string{
	`"title":"nul \u0000 here","props":{"a\u0000":"b\u0000","literal":"\\u0000"}`,
	`"props":{"huge":1e999999,"tiny":-1E-999999,"exact":18446744073709551615,"long":` + strings.Repeat("9", 140_000) + `}`,
	`"time":"0001-01-01T00:00:00.001Z","client_time":"9999-12-31T23:59:59.999Z","engaged_ms":9223372036854775807`,
	`"time":"0000-01-01T00:00:00.000Z","props":{"v":1}`,
	`"props":{"v":"one"}`,
	`"props":{"v":[{"deep":null}]}`,
	`"title":"half \ud83d pair","props":{"half":"\ud83d","whole":"\ud83d\ude00"}`,
	`"title":"bad ` + "\xff" + ` byte","props":{"bad":"` + "\xc3" + `"}`,
	`"title":"=1+1","url":"line\nbreak, \"quote\"","user_id":"@me","term":"\\."`,
	`"time":"yesterday","engaged_ms":1e99,"title":7,"from_the_future":{"x":1}`,
}

// exported reads every file under events/, as a warehouse would, with values as text.
func exported(t testing.TB, dir string) (rows []map[string]string) {
	t.Helper()
	for _, path := range dataFiles(t, filepath.Join(dir, "events")) {
		rows = append(rows, readFile(t, path)...)
	}
	slices.SortFunc(rows, func(a, b map[string]string) int { return strings.Compare(a["id"], b["id"]) })
	return rows
}

func dataFiles(t testing.TB, dir string) (paths []string) {
	t.Helper()
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}); !os.IsNotExist(err) {
		check(t, err)
	}
	return paths
}

func readFile(t testing.TB, path string) (rows []map[string]string) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	set := func(row int, name, value string) {
		if row == len(rows) {
			rows = append(rows, map[string]string{})
		}
		rows[row][name] = value
	}
	switch filepath.Ext(path) {
	case ".csv":
		records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		check(t, err)
		for i, record := range records[1:] {
			for j, value := range record {
				set(i, records[0][j], value)
			}
		}
	case ".ndjson":
		for i, line := range slices.Collect(bytes.Lines(data)) {
			var fields map[string]json.RawMessage
			check(t, json.Unmarshal(line, &fields))
			for name, raw := range fields {
				value := string(raw)
				_ = json.Unmarshal(raw, &value)
				set(i, name, value)
			}
		}
	default:
		reader := parquet.NewReader(bytes.NewReader(data))
		for i := range int(reader.NumRows()) {
			row := make([]parquet.Row, 1)
			if n, err := reader.ReadRows(row); n != 1 {
				t.Fatal(err)
			}
			for j, field := range reader.Schema().Fields() {
				if !row[0][j].IsNull() {
					set(i, field.Name(), strings.Clone(row[0][j].String()))
				}
			}
		}
	}
	return rows
}

func idsIn(t testing.TB, dir string) (ids []string) {
	t.Helper()
	for _, row := range exported(t, dir) {
		ids = append(ids, row["id"])
	}
	return ids
}

func wantIDs(t testing.TB, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%d ids were exported, want %d:\n%.300v\n%.300v", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func manifests(t testing.TB, dir string) (all []manifest) {
	t.Helper()
	for _, path := range dataFiles(t, filepath.Join(dir, "manifests")) {
		data, err := os.ReadFile(path)
		check(t, err)
		var m manifest
		check(t, json.Unmarshal(data, &m))
		all = append(all, m)
	}
	return all
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
