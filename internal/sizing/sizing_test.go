package sizing

import (
	"bufio"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPublishedCase(t *testing.T) {
	load := Load{WriteMBps: 1300, Replicas: 3, Consumers: 15, Lagging: 9, Servers: 5, Retention: 24 * time.Hour, EventBytes: 1000}
	p := load.Plan()
	got := []float64{p.DiskMBps, p.MemoryGB, p.NetworkInMBps, p.NetworkOutMBps, p.StorageGB, p.PerServer.DiskMBps, p.PerServer.MemoryGB}
	if want := []float64{15600, 39, 3900, 22100, 336960, 3120, 7.8}; !slices.Equal(got, want) || p.OneMachine.Fits || load.Validate() != nil {
		t.Fatalf("got %v, want %v; %+v", got, want, p.OneMachine)
	}
}

func TestCacheDrivesAndOneMachine(t *testing.T) {
	load := Load{WriteMBps: 20 * 1.048576, Replicas: 1, Consumers: 4, Servers: 1, CacheBytes: 12 << 30, EventBytes: 1000}
	p := load.Plan()
	if math.Abs(p.CacheGiBPerMinute-1.17) > 0.005 || math.Abs(p.TailMinutes-10.24) > 0.005 || !p.OneMachine.Fits ||
		p.HDD != (Drives{40, 1, 20, 1}) || p.SSD != (Drives{160, 1, 80, 1}) {
		t.Fatalf("%+v", p)
	}
	for _, bad := range []Load{{WriteMBps: math.NaN()}, {WriteMBps: 1, EventBytes: 1, Replicas: 1, Servers: 1}, {WriteMBps: 1, EventBytes: 1, Retention: 1, Replicas: 3, Servers: 2}} {
		if bad.Validate() == nil {
			t.Errorf("%+v passed", bad)
		}
	}
}

var noon = time.Date(2027, 1, 2, 13, 4, 5, 0, time.UTC)

func TestTimestampSpellings(t *testing.T) {
	for _, line := range []string{
		`2027-01-02T13:04:05Z x`, `{"id":"1:22:33","time":"2027-01-02T13:04:05.678Z"}`, `2027-01-02 14:04:05,123+01:00`,
		`2027/01/02 13:04:05 [error]`, `2027-01-02t08:04:05-0500`, `2027-01-02 18:34:05 +05:30`, `"2027-1-2","13:04:05"`,
		`2001:db8::10:22:33 - - [02/Jan/2027:06:04:05 -0700] "GET /?ts=1500000000"`, `Sat, 02 JAN 2027 13:04:05 GMT`,
		`Jan  2 13:04:05 host sshd[1]:`, `January 2, 2027 1:04:05 PM`, `02.01.2027 13:04:05;a`, "2027-01-02\t13:04:05\tGET",
		`1000000007,2027-01-02 13:04:05`, `{"requests":1500000000,"at":"2027-01-02T13:04:05Z"}`, `{"eventTs":1798895045}`,
		`1798895045.123 GET /?from=2020-01-01T00:00:00`, `1798895045123,a`, `{"level":"info","ts":1798895045.5,"date":"2020-01-01 00:00:00"}`,
	} {
		s := LogScanner{Now: noon}
		for range 2 { // the second time from the remembered date
			if got, err := s.timestamp([]byte(line)); err != nil || !got.Equal(noon) {
				t.Errorf("%s: got %v, %v", line, got.UTC(), err)
			}
		}
	}
}

func TestScanSkipsAndRefuses(t *testing.T) {
	scan := func(s *LogScanner, text string) error {
		return s.Scan(bufio.NewReaderSize(strings.NewReader(text), 64))
	}
	s := &LogScanner{Now: noon}
	err := scan(s, "time,path\r\n\r\nDec 31 23:59:59 "+strings.Repeat("2020-01-01 00:00:00 ", 9)+"\r\norder 1798895045\nJan  1 00:00:01 b")
	if traffic, _ := s.Traffic(); err != nil || traffic.Events != 2 || traffic.Seconds != 3 || s.Skipped != 2 {
		t.Fatalf("%+v, %d skipped, %v", traffic, s.Skipped, err)
	}
	const ambiguous = "\n01/02/2027 13:04:05"
	if err := scan(&LogScanner{}, ambiguous); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), "--date-order") {
		t.Fatal(err)
	}
	if got, _ := (&LogScanner{DateOrder: "mdy"}).timestamp([]byte(ambiguous)); !got.Equal(noon) {
		t.Fatal(got)
	}
}

