package event

import "time"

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
