package rollup

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/event"
	"footfall/event/jsonscan"
)

var noon = time.Date(2026, time.November, 27, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal(t failer, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Fatalf("%s: got %s, want %s", what, text, want)
	}
}

func (f *figures) see(events ...event.Event) {
	for _, e := range events {
		f.addEvent(string(event.AppendTopic(nil, e.Type)), string(event.Events.Append(nil, &e)))
	}
}

func (f *figures) closeVisit(id string, start time.Time, length time.Duration) {
	f.addVisit(string(event.Visits.Append(nil, &event.Visit{SessionID: id, StartedAt: start, EndedAt: start.Add(length)})))
}

func (f *figures) ask(t failer, period string, end time.Time) Report {
	report, err := f.report(Query{Period: period, End: end, Rows: 10})
	check(t, err)
	return report
}

func TestFiguresOfAFewEvents(t *testing.T) {
	f := newFigures("log")
	view := event.Event{Type: "pageview", Time: noon, VisitorID: "a", SessionID: "s", Host: "shop", Path: `/"é"`, Source: "google", Channel: "organic_search", Country: "IR", Device: "mobile"}
	bot, next := view, view
	bot.Device, bot.VisitorID = "bot", "crawler"
	next.Type, next.Path, next.Source, next.Channel, next.SessionID = "PageView", "/2", "", "internal", "t"
	f.see(view, bot, next,
		event.Event{Type: "engagement", Time: noon.Add(time.Minute), VisitorID: "a", SessionID: "t", EngagedMs: 9000},
		event.Event{Type: "order", Time: noon, UserID: "u", Title: `","device":"bot`, Props: `{"engaged_ms":5,"device":"bot"}`},
		event.Event{Type: "order", Time: noon.Add(-time.Millisecond)})

	r := f.ask(t, "30m", noon.Add(30*time.Minute))
	equal(t, "totals", []any{r.Totals.Visitors, r.Totals.Pageviews, r.Totals.Events, *r.Totals.ActiveVisits, *r.Totals.TimeOnPageMs, r.Totals.VisitDurationMs}, "[2 2 4 3 4500 <nil>]")
	equal(t, "steps", []any{len(r.Series), r.Series[0].Events, r.Series[1].Events, r.Previous.Events, r.Previous.Visitors}, "[30 3 1 1 0]")
	equal(t, "lists", r.Top, `map[channels:{[{organic_search 1 0}] false} countries:{[{IR 2 0}] false} devices:{[{mobile 2 0}] false} `+
		`pages:{[{shop/"é" 1 0} {shop/2 1 0}] false} sources:{[{google 1 0}] false} types:{[{PageView 1 0} {engagement 1 0} {order 1 0} {pageview 1 0}] false}]`)
	for period, steps := range map[string]int{"day": 24, "week": 7, "month": 30} {
		r := f.ask(t, period, noon.Add(time.Second))
		equal(t, period, []any{len(r.Series), r.Totals.Events, r.Totals.Visitors}, fmt.Sprintf("[%d 5 2]", steps))
	}
}

func TestFurtherRecordsMergeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, spans := newFigures("log"), map[string][]time.Duration{}
		for range rapid.IntRange(1, 20).Draw(t, "records") {
			id := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "id")
			start := time.Duration(rapid.IntRange(0, 600).Draw(t, "start")) * time.Minute
			length := time.Duration(rapid.IntRange(0, 100).Draw(t, "length")) * time.Minute
			f.closeVisit(id, noon.Add(start), length)
			spans[id] = append(spans[id], start, start+length)
		}
		var visits, ms [24]int64
		for _, times := range spans {
			visits[slices.Min(times)/time.Hour]++
			ms[slices.Min(times)/time.Hour] += (slices.Max(times) - slices.Min(times)).Milliseconds()
		}
		for hour, point := range f.ask(t, "day", noon.Add(day)).Series {
			if point.Visits != visits[hour] || point.Visits > 0 && *point.VisitDurationMs != *mean(ms[hour], visits[hour]) {
				t.Fatalf("hour %d has %+v, want %d visits of %d ms", hour, point, visits[hour], ms[hour])
			}
		}
	})
}

func TestVisitsAreRememberedWithinABound(t *testing.T) {
	f := newFigures("log")
	fill := func() {
		for n := uint64(0); len(f.visits[0]) < visitsPerGeneration; n++ {
			f.visits[0][n] = span{}
		}
	}
	f.closeVisit("a", noon, 0)
	for range generations - 1 {
		fill()
		f.closeVisit("b", noon, 0)
	}
	f.closeVisit("a", noon.Add(time.Minute), 0)
	totals := f.ask(t, "day", noon.Add(day)).Totals
	equal(t, "visits", []any{totals.Visits, *totals.VisitDurationMs}, "[2 30000]")
	fill()
	f.closeVisit("c", noon, 0)
	remembered := 0
	for _, generation := range f.visits {
		remembered += len(generation)
	}
	equal(t, "remembered", remembered, "400001")
}

func TestTopListsBoundTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, truth := newFigures("log"), map[string]int64{}
		buckets := []*bucket{{}, {}, {}}
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 20), 60, 300).Draw(t, "names") {
			text := fmt.Sprint(n)
			list := &buckets[rapid.IntRange(0, 2).Draw(t, "bucket")].Tops[0]
			if list.add(name{text, f.hash(text)}, 8); n == 20 {
				list.shrink(4)
			}
			truth[text]++
		}
		const rows = 3
		list, least := merge(buckets, 0, rows), int64(0)
		for i, row := range list.Rows {
			if n := truth[row.Name]; n < row.Count || n > row.Count+row.Missed || !list.Estimated && n != row.Count {
				t.Fatalf("%+v came %d times", row, n)
			}
			if delete(truth, row.Name); i == rows-1 {
				least = row.Count
			}
		}
		for text, n := range truth {
			if n > least && !list.Estimated {
				t.Fatalf("%+v claims to be exact, and lacks %s with %d", list, text, n)
			}
		}
	})
}

