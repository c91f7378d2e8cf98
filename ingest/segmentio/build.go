package segmentio

import (
	"cmp"
	"slices"
	"strings"

	"footfall/enrich"
	"footfall/event/jsonscan"
	"footfall/ingest/message"
)

// build fills the fields that take more than one part of a message, and props.
func (d *decoder) build(m *message.Message) {
	fields, kind := &m.Fields, strings.ToLower(cmp.Or(d.kind, d.Call))
	own, other, otherName := d.properties, d.traits, "traits"
	d.page = d.take(m, d.page, pageField)
	switch fields[message.Type] = kind; kind {
	case "track":
		if fields[message.Type] = d.name; d.name == "" {
			m.Fault = message.NewFault(message.CodeMissingType, `the track call has no name: add one, such as "event":"Order Completed"`)
		}
	case "page":
		fields[message.Type] = "pageview"
		own = d.withoutURLs(m, d.take(m, own, pageField))
	case "identify":
		d.liftTraits()
		fallthrough
	case "group":
		own, other, otherName = d.traits, d.properties, "properties"
	}
	if kind != "track" && d.name != "" {
		d.keepEventName(kind)
	}
	if fields[message.Referrer] == "$direct" { // RudderStack's word for none
		fields[message.Referrer] = ""
	}
	// A timestamp beside the original one was set by hand, or is corrected already.
	if fields[message.Time] != "" && d.originalTimestamp != "" {
		fields[message.SentAt] = exactTime
	}
	fields[message.Time] = cmp.Or(fields[message.Time], d.originalTimestamp)
	// RudderStack's session id is the time of its start, which visitors share.
	if id, who := fields[message.SessionID], cmp.Or(fields[message.VisitorID], fields[message.UserID]); isNumber(id) && who != "" {
		fields[message.SessionID] = d.Join(id, "-", who)
	}
	m.Relayed = !d.direct && (d.channel == "server" || !d.FromBrowser && !d.fromDevice())
	m.Anonymous = fields[message.IP] == "0.0.0.0" // how both vendors' SDKs opt out
	m.LooseIP = true

	d.context = d.Nest(d.context, "page", d.withoutURLs(m, d.page))
	d.context = d.Nest(d.context, "campaign", d.take(m, d.campaign, campaignField))
	d.describeDevice(m)
	d.extra = d.Nest(d.Nest(d.extra, otherName, other), "context", d.context)
	fields[message.Props] = d.Object(d.Merge(own, d.extra))
}

// keepEventName keeps an "event" that names no topic. RudderStack's app SDKs
// give a screen's name so.
func (d *decoder) keepEventName(kind string) {
	name := "event"
	if kind == "screen" && d.find(d.extra, "name") == "" {
		name = "name"
	}
	d.extra = append(d.extra, message.Member{Name: name, Value: d.Keep(jsonscan.AppendString(d.Made, d.name))})
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// fromDevice knows the libraries that run in the visitor's apps. Any other counts
// as a server's, whose address must not be taken for the visitor's. That goes for
// a browser's library too: without a browser's headers, a server passed it on.
func (d *decoder) fromDevice() bool {
	switch d.library {
	case "analytics-ios", "analytics-android", "@segment/analytics-react-native", "analytics-react-native", "analytics-flutter":
		return true
	case "analytics-swift", "analytics-kotlin", "Analytics-CSharp": // These run on servers too.
		os := d.find(d.os, "name")
		return os == "Android" || os == "iOS" || os == "iPadOS" || os == "tvOS" || os == "watchOS"
	}
	return d.channel == "mobile" && len(d.device) > 0 // RudderStack's app SDKs
}

// liftTraits finds an identify call's traits in the context, where RudderStack has them.
func (d *decoder) liftTraits() {
	i := slices.IndexFunc(d.context, func(m message.Member) bool { return m.Name == "traits" && m.Value[0] == '{' })
	if i >= 0 {
		d.open(d.context[i].Value, &d.inner)
		d.traits = d.Merge(d.traits, d.inner)
		d.context = slices.Delete(d.context, i, i+1)
	}
}

func (d *decoder) describeDevice(m *message.Message) {
	fields := &m.Fields
	d.context = d.Nest(d.context, "os", d.take(m, d.os, osField))
	// Most SDKs give the OS as the type, and then only the model tells a tablet.
	switch kind := strings.ToLower(d.find(d.device, "type")); kind {
	case "", "ios", "ipados", "android", "macos", "windows", "linux":
		fields[message.Device], fields[message.OS] = d.find(d.device, "model"), cmp.Or(fields[message.OS], kind)
	default:
		fields[message.Device] = kind
	}
	d.context = d.Nest(d.context, "device", d.device)
	if width, height := d.find(d.screen, "width"), d.find(d.screen, "height"); width != "" && height != "" {
		fields[message.Screen] = d.Join(width, "x", height)
		d.screen = slices.DeleteFunc(d.screen, func(m message.Member) bool { return m.Name == "width" || m.Name == "height" })
	}
	d.context = d.Nest(d.context, "screen", d.screen)
}

// take moves members into their fields, and returns the others.
func (d *decoder) take(m *message.Message, list []message.Member, fieldNamed func(string) message.Field) []message.Member {
	rest := list[:0]
	for _, member := range list {
		if !d.set(m, fieldNamed(member.Name), member) {
			rest = append(rest, member)
		}
	}
	return rest
}

// withoutURLs drops the members of a page that repeat part of its URL or
// referrer. Other URLs lose their credentials, as those two will.
func (d *decoder) withoutURLs(m *message.Message, list []message.Member) []message.Member {
	rest, searches := list[:0], 8 // Repeated names must not make this quadratic.
	for _, member := range list {
		whole := m.Fields[message.URL]
		switch member.Name {
		case "referring_domain":
			whole = m.Fields[message.Referrer]
		case "initial_referrer":
			whole = ""
		case "path", "search", "tab_url":
		default:
			rest = append(rest, member)
			continue
		}
		text, ok := d.Plain(member)
		if searches--; ok && searches >= 0 && strings.Contains(whole, text) {
			continue
		}
		if scrubbed := enrich.ScrubURL(text); scrubbed != text {
			member = message.Member{Name: member.Name, Value: d.Keep(jsonscan.AppendString(d.Made, scrubbed))}
		}
		rest = append(rest, member)
	}
	return rest
}

func pageField(name string) message.Field {
	switch name {
	case "url":
		return message.URL
	case "referrer":
		return message.Referrer
	case "title":
		return message.Title
	}
	return message.None
}

func campaignField(name string) message.Field {
	switch name {
	case "source":
		return message.Source
	case "medium":
		return message.Medium
	case "name":
		return message.Campaign
	case "term":
		return message.Term
	case "content":
		return message.Content
	}
	return message.None
}

func osField(name string) message.Field {
	switch name {
	case "name":
		return message.OS
	case "version":
		return message.OSVersion
	}
	return message.None
}