func TestNothingIsMisreadInSilence(t *testing.T) {
	scan := func(s *LogScanner, text string) error { return s.Scan(bufio.NewReader(strings.NewReader(text))) }
	s := &LogScanner{Now: noon}
	if err := scan(s, strings.Repeat("2027-01-02 13:04:05 a\r", 1000)); err != nil || s.events != 1000 {
		t.Errorf("lines that end in CR gave %d events, %v", s.events, err)
	}
	for line, year := range map[string]int{"[Sat Mar 02 13:04:05.123 2024] x": 2024, "Thu Feb 29 13:04:05 UTC 2024": 2024, "Mar 02 13:04:05 host": 2026} {
		if got, err := s.timestamp([]byte(line)); err != nil || got.Year() != year || got.Format("Jan 02") != line[strings.Index(line, " 13:")-6:][:6] {
			t.Errorf("%s: got %v, %v", line, got, err)
		}
	}
	err := scan(&LogScanner{DateOrder: "dmy"}, "11/12/2026 13:04:05\n11/13/2026 13:04:05")
	if err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), "--date-order") {
		t.Errorf("the wrong order gave %v", err)
	}
}

func FuzzTimestamp(f *testing.F) {
	f.Add("[02/Jan/2027:06:04:05 -0700]")
	f.Add("ts=1798895045 1:00:00pm+01:")
	f.Fuzz(func(t *testing.T, line string) {
		s := LogScanner{Now: noon, DateOrder: "dmy"}
		first, firstErr := s.timestamp([]byte(line))
		if second, err := s.timestamp([]byte(line)); (err == nil) != (firstErr == nil) || first.IsZero() != second.IsZero() {
			t.Fatal(first, second, err)
		}
	})
}

func traffic(counts []uint32, strays ...time.Time) Traffic {
	var c Counter
	for second, count := range counts {
		for range count {
			_ = c.Add(noon.Add(time.Duration(second) * time.Second))
		}
	}
	for _, t := range strays {
		_ = c.Add(t)
	}
	t, _ := c.Traffic()
	return t
}

func TestSpikeOrSustained(t *testing.T) {
	counts := slices.Repeat([]uint32{10}, 7200)
	counts[5000] = 1000
	spike := traffic(counts, time.Unix(-5, 0))
	if !spike.LoneSpike || spike.PlanFor != 109 || spike.Seconds != 7201 || spike.Percentiles["p99.9"] != 10 ||
		!spike.Peak.From.Equal(noon.Add(5000*time.Second)) {
		t.Fatalf("%+v", spike)
	}
	if chart := strings.Split(spike.Draw(), "\n"); chart[0] != "1000 │"+strings.Repeat(" ", 41)+"█" || strings.Count(chart[7], "▁") != 59 {
		t.Fatal(spike.Draw())
	}
	copy(counts[100:], slices.Repeat([]uint32{900}, 60))
	if sale := traffic(counts); sale.LoneSpike || sale.PlanFor != 1000 || sale.Sustained[1].Rate != 900 {
		t.Fatalf("%+v", sale)
	}
}

func TestTrafficMatchesBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.SliceOfN(rapid.Uint32Range(0, 20), 10, 100)
		counts := slices.Concat([]uint32{1}, part.Draw(t, "a"), make([]uint32, rapid.IntRange(0, 9000).Draw(t, "idle")), part.Draw(t, "b"), []uint32{1})
		got, best := traffic(counts), uint32(0)
		for i := range len(counts) - 9 {
			sum := uint32(0)
			for _, count := range counts[i : i+10] {
				sum += count
			}
			best = max(best, sum)
		}
		sorted := slices.Sorted(slices.Values(counts))
		if got.Seconds != int64(len(counts)) || got.Peak.Rate != float64(slices.Max(counts)) || got.Sustained[0].Rate != float64(best)/10 ||
			got.Percentiles["p90"] != sorted[(len(sorted)*9+9)/10-1] || slices.Max(got.Chart) != slices.Max(counts) {
			t.Fatalf("%+v", got)
		}
	})
}
