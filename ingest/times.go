package ingest

import (
	"time"

	"footfall/event"
	"footfall/ingest/message"
)

const (
	// maxSkewMs is the gap between two clocks that is put down to the network.
	// Correcting for less would reorder a visitor's events.
	maxSkewMs = 60_000
)

// setTimes sets the times of e, and returns the time that was sent, or zero.
func (p *pipeline) setTimes(e *event.Event, m *message.Message) (claimedMs int64, _ *message.Fault) {
	e.ReceivedAt = time.UnixMilli(p.nowMs)
	e.Time = e.ReceivedAt
	var shiftMs int64
	if text := m.Fields[message.SentAt]; text != "" && !p.sender.Backfill {
		sentMs, ok := event.ParseTime(text)
		if !ok {
			return 0, badTime("sent_at")
		}
		if gap := p.nowMs - sentMs; gap > maxSkewMs || gap < -maxSkewMs {
			shiftMs = gap
		}
	}
	if m.Fields[message.Time] == "" {
		return 0, nil
	}
	claimedMs, ok := event.ParseTime(m.Fields[message.Time])
	if !ok {
		return 0, badTime("time")
	}
	ms := claimedMs + shiftMs
	if ms > p.nowMs+maxSkewMs || ms <= event.FirstMs {
		ms = p.nowMs
	}
	if e.Time = time.UnixMilli(ms); ms != claimedMs {
		e.ClientTime = time.UnixMilli(claimedMs)
	}
	return claimedMs, nil
}

func badTime(name string) *message.Fault {
	return message.NewFault(message.CodeInvalidTime, name+" cannot be read: send RFC 3339, such as 2027-01-31T09:30:00Z, or Unix seconds or milliseconds")
}
