package sessions

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"footfall/event"
	"footfall/logstore"
)

func TestAVisit(t *testing.T) {
	onSite(t, Options{Timeout: 2 * time.Second}, func(s *site) {
		start := time.Now().Add(-time.Minute).UTC()
		at := func(seconds int, e event.Event) event.Event {
			e.SessionID, e.Time = "s", start.Add(time.Duration(seconds)*time.Second)
			return e
		}
		s.send(
			at(30, event.Event{VisitorID: "v", Site: "pay.shop", URL: "/thanks", Channel: "internal", UserID: "u"}),
			at(40, event.Event{Type: "click", UserID: "u"}), // from a back end
			at(0, event.Event{Type: "click", VisitorID: "v", URL: "/before", Channel: "direct"}),
			at(1, event.Event{
				VisitorID: "v", Site: "shop", URL: "/\"کفش\"\n\\", Source: "google", Medium: "cpc", Campaign: "sale",
				Channel: "paid_search", Country: "IR", Device: "mobile", Props: `{"engaged_ms":1,"device":"bot"}`,
			}),
			at(20, event.Event{Type: "engagement", VisitorID: "v", URL: "/", EngagedMs: 900}),
			at(35, event.Event{Type: "engagement", VisitorID: "v", URL: "/", EngagedMs: 100}),
			at(5, event.Event{Type: event.RejectedTopic}),
			event.Event{SessionID: "crawl", Device: "bot"},
			event.Event{URL: "/nobody"},
		)
		s.pass(2 * time.Second)
		s.wantCounts("[]")
		s.pass(time.Second)
		want := event.Visit{
			SessionID: "s", VisitorID: "v", UserID: "u", Site: "shop", StartedAt: start, EndedAt: start.Add(40 * time.Second),
			DurationMs: 40_000, EngagedMs: 1000, Pageviews: 2, Events: 6, LandingURL: "/\"کفش\"\n\\", ExitURL: "/thanks",
			Source: "google", Medium: "cpc", Campaign: "sale", Channel: "paid_search", Country: "IR", Device: "mobile",
		}
		if got := s.wantCounts("[6]")[0]; got != want {
			s.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

const trackerID = "00112233445566778899aabb"

func TestConsentOnTheLandingPageKeepsTheVisitAndItsSource(t *testing.T) {
	onSite(t, Options{Timeout: time.Second}, func(s *site) {
		const id = madePrefix + trackerID
		view := event.Event{VisitorID: "hash", PageviewID: trackerID, URL: "/ad", Source: "google", Channel: "paid_search", Time: time.Now().Add(-time.Minute)}
		stay := view
		stay.Type, stay.VisitorID, stay.SessionID, stay.Time = "engagement", "stored", id, view.Time.Add(time.Second)
		s.send(view, stay, event.Event{VisitorID: "stored", SessionID: id, URL: "/cart", Channel: "internal"})
		s.pass(2 * time.Second)
		if v := s.wantCounts("[1 2]"); v[0].SessionID != id || v[1].SessionID != id || v[0].Channel != "paid_search" {
			s.Errorf("got %+v", v)
		}
	})
}

func TestPagesOfOneMillisecondKeepTheirOrder(t *testing.T) {
	onSite(t, Options{Timeout: time.Second}, func(s *site) {
		s.send(event.Event{VisitorID: "v", URL: "/b"}, event.Event{VisitorID: "v", URL: "/c"}, event.Event{VisitorID: "v", URL: "/a"})
		s.pass(2 * time.Second)
		if v := s.wantCounts("[3]")[0]; v.LandingURL != "/b" || v.ExitURL != "/a" {
			s.Errorf("got %+v", v)
		}
	})
}

func TestABackfillGivesTheVisitsOfLiveTraffic(t *testing.T) {
	var sent []event.Event
	var live []event.Visit
	onSite(t, Options{Timeout: 30 * time.Second}, func(s *site) {
		for i, idle := range []int{0, 29, 30, 31, 1, 90} {
			s.pass(time.Duration(idle) * time.Second)
			sent = append(sent, event.Event{VisitorID: "v", Time: time.Now(), URL: fmt.Sprint("/", i)})
			s.send(sent[i])
		}
		s.pass(time.Minute)
		live = s.wantCounts("[3 2 1]")
	})
	onSite(t, Options{Timeout: 30 * time.Second}, func(s *site) {
		s.send(sent[5], sent[2], sent[0], sent[4], sent[3], sent[1])
		s.pass(time.Minute)
		if got := readVisits(s, s.log); fmt.Sprint(got) != fmt.Sprint(live) {
			s.Errorf("got  %+v\nwant %+v", got, live)
		}
	})
}

func TestALateEventGetsTheIDOfItsVisit(t *testing.T) {
	for _, e := range []event.Event{{SessionID: "s"}, {VisitorID: "v"}, {UserID: "u"}, {VisitorID: `CORP\v`, PageviewID: trackerID}} {
		onSite(t, Options{Timeout: 10 * time.Second}, func(s *site) {
			e.Time = time.Now()
			s.send(e, e)
			for late := range 2 {
				if s.pass(time.Minute); late == 1 {
					s.restart()
				}
				e.Time, e.PageviewID = e.Time.Add(8*time.Second), ""
				s.send(e)
			}
			s.pass(time.Minute)
			if v := s.wantCounts("[2 1 1]"); v[0].SessionID != v[1].SessionID || v[0].SessionID != v[2].SessionID {
				s.Errorf("got %+v", v)
			}
		})
	}
}

func TestAVisitorWhoNeverRestsDoesNotPinTheReplay(t *testing.T) {
	onSite(t, Options{Timeout: 2 * time.Second, overdueCuts: 20}, func(s *site) {
		for i := range 50 {
			s.send(event.Event{SessionID: "kiosk"})
			if s.pass(time.Second); i%9 == 8 {
				s.restart()
			}
		}
		stored, err := s.log.List(s.Context(), statePrefix)
		check(s, err)
		if len(stored) > 11 {
			s.Errorf("%d keys are stored", len(stored))
		}
		s.pass(5 * time.Second)
		s.wantCounts("[20 20 10]")
		if stored, _ = s.log.List(s.Context(), statePrefix); len(stored) != 1 {
			s.Errorf("%d keys are stored with no visit open", len(stored))
		}
	})
}

func TestTheIdlestAreWrittenAtTheBound(t *testing.T) {
	onSite(t, Options{MaxOpen: 3}, func(s *site) {
		for _, id := range []string{"a", "b", "c", "d"} {
			s.send(event.Event{SessionID: id})
			s.pass(time.Second)
		}
		s.restart()
		s.pass(time.Second)
		if v := s.wantCounts("[1]")[0]; v.SessionID != "a" {
			s.Errorf("got %+v", v)
		}
	})
}

func TestSessionsOutliveDeletedTopics(t *testing.T) {
	onSite(t, Options{Timeout: 10 * time.Second}, func(s *site) {
		click := event.Event{Type: "click", SessionID: "s"}
		s.send(event.Event{SessionID: "s"}, click, click)
		s.pass(time.Second)
		check(s, s.log.DeleteTopic(s.Context(), "click"))
		check(s, s.log.CreateTopics(s.Context(), logstore.TopicConfig{}, "click"))
		s.send(click, click, click)
		s.pass(time.Second)
		s.restart()
		s.pass(time.Second)
		check(s, s.log.DeleteTopic(s.Context(), event.SessionsTopic))
		s.pass(time.Minute)
		s.wantCounts("[4]")
	})
}

func TestTheManualHasTheMergedView(t *testing.T) {
	manual, err := os.ReadFile("../../docs/export.md")
	check(t, err)
	if view := event.MergedVisitsSQL("sessions"); !strings.Contains(string(manual), view) {
		t.Errorf("docs/export.md lacks:\n%s", view)
	}
}

func TestARestoreThatCutsTheLogShortDoublesNoVisit(t *testing.T) {
	onSite(t, Options{Timeout: 2 * time.Second}, func(s *site) {
		first := event.Event{Type: "pageview", VisitorID: "v", SessionID: "kept", Time: time.Now(), ReceivedAt: time.Now()}
		s.send(first, event.Event{VisitorID: "v", SessionID: "lost"})
		s.pass(time.Minute)
		s.stop()
		check(s, s.log.DeleteTopic(s.Context(), "pageview"))
		check(s, s.log.CreateTopics(s.Context(), logstore.TopicConfig{}, "pageview"))
		check(s, s.log.Append(s.Context(), []logstore.Record{
			{Topic: "pageview", Key: "v", ReceivedMs: first.ReceivedAt.UnixMilli(), Value: event.Events.Append(nil, &first)}}))
		s.send(event.Event{VisitorID: "v", SessionID: "new"}, event.Event{VisitorID: "v", SessionID: "new"})
		s.start(s.log)
		s.pass(time.Minute)
		s.wantCounts("[1 1 2]")
	})
}

func TestLongTextsCloseTheIdlestVisitsEarly(t *testing.T) {
	onSite(t, Options{maxOpenBytes: 200_000}, func(s *site) {
		url := func(i int) string { return fmt.Sprint("/", i, strings.Repeat("/long", 10_000)) }
		for i := range 6 {
			s.send(event.Event{SessionID: fmt.Sprint(i), URL: url(i)})
			s.pass(time.Second)
		}
		if visits := s.wantCounts("[1 1]"); visits[0].LandingURL != url(0) || visits[1].ExitURL != url(1) {
			s.Errorf("the visits %s and %s were written, or not with their URLs", visits[0].SessionID, visits[1].SessionID)
		}
		s.pass(time.Hour)
		s.wantCounts("[1 1 1 1 1 1]")
	})
}
