package sessions

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"footfall/event"
	"footfall/logstore"
)

var errCrash = errors.New("the process died here")

// doomed ends a Run at one of its writes, of which none, some or all takes effect.
type doomed struct {
	logstore.Log
	random *rand.Rand
	writes int
}

func (d *doomed) Put(ctx context.Context, changes map[string][]byte) error {
	if d.writes--; d.writes > 0 {
		return d.Log.Put(ctx, changes)
	}
	if d.random.IntN(2) == 0 {
		return errCrash
	}
	return errors.Join(errCrash, d.Log.Put(ctx, changes))
}

func (d *doomed) Append(ctx context.Context, records []logstore.Record) error {
	if d.writes--; d.writes > 0 {
		return d.Log.Append(ctx, records)
	}
	return errors.Join(errCrash, d.Log.Append(ctx, records[:d.random.IntN(len(records)+1)]))
}

// TestCrashesNeitherDropNorDouble gives each event its own bit of its visitor's
// engaged_ms, so that the sums show that it was counted exactly once.
func TestCrashesNeitherDropNorDouble(t *testing.T) {
	for seed := range uint64(8) {
		options := Options{Timeout: 4 * time.Second}
		if seed&1 != 0 {
			options.MaxOpen = 6
		}
		if seed&2 != 0 {
			options.overdueCuts = 5
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			onSite(t, options, func(s *site) { crashRepeatedly(s, seed) })
		})
	}
}

func crashRepeatedly(s *site, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	type sum struct{ events, bits int64 }
	sent := map[string]sum{}
	for step := range 150 {
		if step%6 == 0 {
			s.stop()
			s.options.Timeout = time.Duration(3+random.IntN(3)) * time.Second
			s.start(&doomed{s.log, rand.New(rand.NewPCG(seed, uint64(step))), 1 + random.IntN(40)})
		}
		e := event.Event{
			Type: []string{"pageview", "click", "engagement"}[random.IntN(3)],
			Time: time.Now().Add(-time.Duration(random.ExpFloat64() * float64(3*time.Second))),
		}
		visitor := random.IntN(10)
		if e.VisitorID = fmt.Sprint("v", visitor); visitor%2 == 0 {
			e.SessionID = fmt.Sprint("s", visitor, "-", random.IntN(2))
		}
		before := sent[e.VisitorID]
		e.EngagedMs = 1 << before.events
		sent[e.VisitorID] = sum{before.events + 1, before.bits + e.EngagedMs}
		s.send(e)
		s.pass(time.Duration(random.IntN(900)) * time.Millisecond)
	}
	s.restart()
	s.pass(time.Minute)
	written := map[string]sum{}
	for _, v := range readVisits(s, s.log) {
		before := written[v.VisitorID]
		written[v.VisitorID] = sum{before.events + v.Events, before.bits + v.EngagedMs}
	}
	if fmt.Sprint(written) != fmt.Sprint(sent) {
		s.Errorf("wrote %v\nsent  %v", written, sent)
	}
}
