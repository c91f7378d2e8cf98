package ingest

import (
	"cmp"
	"context"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"footfall/enrich"
	"footfall/event"
	"footfall/event/jsonscan"
	"footfall/ingest/message"
	"footfall/logstore"
)

// maxEngagedMs, about 24 days, keeps every sum of engaged times within 64 bits.
const maxEngagedMs = math.MaxInt32

// maxRejectedTextBytes is how much a request may put in _rejected before its
// records go without their text. It counts stored bytes, of which a control
// character takes six.
const maxRejectedTextBytes = 1 << 20

// pipeline turns the messages of one request into records.
type pipeline struct {
	*Ingester
	*batch
	request Sender
	sender  Sender // of the message at hand
	nowMs   int64
	origin  string // the host of request.Origin
	keys    writeKeys
	// rejectedBytes is the size of the request's records in _rejected so far.
	rejectedBytes int
	salt          []byte
	// saltMissed is set once an event needed the salt and there was none.
	saltMissed bool
	// The events of a request mostly repeat their hints, so the last are kept.
	hintsText string
	hints     enrich.Hints
}

// store appends one record for each message: its event, or its rejection.
func (in *Ingester) store(ctx context.Context, b *batch, sender *Sender) (Result, error) {
	p := &b.pipeline
	p.Ingester, p.batch, p.nowMs = in, b, in.now().UnixMilli()
	p.request = *sender
	p.request.UserAgent, p.origin = cut(sender.UserAgent, MaxUserAgentBytes), hostOf(sender.Origin)
	var saltErr error
	p.salt, saltErr = in.salts.at(ctx, p.nowMs)

	var result Result
	for i := range b.Messages {
		m := &b.Messages[i]
		if err := p.identifySender(m); err != nil {
			return Result{}, err
		}
		if m.Fault == nil {
			m.Fault = p.accept(m)
		}
		if m.Fault != nil {
			p.reject(m)
			result.Rejected = append(result.Rejected, Rejection{Index: i, Code: m.Fault.Code, Message: m.Fault.Message})
		}
	}
	if p.saltMissed {
		return Result{}, saltErr
	}
	if err := in.topics.append(ctx, b.records, b.wanted); err != nil {
		return Result{}, err
	}
	for i := range b.records {
		if b.records[i].Duplicate {
			result.Duplicates++
		}
	}
	result.Accepted = len(b.records) - result.Duplicates - len(result.Rejected)
	return result, nil
}

// accept adds the record of a message's event, or says why not.
func (p *pipeline) accept(m *message.Message) *message.Fault {
	e := &p.event
	if f := p.fill(e, m); f != nil {
		return f
	}
	claimedMs, f := p.setTimes(e, m)
	if f != nil {
		return f
	}
	client, f := p.client(e, m)
	if f != nil {
		return f
	}
	p.enricher.Enrich(e, client)
	if e.Site = cmp.Or(e.Site, e.Host); e.Site == "" && p.sender.Origin != "" {
		e.Site = p.origin
	}
	if !p.sender.Backend && !p.sites.allow(e.Site) {
		return message.NewFault(message.CodeSiteNotAllowed, "this server takes no events for that site: "+
			"check site and url, or have the site added to the server's allowed sites")
	}

	record := logstore.Record{ClaimedMs: claimedMs, ReceivedMs: p.nowMs}
	if e.ID == "" {
		e.ID = p.Keep(appendUUIDv7(p.Made, p.nowMs))
	} else {
		record.DupKey = p.dupKey(m)
	}
	record.Key = cmp.Or(e.VisitorID, e.UserID, e.ID)
	// A back end that gives both address and agent is passing on a browser's event.
	known := !p.sender.Backend && !m.Relayed || client.Addr.IsValid() && e.UserAgent != ""
	// Hints mark the tracker's events. Without storage it knows the user on some
	// pages only, and signing in must not split the visit.
	unnamed := e.UserID == "" || m.Fields[message.Hints] != "" && e.SessionID == ""
	if e.VisitorID == "" && unnamed && known && !m.Anonymous {
		p.saltMissed = p.salt == nil
		e.VisitorID = p.visitorHash(p.salt, e, client.Addr)
	}

	record.Value = p.encode(func(dst []byte) []byte { return event.Events.Append(dst, e) })
	if holdsToken(jsonscan.View(record.Value)) {
		// The key and the topic's name are stored too.
		record.Value = []byte(maskTokens(string(record.Value)))
		record.Key, e.Type = maskTokens(record.Key), maskTokens(e.Type)
	}
	if len(record.Value) > logstore.MaxRecordBytes {
		return message.TooLarge()
	}
	p.records = append(p.records, record)
	p.wanted = append(p.wanted, p.Keep(event.AppendTopic(p.Made, e.Type)))
	return nil
}

