package ingest

import (
	"encoding/json"
	"net/url"
	"strings"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// decodeQuery reads the parameters as a native event, so that both follow the same rules.
func decodeQuery(b *message.Batch, query url.Values) error {
	d := nativeDecoder{Reader: b.Read("")}
	b.Lists(&d.members, &d.props)
	d.Query(query, appendParameter, func(m *message.Message) bool { return d.object(m, false) == objectRead })
	return nil
}

// appendParameter appends a parameter's JSON value. Of a repeated field the
// first counts; any other repeated parameter becomes an array.
func appendParameter(dst []byte, name string, values []string) []byte {
	switch f := fieldNamed(strings.ToLower(name)); {
	case len(values) == 0 || f != message.None && values[0] == "":
		return append(dst, "null"...)
	case (f == message.Props || f == message.Hints) && json.Valid([]byte(values[0])):
		return jsonscan.AppendCompact(dst, values[0])
	case f != message.None || len(values) == 1:
		return jsonscan.AppendString(dst, values[0])
	}
	separator := byte('[')
	for _, value := range values {
		dst, separator = jsonscan.AppendString(append(dst, separator), value), ','
	}
	return append(dst, ']')
}
