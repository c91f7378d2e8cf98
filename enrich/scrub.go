package enrich

import (
	"strconv"
	"strings"
)

const (
	redacted = "redacted"
	// maxNameBytes bounds the look ahead for a parameter's name.
	maxNameBytes = 64
	// minOpaqueBytes tells an OAuth code or API key from a coupon or search word.
	minOpaqueBytes = 16
	// maxEncodings is how often a URL may have been nested in another.
	maxEncodings = 3
)

// ScrubURL removes user info and replaces the values of parameters that hold
// credentials, in the query, the fragment and any URL nested in them. A URL
// without credentials is returned as it is.
func ScrubURL(s string) string {
	for _, c := range []byte("=@%") {
		if strings.IndexByte(s, c) >= 0 {
			return scanner{text: s}.scrub()
		}
	}
	return s
}

// scanner reads through the escapes of a URL, or of raw text that holds URLs.
type scanner struct {
	text string
	// raw text may be JSON: it has backslash escapes, and a quote ends a URL.
	raw bool
	// opener is the delimiter before the parameter being read; zero outside one.
	opener char
}

// char is one decoded byte. Its depth counts the percent-encodings around it:
// a delimiter ends only what began at the same depth or deeper.
type char struct {
	b          byte
	depth, end int
}

func (s scanner) at(i int) char {
	c := char{b: s.text[i], end: i + 1}
	if c.b == '\\' && s.raw && c.end < len(s.text) {
		switch next := s.text[c.end]; next {
		case '/', '\\':
			c.b, c.end = next, i+2
		case '"', 'b', 'f', 'n', 'r', 't':
			c.b, c.end = ' ', i+2
		case 'u':
			if b, ok := s.hexByte(i + 4); ok && s.text[i+2:i+4] == "00" {
				c.b, c.end = b, i+6
			}
		}
	}
	for c.b == '%' && c.depth < maxEncodings {
		b, ok := s.hexByte(c.end)
		if !ok {
			break
		}
		c = char{b, c.depth + 1, c.end + 2}
	}
	return c
}

func (s scanner) hexByte(i int) (byte, bool) {
	if i+2 > len(s.text) || !isHex(s.text[i]) || !isHex(s.text[i+1]) {
		return 0, false
	}
	b, _ := strconv.ParseUint(s.text[i:i+2], 16, 8)
	return byte(b), true
}

// endsURL reports whether the text ends at i, or the string or line in it.
func (s scanner) endsURL(i int) bool {
	return i >= len(s.text) || s.raw && (s.text[i] == '"' || s.text[i] == '\n')
}

func (s scanner) scrub() string {
	out := editor{text: s.text}
	// A URL may lack its scheme, and raw text may be a bare query.
	i := s.cutUserInfo(&out, 0, 0, false)
	i = s.cutSecret(&out, i, '?')
	for i < len(s.text) {
		if b := s.text[i]; isLetter(b) || isDigit(b) {
			i++
			continue
		}
		c := s.at(i)
		switch i = c.end; c.b {
		case '#':
			s.opener = c
			start := s.afterRouteMark(i)
			if end := s.cutSecret(&out, start, c.b); end > start {
				i = end
			}
		case '?', '&', ';':
			s.opener = c
			i = s.cutSecret(&out, i, c.b)
		case '"':
			s.opener = char{}
			i = s.cutUserInfo(&out, i, c.depth, false)
		case '/':
			if i < len(s.text) && s.at(i).b == '/' {
				i = s.cutUserInfo(&out, s.at(i).end, c.depth, true)
			}
		}
	}
	return out.String()
}

// afterRouteMark passes what hash routers put before a sign-in's fragment, as in
// #!/access_token=.
func (s scanner) afterRouteMark(i int) int {
	for _, mark := range []byte("!/") {
		if i < len(s.text) && s.at(i).b == mark {
			i = s.at(i).end
		}
	}
	return i
}

