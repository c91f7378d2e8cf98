package rollup

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"footfall/logstore"
)

// MaxRows is the longest top list that a Query may ask for.
const MaxRows = 100

// Query asks for one period.
type Query struct {
	// Period is 30m, day, week or month.
	Period string
	// End is rounded up to the period's step. The zero value is now.
	End time.Time
	// Rows bounds each top list.
	Rows int
}

// Report is the figures of a period. Bots are in none of them.
type Report struct {
	Period      string    `json:"period"`
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	StepSeconds int64     `json:"step_seconds"`
	// Partial says that the period reaches back before the oldest figures kept.
	Partial bool   `json:"partial"`
	Totals  Totals `json:"totals"`
	// Previous is the period before this one, unless that would be partial.
	Previous *Totals         `json:"previous,omitempty"`
	Series   []Point         `json:"series"`
	Top      map[string]List `json:"top"`
	// Estimates names the fields of Totals that are never exact.
	Estimates []string `json:"estimates"`
	Progress  Progress `json:"progress"`
}

// Totals is the figures of a period, or of one step of it.
type Totals struct {
	Visitors  int64 `json:"visitors"`
	Pageviews int64 `json:"pageviews"`
	Events    int64 `json:"events"`
	// Visits counts finished visits by their start.
	Visits int64 `json:"visits"`
	// ActiveVisits counts those with an event, finished or not. Only 30m has it.
	ActiveVisits *int64 `json:"active_visits,omitempty"`
	// The means are nil where there is nothing to divide by.
	VisitDurationMs *float64 `json:"visit_duration_ms"`
	TimeOnPageMs    *float64 `json:"time_on_page_ms"`
}

// Point is one step of a period.
type Point struct {
	Time time.Time `json:"time"`
	Totals
}

// List is the commonest names, commonest first.
type List struct {
	Rows []Row `json:"rows"`
	// Estimated says that a count may be short, or that a name may be missing.
	Estimated bool `json:"estimated"`
}

// Row has a true count from Count to Count+Missed.
type Row struct {
	Name   string `json:"name"`
	Count  int64  `json:"count"`
	Missed int64  `json:"missed"`
}

func (f *figures) report(q Query) (Report, error) {
	period, ok := map[string]struct {
		tier  int
		steps int64
	}{"30m": {byMinute, 30}, "day": {byHour, 24}, "week": {byDay, 7}, "month": {byDay, 30}}[q.Period]
	if !ok {
		return Report{}, fmt.Errorf("%w period %.40q; use 30m, day, week or month", logstore.ErrInvalid, q.Period)
	}
	t, days := &f.tiers[period.tier], &f.tiers[byDay]
	length := period.steps * t.stepMs
	to := t.floor(q.End.UnixMilli()-1) + t.stepMs
	from := to - length
	if t.lacks(from) && length == days.stepMs && days.floor(to) == to {
		t = days // a whole day outlives its hours
	}
	withActive := period.tier == byMinute
	buckets := t.between(from, to)
	r := Report{
		Period: q.Period, From: time.UnixMilli(from).UTC(), To: time.UnixMilli(to).UTC(), StepSeconds: t.stepMs / 1000,
		Partial: t.lacks(from), Totals: total(buckets, withActive), Top: map[string]List{},
		Estimates: []string{"visitors", "active_visits"},
	}
	if !t.lacks(from - length) {
		r.Previous = new(total(t.between(from-length, from), withActive))
	}
	for at := from; at < to; at += t.stepMs {
		r.Series = append(r.Series, Point{time.UnixMilli(at).UTC(), total(t.between(at, at+t.stepMs), withActive)})
	}
	for list, title := range [lists]string{
		listPages: "pages", listSources: "sources", listChannels: "channels",
		listCountries: "countries", listDevices: "devices", listTypes: "types",
	} {
		r.Top[title] = merge(buckets, list, min(max(q.Rows, 1), MaxRows))
	}
	return r, nil
}

func total(buckets []*bucket, withActive bool) Totals {
	var sum sums
	for _, b := range buckets {
		sum.add(b.Sums)
	}
	totals := Totals{
		Visitors:  union(buckets, func(b *bucket) distinct { return b.Visitors }),
		Pageviews: sum.Pageviews, Events: sum.Events, Visits: sum.Visits,
		VisitDurationMs: mean(sum.VisitMs, sum.Visits), TimeOnPageMs: mean(sum.EngagedMs, sum.Pageviews),
	}
	if withActive {
		totals.ActiveVisits = new(union(buckets, func(b *bucket) distinct { return b.Active }))
	}
	return totals
}

func mean(sum, count int64) *float64 {
	if count == 0 {
		return nil
	}
	return new(float64(sum) / float64(count))
}

// merge adds up one list of several buckets. Where a bucket does not list a
// name, the name may have come as often as that bucket's floor.
func merge(buckets []*bucket, list, rows int) List {
	type tally struct {
		name              []byte
		count, overFloors int64
	}
	var floors int64
	tallies := map[uint64]tally{}
	for _, b := range buckets {
		t := &b.Tops[list]
		floors += t.Floor
		for _, e := range t.Entries {
			known := tallies[e.Hash]
			tallies[e.Hash] = tally{t.Names[e.Start:e.End], known.count + e.Count, known.overFloors + e.Missed - t.Floor}
		}
	}
	ranked := slices.AppendSeq(make([]tally, 0, len(tallies)), maps.Values(tallies))
	slices.SortFunc(ranked, func(a, b tally) int {
		if a.count != b.count {
			return cmp.Compare(b.count, a.count)
		}
		return bytes.Compare(a.name, b.name)
	})
	merged := List{Rows: []Row{}}
	rival := floors // the most that a name which is not shown can have
	for i, t := range ranked {
		if missed := floors + t.overFloors; i < rows {
			merged.Rows = append(merged.Rows, Row{strings.ToValidUTF8(string(t.name), ""), t.count, missed})
			merged.Estimated = merged.Estimated || missed > 0
		} else {
			rival = max(rival, t.count+missed)
		}
	}
	var least int64
	if len(ranked) >= rows {
		least = ranked[rows-1].count
	}
	merged.Estimated = merged.Estimated || rival > least
	return merged
}
