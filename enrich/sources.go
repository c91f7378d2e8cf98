package enrich

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

//go:embed sources.yaml
var builtInSources string

const (
	maxSourcesBytes = 1 << 20
	hostCacheBytes  = 512 << 10
)

// kind is a section of a sources file.
type kind string

const (
	kindSearch   kind = "search"
	kindSocial   kind = "social"
	kindVideo    kind = "video"
	kindEmail    kind = "email"
	kindAI       kind = "ai"
	kindInternal kind = "internal"
	kindReferral kind = "referral"
)

func (k kind) channel() string {
	switch k {
	case kindSearch:
		return organicSearch
	case kindSocial:
		return organicSocial
	case kindVideo:
		return organicVideo
	case kindEmail:
		return email
	case kindAI:
		return "ai_assistant"
	default:
		return ""
	}
}

func (k kind) medium() string {
	switch k {
	case kindSearch:
		return "organic"
	case kindSocial, kindVideo, kindEmail:
		return string(k)
	default:
		return referral
	}
}

type source struct {
	name string
	kind kind
}

// sourceTable is read-only once built.
type sourceTable struct {
	// names holds what a utm_source may say; hosts holds patterns as written.
	names, hosts map[string]source
	seen         memo[seenHost]
}

type seenHost struct {
	source source
	// site is the registrable domain, which an address or a bare suffix lacks.
	site string
}

func (t *sourceTable) clone() *sourceTable {
	c := &sourceTable{names: map[string]source{}, hosts: map[string]source{}}
	c.merge(t)
	c.seen = newMemo(hostCacheBytes, func(host string) seenHost {
		site, _ := publicsuffix.EffectiveTLDPlusOne(host)
		return seenHost{c.match(host), site}
	})
	return c
}

func (t *sourceTable) merge(from *sourceTable) {
	maps.Copy(t.names, from.names)
	maps.Copy(t.hosts, from.hosts)
}

func newSourceTable(ownDomains []string) (*sourceTable, error) {
	t := new(sourceTable).clone()
	if err := t.add(strings.NewReader(builtInSources)); err != nil {
		return nil, fmt.Errorf("built-in sources: %w", err)
	}
	for _, domain := range ownDomains {
		if strings.TrimSpace(domain) == "" {
			continue
		}
		host, err := patternHost(domain)
		if err != nil {
			return nil, fmt.Errorf("own domain: %w", err)
		}
		t.hosts[host] = source{kind: kindInternal}
	}
	return t, nil
}

// extendedBy returns a copy of t in which the file's entries win.
func (t *sourceTable) extendedBy(f *os.File) (*sourceTable, error) {
	text, err := io.ReadAll(io.LimitReader(f, maxSourcesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSourcesBytes {
		return nil, errors.New("it is over the limit of 1 MiB; list domains, which cover their subdomains")
	}
	extended := t.clone()
	return extended, extended.add(bytes.NewReader(text))
}

func (t *sourceTable) add(r io.Reader) error {
	var sections map[string]map[string][]string
	d := yaml.NewDecoder(r)
	if err := d.Decode(&sections); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("want kinds that map names to lists, as in `search: {name: [example.com]}`: %w", err)
	}
	if !errors.Is(d.Decode(new(any)), io.EOF) {
		return errors.New("it holds more than one YAML document; remove the `---` between them")
	}
	kinds := []kind{kindSearch, kindSocial, kindVideo, kindEmail, kindAI, kindInternal, kindReferral}
	added := sourceTable{names: map[string]source{}, hosts: map[string]source{}}
	for section, sources := range sections {
		k := kind(cleanTag(section))
		if !slices.Contains(kinds, k) {
			return fmt.Errorf("unknown kind %q; use one of %v", section, kinds)
		}
		for name, entries := range sources {
			if err := added.addSource(source{cleanTag(name), k}, entries); err != nil {
				return fmt.Errorf("%s: %s: %w", section, name, err)
			}
		}
	}
	t.merge(&added)
	return nil
}

// addSource takes an entry with a dot as a host, and any other as a further name.
func (t *sourceTable) addSource(s source, entries []string) error {
	put := func(index map[string]source, key string) error {
		if other, ok := index[key]; ok && other != s {
			return fmt.Errorf("%q is also listed under %s: %s; keep one of the two", key, other.kind, other.name)
		}
		index[key] = s
		return nil
	}
	errs := []error{put(t.names, s.name)}
	for _, entry := range entries {
		if !strings.Contains(entry, ".") {
			errs = append(errs, put(t.names, cleanTag(entry)))
			continue
		}
		entry, exact := strings.CutPrefix(strings.TrimSpace(entry), "=")
		entry, anySuffix := strings.CutSuffix(entry, ".*")
		host, err := patternHost(entry)
		if err != nil {
			return err
		}
		if exact {
			host = "=" + host
		}
		if anySuffix {
			host += ".*"
		}
		errs = append(errs, put(t.hosts, host))
	}
	return errors.Join(errs...)
}

// patternHost reads a domain as people type it, into the form browsers send.
func patternHost(s string) (string, error) {
	u := strings.TrimLeft(strings.TrimSpace(s), "*.")
	if !strings.Contains(u, "//") {
		u = "//" + u
	}
	parts := splitURL(u)
	host, err := idna.ToASCII(strings.TrimPrefix(parts.host, "www."))
	if err != nil || host == "" || parts.path != "/" {
		return "", fmt.Errorf("%q is not a host; write one such as example.com, without a path", s)
	}
	return host, nil
}

// byTag looks up a utm_source, which may be a name or a host.
func (t *sourceTable) byTag(tag string) source {
	if s, ok := t.names[tag]; ok || !strings.Contains(tag, ".") {
		return s
	}
	return t.byHost(splitURL(tag).host)
}

func (t *sourceTable) byHost(host string) source { return t.seen.get(host).source }

// match finds the pattern that matches the most labels of host. Among equals,
// an exact pattern beats one that covers subdomains, and a written suffix beats ".*".
func (t *sourceTable) match(host string) source {
	for _, prefix := range [...]string{"www.", "m."} {
		if rest, ok := strings.CutPrefix(host, prefix); ok && strings.Contains(rest, ".") {
			host = rest
		}
	}
	// Anyone can own google.github.io, so ".*" stands for registries' suffixes only.
	suffix, fromRegistry := publicsuffix.PublicSuffix(host)
	_, top := cutLast(suffix, '.')
	national := fromRegistry && (len(top) == 2 || top == "com")
	lookup := func(pattern string) (source, bool) {
		s, ok := t.hosts[pattern]
		if !ok && national {
			s, ok = t.hosts[strings.TrimSuffix(pattern, suffix)+"*"]
		}
		return s, ok
	}
	if s, ok := lookup("=" + host); ok {
		return s
	}
	for ; host != ""; _, host, _ = strings.Cut(host, ".") {
		if s, ok := lookup(host); ok {
			return s
		}
	}
	return source{}
}

// sameSite reports whether two hosts share a registrable domain.
func (t *sourceTable) sameSite(a, b string) bool {
	if a == b {
		return true
	}
	site := t.seen.get(a).site
	return site != "" && strings.HasSuffix(b, site) && site == t.seen.get(b).site
}