// cutUserInfo removes "user:password@" from an authority that starts at start,
// and returns where to go on. Without slashes before it, it takes a colon to
// tell user info from an e-mail address. The look ahead stops at whatever
// starts another, which keeps the whole scan linear.
func (s scanner) cutUserInfo(out *editor, start, depth int, afterSlashes bool) int {
	if !afterSlashes && (depth > 0 || strings.HasPrefix(s.text[start:], "mailto:")) {
		return start
	}
	end, likely, ampersand := start, afterSlashes, false
	for i := start; !s.endsURL(i); {
		c := s.at(i)
		if i = c.end; c.depth > depth {
			continue
		}
		// "&name=" is the next parameter of an outer URL that did not encode this one.
		if strings.IndexByte(`/?#" `, c.b) >= 0 || c.b == '=' && ampersand && s.opener.b != 0 && s.opener.depth == depth {
			break
		}
		likely, ampersand = likely || c.b == ':', ampersand || c.b == '&'
		if c.b == '@' && likely {
			end = i
		}
	}
	if end > start {
		out.replace(start, end, "")
	}
	return end
}

// cutSecret replaces the value of a parameter whose name starts at start, if
// that is a credential's name, and returns where to go on.
func (s scanner) cutSecret(out *editor, start int, opener byte) int {
	var buf [maxNameBytes]byte
	name := buf[:0]
	for i := start; !s.endsURL(i) && len(name) < maxNameBytes; {
		c := s.at(i)
		switch i = c.end; {
		case isLetter(c.b):
			name = append(name, c.b|0x20)
		case c.b == '=':
			return s.cutValue(out, opener, c, minSecretBytes(name))
		case !isDigit(c.b) && strings.IndexByte("_-.[]$+ ", c.b) < 0:
			return start
		}
	}
	return start
}

func (s scanner) cutValue(out *editor, opener byte, equals char, minBytes int) int {
	if minBytes == 0 {
		return equals.end
	}
	end := equals.end
	for !s.endsURL(end) {
		c := s.at(end)
		// A parameter of the path, as in ;jsessionid=1, ends at the query.
		if (c.b == '&' || c.b == '#' || c.b == '?' && opener == ';') && c.depth <= equals.depth {
			break
		}
		end = c.end
	}
	if end-equals.end < minBytes {
		return equals.end
	}
	out.replace(equals.end, end, redacted)
	return end
}

// minSecretBytes returns the length from which a parameter's value is a
// credential, or 0 if it never is. The name has lower-case letters only.
func minSecretBytes(name []byte) int {
	switch string(name) {
	case "pass", "pw", "psw", "userpass", "auth", "authorization", "bearer", "jwt", "otp", "sig",
		"samlresponse", "samlart", "assertion", "clientassertion", "codeverifier", "cvv", "cvc":
		return 1
	case "code", "key", "sid", "session", "ticket", "hash":
		return minOpaqueBytes
	}
	for _, suffix := range [...]string{
		"token", "secret", "password", "passwd", "pwd", "passcode", "passphrase", "passwordconfirmation", "passwordconfirm",
		"apikey", "accesskey", "accesskeyid", "secretkey", "privatekey", "authkey", "resetkey", "sessionkey", "subscriptionkey",
		"authcode", "authorizationcode", "accesscode", "resetcode", "verificationcode", "oobcode", "oauthverifier",
		"signature", "credential", "credentials", "sessionid", "sessid", "tokenhash", "tokenhint",
		"newpass", "oldpass", "passwort", "kennwort", "motdepasse", "confirmationcode",
	} {
		if len(name) >= len(suffix) && string(name[len(name)-len(suffix):]) == suffix {
			return 1
		}
	}
	return 0
}

// editor replaces ranges of a text, left to right, copying only once it must.
type editor struct {
	text string
	out  []byte
	done int
}

func (e *editor) replace(start, end int, with string) {
	e.out = append(append(e.out, e.text[e.done:start]...), with...)
	e.done = end
}

func (e *editor) String() string {
	if e.done == 0 {
		return e.text
	}
	return string(append(e.out, e.text[e.done:]...))
}
