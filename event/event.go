// Package event defines what Footfall stores: the event, the visit, the one
// list of fields for each, and the names of topics.
package event

import "time"

// Event is one activity, enriched. Empty fields are left out of the stored form.
type Event struct {
	// The log adds these three; they are set on a decoded event only.
	Topic             string
	Partition, Offset int64

	ID, Type, Site                           string
	Time, ClientTime, ReceivedAt             time.Time
	VisitorID, UserID, SessionID, PageviewID string

	URL, Host, Path, Title, Referrer, ReferrerHost   string
	Source, Medium, Campaign, Term, Content, Channel string
	Country, Region, City                            string

	Device, Browser, BrowserVersion, OS, OSVersion string
	UserAgent, Language, Screen                    string

	EngagedMs int64
	// Props is a JSON object on one line.
	Props string
}

// Events lists the stored fields of an event in order. Exports take their
// columns from it, so fields are only ever added.
var Events = newSchema(
	text("topic", func(e *Event) *string { return &e.Topic }),
	integer("partition", func(e *Event) *int64 { return &e.Partition }),
	integer("offset", func(e *Event) *int64 { return &e.Offset }),
	text("id", func(e *Event) *string { return &e.ID }),
	text("type", func(e *Event) *string { return &e.Type }),
	text("site", func(e *Event) *string { return &e.Site }),
	timestamp("time", func(e *Event) *time.Time { return &e.Time }),
	timestamp("client_time", func(e *Event) *time.Time { return &e.ClientTime }),
	timestamp("received_at", func(e *Event) *time.Time { return &e.ReceivedAt }),
	text("visitor_id", func(e *Event) *string { return &e.VisitorID }),
	text("user_id", func(e *Event) *string { return &e.UserID }),
	text("session_id", func(e *Event) *string { return &e.SessionID }),
	text("pageview_id", func(e *Event) *string { return &e.PageviewID }),
	text("url", func(e *Event) *string { return &e.URL }),
	text("host", func(e *Event) *string { return &e.Host }),
	text("path", func(e *Event) *string { return &e.Path }),
	text("title", func(e *Event) *string { return &e.Title }),
	text("referrer", func(e *Event) *string { return &e.Referrer }),
	text("referrer_host", func(e *Event) *string { return &e.ReferrerHost }),
	text("source", func(e *Event) *string { return &e.Source }),
	text("medium", func(e *Event) *string { return &e.Medium }),
	text("campaign", func(e *Event) *string { return &e.Campaign }),
	text("term", func(e *Event) *string { return &e.Term }),
	text("content", func(e *Event) *string { return &e.Content }),
	text("channel", func(e *Event) *string { return &e.Channel }),
	text("country", func(e *Event) *string { return &e.Country }),
	text("region", func(e *Event) *string { return &e.Region }),
	text("city", func(e *Event) *string { return &e.City }),
	text("device", func(e *Event) *string { return &e.Device }),
	text("browser", func(e *Event) *string { return &e.Browser }),
	text("browser_version", func(e *Event) *string { return &e.BrowserVersion }),
	text("os", func(e *Event) *string { return &e.OS }),
	text("os_version", func(e *Event) *string { return &e.OSVersion }),
	text("user_agent", func(e *Event) *string { return &e.UserAgent }),
	text("language", func(e *Event) *string { return &e.Language }),
	text("screen", func(e *Event) *string { return &e.Screen }),
	integer("engaged_ms", func(e *Event) *int64 { return &e.EngagedMs }),
	object("props", func(e *Event) *string { return &e.Props }),
)
