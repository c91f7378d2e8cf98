package message

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"footfall/event/jsonscan"
)

// Query adds the message of a URL's parameters. It writes them as a JSON object,
// with the values that appendValue gives, so that read serves both forms.
func (r *Reader) Query(query url.Values, appendValue func(dst []byte, name string, values []string) []byte, read func(*Message) bool) {
	text, valid := []byte{'{'}, true
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = appendValue(append(jsonscan.AppendString(text, name), ':'), name, query[name])
		valid = valid && utf8.ValidString(name) && utf8.ValidString(strings.Join(query[name], " "))
	}
	r.Scanner = jsonscan.Scanner{Text: jsonscan.View(append(text, '}'))}
	if r.Event(false, read); !valid {
		r.Messages[len(r.Messages)-1].Fault = NotUnicode()
	}
}
