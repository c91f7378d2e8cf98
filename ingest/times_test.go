package ingest

import (
	"fmt"
	"testing"
	"time"
)

func TestClockCorrection(t *testing.T) {
	f := setUp(t, Options{})
	const minute, hour = time.Minute, time.Hour
	for _, c := range []struct {
		name               string
		time, sentAt, want time.Duration // from the server's clock
		backfill           bool
	}{
		{"network delay", -2 * minute, -minute, -2 * minute, false},
		{"a slow clock", -hour - minute, -hour, -minute, false},
		{"a fast clock", hour - minute, hour, -minute, false},
		{"a little ahead", minute, 0, minute, false},
		{"the future", minute + time.Millisecond, 0, 0, false},
		{"an old event", -9000 * hour, 0, -9000 * hour, false},
		{"a backfill", -hour - minute, -hour, -hour - minute, true},
	} {
		e := f.store(fmt.Sprintf(`{"events":[{"type":"e","time":%d}],"sent_at":%d}`,
			noon.Add(c.time).UnixMilli(), noon.Add(c.sentAt).Unix()), Sender{Backfill: c.backfill})
		var original time.Time
		if c.want != c.time {
			original = noon.Add(c.time)
		}
		equal(t, c.name, [2]time.Time{e.Time, e.ClientTime}, [2]time.Time{noon.Add(c.want), original})
	}
	equal(t, "no time", f.store(`{"type":"e","sent_at":1}`, browser).Time, noon)
	equal(t, "before year 1", f.store(`{"type":"e","time":1,"sent_at":"9999-01-01"}`, browser).Time, noon)
}
