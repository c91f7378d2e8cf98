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
	"footfall/logstore"
)

// maxEngagedMs, about 24 days, keeps every sum of engaged times within 64 bits.
const maxEngagedMs = math.MaxInt32

// pipeline turns the messages of one request into records.
type pipeline struct {
	*Ingester
	*batch
	sender Sender
	nowMs  int64
	origin string // the host of sender.Origin
	salt   []byte
	// saltMissed is set once an event needed the salt and there was none.
	saltMissed bool
	// The events of a request mostly repeat their hints, so the last are kept.
	hintsText string
	hints     enrich.Hints
}

// store appends one record for each message: its event, or its rejection.
func (in *Ingester) store(ctx context.Context, b *batch, sender Sender) (Result, error) {
	if sender.Backend {
		sender = Sender{Backend: true, Backfill: sender.Backfill}
	}
	sender.UserAgent = cut(sender.UserAgent, MaxUserAgentBytes)
	p := pipeline{Ingester: in, batch: b, sender: sender, nowMs: in.now().UnixMilli(), origin: hostOf(sender.Origin)}
	// Every request asks, so that the old salt goes even on a day that needs none.
	var saltErr error
	p.salt, saltErr = in.salts.at(ctx, p.nowMs)

	var result Result
	for i := range b.messages {
		m := &b.messages[i]
		if m.fault == nil {
			m.fault = p.accept(m)
		}
		if m.fault != nil {
			p.reject(m)
			result.Rejected = append(result.Rejected, Rejection{Index: i, Code: m.fault.code, Message: m.fault.message})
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
func (p *pipeline) accept(m *message) *fault {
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
	e.Site = cmp.Or(e.Site, e.Host, p.origin)
	if !p.sender.Backend && !p.sites.allow(e.Site) {
		return &fault{CodeSiteNotAllowed, "this server takes no events for that site: " +
			"check site and url, or have the site added to the server's allowed sites"}
	}

	record := logstore.Record{ClaimedMs: claimedMs, ReceivedMs: p.nowMs}
	if e.ID == "" {
		e.ID = p.keep(appendUUIDv7(p.made, p.nowMs))
	} else {
		record.DupKey = p.dupKey(m)
	}
	record.Key = cmp.Or(e.VisitorID, e.UserID, e.ID)
	// A back end that gives both address and agent is passing on a browser's event.
	if e.VisitorID == "" && e.UserID == "" && (!p.sender.Backend || client.Addr.IsValid() && e.UserAgent != "") {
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
		return tooLarge()
	}
	p.records = append(p.records, record)
	p.wanted = append(p.wanted, p.keep(event.AppendTopic(p.made, e.Type)))
	return nil
}

// fill replaces e with the fields that are stored as they were sent.
func (p *pipeline) fill(e *event.Event, m *message) *fault {
	sent := &m.fields
	if strings.TrimSpace(sent[fieldType]) == "" {
		return &fault{CodeMissingType, `the event has no type: add one, such as "type":"pageview"`}
	}
	if len(sent[fieldID]) > MaxIDBytes {
		return &fault{CodeInvalidField, "id is over " + strconv.Itoa(MaxIDBytes) + " bytes: send a shorter one, such as a UUID"}
	}
	*e = event.Event{}
	e.ID, e.Type, e.Site = sent[fieldID], sent[fieldType], sent[fieldSite]
	e.VisitorID, e.UserID = sent[fieldVisitorID], sent[fieldUserID]
	e.SessionID, e.PageviewID = sent[fieldSessionID], sent[fieldPageviewID]
	e.URL, e.Referrer, e.Title = sent[fieldURL], sent[fieldReferrer], sent[fieldTitle]
	e.Device, e.OS, e.OSVersion = sent[fieldDevice], sent[fieldOS], sent[fieldOSVersion]
	e.Language, e.Screen = sent[fieldLanguage], sent[fieldScreen]
	e.UserAgent = cut(cmp.Or(sent[fieldUserAgent], p.sender.UserAgent), MaxUserAgentBytes)
	if e.Props = sent[fieldProps]; e.Props == "{}" {
		e.Props = ""
	} else if strings.Contains(e.Props, `\u00`) {
		// Written as escapes, the letters of a token would get past the mask.
		e.Props = p.keep(jsonscan.AppendUnescapedIf(p.made, e.Props, isTokenRune))
	}
	if text := sent[fieldEngagedMs]; text != "" {
		ms, err := strconv.ParseFloat(text, 64)
		if inRange := ms >= 0 && ms <= maxEngagedMs; err != nil || !inRange {
			return &fault{CodeInvalidField, "engaged_ms is no number from 0 to " + strconv.Itoa(maxEngagedMs) +
				": send the milliseconds since the last report"}
		}
		e.EngagedMs = int64(math.Round(ms))
	}
	return nil
}

// client says whose event this is: the connection's, unless the message may and
// does say otherwise.
func (p *pipeline) client(e *event.Event, m *message) (enrich.Client, *fault) {
	client := p.sender.Client
	if text := m.fields[fieldHints]; text != "" {
		if text != p.hintsText {
			p.hintsText, p.hints = text, enrich.ParseHints(text)
		}
		client.Hints = p.hints
	} else if e.UserAgent != p.sender.UserAgent {
		client.Hints = enrich.Hints{} // They describe another agent.
	}
	if text := strings.TrimSpace(m.fields[fieldIP]); text != "" && p.sender.Backend {
		var err error
		if client.Addr, err = netip.ParseAddr(text); err != nil {
			withPort, err := netip.ParseAddrPort(text)
			if err != nil {
				return client, &fault{CodeInvalidField, "ip is no address: send one IPv4 or IPv6 address, or leave it out"}
			}
			client.Addr = withPort.Addr()
		}
	}
	return client, nil
}

// reject adds the record of a message that has a fault.
func (p *pipeline) reject(m *message) {
	rejected := event.Rejected{
		ReceivedAt: time.UnixMilli(p.nowMs),
		Code:       m.fault.code,
		Message:    m.fault.message,
		Text:       maskRejected(m.text),
	}
	value := p.encode(func(dst []byte) []byte { return event.Rejections.Append(dst, &rejected) })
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
