package kafka

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"footfall/logstore"
)

func TestPositionsFitUnlessTheirEventsAreLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLog(t.Context())
		p := &partition{history: topicMeta{}.history(0)}
		p.setLeaders(nil)
		kept, lost := []logstore.Position{p.position(0)}, []logstore.Position{}
		for epoch := range int32(6) {
			if end := p.end.Load(); end > 0 && rapid.Bool().Draw(t, "loss") {
				cut := rapid.Int64Range(0, end-1).Draw(t, "cut")
				l.forget(p, cut)
				kept, lost = slices.Clip(kept[:cut+1]), append(lost, kept[cut+1:]...)
			}
			for range rapid.IntRange(0, 3).Draw(t, "events") {
				if err := l.judge(t.Context(), p, []*kgo.Record{{Offset: p.end.Load(), LeaderEpoch: epoch}}); err != nil {
					t.Fatal(err)
				}
				kept = append(kept, p.position(p.end.Load()))
			}
			for _, at := range kept {
				if !p.fits(at) || p.position(at.Offset) != at {
					t.Fatalf("%v has changed in %v", at, p.leaders())
				}
			}
			if i := slices.IndexFunc(lost, p.fits); i >= 0 {
				t.Fatalf("%v fits %v", lost[i], p.leaders())
			}
		}
	})
}
