package enrich

import (
	"strings"
	"testing"
)

func TestForwardedFor(t *testing.T) {
	p := Proxies{Trusted: DefaultTrustedProxies()}
	for _, c := range []struct{ peer, lines, want string }{
		{"203.0.113.9:1", "198.51.100.1", "203.0.113.9"},
		{"127.0.0.1:1", "", "127.0.0.1"},
		{"127.0.0.1:1", "198.51.100.1, 203.0.113.9,10.0.0.2,", "203.0.113.9"},
		{"[::1]:1", "198.51.100.1\n203.0.113.9:4711\n192.168.0.1", "203.0.113.9"},
		{"[::ffff:10.0.0.1]:1", "[2001:db8::1]:443", "2001:db8::1"},
		{"10.0.0.1:1", "2001:db8::1, ::ffff:10.0.0.2", "2001:db8::1"},
		{"10.0.0.1:1", "2001:db8:0:0:0:0:0:1:443", "2001:db8::1"},
		{"10.0.0.1:1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"10.0.0.1:1", "198.51.100.1, unknown", "invalid IP"},
		{"@", "198.51.100.1", "invalid IP"},
	} {
		if got := p.Client(c.peer, map[string][]string{"X-Forwarded-For": strings.Split(c.lines, "\n")}).Addr; got.String() != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.peer, c.lines, got, c.want)
		}
	}
}

func TestCDNHeadersNeedATrustedPeerAndAName(t *testing.T) {
	header := map[string][]string{"Cf-Connecting-Ip": {"203.0.113.9"}, "Cf-Ipcountry": {"FR"}, "X-Forwarded-For": {"198.51.100.1"}}
	named := Proxies{Trusted: DefaultTrustedProxies(), AddressHeader: "CF-Connecting-IP", CountryHeader: "CF-IPCountry"}
	if c := named.Client("10.0.0.1:1", header); c.Addr != at("203.0.113.9").Addr || c.Country != "FR" {
		t.Errorf("trusted: got %+v", c)
	}
	if c := named.Client("192.0.2.1:1", header); c.Addr != at("192.0.2.1").Addr || c.Country != "" || c.Route() != Relayed {
		t.Errorf("untrusted: got %+v", c)
	}
	if c := (Proxies{Trusted: named.Trusted}).Client("10.0.0.1:1", header); c != at("198.51.100.1") {
		t.Errorf("not named: got %+v", c)
	}
}

func TestHeaderHints(t *testing.T) {
	got := Proxies{}.Client("192.0.2.1:1", map[string][]string{
		"Sec-Ch-Ua":          {`"Not;A=Brand";v="99", "Brave";v="130", "Chromium";v="130"`},
		"Sec-Ch-Ua-Mobile":   {"?1"},
		"Sec-Ch-Ua-Platform": {`"Android"`},
	}).Hints
	if want := (Hints{Mobile: true, Platform: android, Brand: "Brave", BrandVersion: "130"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