func TestAFloodGrowsNothing(t *testing.T) {
	f := newFigures("log")
	flood := func(from, to int) int64 {
		for n := from; n < to; n++ {
			text := fmt.Sprint(n, strings.Repeat("é", 200))
			f.see(event.Event{Type: "pageview", Time: noon, VisitorID: text, Path: text, Source: text}, event.Event{Type: text[:20], Time: noon})
			if n%10 == 0 {
				f.see(event.Event{Type: "pageview", Time: noon, Path: "/sale"})
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := flood(0, 20_000), flood(20_000, 60_000); after-before > 200<<10 {
		t.Errorf("the heap grew by %d bytes", after-before)
	}
	r := f.ask(t, "month", noon)
	equal(t, "pages", []any{r.Top["pages"].Rows[0], r.Top["pages"].Estimated}, "[{/sale 6000 0} true]")
	if math.Abs(float64(r.Totals.Visitors)/60_000-1) > 0.02 {
		t.Errorf("60,000 visitors count as %d", r.Totals.Visitors)
	}
}

func TestOnlyOldListsAreShortened(t *testing.T) {
	for _, order := range []func([]int) iter.Seq2[int, int]{slices.All[[]int], slices.Backward[[]int]} {
		f := newFigures("log")
		for ago := range order(make([]int, 40)) {
			at := noon.Add(-time.Duration(ago) * day)
			for n := range 400 {
				f.see(event.Event{Type: "pageview", Time: at, Path: "/sale"}, event.Event{Type: "pageview", Time: at, Path: fmt.Sprint("/", n)})
			}
		}
		now, old := f.ask(t, "month", noon).Top["pages"], f.ask(t, "week", noon.Add(-33*day)).Top["pages"]
		equal(t, "this month", []any{now.Rows[:2], now.Estimated}, "[[{/sale 12000 0} {/0 30 0}] false]")
		equal(t, "an old week", []any{old.Rows[0], old.Estimated}, "[{/sale 2800 0} true]")
		for _, b := range f.tiers[byDay].buckets[:8] {
			if room := cap(b.Tops[listPages].Entries); room > 300 {
				t.Errorf("an old list has room for %d names", room)
			}
		}
	}
}

func TestACutNameSaysSo(t *testing.T) {
	f, whole := newFigures("log"), strings.Repeat("a", maxNameBytes)
	f.see(event.Event{Type: "pageview", Time: noon, Path: whole}, event.Event{Type: "pageview", Time: noon, Path: strings.Repeat("é", 81)})
	equal(t, "pages", f.ask(t, "week", noon).Top["pages"].Rows, fmt.Sprintf("[{%s 1 0} {%s… 1 0}]", whole, strings.Repeat("é", 78)))
}

func TestOldFiguresGoAndSaySo(t *testing.T) {
	forwards, backwards := newFigures("log"), newFigures("log")
	const hours = 130 * 24
	for n := range hours {
		forwards.see(event.Event{Type: "a", Time: noon.Add(time.Duration(n-hours) * time.Hour)})
		backwards.see(event.Event{Type: "a", Time: noon.Add(time.Duration(-1-n) * time.Hour)})
	}
	midnight := noon.Truncate(day)
	for _, f := range []*figures{forwards, backwards} {
		figures := func(period string, end time.Time) []any {
			r := f.ask(t, period, end)
			return []any{r.Totals.Events, len(r.Series), r.Partial, r.Previous != nil}
		}
		equal(t, "yesterday", figures("day", midnight), "[24 24 false true]")
		equal(t, "an old day", figures("day", midnight.Add(-50*day)), "[24 1 false true]")
		equal(t, "old hours", figures("day", noon.Add(-50*day)), "[0 24 true false]")
		equal(t, "the oldest month", figures("month", midnight.Add(-100*day)), "[456 30 true false]")
	}
}

func FuzzPickAgreesWithDecode(f *testing.F) {
	f.Add("a", `\"`, `","engaged_ms":1`, int64(3))
	f.Fuzz(func(t *testing.T, kind, path, title string, engagedMs int64) {
		line := event.Events.Append(nil, &event.Event{Topic: "t", Offset: 1, Type: kind, Path: path, Title: title, Device: title, EngagedMs: engagedMs, Props: `{"path":"x"}`})
		var want event.Event
		check(t, event.Events.Decode(line, &want))
		s := newScanner()
		s.events.Pick(string(line))
		for got, want := range map[*string]string{&s.kind: want.Type, &s.path: want.Path, &s.device: want.Device, &s.engagedMs: strings.TrimPrefix(fmt.Sprint(engagedMs), "0")} {
			equal(t, string(line), string(jsonscan.AppendUnescaped(nil, *got)), want)
		}
		newFigures("log").addEvent("t", string(bytes.Join([][]byte{line[:len(line)/2], []byte(title)}, nil)))
	})
}

func TestDistinctCountsAreWithinTwoPercent(t *testing.T) {
	for _, log := range []string{"a", "b", "c"} {
		f, buckets := newFigures(log), []*bucket{{Visitors: newDistinct()}, {Visitors: newDistinct()}}
		for n, next := 1, 1; n <= 1_000_000; n++ {
			if buckets[n%2].Visitors.add(f.hash(fmt.Sprint(n))); n < next {
				continue
			}
			next += 1 + next/3
			if got := union(buckets, func(b *bucket) distinct { return b.Visitors }); math.Abs(float64(got)/float64(n)-1) > 0.02 {
				t.Errorf("%d count as %d", n, got)
			}
		}
	}
}
