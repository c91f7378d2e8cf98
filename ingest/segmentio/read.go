package segmentio

import "footfall/ingest/message"

// decoder takes a message apart here, and build.go makes our event of the parts.
type decoder struct {
	message.Reader
	Request
	shared string // the batch's context

	said
	// The members of the message's objects. extra and context have those that are
	// not read into anything else, and inner is for any passing use.
	properties, traits, extra, context, page, campaign, os, screen, device, inner []message.Member
}

// said is what a message says that is no field as it stands.
type said struct {
	kind, name, channel, library, originalTimestamp string
	direct                                          bool
}

// event reads one message.
func (d *decoder) event(m *message.Message) bool {
	start := d.Pos
	d.said = said{}
	d.properties, d.traits, d.extra, d.context = d.properties[:0], d.traits[:0], d.extra[:0], d.context[:0]
	d.page, d.campaign, d.os, d.screen, d.device = d.page[:0], d.campaign[:0], d.os[:0], d.screen[:0], d.device[:0]
	if d.shared != "" {
		body := d.Scanner
		d.Text, d.Pos = d.shared, 0
		d.Each(func(name string) bool { return d.contextMember(m, name) })
		d.Scanner = body
	}
	shared := len(d.context)
	if !d.Each(func(name string) bool { return d.member(m, name) }) {
		return false
	}
	if d.Pos-start+len(d.shared) > message.MaxEventBytes {
		m.Fault = message.TooLarge()
	}
	if shared > 0 {
		d.context = message.Override(d.context, shared)
	}
	if m.Fault == nil {
		d.build(m)
	}
	return true
}

func (d *decoder) member(m *message.Message, name string) bool {
	const levels = message.MaxDepth - 1
	if d.Peek() == '{' {
		switch name {
		case "context":
			return d.Each(func(name string) bool { return d.contextMember(m, name) })
		case "properties":
			return d.Members(&d.properties, levels)
		case "traits":
			return d.Members(&d.traits, levels)
		}
	}
	member, ok := d.Member(name, levels)
	if !ok || member.Value == "null" || member.Value == "[]" { // PHP writes an empty object so.
		return ok
	}
	var text *string
	switch name {
	case "type":
		text = &d.kind
	case "event":
		text = &d.name
	case "originalTimestamp":
		text = &d.originalTimestamp
	case "messageId":
		text = &m.Fields[message.ID]
	case "anonymousId":
		text = &m.Fields[message.VisitorID]
	case "userId":
		text = &m.Fields[message.UserID]
	case "timestamp":
		text = &m.Fields[message.Time]
	case "sentAt":
		text = &m.Fields[message.SentAt]
	case "writeKey":
		text = &m.Fields[message.WriteKey]
	case "ip", "request_ip":
		if m.Fields[message.IP] == "" {
			m.Fields[message.IP], _ = d.Plain(member)
		}
	case "integrations", "_metadata": // These are for the vendor's own delivery.
	case "channel":
		d.channel, _ = d.Plain(member)
		d.context = message.Append(d.context, member)
	case "groupId":
		member.Name = "group_id"
		d.extra = message.Append(d.extra, member)
	case "previousId":
		member.Name = "previous_id"
		d.extra = message.Append(d.extra, member)
	default:
		d.extra = message.Append(d.extra, member)
	}
	if text != nil {
		if *text, ok = d.Plain(member); !ok {
			m.Fault = message.WrongType(name, "a string or a number")
		}
	}
	return true
}

// contextMember is lenient: what has not the usual type is kept as it is.
func (d *decoder) contextMember(m *message.Message, name string) bool {
	const levels = message.MaxDepth - 2
	if d.Peek() == '{' {
		switch name {
		case "page":
			return d.Members(&d.page, levels)
		case "campaign":
			return d.Members(&d.campaign, levels)
		case "os":
			return d.Members(&d.os, levels)
		case "screen":
			return d.Members(&d.screen, levels)
		case "device":
			return d.Members(&d.device, levels)
		case "userAgentData", "ua-ch":
			return d.hints(m, levels)
		}
	}
	member, ok := d.Member(name, levels)
	if !ok || member.Value == "null" || member.Value == "{}" {
		return ok
	}
	field := message.None
	switch name {
	case "ip":
		m.Fields[message.IP], _ = d.Plain(member)
		return true
	case "userAgent":
		field = message.UserAgent
	case "locale":
		field = message.Language
	case "sessionId":
		field = message.SessionID
	case "direct":
		d.direct = member.Value == "true"
	case "library":
		d.open(member.Value, &d.inner)
		d.library = d.find(d.inner, "name")
	}
	if !d.set(m, field, member) {
		d.context = message.Append(d.context, member)
	}
	return true
}

func (d *decoder) hints(m *message.Message, levels int) bool {
	if !d.Members(&d.inner, levels) {
		return false
	}
	for i := range d.inner {
		if d.inner[i].Name == "platformVersion" {
			d.inner[i].Name = "platform_version"
		}
	}
	m.Fields[message.Hints] = d.Object(d.inner)
	return true
}

// open lists the members of a value that was read before, if it is an object.
func (d *decoder) open(value string, list *[]message.Member) {
	r := d.Read(value)
	r.Members(list, message.MaxDepth)
}

func (d *decoder) find(list []message.Member, name string) (text string) {
	for i := range list {
		if list[i].Name == name {
			text, _ = d.Plain(list[i])
		}
	}
	return text
}

// set reports whether a member fits a field, and then fills it.
func (d *decoder) set(m *message.Message, field message.Field, member message.Member) bool {
	if field == message.None {
		return false
	}
	text, ok := d.Plain(member)
	if text != "" {
		m.Fields[field] = text
	}
	return ok
}
