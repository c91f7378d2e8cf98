package rollup

import (
	"time"

	"footfall/event"
	"footfall/event/jsonscan"
)

// picker reads some fields of stored lines. Those come in the schema's order
// and without white space, so it compares each key and never parses one.
type picker struct {
	steps []step
}

type step struct {
	key  string // "name":
	into *string
}

// newPicker stores the named fields, still escaped, where into points.
func newPicker(columns []event.Column, into map[string]*string) picker {
	var p picker
	for _, column := range columns {
		p.steps = append(p.steps, step{`"` + column.Name + `":`, into[column.Name]})
	}
	for p.steps[len(p.steps)-1].into == nil {
		p.steps = p.steps[:len(p.steps)-1]
	}
	return p
}

// pick leaves absent fields empty. The values are borrowed from the line.
func (p picker) pick(line string) {
	scan := jsonscan.Scanner{Text: line, Pos: 1}
	for i := range p.steps {
		s, value := &p.steps[i], ""
		rest := line[min(scan.Pos, len(line)):]
		if n := len(s.key); len(rest) > n && rest[n-1] == ':' && rest[:n] == s.key {
			if scan.Pos += n; rest[n] == '"' {
				value, _, _ = scan.Quoted()
			} else {
				value, _ = scan.Raw(0)
			}
			scan.Pos++ // the comma
		}
		if s.into != nil {
			*s.into = value
		}
	}
}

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

	events, visits picker
}

func newScanner() *scanner {
	s := new(scanner)
	s.events = newPicker(event.Events.Columns(), map[string]*string{
		"type": &s.kind, "time": &s.time, "visitor_id": &s.visitor, "user_id": &s.user, "session_id": &s.session,
		"host": &s.host, "path": &s.path, "source": &s.source, "channel": &s.channel,
		"country": &s.country, "device": &s.device, "engaged_ms": &s.engagedMs,
	})
	s.visits = newPicker(event.Visits.Columns(), map[string]*string{
		"session_id": &s.visit.session, "started_at": &s.visit.startedAt, "ended_at": &s.visit.endedAt,
	})
	return s
}

func parseMillis(text string) (int64, bool) {
	t, err := time.Parse(time.RFC3339, text)
	return t.UnixMilli(), err == nil
}
