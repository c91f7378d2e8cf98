package ingest

import (
	"strconv"
	"strings"

	"footfall/ingest/message"
)

// writeKeys remembers the last write key of a request, which is mostly the only one.
type writeKeys struct {
	last    string
	isToken bool
}

// identifySender sets p.sender for a message. A write key that is a token makes
// its sender a back end, and any other names the site.
func (p *pipeline) identifySender(m *message.Message) (err error) {
	p.sender = p.request
	key := strings.TrimSpace(m.Fields[message.WriteKey])
	if key != "" && key != p.keys.last && p.request.IsToken != nil {
		if p.keys.isToken, err = p.request.IsToken(key); err != nil {
			return err
		}
		p.keys.last = key
	}
	switch {
	case key == "":
	case p.keys.isToken:
		p.sender.Backend = true
	case len(key) <= maxHostBytes: // It is sent once and stored with every event.
		m.Fields[message.Site] = key
	case m.Fault == nil:
		m.Fault = message.NewFault(message.CodeInvalidField,
			"the write key or app id is over "+strconv.Itoa(maxHostBytes)+" bytes: use the site's name")
	}
	if p.sender.Backend || m.Relayed {
		p.sender = Sender{Backend: p.sender.Backend, Backfill: p.sender.Backfill}
	}
	return nil
}
