// Package enrich adds location, device and traffic source to an event, and
// keeps credentials and addresses out of what is stored.
package enrich

import (
	"cmp"
	"log/slog"
	"net/netip"
	"strings"
	"unicode/utf8"

	"footfall/event"
)

// Options configures an Enricher. The zero value uses the built-in tables.
type Options struct {
	// GeoIP is an mmdb file that adds region and city.
	GeoIP string
	// OwnDomains are the operator's other sites: a referrer there is internal.
	OwnDomains []string
	// SourcesFile is a YAML file of additions to the table of sources.
	SourcesFile string
	Logger      *slog.Logger
}

// Client is what is known of the visitor beyond the event's own fields.
// None of it is stored.
type Client struct {
	Addr netip.Addr
	// Country is a CDN's word. Anything but a country code is ignored.
	Country string
	Hints   Hints
	// relayed is set where Addr claims to forward for someone else, and is not trusted.
	relayed bool
}

// Enricher is safe for concurrent use.
type Enricher struct {
	logger  *slog.Logger
	agents  memo[agent]
	models  memo[string]
	geo     watchedFile[geoDB]
	sources watchedFile[sourceTable]
}

// New loads the files that the options name.
func New(o Options) (*Enricher, error) {
	builtIn, err := newSourceTable(o.OwnDomains)
	if err != nil {
		return nil, err
	}
	n := &Enricher{
		logger:  cmp.Or(o.Logger, slog.Default()),
		agents:  newMemo(agentCacheBytes, detect),
		models:  newMemo(modelCacheBytes, modelClass),
		geo:     watchedFile[geoDB]{what: "geoip file", path: o.GeoIP, parse: openGeoDB},
		sources: watchedFile[sourceTable]{what: "sources file", path: o.SourcesFile, parse: builtIn.extendedBy},
	}
	n.sources.value.Store(builtIn)
	if err := n.Reload(); err != nil {
		return nil, err
	}
	return n, nil
}

// Enrich strips credentials from e.URL and e.Referrer and fills the derived
// fields. A device, OS or campaign tag that e already holds wins over
// detection. The fields it sets may share memory with e's strings and c's; it
// keeps no reference to either.
func (n *Enricher) Enrich(e *event.Event, c Client) {
	e.URL, e.Referrer = ScrubURL(validUTF8(e.URL)), ScrubURL(validUTF8(e.Referrer))
	page := splitURL(e.URL)
	e.Host, e.Path, e.ReferrerHost = page.host, page.readablePath(), splitURL(e.Referrer).host
	n.sources.value.Load().attribute(e, page.query)

	p := locate(n.geo.value.Load(), c)
	e.Country, e.Region, e.City = p.country, p.region, p.city

	a := n.withClaims(n.withHints(n.agents.get(e.UserAgent), c.Hints), e)
	e.Device, e.OS, e.OSVersion = a.device, a.os, a.osVersion
	e.Browser, e.BrowserVersion = a.browser, a.browserVersion
}

// validUTF8 checks first because ValidString is many times faster than
// ToValidUTF8 on text that needs no repair.
func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
