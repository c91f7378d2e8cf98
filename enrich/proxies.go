package enrich

import (
	"net/netip"
	"net/textproto"
	"slices"
	"strings"
)

// Proxies says whose word on a client's address counts.
type Proxies struct {
	Trusted []netip.Prefix
	// AddressHeader and CountryHeader name a CDN's headers, such as
	// CF-Connecting-IP and CF-IPCountry. They count only from a trusted peer.
	AddressHeader, CountryHeader string
}

// DefaultTrustedProxies returns the loopback and private ranges.
func DefaultTrustedProxies() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("::1/128"),
		netip.MustParsePrefix("fc00::/7"),
	}
}

// Client describes the sender of a request, given the peer's address and the
// headers under their canonical names. Its Addr is invalid where a proxy
// reports something that is no address.
func (p Proxies) Client(remoteAddr string, header map[string][]string) Client {
	c := Client{Addr: parseHop(remoteAddr), Hints: headerHints(header)}
	if !p.trusts(c.Addr) {
		c.relayed = len(header["X-Forwarded-For"]) > 0
		return c
	}
	c.Country = lastValue(header, p.CountryHeader)
	if addr := parseHop(lastValue(header, p.AddressHeader)); addr.IsValid() {
		c.Addr = addr
		return c
	}
	// Each proxy appends its peer, so only the right end is beyond forgery.
	for i, line := range slices.Backward(header["X-Forwarded-For"]) {
		for line != "" {
			var hop string
			if line, hop = cutLast(line, ','); strings.TrimSpace(hop) == "" {
				continue
			}
			if c.Addr = parseHop(hop); !p.trusts(c.Addr) {
				c.relayed = i > 0 || line != ""
				return c
			}
		}
	}
	return c
}

// Route is how a client's address came to be known. Much of anything but
// Direct is a sign of a wrongly set proxy.
type Route uint8

// The routes.
const (
	Direct  Route = iota
	Private       // a private or loopback address, or none
	Relayed       // a proxy that is not trusted
	Routes        // their number
)

func (r Route) String() string { return [Routes]string{"direct", "private", "relayed"}[r] }

// Route tells how Proxies.Client found the address.
func (c Client) Route() Route {
	switch {
	case c.relayed:
		return Relayed
	case !c.Addr.IsGlobalUnicast() || c.Addr.IsPrivate():
		return Private
	}
	return Direct
}

func (p Proxies) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(p.Trusted, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// lastValue returns what the nearest proxy put in a header.
func lastValue(header map[string][]string, name string) string {
	lines := header[textproto.CanonicalMIMEHeaderKey(name)]
	if len(lines) == 0 {
		return ""
	}
	_, value := cutLast(lines[len(lines)-1], ',')
	return value
}

// cutLast splits s around its last sep. Without one, all of s is after.
func cutLast(s string, sep byte) (before, after string) {
	i := strings.LastIndexByte(s, sep)
	return s[:max(i, 0)], s[i+1:]
}

// parseHop reads an address with or without a port and brackets.
func parseHop(s string) netip.Addr {
	s = strings.TrimSpace(s)
	if inner, ok := strings.CutPrefix(s, "["); ok {
		s, _, _ = strings.Cut(inner, "]")
	} else if colons := strings.Count(s, ":"); colons == 1 || colons == 8 {
		s, _ = cutLast(s, ':') // CloudFront adds a port to IPv6 without brackets
	}
	if s == "" {
		return netip.Addr{} // spares the allocation of ParseAddr's error
	}
	addr, _ := netip.ParseAddr(s)
	return addr.Unmap().WithZone("")
}
