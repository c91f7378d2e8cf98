package ingest

import (
	"strings"

	"footfall/enrich"
	"footfall/event/jsonscan"
	"footfall/ingest/snowplow"
)

// TokenPrefix starts every token that Footfall makes. None is ever stored.
const TokenPrefix = "ffk_"

const (
	// tokenStem is the prefix without the underscore, which a URL may escape.
	tokenStem = "ffk"
	// maskedToken keeps the stem, so that masking cannot break a JSON escape that
	// ends in the same letters, such as \f.
	maskedToken = tokenStem + "REDACTED"
	// minInnerToken is how many characters must follow a prefix in the middle of a
	// word. Real tokens have 26; random ids hold the prefix by chance.
	minInnerToken = 20
)

func isTokenRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '-'
}

// findToken returns the bounds of the first token in text; end is 0 if it has none.
func findToken(text string) (start, end int) {
	for at := 0; ; {
		// The stem's last letter is the rare one: hexadecimal ids are full of f.
		i := strings.IndexByte(text[at:], tokenStem[len(tokenStem)-1])
		if i < 0 {
			return 0, 0
		}
		if at += i + 1; !strings.HasSuffix(text[:at], tokenStem) {
			continue
		}
		for _, underscore := range [...]string{"_", "%5F", "%5f"} {
			secret, found := strings.CutPrefix(text[at:], underscore)
			if !found {
				continue
			}
			start = at - len(tokenStem)
			rest := strings.TrimLeftFunc(secret, isTokenRune)
			inWord := start > 0 && isTokenRune(rune(text[start-1]))
			if size := len(secret) - len(rest); size >= minInnerToken || size > 0 && !inWord {
				return start, len(text) - len(rest)
			}
		}
	}
}

func holdsToken(text string) bool {
	_, end := findToken(text)
	return end > 0
}

// maskTokens replaces each token. JSON stays valid.
func maskTokens(text string) string {
	var masked strings.Builder
	for start, end := findToken(text); end > 0; start, end = findToken(text) {
		masked.WriteString(text[:start])
		masked.WriteString(maskedToken)
		text = text[end:]
	}
	return masked.String() + text
}

// maskRejected returns what may be stored of a rejected event's text.
func maskRejected(text, secret string) string {
	// Masking comes before the last cut, which could leave half a secret that no
	// longer looks like one.
	const marginBytes = 4 << 10
	plain := jsonscan.AppendUnescapedIf(nil, snowplow.Reveal(cut(text, MaxEventBytes+marginBytes)), isTokenRune)
	text = strings.ToValidUTF8(jsonscan.View(plain), "\uFFFD")
	if secret != "" {
		text = strings.ReplaceAll(text, secret, maskedToken)
	}
	masked := enrich.MaskText(maskTokens(text))
	return cut(masked, MaxEventBytes)
}
