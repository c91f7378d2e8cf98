package traffic_test

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/google/uuid"

	"footfall/internal/traffic"
)

type event struct {
	ID, Type, URL, Referrer string
	Time                    time.Time
	Visitor                 string `json:"visitor_id"`
	Agent                   string `json:"user_agent"`
}

func decode(t *testing.T, lines []byte) []event {
	t.Helper()
	var events []event
	for line := range bytes.Lines(lines) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil || bytes.Contains(line, []byte("%!")) {
			t.Fatalf("%s: %v", line, err)
		}
		events = append(events, e)
	}
	return events
}

func TestSeedSelectsEvents(t *testing.T) {
	lines := func(seed uint64) []byte { return traffic.New(traffic.Options{Seed: seed}).Lines(5000) }
	if !bytes.Equal(lines(1), lines(1)) {
		t.Error("one seed gave two streams")
	}
	ids := map[string]bool{}
	for _, e := range decode(t, append(lines(1), lines(2)...)) {
		if id, err := uuid.Parse(e.ID); err != nil || id.Version() != 4 || id.Variant() != uuid.RFC4122 {
			t.Fatalf("id %q is no random UUID: %v", e.ID, err)
		}
		ids[e.ID] = true
	}
	if len(ids) != 10_000 {
		t.Errorf("%d distinct ids in 10,000 events", len(ids))
	}
}

func TestVisitsFollowLinksAtTheRate(t *testing.T) {
	const rate = 5
	events := decode(t, traffic.New(traffic.Options{Rate: rate}).Lines(20_000))
	page := map[string]string{}
	for i, e := range events {
		if i > 0 && e.Time.Before(events[i-1].Time) {
			t.Fatalf("event %d goes back in time", i)
		}
		last, seen := page[e.Visitor]
		if e.Type != "pageview" && e.URL != last || e.Type == "pageview" && seen && e.Referrer != last {
			t.Fatalf("after %q came %+v", last, e)
		}
		page[e.Visitor] = e.URL
	}
	half := events[len(events)/2:]
	got := float64(len(half)) / half[len(half)-1].Time.Sub(half[0].Time).Seconds()
	if math.Abs(got/rate-1) > 0.15 {
		t.Errorf("%.1f events a second, want about %d", got, rate)
	}
}

func TestVariantsAndGivenTime(t *testing.T) {
	g := traffic.New(traffic.Options{Rate: 5, Variants: 3})
	at := time.Date(2030, 5, 6, 7, 8, 9, 10e6, time.FixedZone("", 3600))
	var lines []byte
	for range 5000 {
		lines = g.AppendAt(lines, at)
	}
	types := map[string]bool{}
	for _, e := range decode(t, lines) {
		if !e.Time.Equal(at) {
			t.Fatalf("time %v, want %v", e.Time, at)
		}
		types[e.Type] = true
	}
	if len(types) != 15 {
		t.Errorf("types %v, want 15", types)
	}
}

func BenchmarkAppend(b *testing.B) {
	g := traffic.New(traffic.Options{})
	var line []byte
	b.ReportAllocs()
	for b.Loop() {
		line = g.Append(line[:0])
	}
}
