package logtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"footfall/logstore"
)

// Record returns an event with an id, which is also its duplicate key, received now.
func Record(topic, key, id string) logstore.Record { return RecordAt(topic, key, id, time.Now(), "") }

// RecordAt is Record with a time of receipt and some text, which must need no escaping.
func RecordAt(topic, key, id string, received time.Time, text string) logstore.Record {
	sum := sha256.Sum256([]byte(id))
	return logstore.Record{
		Topic: topic, Key: key, DupKey: logstore.DupKey(sum[:]),
		ClaimedMs: received.UnixMilli(), ReceivedMs: received.UnixMilli(),
		Value: fmt.Appendf(nil, `{"id":%q,"received_at":%q,"text":"%s"}`,
			id, received.UTC().Format("2006-01-02T15:04:05.000Z"), text),
	}
}

// Records returns the events prefix0, prefix1 and so on under one key.
func Records(topic, key, prefix string, count int) []logstore.Record {
	records := make([]logstore.Record, count)
	for i := range records {
		records[i] = Record(topic, key, fmt.Sprint(prefix, i))
	}
	return records
}

// Line is what the tests look at in a stored line.
type Line struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
	ID        string `json:"id"`
}

// Parse decodes NDJSON.
func Parse(t testing.TB, ndjson []byte) []Line {
	t.Helper()
	var lines []Line
	for text := range bytes.Lines(ndjson) {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil || !bytes.HasSuffix(text, []byte("}\n")) {
			t.Fatalf("not a line of JSON: %q: %v", text, err)
		}
		lines = append(lines, line)
	}
	return lines
}

// ReadAll reads a span to its end, and returns where that is.
func ReadAll(t testing.TB, log logstore.Reader, span logstore.Span) ([]Line, logstore.Position) {
	t.Helper()
	var all []Line
	for {
		chunk, err := log.Read(t.Context(), span, nil)
		Must(t, err)
		lines := Parse(t, chunk.Lines)
		if len(lines) != chunk.Count || span.Limit > 0 && chunk.Count > span.Limit {
			t.Fatalf("%d lines with count %d and limit %d", len(lines), chunk.Count, span.Limit)
		}
		if all = append(all, lines...); chunk.Next.Offset == span.From.Offset {
			return all, chunk.Next
		}
		span.From = chunk.Next
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition that background work brings about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ticker, deadline := time.NewTicker(20*time.Millisecond), time.After(time.Minute)
	defer ticker.Stop()
	for !holds() {
		select {
		case <-ticker.C:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
