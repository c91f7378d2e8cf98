package snowplow

import (
	"cmp"
	"strings"

	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// unwrap reads a parameter that holds {"schema": ..., "data": ...}, as text or
// in base64. read must pass the data.
func (d *decoder) unwrap(names, text, encoded string, read func() bool) *message.Fault {
	if encoded != "" {
		made, err := appendDecoded(d.Made, encoded)
		if err != nil {
			return message.NewFault(message.CodeInvalidBase64, names+" is not base64: encode it as URL-safe base64, or send the JSON as text")
		}
		text = d.Keep(made)
	}
	if text == "" {
		return nil
	}
	body := d.Scanner
	d.Scanner = jsonscan.Scanner{Text: text}
	found := false
	ok := d.Each(func(name string) bool {
		if name != "data" {
			return d.Skip(message.MaxDepth)
		}
		found = true
		return read()
	}) && d.AtEnd()
	inner := d.Scanner
	d.Scanner = body
	switch {
	case inner.TooDeep:
		return message.TooDeep()
	case inner.BadText:
		return message.NotUnicode()
	case !ok || !found:
		return message.NewFault(message.CodeInvalidJSON, names+` is not self-describing JSON: send {"schema":"iglu:...","data":...}`)
	}
	return nil
}

// schemaName splits iglu:vendor/name/format/version.
func schemaName(schema string) (vendor, name string) {
	vendor, rest, _ := strings.Cut(strings.TrimPrefix(schema, "iglu:"), "/")
	name, _, _ = strings.Cut(rest, "/")
	return vendor, name
}

func (d *decoder) selfDescribing(m *message.Message) *message.Fault {
	member := func(name string) bool {
		if name == "data" && d.Peek() == '{' {
			return d.Members(&d.data, message.MaxDepth-1)
		}
		member, ok := d.Member(name, message.MaxDepth-2)
		if ok && name == "schema" {
			schema, _ := d.Plain(member)
			_, m.Fields[message.Type] = schemaName(schema)
		}
		d.extra = message.Append(d.extra, member)
		return ok
	}
	return d.unwrap("ue_px or ue_pr", d.unstruct, d.unstruct64, func() bool { return d.Each(member) })
}

// readContexts uses the entities that we know, and keeps all but the page
// view's id as props.contexts.
func (d *decoder) readContexts(m *message.Message) *message.Fault {
	var room [8]string
	kept := room[:0]
	fault := d.unwrap("cx or co", d.contexts, d.contexts64, func() bool {
		if !d.Take('[') {
			return false
		}
		for more := d.Peek() != ']'; more; more = d.Take(',') {
			entity, ok := d.Member("", message.MaxDepth-3)
			if !ok {
				return false
			}
			if !d.useEntity(m, entity.Value) {
				kept = append(kept, entity.Value)
			}
		}
		return d.Take(']')
	})
	if fault == nil && len(kept) > 0 {
		made, separator := d.Made, byte('[')
		for _, entity := range kept {
			made, separator = append(append(made, separator), entity...), ','
		}
		d.extra = append(d.extra, message.Member{Name: "contexts", Value: d.Keep(append(made, ']'))})
	}
	return fault
}

// noID is what a tracker in anonymous mode gives as the user's id.
const noID = "00000000-0000-0000-0000-000000000000"

// useEntity fills fields from an entity, and reports whether nothing is left of it.
func (d *decoder) useEntity(m *message.Message, entity string) bool {
	var schema string
	r, members := d.Read(entity), d.inner[:0]
	r.Each(func(name string) bool {
		if name == "data" && r.Peek() == '{' {
			return r.Members(&members, message.MaxDepth)
		}
		member, ok := r.Member(name, message.MaxDepth)
		if name != "schema" {
			return ok
		}
		text, _ := d.Plain(member)
		vendor, name := schemaName(text)
		if vendor == "com.snowplowanalytics.snowplow" {
			schema = name
		}
		return schema != "" // Others are not looked into.
	})
	fill := func(field message.Field, name string) {
		for _, member := range members {
			if member.Name != name {
				continue
			}
			if text, _ := d.Plain(member); text != noID {
				m.Fields[field] = cmp.Or(m.Fields[field], text)
			}
		}
	}
	switch schema {
	case "web_page":
		fill(message.PageviewID, "id")
		return len(members) == 1 && m.Fields[message.PageviewID] != ""
	case "client_session":
		fill(message.VisitorID, "userId")
		fill(message.SessionID, "sessionId")
	case "mobile_context", "desktop_context":
		fill(message.OS, "osType")
		fill(message.OSVersion, "osVersion")
		fill(message.Device, "deviceModel")
	}
	return false
}
