package enrich

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// object lists a map's keys and values in turn.
type object []any

var flatLayout = object{"country_code", "DE", "state1", "Bavaria", "city", "Munich"}

// mmdb builds an IPv4 database whose one record covers 0.0.0.0/1.
func mmdb(record object) string {
	const tree = "\x00\x00\x11\x00\x00\x01" // one node: the first record, then nothing
	return tree + strings.Repeat("\x00", 16) + encode(record) + "\xab\xcd\xefMaxMind.com" + encode(object{
		"binary_format_major_version", 2, "database_type", "test", "ip_version", 4, "node_count", 1, "record_size", 24,
	})
}

// encode handles the MaxMind DB format's values of fewer than 29 elements.
func encode(value any) string {
	head := func(b ...int) (s string) {
		for _, n := range b {
			s += string([]byte{byte(n)}) //nolint:gosec // all are under 256
		}
		return s
	}
	each := func(values []any) (s string) {
		for _, v := range values {
			s += encode(v)
		}
		return s
	}
	switch v := value.(type) {
	case string:
		return head(2<<5|len(v)) + v
	case int:
		return head(5<<5|1, v)
	case object:
		return head(7<<5|len(v)/2) + each(v)
	case []any:
		return head(len(v), 4) + each(v)
	}
	panic(fmt.Sprintf("cannot encode %T", value))
}

// writeFile overwrites path in place, or makes a new file if it is empty.
func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "file")
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func at(addr string) Client { return Client{Addr: netip.MustParseAddr(addr)} }

func TestBuiltInCountries(t *testing.T) {
	n := newEnricher(t, Options{})
	for addr, want := range map[string]string{
		"8.8.8.8": "US", "::ffff:8.8.8.8": "US", "2003:e0::1": "DE",
		"10.0.0.1": "", "127.0.0.1": "", "100.64.0.1": "", "::1": "", "fd00::1": "", "0.0.0.0": "", "2001:db8::1": "",
	} {
		if got := placeOf(n, at(addr)); got != (place{country: want}) {
			t.Errorf("%s: got %v, want %q", addr, got, want)
		}
	}
}

func TestLayouts(t *testing.T) {
	named := func(name string) object { return object{"names", object{"en", name}} }
	for _, record := range []object{
		flatLayout,
		{"country", "DE", "region", "Bavaria", "city", "Munich"},
		{"country", "Germany", "country_code", "DE", "region", "Bavaria", "city", "Munich"},
		{"country", object{"iso_code", "DE"}, "subdivisions", []any{named("Bavaria")}, "city", named("Munich")},
	} {
		n := newEnricher(t, Options{GeoIP: writeFile(t, "", mmdb(record))})
		for addr, want := range map[string]place{
			"::ffff:8.8.8.8": {"DE", "Bavaria", "Munich"},
			"133.11.0.1":     {country: "JP"}, // these two are not in the file
			"2003:e0::1":     {country: "DE"},
		} {
			if got := placeOf(n, at(addr)); got != want {
				t.Errorf("%v, %s: got %v, want %v", record, addr, got, want)
			}
		}
	}
}

func TestCDNCountry(t *testing.T) {
	n := newEnricher(t, Options{GeoIP: writeFile(t, "", mmdb(flatLayout))})
	munich := place{"DE", "Bavaria", "Munich"}
	for country, want := range map[string]place{
		"fr": {country: "FR"}, "UK": {country: "GB"}, "XK": {country: "XK"},
		"de": munich, "XX": munich, "T1": munich, "EU": munich, "ZZ": munich, "<b": munich, "France": munich,
	} {
		c := at("8.8.8.8")
		if c.Country = country; placeOf(n, c) != want {
			t.Errorf("%q: got %v, want %v", country, placeOf(n, c), want)
		}
	}
}

func TestBadDatabaseKeepsTheOld(t *testing.T) {
	path := writeFile(t, "", mmdb(flatLayout))
	for text, cause := range map[string]string{
		"":                                   "empty",
		mmdb(flatLayout)[:40]:                "not a whole",
		mmdb(object{"autonomous_system", 1}): "no countries",
	} {
		n := newEnricher(t, Options{GeoIP: writeFile(t, path, mmdb(flatLayout))})
		writeFile(t, path, text)
		if err := n.Reload(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		runtime.GC()
		if got := placeOf(n, at("8.8.8.8")); got.city != "Munich" {
			t.Errorf("%s: got %v", cause, got)
		}
		if _, err := New(Options{GeoIP: path}); err == nil {
			t.Errorf("%s: New took the file", cause)
		}
	}
}

func TestRunReloadsChangedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{GeoIP: writeFile(t, "", mmdb(flatLayout)), SourcesFile: writeFile(t, "", "")}
		n := newEnricher(t, o)
		go n.Run(t.Context())
		writeFile(t, o.GeoIP, mmdb(object{"country_code", "FR"}))
		writeFile(t, o.SourcesFile, "video: {clips: [clips.example]}")
		time.Sleep(watchInterval)
		synctest.Wait()
		if got := placeOf(n, at("8.8.8.8")); got != (place{country: "FR"}) {
			t.Errorf("got %v", got)
		}
		if got := arrival(n, "", "https://clips.example/"); got != "clips|video|organic_video" {
			t.Errorf("got %s", got)
		}
	})
}
