package event

import (
	"strings"
	"time"
)

// Visit is one record of the topic _sessions. A count that is left out of the
// stored form is zero.
type Visit struct {
	// The log adds these three; they are set on a decoded visit only.
	Topic             string
	Partition, Offset int64

	SessionID, VisitorID, UserID, Site       string
	StartedAt, EndedAt, ReceivedAt           time.Time
	DurationMs, EngagedMs, Pageviews, Events int64
	LandingURL, ExitURL                      string
	Source, Medium, Campaign, Channel        string
	Country, Device                          string
}

// Visits lists the stored fields of a visit in order; fields are only ever added.
var Visits = newSchema(
	text("topic", func(v *Visit) *string { return &v.Topic }),
	integer("partition", func(v *Visit) *int64 { return &v.Partition }),
	integer("offset", func(v *Visit) *int64 { return &v.Offset }),
	text("session_id", func(v *Visit) *string { return &v.SessionID }),
	text("visitor_id", func(v *Visit) *string { return &v.VisitorID }),
	text("user_id", func(v *Visit) *string { return &v.UserID }),
	text("site", func(v *Visit) *string { return &v.Site }),
	timestamp("started_at", func(v *Visit) *time.Time { return &v.StartedAt }),
	timestamp("ended_at", func(v *Visit) *time.Time { return &v.EndedAt }),
	timestamp("received_at", func(v *Visit) *time.Time { return &v.ReceivedAt }),
	integer("duration_ms", func(v *Visit) *int64 { return &v.DurationMs }),
	integer("engaged_ms", func(v *Visit) *int64 { return &v.EngagedMs }),
	integer("pageviews", func(v *Visit) *int64 { return &v.Pageviews }),
	integer("events", func(v *Visit) *int64 { return &v.Events }),
	text("landing_url", func(v *Visit) *string { return &v.LandingURL }),
	text("exit_url", func(v *Visit) *string { return &v.ExitURL }),
	text("source", func(v *Visit) *string { return &v.Source }),
	text("medium", func(v *Visit) *string { return &v.Medium }),
	text("campaign", func(v *Visit) *string { return &v.Campaign }),
	text("channel", func(v *Visit) *string { return &v.Channel }),
	text("country", func(v *Visit) *string { return &v.Country }),
	text("device", func(v *Visit) *string { return &v.Device }),
)

// MergedVisitsSQL returns a SELECT, for DuckDB and PostgreSQL alike, with one
// row a visit. Events that arrive after their visit was written are counted in
// a further record with the same session_id, and this adds those up.
// The table must be SQL already (a quoted name or a table function), with the
// columns of Visits and times as timestamps.
func MergedVisitsSQL(table string) string {
	const (
		earliest = `started_at, "offset"`
		latest   = `ended_at DESC, "offset" DESC`
		// As within one record: a page view, else an event with a URL, else any.
		landing = `coalesce(pageviews, 0) = 0, coalesce(landing_url, '') = '', ` + earliest
		exit    = `coalesce(pageviews, 0) = 0, ` + latest
	)
	first := func(column, order string) string {
		return "  (array_agg(" + column + " ORDER BY " + order + "))[1] AS " + column
	}
	known := func(column, order string) string {
		return first(column, "coalesce("+column+", '') = '', "+order)
	}
	sum := func(column string) string {
		return "  CAST(coalesce(sum(" + column + "), 0) AS bigint) AS " + column
	}
	return "SELECT\n" + strings.Join([]string{
		"  session_id", known("visitor_id", landing), known("user_id", earliest), known("site", landing),
		"  min(started_at) AS started_at", "  max(ended_at) AS ended_at",
		"  CAST(round(1000 * extract(epoch FROM max(ended_at) - min(started_at))) AS bigint) AS duration_ms",
		sum("engaged_ms"), sum("pageviews"), sum("events"),
		known("landing_url", landing), known("exit_url", exit),
		first("source", landing), first("medium", landing), first("campaign", landing), first("channel", landing),
		known("country", landing), known("device", landing),
	}, ",\n") + "\nFROM " + table + "\nGROUP BY session_id"
}
