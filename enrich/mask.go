package enrich

import (
	"bytes"
	"net/netip"
)

const maskedAddress = "[ip]"

// MaskText hides IP addresses and URL credentials in raw text, which may be
// broken JSON. It sees through JSON and percent escapes, leaves the rest as it
// was sent, and takes time linear in the text.
func MaskText(text string) string {
	s := scanner{text: scanner{text: text, raw: true}.scrub(), raw: true}
	plain := make([]byte, 0, len(s.text))
	for i := 0; i < len(s.text); {
		c := s.at(i)
		plain, i = append(plain, c.b), c.end
	}

	// Addresses are found in order, so one more pass maps them back to the text.
	decoded, position := 0, 0
	seek := func(to int) int {
		for ; decoded < to; decoded++ {
			position = s.at(position).end
		}
		return position
	}
	out := editor{text: s.text}
	mask := func(start, end int) { out.replace(seek(start), seek(end), maskedAddress) }

	eachRun(plain, 0, len(plain), isAddressByte, func(start, end int) {
		if from, to := findIPv6(plain, start, end); from < to {
			mask(from, to)
			return
		}
		eachRun(plain, start, end, isVersionByte, func(start, end int) {
			if from, to := trimRange(plain, start, end, "."); isIPv4(plain[from:to]) && !followsProduct(plain[:from]) {
				mask(from, to)
			}
		})
	})
	return out.String()
}

func isVersionByte(c byte) bool { return isDigit(c) || c == '.' }

func isAddressByte(c byte) bool { return isHex(c) || c == '.' || c == ':' }

// eachRun visits each longest run of member bytes in text[start:end].
func eachRun(text []byte, start, end int, member func(byte) bool, visit func(start, end int)) {
	for i := start; i < end; i++ {
		from := i
		for i < end && member(text[i]) {
			i++
		}
		if i > from {
			visit(from, i)
		}
	}
}

func trimRange(text []byte, start, end int, cutset string) (from, to int) {
	from = end - len(bytes.TrimLeft(text[start:end], cutset))
	return from, from + len(bytes.TrimRight(text[from:end], cutset))
}

// isIPv4 is looser than netip, which refuses leading zeros and a port after a
// dot: a malformed address is a likely reason for a rejection.
func isIPv4(run []byte) bool {
	parts := 0
	for part := range bytes.SplitSeq(run, []byte(".")) {
		if len(part) == 0 || len(part) > 3 || len(part) == 3 && string(part) > "255" {
			break
		}
		parts++
	}
	return parts >= 4
}

// findIPv6 returns the part of a run that is an IPv6 address, or an empty range.
func findIPv6(text []byte, start, end int) (from, to int) {
	colons := bytes.Count(text[start:end], []byte(":"))
	if colons < 2 {
		return 0, 0
	}
	if colons >= 7 {
		return start, end
	}
	if start > 0 && isLetter(text[start-1]) { // the run began inside a word, as in "source:"
		start += bytes.IndexByte(text[start:end], ':') + 1
	}
	from, to = trimRange(text, start, end, ".")
	// Without its outer groups the address still parses, whatever label or port clings to it.
	first, last := trimRange(text, from, to, ":")
	if first == last || !bytes.Contains(text[from:to], []byte("::")) {
		return 0, 0
	}
	if _, err := netip.ParseAddr(string(text[from:to])); err != nil && colons < 3 {
		return 0, 0
	}
	if to < len(text) && isLetter(text[to]) && colons < 3 { // a name such as Base::Error
		return 0, 0
	}
	return from, to
}

// followsProduct reports whether text ends in a user agent's product name and
// slash, as in " Chrome/", rather than in a segment of a URL.
func followsProduct(text []byte) bool {
	name, ok := bytes.CutSuffix(text, []byte("/"))
	if !ok {
		return false
	}
	i := len(name)
	for i > 0 && (isLetter(name[i-1]) || isDigit(name[i-1]) || name[i-1] == '_' || name[i-1] == '-') {
		i--
	}
	return i < len(name) && isLetter(name[i]) && (i == 0 || bytes.IndexByte([]byte(` +"([;`), name[i-1]) >= 0)
}