// fill replaces e with the fields that are stored as they were sent.
func (p *pipeline) fill(e *event.Event, m *message.Message) *message.Fault {
	sent := &m.Fields
	if strings.TrimSpace(sent[message.Type]) == "" {
		return message.NewFault(message.CodeMissingType, `the event has no type: add one, such as "type":"pageview"`)
	}
	if len(sent[message.ID]) > MaxIDBytes {
		return message.NewFault(message.CodeInvalidField, "id is over "+strconv.Itoa(MaxIDBytes)+" bytes: send a shorter one, such as a UUID")
	}
	*e = event.Event{}
	e.ID, e.Type, e.Site = sent[message.ID], sent[message.Type], sent[message.Site]
	e.VisitorID, e.UserID = sent[message.VisitorID], sent[message.UserID]
	e.SessionID, e.PageviewID = sent[message.SessionID], sent[message.PageviewID]
	e.URL, e.Referrer, e.Title = sent[message.URL], sent[message.Referrer], sent[message.Title]
	e.Device, e.OS, e.OSVersion = sent[message.Device], sent[message.OS], sent[message.OSVersion]
	e.Source, e.Medium, e.Campaign = sent[message.Source], sent[message.Medium], sent[message.Campaign]
	e.Term, e.Content = sent[message.Term], sent[message.Content]
	e.Language, e.Screen = sent[message.Language], sent[message.Screen]
	e.UserAgent = cut(cmp.Or(sent[message.UserAgent], p.sender.UserAgent), MaxUserAgentBytes)
	if e.Props = sent[message.Props]; e.Props == "{}" {
		e.Props = ""
	} else if strings.Contains(e.Props, `\u00`) {
		// Written as escapes, the letters of a token would get past the mask.
		e.Props = p.Keep(jsonscan.AppendUnescapedIf(p.Made, e.Props, isTokenRune))
	}
	if text := sent[message.EngagedMs]; text != "" {
		ms, err := strconv.ParseFloat(text, 64)
		if inRange := ms >= 0 && ms <= maxEngagedMs; err != nil || !inRange {
			return message.NewFault(message.CodeInvalidField, "engaged_ms is no number from 0 to "+strconv.Itoa(maxEngagedMs)+
				": send the milliseconds since the last report")
		}
		e.EngagedMs = int64(math.Round(ms))
	}
	return nil
}

// client says whose event this is: the connection's, unless the message may and
// does say otherwise.
func (p *pipeline) client(e *event.Event, m *message.Message) (enrich.Client, *message.Fault) {
	client := p.sender.Client
	if text := m.Fields[message.Hints]; text != "" {
		if text != p.hintsText {
			p.hintsText, p.hints = text, enrich.ParseHints(text)
		}
		client.Hints = p.hints
	} else if e.UserAgent != p.sender.UserAgent {
		client.Hints = enrich.Hints{} // They describe another agent.
	}
	if m.Anonymous {
		return enrich.Client{Hints: client.Hints}, nil
	}
	text := m.Fields[message.IP]
	if m.LooseIP {
		text, _, _ = strings.Cut(text, ",")
	}
	if text = strings.TrimSpace(text); text != "" && p.sender.Backend {
		var err error
		if client.Addr, err = netip.ParseAddr(text); err != nil {
			withPort, err := netip.ParseAddrPort(text)
			if err != nil && !m.LooseIP {
				return client, message.NewFault(message.CodeInvalidField, "ip is no address: send one IPv4 or IPv6 address, or leave it out")
			}
			client.Addr = withPort.Addr()
		}
	}
	return client, nil
}

// reject adds the record of a message that has a fault.
func (p *pipeline) reject(m *message.Message) {
	rejected := event.Rejected{
		ReceivedAt: time.UnixMilli(p.nowMs),
		Code:       m.Fault.Code,
		Message:    m.Fault.Message,
	}
	if p.rejectedBytes < maxRejectedTextBytes {
		rejected.Text = maskRejected(m.Text, p.request.Secret)
	}
	value := p.encode(func(dst []byte) []byte { return event.Rejections.Append(dst, &rejected) })
	p.rejectedBytes += len(value)
	p.records = append(p.records, logstore.Record{ReceivedMs: p.nowMs, Value: value})
	p.wanted = append(p.wanted, event.RejectedTopic)
}

// encode returns what write appends. Earlier values stay where they are, so a
// full buffer is followed by a larger one and never copied.
func (b *batch) encode(write func([]byte) []byte) []byte {
	const roomBytes = 2 << 10 // enough for nearly every event
	if cap(b.values)-len(b.values) < roomBytes {
		b.values = make([]byte, 0, min(2*cap(b.values)+roomBytes, maxPooledBytes/2))
	}
	free := b.values[len(b.values):]
	value := write(free)
	if len(value) <= cap(free) {
		b.values = b.values[:len(b.values)+len(value)]
	}
	return slices.Clip(value)
}

// cut shortens text to at most limit bytes, between two characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
