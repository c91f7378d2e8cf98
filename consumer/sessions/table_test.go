package sessions

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/consumer"
	"footfall/enrich"
	"footfall/event"
	"footfall/ingest"
	"footfall/internal/traffic"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func storedLine(offset int, e event.Event) []byte {
	return logstore.AppendLine(nil, logstore.LinePrefix("a", 0), int64(offset), event.Events.Append(nil, &e))
}

func tableOf(lines [][]byte) *table {
	t := newTable()
	for _, line := range lines {
		t.addBatch(consumer.Batch{Topic: "a", Chunk: logstore.Chunk{Lines: line}}, 1, 10_000)
	}
	return t
}

func (t *table) records() (records []string) {
	for r, v := range t.heads() {
		v.unpack(t.visits.at(r))
		records = append(records, fmt.Sprintf("%+v", t.record(v)))
	}
	slices.Sort(records)
	return records
}

func TestTheOrderOfEventsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "text") }
		lines := make([][]byte, rapid.IntRange(1, 30).Draw(t, "events"))
		seconds := make([]int64, len(lines))
		for i := range lines {
			seconds[i] = rapid.Int64Range(1, 100).Draw(t, "second")
			lines[i] = storedLine(i, event.Event{
				Type: pick("pageview", "click"), Time: time.Unix(seconds[i], 0), VisitorID: "v", UserID: pick("", "u", "w"),
				URL: pick("", "/a", "/a?b", strings.Repeat("/long", 40)), Source: fmt.Sprint(i), EngagedMs: int64(i),
			})
		}
		slices.Sort(seconds)
		visits := 1
		for i := 1; i < len(seconds); i++ {
			if seconds[i]-seconds[i-1] > 10 {
				visits++
			}
		}
		open := tableOf(rapid.Permutation(lines).Draw(t, "order"))
		if got, want := open.records(), tableOf(lines).records(); !slices.Equal(got, want) || len(got) != visits {
			t.Fatalf("want %d visits\n got %v\nwant %v", visits, got, want)
		}
		open.remove(open.due(&cut{IdleBeforeMs: 1}))
		if left := open.len() + open.pool.count + open.pool.used + open.visits.used + len(open.several); left > 0 {
			t.Fatalf("%d items are left in an empty table", left)
		}
	})
}

func TestVisitsShareTheirTexts(t *testing.T) {
	url := strings.Repeat("/long", 100)
	var lines [][]byte
	for i := range 1000 {
		lines = append(lines, storedLine(i, event.Event{SessionID: fmt.Sprint(i), URL: url, Source: "google", ReceivedAt: time.Unix(int64(1+i), 0)}))
	}
	open := tableOf(lines)
	if size := open.visits.liveBytes + open.pool.liveBytes; size > 64_000 {
		t.Errorf("1000 visits to one page hold %d bytes", size)
	}
	open.remove(open.due(&cut{IdleBeforeMs: 1000_000}))
	if got, want := open.records(), tableOf(lines[999:]).records(); !slices.Equal(got, want) {
		t.Errorf("the last visit is %v, want %v", got, want)
	}
}

func TestAPeakIsGivenBack(t *testing.T) {
	var lines [][]byte
	for i := range 30_000 {
		at := time.Unix(int64(1+100*i), 0)
		lines = append(lines, storedLine(i, event.Event{VisitorID: fmt.Sprint(i / 3), URL: fmt.Sprint("/", i), ReceivedAt: at}))
	}
	open := tableOf(lines)
	open.remove(open.due(&cut{IdleBeforeMs: 100_000 * (30_000 - 4)}))
	held := open.visits.heldBytes + open.pool.heldBytes + 8*(len(open.visits.slots)+len(open.pool.slots))
	if want := tableOf(lines[len(lines)-4:]).records(); !slices.Equal(open.records(), want) || held > 10*pageBytes {
		t.Errorf("%d bytes hold %v, want %v", held, open.records(), want)
	}
}

func FuzzAnIDIsPackedWhole(f *testing.F) {
	const id = "0198c0de-7e57-4abc-8def-0123456789ab"
	for _, seed := range []string{"", "7", "0012", id, strings.ToUpper(id), id[:35] + "g", id[24:], strings.Repeat("ab", 17)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if got := unpackID(packID(nil, id)); got != id {
			t.Errorf("%q came back as %q", id, got)
		}
	})
}

func TestThePoolHoldsWhatAMapWould(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 1)), pool{index: newIndex()}
	links, want := make([]ref, 5000), make([]string, 5000)
	for step := range 100_000 {
		i, n := random.IntN(len(links)), random.IntN(8000)
		if want[i] = strings.Repeat(fmt.Sprint(n, "/"), 1+n%7+n/7990*pageBytes/4); step/25_000%2 == 1 {
			want[i] = "" // it fills and drains twice
		}
		p.set(&links[i], []byte(want[i]))
		if step%5000 > 0 {
			continue
		}
		distinct := map[string]bool{"": true}
		for i, r := range links {
			if distinct[want[i]] = true; string(p.text(r)) != want[i] {
				t.Fatalf("step %d: %.40q became %.40q", step, want[i], p.text(r))
			}
		}
		if p.count != len(distinct)-1 || p.used != p.count {
			t.Fatalf("step %d: %d blobs in %d slots for %d texts", step, p.count, p.used, len(distinct)-1)
		}
	}
}

func newIngester(t testing.TB, log logstore.Log) *ingest.Ingester {
	enricher, err := enrich.New(enrich.Options{})
	check(t, err)
	ingester, err := ingest.New(log, enricher, ingest.Options{})
	check(t, err)
	return ingester
}

// BenchmarkEvent is the work for each event of a shop's traffic: 0.7 µs or less.
func BenchmarkEvent(b *testing.B) {
	log := disktest.Open(b, disk.Options{})
	ingester, generator := newIngester(b, log), traffic.New(traffic.Options{})
	const events = 100_000
	for range events / 1000 {
		_, err := ingester.Native(b.Context(), generator.Lines(1000), ingest.Sender{Backend: true})
		check(b, err)
	}
	var batches []consumer.Batch
	options := consumer.Options{Once: true, Limit: 200}
	check(b, consumer.Follow(b.Context(), log, options, func(_ context.Context, batch consumer.Batch) error {
		batch.Lines = slices.Clone(batch.Lines)
		batches = append(batches, batch)
		return nil
	}))
	var open *table
	for b.Loop() {
		open = newTable()
		for _, batch := range batches {
			open.addBatch(batch, 1, DefaultTimeout.Milliseconds())
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*events), "ns/event")
}
