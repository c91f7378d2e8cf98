package api

import (
	"cmp"
	"net/http"
	"strings"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/ingest"
	"footfall/ingest/message"
	"footfall/ingest/segmentio"
	"footfall/ingest/snowplow"
)

// addSDKRoutes adds the calls of Segment's, RudderStack's and Snowplow's SDKs.
func (a *API) addSDKRoutes(r router) {
	add := func(route string, next call) {
		_, path, _ := strings.Cut(route, " ")
		r.add(route, a.cors(forSDK(a.anyone(next))))
		r.add("OPTIONS "+path, a.cors(preflight))
	}
	for _, kind := range []string{"identify", "track", "page", "screen", "group", "alias"} {
		add("POST /v1/"+kind, a.postSegment(kind))
		add("POST /v1/"+kind[:1], a.postSegment(kind))
	}
	for _, path := range []string{"/v1/batch", "/v1/b", "/v1/import", "/v1/import/", "/beacon/v1/batch"} {
		add("POST "+path, a.postSegment(""))
	}
	add("POST /v1/m", discardMetrics)
	add("GET /v1/projects/{key}/settings", a.segmentSettings)
	add("GET /sourceConfig", a.rudderSettings)
	add("GET /sourceConfig/", a.rudderSettings)
	add("POST /com.snowplowanalytics.snowplow/tp2", a.postSnowplow)
	add("GET /i", a.getSnowplow)
}

// forSDK turns a refusal into one that every SDK acts rightly on.
func forSDK(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := next(w, r)
		if err == nil {
			return nil
		}
		p := wire.ProblemFor(err)
		if p == nil {
			return err
		}
		status := p.Status
		switch status {
		case http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
			status = http.StatusBadRequest // Snowplow's would send it again for ever.
		case http.StatusRequestTimeout:
			status = http.StatusServiceUnavailable // RudderStack's would drop it.
		}
		p = wire.NewProblem(status, p.Code, p.Detail)
		p.Message = p.Detail
		return p
	}
}

// keyToken returns the token that a write key is, or nil for a public key.
func (a *API) keyToken(key string) (*tokens.Token, error) {
	token := a.tokens.Lookup(key)
	if token == nil && !strings.HasPrefix(key, ingest.TokenPrefix) {
		return nil, nil
	}
	return token, permit(token, tokens.Write)
}

func (a *API) isToken(key string) (bool, error) {
	token, err := a.keyToken(key)
	return token != nil, err
}

// admitSDK is admit for a sender whose events may hold a write key.
func (a *API) admitSDK(r *http.Request, token *tokens.Token) (ingest.Sender, error) {
	sender, err := a.admit(r, token)
	sender.IsToken, sender.Secret = a.isToken, a.AdminToken
	return sender, err
}

// fromBrowser goes by two headers that no server SDK sends.
func fromBrowser(sender ingest.Sender) bool {
	return sender.Origin != "" || strings.HasPrefix(sender.UserAgent, "Mozilla/")
}

// takeSDK answers 200 also where every event was rejected: they are stored, and
// an SDK could do nothing better with them.
func (a *API) takeSDK(w http.ResponseWriter, r *http.Request, sender ingest.Sender, decode func(*message.Batch, []byte) error) error {
	return a.takeBody(r, func(body []byte) (ingest.Result, error) {
		return a.Ingest.Take(storing(), sender, func(b *message.Batch) error { return decode(b, body) })
	}, func(result ingest.Result, scratch []byte) {
		w.Header()["Content-Type"] = a.headers.json
		_, _ = w.Write(append(result.AppendJSON(scratch), '\n'))
	})
}

// writeKey prefers the URL's key: with a beacon, the header is the browser's own login.
func writeKey(r *http.Request) string {
	key, _, _ := r.BasicAuth()
	if r.URL.RawQuery != "" {
		key = cmp.Or(r.URL.Query().Get("writeKey"), key)
	}
	return strings.ToValidUTF8(strings.TrimSpace(key), "\uFFFD")
}

func (a *API) postSegment(kind string) call {
	return func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
		key := writeKey(r)
		keyed, err := a.keyToken(key)
		if err != nil {
			return err
		}
		sender, err := a.admitSDK(r, cmp.Or(token, keyed))
		if err != nil {
			return err
		}
		return a.takeSDK(w, r, sender, func(b *message.Batch, body []byte) error {
			return segmentio.Decode(b, segmentio.Request{Body: body, Call: kind, WriteKey: key, FromBrowser: fromBrowser(sender)})
		})
	}
}

func (a *API) admitSnowplow(r *http.Request, token *tokens.Token) (ingest.Sender, snowplow.Request, error) {
	sender, err := a.admitSDK(r, token)
	return sender, snowplow.Request{
		FromBrowser: fromBrowser(sender), Anonymous: first(r.Header, "Sp-Anonymous") != "", Heartbeat: a.SnowplowHeartbeat,
	}, err
}

func (a *API) postSnowplow(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	sender, request, err := a.admitSnowplow(r, token)
	if err != nil {
		return err
	}
	return a.takeSDK(w, r, sender, func(b *message.Batch, body []byte) error { return snowplow.Decode(b, body, request) })
}

func (a *API) getSnowplow(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	sender, request, err := a.admitSnowplow(r, token)
	if err != nil {
		return err
	}
	_, err = a.inFlight(1, len(r.URL.RawQuery), func() (ingest.Result, error) {
		return a.Ingest.Take(storing(), sender, func(b *message.Batch) error { return snowplow.DecodeQuery(b, r.URL.RawQuery, request) })
	})
	if err == nil {
		writePixel(w)
	}
	return err
}
