package snowplow

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unsafe"

	"footfall/event/jsonscan"
)

// appendDecoded appends as much as it could read, also where there is an error.
func appendDecoded(dst []byte, encoded string) ([]byte, error) {
	encoding := base64.RawURLEncoding
	if strings.IndexByte(encoded, '+') >= 0 || strings.IndexByte(encoded, '/') >= 0 { // as some trackers write it
		encoding = base64.RawStdEncoding
	}
	encoded = strings.TrimRight(encoded, "=")
	return encoding.AppendDecode(dst, unsafe.Slice(unsafe.StringData(encoded), len(encoded)))
}

// encodedParameter finds base64 that starts with a brace, in JSON or a query.
var encodedParameter = regexp.MustCompile(`\b((?:cx|ue_px)(?:"\s*:\s*"|=))(e[w-z](?:[\w+/-]|\\/)+=*)`)

// Reveal writes out the base64 parameters of a rejected event's text, which may
// be broken. Encoded, an address or a token would get past the mask.
func Reveal(text string) string {
	if !strings.Contains(text, "cx") && !strings.Contains(text, "ue_px") {
		return text
	}
	return encodedParameter.ReplaceAllStringFunc(text, func(match string) string {
		parts := encodedParameter.FindStringSubmatch(match)
		decoded, _ := appendDecoded(nil, strings.ReplaceAll(parts[2], `\`, ""))
		quoted := jsonscan.AppendString(nil, strings.ToValidUTF8(string(decoded), "\uFFFD"))
		return parts[1] + string(quoted[1:len(quoted)-1])
	})
}
