package rollup

import "footfall/event"

// hit is what the figures need of one event.
type hit struct {
	kind, time, visitor, user, session           string
	host, path, source, channel, country, device string
	engagedMs                                    string
}

// scanner reads stored lines into its own fields.
type scanner struct {
	hit
	visit struct{ session, startedAt, endedAt string }

	events, visits *event.Picker
	times          event.TimeReader
}

func newScanner() *scanner {
	s := new(scanner)
	s.events = event.Events.NewPicker(map[string]*string{
		"type": &s.kind, "time": &s.time, "visitor_id": &s.visitor, "user_id": &s.user, "session_id": &s.session,
		"host": &s.host, "path": &s.path, "source": &s.source, "channel": &s.channel,
		"country": &s.country, "device": &s.device, "engaged_ms": &s.engagedMs,
	})
	s.visits = event.Visits.NewPicker(map[string]*string{
		"session_id": &s.visit.session, "started_at": &s.visit.startedAt, "ended_at": &s.visit.endedAt,
	})
	return s
}
