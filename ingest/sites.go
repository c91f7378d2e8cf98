package ingest

import (
	"fmt"
	"net/url"
	"strings"
)

// sites is the set of allowed sites, in lower case. An empty one allows all.
type sites map[string]bool

// newSites takes names, hosts, and the origins or wildcards that people write for hosts.
func newSites(names []string) (sites, error) {
	allowed := sites{}
	for _, name := range names {
		site := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "*.")
		if strings.Contains(site, "://") {
			site = hostOf(site)
		}
		if site == "" || strings.Contains(site, "*") {
			return nil, fmt.Errorf("allowed site %q: give a host such as shop.example, or list none to allow every site", name)
		}
		allowed[site] = true
	}
	return allowed, nil
}

// maxHostBytes is the longest name that DNS has.
const maxHostBytes = 253

func (s sites) allow(site string) bool {
	if len(s) == 0 {
		return true
	}
	for rest, more := strings.ToLower(site), len(site) <= maxHostBytes; more; _, rest, more = strings.Cut(rest, ".") {
		if s[rest] {
			return true
		}
	}
	return false
}

// hostOf returns the host of an origin, or nothing.
func hostOf(origin string) string {
	if origin == "" {
		return ""
	}
	parsed, err := url.Parse(origin)
	if err != nil || len(parsed.Hostname()) > maxHostBytes {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}
