package enrich

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"footfall/event"
)

func TestScrubURL(t *testing.T) {
	n := newEnricher(t, Options{})
	for _, c := range [][2]string{ // no second value: unchanged
		{"https://ann:p@s&s@a.example/@ann", "https://a.example/@ann"},
		{"https://ann:p&s=s@a.example/", "https://a.example/"},
		{"?token=1&to=https://b.example:81&mail=ann@c.example", "?token=redacted&to=https://b.example:81&mail=ann@c.example"},
		{"/?to=https%3A%2F%2Fu%3A%26%3D%40b.example", "/?to=https%3A%2F%2Fb.example"},
		{"ann:pw@a.example/", "a.example/"},
		{"https://a.example/?q=1&Pass%77ord=a;b?c&utm_source=x", "https://a.example/?q=1&Pass%77ord=redacted&utm_source=x"},
		{"https://a.example/?user[password]=1&X-Amz-Signature=2", "https://a.example/?user[password]=redacted&X-Amz-Signature=redacted"},
		{"https://a.example/#access_token=1&state=2", "https://a.example/#access_token=redacted&state=2"},
		{"https://a.example/#/access_token=1&state=2", "https://a.example/#/access_token=redacted&state=2"},
		{"https://a.example/#!/id_token=1", "https://a.example/#!/id_token=redacted"},
		{"https://a.example/#//u:p@b.example/", "https://a.example/#//b.example/"},
		{"https://a.example/out?id_token_hint=1&new_pass=2", "https://a.example/out?id_token_hint=redacted&new_pass=redacted"},
		{"https://a.example/#/in?apiKey=1", "https://a.example/#/in?apiKey=redacted"},
		{"https://a.example/a;jsessionid=1?b=2", "https://a.example/a;jsessionid=redacted?b=2"},
		{"https://a.example/?code=0123456789abcdef", "https://a.example/?code=redacted"},
		{"/?to=https%3A%2F%2Fu%3Ap%40b.example%2F%3Ftoken%3Da%2526b%26c%3D1&d=2", "/?to=https%3A%2F%2Fb.example%2F%3Ftoken%3Dredacted%26c%3D1&d=2"},
		{"https://a.example/?code=SUMMER20&q=password&token=&author=ann&passengers=2"},
		{"https://a.example?to=https://b.example&mail=ann@c.example"},
		{"mailto:ann@a.example"},
		{"https://a.example/100%"},
	} {
		want := cmp.Or(c[1], c[0])
		if e := enriched(n, event.Event{URL: c[0], Referrer: c[0]}, Client{}); e.URL != want || e.Referrer != want {
			t.Errorf("got %s and %s, want %s", e.URL, e.Referrer, want)
		}
	}
}

func TestMaskText(t *testing.T) {
	for _, c := range [][2]string{ // no second value: unchanged
		{`{"ip":"203.0.113.9","x":"2001:db8::1"`, `{"ip":"[ip]","x":"[ip]"`},
		{`from 203.0.113.9:80, [::1]:80, source:fe80::1 and 010.001.002.003.`, `from [ip]:80, [[ip]]:80, source:[ip] and [ip].`},
		{`"http:\/\/203.0.113.9\/geo\/203.0.113.9"`, `"http:\/\/[ip]\/geo\/[ip]"`},
		{`"\u0032\u00303.0.113.9\n::ffff:203.0.113.9"`, `"[ip]\n[ip]"`},
		{`ip=2001%3Adb8%3A%3A1&url=%2F%3Ftoken%3D1&type=a`, `ip=[ip]&url=%2F%3Ftoken%3Dredacted&type=a`},
		{`{"url":"https:\/\/u:p@a.example\/?a=1\u0026token\u003dx\"y","b":2}`, `{"url":"https:\/\/a.example\/?a=1\u0026token\u003dredacted","b":2}`},
		{`{"url":"/?password=cut of`, `{"url":"/?password=redacted`},
		{`{"user_agent":"` + windowsChrome + ` Edg\/120.0.0.0"}`},
		{`{"time":"2027-01-01T09:00:00+01:00","v":"1.2.3","e":"Base::Error std::vec","to":"ann@a.example"}`},
	} {
		if got, want := MaskText(c[0]), cmp.Or(c[1], c[0]); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestNoSecretOrAddressSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "QQ" + rapid.String().Draw(t, "secret") + "QQ"
		size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
		addr, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "address"))
		if addr.IsUnspecified() {
			addr = addr.Next()
		}
		link := (&url.URL{
			Scheme: "https", User: url.UserPassword("ann", secret), Host: "a.example", Path: "/",
			RawQuery: url.Values{"a": {"1"}, "password": {secret}}.Encode(),
		}).String()
		for range rapid.IntRange(0, 2).Draw(t, "nesting") {
			link = "https://b.example/?to=" + url.QueryEscape(link)
		}
		if got := ScrubURL(link); strings.Contains(got, "QQ") || !strings.Contains(got, "a.example") {
			t.Fatalf("got %s", got)
		}
		text, err := json.Marshal([]string{addr.String(), link})
		if err != nil {
			t.Fatal(err)
		}
		got := MaskText(strings.ReplaceAll(string(text), "/", `\/`))
		if strings.Contains(got, "QQ") || !strings.HasPrefix(got, `["[ip]",`) {
			t.Fatalf("got %s", got)
		}
	})
}

// A scan that is quadratic in any of these would take minutes.
func TestMaskTextOnRepetitiveText(t *testing.T) {
	for _, unit := range []string{"//", "%2F%2F", "//%2F%2F", `"`, "?1", "?key=", "1.", "a:", "a/1.1.1.1", "%25", `\`, "x/"} {
		if got := MaskText(strings.Repeat(unit, 1<<19/len(unit)) + "  203.0.113.9"); strings.Contains(got, "203.0.113.9") {
			t.Errorf("the address after %q is still there", unit)
		}
	}
}

func FuzzMaskText(f *testing.F) {
	f.Add(`{"url":"https:\/\/u:p@1.2.3.4/?a=%2F%2F\u0026token=1","ip":"::1`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, got := range []string{MaskText(text), ScrubURL(text)} {
			if utf8.ValidString(text) && !utf8.ValidString(got) {
				t.Errorf("%q became %q", text, got)
			}
		}
		if got := MaskText(text + "\n\n203.0.113.9"); !strings.HasSuffix(got, maskedAddress) {
			t.Errorf("got %q", got)
		}
	})
}
