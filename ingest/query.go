package ingest

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"footfall/event/jsonscan"
)

// decodeQuery writes the parameters as a native event and reads that, so that
// both follow the same rules.
func decodeQuery(b *batch, query url.Values) error {
	text, valid := []byte{'{'}, true
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = appendParameter(append(jsonscan.AppendString(text, name), ':'), name, query[name])
		valid = valid && utf8.ValidString(name) && utf8.ValidString(strings.Join(query[name], " "))
	}
	d := nativeDecoder{Scanner: jsonscan.Scanner{Text: jsonscan.View(append(text, '}'))}, batch: b}
	m := b.add()
	if d.object(m, false) == objectBroken {
		d.reject(m, 0, false)
	}
	if !valid {
		m.fault = notUnicode()
	}
	return nil
}

// appendParameter appends a parameter's JSON value. Of a repeated field the
// first counts; any other repeated parameter becomes an array.
func appendParameter(dst []byte, name string, values []string) []byte {
	switch f := fieldNamed(strings.ToLower(name)); {
	case len(values) == 0 || f != fieldCount && values[0] == "":
		return append(dst, "null"...)
	case (f == fieldProps || f == fieldHints) && json.Valid([]byte(values[0])):
		return jsonscan.AppendCompact(dst, values[0])
	case f != fieldCount || len(values) == 1:
		return jsonscan.AppendString(dst, values[0])
	}
	separator := byte('[')
	for _, value := range values {
		dst, separator = jsonscan.AppendString(append(dst, separator), value), ','
	}
	return append(dst, ']')
}
