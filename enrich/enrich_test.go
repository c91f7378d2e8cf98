package enrich

import (
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
	"unsafe"

	"footfall/event"
)

func newEnricher(t testing.TB, o Options) *Enricher {
	t.Helper()
	o.Logger = slog.New(slog.DiscardHandler)
	n, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func enriched(n *Enricher, e event.Event, c Client) event.Event {
	n.Enrich(&e, c)
	return e
}

func placeOf(n *Enricher, c Client) place {
	e := enriched(n, event.Event{}, c)
	return place{e.Country, e.Region, e.City}
}

func TestCommonPathDoesNotAllocate(t *testing.T) {
	n := newEnricher(t, Options{GeoIP: writeFile(t, "", mmdb(flatLayout))})
	proxies := Proxies{Trusted: DefaultTrustedProxies(), CountryHeader: "Cf-Ipcountry"}
	header := map[string][]string{"X-Forwarded-For": {"8.8.8.8"}, "Cf-Ipcountry": {"DE"}, "Sec-Ch-Ua": {`"Brave";v="130"`}}
	e := new(event.Event)
	for _, referrer := range []string{"", "https://www.google.de/", "https://blog.shop.example/", "https://example.org/a"} {
		allocs := testing.AllocsPerRun(200, func() {
			*e = event.Event{URL: "https://shop.example/a?gclid=1&utm_campaign=c", Referrer: referrer, UserAgent: androidChrome}
			n.Enrich(e, proxies.Client("10.0.0.1:80", header))
		})
		if allocs != 0 {
			t.Errorf("from %q: %v allocations", referrer, allocs)
		}
	}
}

func TestFloodDoesNotGrowMemory(t *testing.T) {
	n := newEnricher(t, Options{})
	padding := strings.Repeat("x", 100)
	heapAfter := func(from, to int) int64 {
		for i := from; i < to; i++ {
			enriched(n, event.Event{
				UserAgent: fmt.Sprintf("%s App/%d", androidChrome, i),
				URL:       fmt.Sprintf("https://shop%d.example/%s?utm_campaign=%d", i, padding, i),
				Referrer:  fmt.Sprintf("https://site%d.example/", i),
			}, Client{Hints: Hints{Model: fmt.Sprint(padding, i)}})
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc) //nolint:gosec // far below 2^63
	}
	empty, full, flooded := heapAfter(0, 0), heapAfter(0, 7_000), heapAfter(7_000, 17_000)
	t.Logf("full caches take %d KiB, and %d KiB after the flood", (full-empty)>>10, (flooded-empty)>>10)
	if flooded-full > 1<<20 {
		t.Errorf("the heap grew by %d bytes after the caches were full", flooded-full)
	}
	runtime.KeepAlive(n)
}

func TestCachesDoNotBorrowTheRequestBuffer(t *testing.T) {
	n := newEnricher(t, Options{})
	buffer := []byte("curl/8.5.0")
	enriched(n, event.Event{UserAgent: unsafe.String(&buffer[0], len(buffer))}, Client{}) //nolint:gosec // as ingest does
	clear(buffer)
	a, cached := n.agents.cache.GetIfPresent("curl/8.5.0")
	if !cached || a.browser != "curl" || a.browserVersion != "8" {
		t.Errorf("got %+v, cached %v", a, cached)
	}
}

func FuzzEnrich(f *testing.F) {
	f.Add("https://u:p@shop.example/%ff?utm_source=%ff&utm_term=%00", "https://\xff.example/", androidChrome, `{"model":"\ud800"}`, "\xff")
	f.Add("//[::1", "android-app://com.google.android.gm", "\xffa/1 (iPhone", `{"brands":[{"brand":"Brave"`, "iPad")
	n := newEnricher(f, Options{})
	f.Fuzz(func(t *testing.T, url, referrer, ua, hints, claim string) {
		c := Proxies{Trusted: DefaultTrustedProxies()}.Client("127.0.0.1:1", map[string][]string{"Sec-Ch-Ua": {hints}, "X-Forwarded-For": {claim}})
		if c.Country, c.Addr = claim, netip.MustParseAddr("8.8.8.8"); c.Hints == (Hints{}) {
			c.Hints = ParseHints(hints)
		}
		e := enriched(n, event.Event{URL: url, Referrer: referrer, UserAgent: ua, Device: claim, OS: claim, OSVersion: claim, Term: claim}, c)
		e.UserAgent = ""
		for field, value := range reflect.ValueOf(e).Fields() {
			if !utf8.ValidString(value.String()) {
				t.Errorf("%s is not UTF-8: %q", field.Name, value)
			}
		}
		if e.Channel == "" || !slices.Contains([]string{"", desktop, mobile, tablet, tv, console, bot}, e.Device) {
			t.Errorf("channel %q, device %q", e.Channel, e.Device)
		}
	})
}
