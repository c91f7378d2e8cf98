//go:build integration

package enrich

import (
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"footfall/event"
)

const sharedDir = "../../shared"

type sample struct {
	UA, Device, Browser, OS      string
	URL, Referrer, Channel, Note string
	Weight                       float64
	UserAgent                    string `json:"user_agent"`
	IP                           netip.Addr
}

func decodeSamples(t testing.TB, r io.Reader) (rows []sample) {
	t.Helper()
	for d := json.NewDecoder(r); ; {
		var row sample
		if err := d.Decode(&row); errors.Is(err, io.EOF) && len(rows) > 0 {
			return rows
		} else if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
}

func readShared(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(sharedDir, "data", name))
	if err != nil {
		t.Fatalf("this test needs the outside data beside the project: %v", err)
	}
	return string(text)
}

func TestIntegrationAgentAccuracy(t *testing.T) {
	n := newEnricher(t, Options{})
	sameDevice := func(row sample, e event.Event) (counts, right bool) { return true, e.Device == row.Device }
	sameBrowser := func(row sample, e event.Event) (counts, right bool) { return true, e.Browser == row.Browser }
	for _, c := range []struct {
		name, file string
		atLeast    float64
		judge      func(sample, event.Event) (counts, right bool)
	}{
		{"device", "ua-devices.jsonl", 0.90, sameDevice},
		{"bots caught", "ua-devices.jsonl", 0.95, func(row sample, e event.Event) (bool, bool) { return row.Device == bot, e.Device == bot }},
		{"people not called bots", "ua-devices.jsonl", 0.98, func(row sample, e event.Event) (bool, bool) { return row.Device != bot, e.Device != bot }},
		{"browser", "ua-browsers.jsonl", 0.97, sameBrowser},
		{"device by weight", "ua-traffic.jsonl", 0.999, sameDevice},
		{"browser by weight", "ua-traffic.jsonl", 0.97, sameBrowser},
		{"os by weight", "ua-traffic.jsonl", 0.99, func(row sample, e event.Event) (bool, bool) { return true, e.OS == row.OS }},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The rules are tuned on the even rows. The odd ones are held out, so
			// their misses are never printed.
			var right, all [2]float64
			for i, row := range decodeSamples(t, strings.NewReader(readShared(t, c.file))) {
				e := enriched(n, event.Event{UserAgent: row.UA}, Client{})
				counts, ok := c.judge(row, e)
				if !counts {
					continue
				}
				weight := row.Weight
				if weight == 0 {
					weight = 1
				}
				all[i%2] += weight
				if ok {
					right[i%2] += weight
				} else if i%2 == 0 {
					t.Logf("want %s %s, got %s %s: %s", row.Device, row.Browser, e.Device, e.Browser, row.UA)
				}
			}
			share := (right[0] + right[1]) / (all[0] + all[1])
			t.Logf("share right: %.4f (tuning half %.4f, held-out half %.4f)", share, right[0]/all[0], right[1]/all[1])
			if !(share >= c.atLeast) {
				t.Errorf("share right is %.4f, want at least %v", share, c.atLeast)
			}
		})
	}
}

func TestIntegrationReferrers(t *testing.T) {
	n := newEnricher(t, Options{})
	for _, row := range decodeSamples(t, strings.NewReader(readShared(t, "referrers.jsonl"))) {
		if e := enriched(n, event.Event{URL: row.URL, Referrer: row.Referrer}, Client{}); e.Channel != row.Channel {
			t.Errorf("%s from %q: got %s, want %s (%s)", row.URL, row.Referrer, e.Channel, row.Channel, row.Note)
		}
	}
}

func TestIntegrationMaxMindCities(t *testing.T) {
	type named struct {
		Code  string `json:"iso_code"`
		Names struct{ En string }
	}
	var records []map[string]struct {
		Country, City named
		Subdivisions  []named
	}
	if err := json.Unmarshal([]byte(readShared(t, "geo/GeoIP2-City-Test.json")), &records); err != nil {
		t.Fatal(err)
	}
	n := newEnricher(t, Options{GeoIP: filepath.Join(sharedDir, "data/geo/GeoIP2-City-Test.mmdb")})
	cities := 0
	for _, record := range records {
		for network, r := range record {
			if r.Country.Code == "" {
				continue
			}
			want := place{country: r.Country.Code, city: r.City.Names.En}
			if len(r.Subdivisions) > 0 {
				want.region = r.Subdivisions[0].Names.En
			}
			if got := placeOf(n, Client{Addr: netip.MustParsePrefix(network).Addr()}); got != want {
				t.Errorf("%s: got %v, want %v", network, got, want)
			}
			if want.city != "" {
				cities++
			}
		}
	}
	if cities == 0 {
		t.Error("no record names a city")
	}
}

// BenchmarkTraffic's target is 1.5 µs an event.
func BenchmarkTraffic(b *testing.B) {
	lines, err := exec.CommandContext(b.Context(), "python3", sharedDir+"/traffic.py", "-n", "30000").Output()
	if err != nil {
		b.Fatalf("this benchmark needs python3 and traffic.py: %v", err)
	}
	rows := decodeSamples(b, strings.NewReader(string(lines)))
	n := newEnricher(b, Options{})
	b.ReportAllocs()
	e := new(event.Event)
	for i := 0; b.Loop(); i++ {
		row := &rows[i%len(rows)]
		*e = event.Event{URL: row.URL, Referrer: row.Referrer, UserAgent: row.UserAgent}
		n.Enrich(e, Client{Addr: row.IP})
	}
}
