package ingest

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"testing"
	"time"
	"unicode/utf8"

	"footfall/enrich"
	"footfall/event"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

const chrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/152.0.0.0 Safari/537.36"

var (
	browser = Sender{Client: enrich.Client{Addr: netip.MustParseAddr("81.2.69.142")}, UserAgent: chrome}
	backend = Sender{Client: browser.Client, UserAgent: "curl/8.5.0", Origin: "https://admin.example", Backend: true}
	// noon is today's, since the log measures retention and duplicates by the real clock.
	noon = time.Now().UTC().Truncate(oneDay).Add(12 * time.Hour)
)

// fixture is an Ingester on a real log, with a clock that the test sets.
type fixture struct {
	*Ingester
	t     *testing.T
	log   logstore.Log
	clock time.Time
}

func setUp(t *testing.T, options Options) *fixture {
	return setUpOn(t, disktest.Open(t, disk.Options{Defaults: logstore.TopicConfig{Partitions: 1}}), options)
}

func setUpOn(t *testing.T, log logstore.Log, options Options) *fixture {
	f := &fixture{t: t, log: log, clock: noon}
	options.Now = func() time.Time { return f.clock }
	f.Ingester = newIngester(t, log, options)
	return f
}

func newIngester(t testing.TB, log logstore.Log, options Options) *Ingester {
	enricher, err := enrich.New(enrich.Options{})
	if err != nil {
		t.Fatal(err)
	}
	in, err := New(log, enricher, options)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func (f *fixture) send(body string, sender Sender) Result {
	f.t.Helper()
	borrowed := []byte(body)
	result, err := f.Native(f.t.Context(), borrowed, sender)
	if err != nil {
		f.t.Fatal(err)
	}
	clear(borrowed) // as a server that reuses its buffer would
	return result
}

// store sends an event of type e and returns it as stored.
func (f *fixture) store(body string, sender Sender) event.Event {
	f.t.Helper()
	if result := f.send(body, sender); result.Accepted != 1 {
		f.t.Fatalf("%s: %+v", body, result)
	}
	events := read(f, event.Events, "e")
	return events[len(events)-1]
}

func (f *fixture) lines(topic string) (lines []byte) {
	f.t.Helper()
	described, err := f.log.Topic(f.t.Context(), topic)
	if err != nil {
		f.t.Fatal(err)
	}
	for i, partition := range described.Partitions {
		for from := partition.Start; from.Offset < partition.End.Offset; {
			chunk, err := f.log.Read(f.t.Context(), logstore.Span{Topic: topic, Partition: i, From: from}, nil)
			if err != nil {
				f.t.Fatal(err)
			}
			lines, from = append(lines, chunk.Lines...), chunk.Next
		}
	}
	return lines
}

func read[T any](f *fixture, schema *event.Schema[T], topic string) (records []T) {
	f.t.Helper()
	for line := range bytes.Lines(f.lines(topic)) {
		var record T
		if err := schema.Decode(line, &record); err != nil || !json.Valid(line) || !utf8.Valid(line) {
			f.t.Fatalf("stored %q: %v", line, err)
		}
		records = append(records, record)
	}
	return records
}

func (f *fixture) topicNames() (names []string) {
	all, err := f.log.Topics(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	for _, topic := range all {
		names = append(names, topic.Name)
	}
	return names
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
