package rollup

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/event"
	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

// site is a real log with rollups on it, on a fake clock.
type site struct {
	*testing.T
	log     *disk.Log
	path    string
	rollups *Rollups
	stop    func()
}

func onSite(t *testing.T, test func(s *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, path: filepath.Join(t.TempDir(), "rollups")}
		s.newLog()
		s.start()
		defer func() { s.stop() }()
		test(s)
	})
}

func (s *site) newLog() {
	// Not zstd, whose shared encoder cannot pass from one bubble to the next.
	s.log = disktest.Open(s.T, disk.Options{Defaults: logstore.TopicConfig{Partitions: 2, Compression: logstore.None}})
	check(s, s.log.CreateTopics(s.Context(), logstore.TopicConfig{}, "pageview", event.SessionsTopic, event.RejectedTopic))
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan struct{})
	s.rollups = New(s.log, Options{Path: s.path})
	go func() { s.rollups.Run(ctx); close(done) }()
	s.stop = func() { cancel(); <-done }
}

// restart lets a test change the file while no one uses it.
func (s *site) restart(change func(file []byte) []byte) {
	s.stop()
	file, err := os.ReadFile(s.path)
	check(s, err)
	if file = change(file); file == nil {
		check(s, os.Remove(s.path))
	} else {
		check(s, vfs.WriteFile(vfs.OS{}, s.path, file))
	}
	s.start()
}

// visit stores a page view, and a record of the visitor's one visit.
func (s *site) visit(visitor string, at time.Time) {
	now := time.Now()
	view := event.Events.Append(nil, &event.Event{Type: "pageview", Time: at, ReceivedAt: now, VisitorID: visitor, Path: "/"})
	visit := event.Visits.Append(nil, &event.Visit{SessionID: visitor, StartedAt: at, EndedAt: at, ReceivedAt: now})
	check(s, s.log.Append(s.Context(), []logstore.Record{
		{Topic: "pageview", Key: visitor, ReceivedMs: now.UnixMilli(), Value: view},
		{Topic: event.RejectedTopic, ReceivedMs: now.UnixMilli(), Value: view},
		{Topic: event.SessionsTopic, Key: visitor, ReceivedMs: now.UnixMilli(), Value: visit},
	}))
}

func (s *site) report() Report {
	time.Sleep(time.Second)
	synctest.Wait()
	report, err := s.rollups.Report(Query{Period: "week", End: noon, Rows: 5})
	check(s, err)
	return report
}

func (s *site) expect(visitorsViewsVisits string) {
	s.Helper()
	r := s.report()
	if !r.Progress.CaughtUp || r.Progress.Problem != "" {
		s.Fatalf("progress is %+v", r.Progress)
	}
	equal(s, "figures", []int64{r.Totals.Visitors, r.Totals.Pageviews, r.Totals.Visits}, visitorsViewsVisits)
}

func TestACrashNeitherDropsNorDoubles(t *testing.T) {
	onSite(t, func(s *site) {
		s.visit("a", noon)
		time.Sleep(minSavePause + time.Second)
		saved, err := os.ReadFile(s.path)
		check(s, err)
		s.visit("a", noon.Add(time.Minute))
		s.visit("b", noon)
		s.expect("[2 3 2]")
		figures := func() string {
			r := s.report()
			text, err := json.Marshal([]any{r.Totals, r.Series, r.Top})
			check(s, err)
			return string(text)
		}
		want := figures()
		s.restart(func([]byte) []byte { return saved })
		equal(s, "after a crash", figures(), want)
	})
}

// The deleted topic tells figures that were loaded from figures that were rebuilt.
func TestOnlyASoundFileOfThisLogIsUsed(t *testing.T) {
	for name, test := range map[string]struct {
		change func(s *site, file []byte) []byte
		want   string
	}{
		"sound":       {func(_ *site, file []byte) []byte { return file }, "[1 1 1]"},
		"missing":     {func(*site, []byte) []byte { return nil }, "[0 0 1]"},
		"empty":       {func(*site, []byte) []byte { return []byte{} }, "[0 0 1]"},
		"cut off":     {func(_ *site, file []byte) []byte { return file[:len(file)-1] }, "[0 0 1]"},
		"flipped":     {func(_ *site, file []byte) []byte { file[len(fileMagic)]++; return file }, "[0 0 1]"},
		"another log": {func(s *site, file []byte) []byte { s.newLog(); return file }, "[0 0 0]"},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.visit("a", noon)
				s.expect("[1 1 1]")
				check(s, s.log.DeleteTopic(s.Context(), "pageview"))
				s.restart(func(file []byte) []byte { return test.change(s, file) })
				s.expect(test.want)
			})
		})
	}
}

func seal(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

func TestANewerFileIsKeptUntilARebuild(t *testing.T) {
	onSite(t, func(s *site) {
		s.visit("a", noon)
		s.expect("[1 1 1]")
		newer := string(seal([]byte(fileMagic + "\x02\x00\x00\x00")))
		s.restart(func([]byte) []byte { return []byte(newer) })
		s.restart(func(file []byte) []byte { equal(s, "the file", string(file), newer); return file })
		if problem := s.report().Progress.Problem; !strings.Contains(problem, "newer Footfall") {
			s.Fatalf("the problem is %q", problem)
		}
		s.rollups.Rebuild()
		s.expect("[1 1 1]")
	})
}

func TestARecreatedTopicKeepsTheFigures(t *testing.T) {
	onSite(t, func(s *site) {
		s.visit("a", noon)
		s.expect("[1 1 1]")
		s.recreate("pageview")
		s.visit("a", noon)
		s.visit("b", noon)
		s.expect("[2 3 2]")
	})
}

func TestEventsThatMayHaveCountedStartARebuild(t *testing.T) {
	onSite(t, func(s *site) {
		received := time.Now()
		s.visit("a", noon)
		s.visit("b", noon)
		s.expect("[2 2 2]")
		s.restart(func(file []byte) []byte {
			s.recreate("pageview") // and fill it as a restore would
			view := event.Events.Append(nil, &event.Event{Type: "pageview", Time: noon, ReceivedAt: received, VisitorID: "a"})
			check(s, s.log.Append(s.Context(), []logstore.Record{{Topic: "pageview", Key: "a", ReceivedMs: received.UnixMilli(), Value: view}}))
			return file
		})
		s.expect("[1 1 2]")
	})
}

func (s *site) recreate(topic string) {
	check(s, s.log.DeleteTopic(s.Context(), topic))
	check(s, s.log.CreateTopics(s.Context(), logstore.TopicConfig{}, topic))
}

func TestCountingGoesOnWhileSavingFails(t *testing.T) {
	onSite(t, func(s *site) {
		check(s, os.Remove(filepath.Dir(s.path)))
		s.visit("a", noon)
		time.Sleep(minSavePause)
		s.visit("b", noon)
		r := s.report()
		equal(s, "figures", []any{r.Totals.Pageviews, strings.Contains(r.Progress.Problem, "not saved")}, "[2 true]")
		check(s, os.Mkdir(filepath.Dir(s.path), 0o700))
		time.Sleep(retryPause)
		s.expect("[2 2 2]")
	})
}
