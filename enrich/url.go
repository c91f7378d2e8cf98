package enrich

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxHostBytes = 253

// urlParts are slices of a URL. net/url would allocate for each event, and it
// refuses URLs that browsers load, such as one with a stray percent sign.
type urlParts struct{ host, path, query, fragment string }

func splitURL(s string) (u urlParts) {
	s, u.fragment, _ = strings.Cut(strings.TrimSpace(s), "#")
	s, u.query, _ = strings.Cut(s, "?")
	first, rest, _ := strings.Cut(s, "/")
	switch {
	case strings.HasPrefix(rest, "/") && (first == "" || strings.HasSuffix(first, ":")):
		s = rest[1:]
	case strings.HasPrefix(s, "/"):
		u.path = s
		return u
	case !strings.Contains(hostOf(first), "."): // about:blank, as opposed to shop.example/cart
		return u
	}
	authority := s
	if i := strings.IndexByte(s, '/'); i >= 0 {
		authority, u.path = s[:i], s[i:]
	}
	if u.host = hostOf(authority); u.path == "" && u.host != "" {
		u.path = "/"
	}
	return u
}

// hostOf drops the port, and returns "" for what cannot be a host.
func hostOf(authority string) string {
	if inner, ok := strings.CutPrefix(authority, "["); ok {
		authority, _, _ = strings.Cut(inner, "]")
	} else {
		authority, _, _ = strings.Cut(authority, ":")
	}
	if len(authority) > maxHostBytes {
		return ""
	}
	for i := range len(authority) {
		if c := authority[i]; !isLetter(c) && !isDigit(c) && c < utf8.RuneSelf && c != '.' && c != '-' && c != '_' && c != ':' {
			return ""
		}
	}
	return strings.ToLower(strings.TrimSuffix(authority, "."))
}

// readablePath decodes the path, so that a page has one spelling. A hash route
// (#/cart, #!/cart) names a page and so belongs to it; an anchor does not.
func (u urlParts) readablePath() string {
	path := u.path
	if strings.HasPrefix(u.fragment, "/") || strings.HasPrefix(u.fragment, "!/") {
		route, _, _ := strings.Cut(u.fragment, "?")
		path += "#" + route
	}
	return percentDecode(path)
}

// percentDecode leaves s as it is unless it decodes to printable UTF-8: the
// escapes of another character set say more than replacement characters do.
func percentDecode(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	decoded, err := url.PathUnescape(s)
	if err != nil || !utf8.ValidString(decoded) || strings.ContainsFunc(strings.TrimSpace(decoded), unicode.IsControl) {
		return s
	}
	return decoded
}
