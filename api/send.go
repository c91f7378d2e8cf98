package api

import (
	"context"
	"errors"
	"net/http"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/ingest"
	"footfall/logstore"
)

// pixel is a transparent GIF of one by one.
const pixel = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff\x21\xf9\x04\x01\x00\x00\x00\x00" +
	"\x2c\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02\x44\x01\x00\x3b"

// sharedHeaders are header values that every beacon's reply points to, which
// spares the allocation of Header.Set. Nothing may write to them.
type sharedHeaders struct{ json, yes []string }

func newSharedHeaders() sharedHeaders {
	return sharedHeaders{json: []string{wire.TypeJSON}, yes: []string{"true"}}
}

// cors lets any page send. It echoes the origin because sendBeacon always
// includes credentials, with which a browser refuses "*". That gives nothing
// away: this listener reads no cookie and returns no event.
func (a *API) cors(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if origin := r.Header["Origin"]; len(origin) > 0 {
			header := w.Header()
			header["Access-Control-Allow-Origin"] = origin[:1:1]
			header["Access-Control-Allow-Credentials"] = a.headers.yes
		}
		return next(w, r)
	}
}

func preflight(w http.ResponseWriter, r *http.Request) error {
	header := w.Header()
	header.Set("Allow", "POST, OPTIONS")
	header.Set("Access-Control-Allow-Methods", http.MethodPost)
	header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	header.Set("Access-Control-Max-Age", "86400")
	header.Set("Vary", "Origin, Access-Control-Request-Headers")
	return noContent(w, nil)
}

// anyone admits senders without a token, for whom next gets nil.
func (a *API) anyone(next call) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token, err := a.bearer(r, tokens.Write)
		if err != nil {
			return err
		}
		err = next(w, r, token)
		if token == nil && errors.Is(err, logstore.ErrUnavailable) && !errors.As(err, new(*wire.Problem)) {
			// The log's own words may name files and brokers.
			return refuse(http.StatusServiceUnavailable, "unavailable", "the log takes no events now; send them again after Retry-After")
		}
		return err
	}
}

// admit says who is sending, or refuses them before any of the body is read.
func (a *API) admit(r *http.Request, token *tokens.Token) (ingest.Sender, error) {
	sender := ingest.Sender{
		Client:    a.Proxies.Client(r.RemoteAddr, r.Header),
		UserAgent: first(r.Header, "User-Agent"),
		Origin:    first(r.Header, "Origin"),
		Backend:   token != nil,
	}
	if !sender.Backend {
		a.metrics.senders[sender.Client.Route()].Inc()
	}
	return sender, a.edge.admit(sender.Client.Addr, sender.Backend, r.ContentLength)
}

// storing is the context for storing a beacon. It is not the request's: a page
// that sends on its way out hangs up at once, and its events still count.
func storing() context.Context { return context.Background() }

func (a *API) postEvents(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	sender, err := a.admit(r, token)
	if err != nil {
		return err
	}
	if r.URL.RawQuery != "" { // other parameters are let through: pages add them to defeat caches
		q := query{Values: r.URL.Query()}
		if sender.Backfill = q.boolean("backfill"); q.err != nil {
			return q.err
		}
	}
	return a.takeBody(r,
		func(body []byte) (ingest.Result, error) { return a.Ingest.Native(storing(), body, sender) },
		func(result ingest.Result, scratch []byte) { a.writeResult(w, result, scratch) })
}

func (a *API) getPixel(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	sender, err := a.admit(r, token)
	if err != nil {
		return err
	}
	q := anyQuery(r)
	if q.err != nil {
		return q.err
	}
	result, err := a.inFlight(1, len(r.URL.RawQuery), func() (ingest.Result, error) { return a.Ingest.Query(storing(), q.Values, sender) })
	switch {
	case err != nil:
	case result.AllRejected():
		w.Header().Set("Cache-Control", "no-store")
		a.writeResult(w, result, nil)
	default:
		writePixel(w)
	}
	return err
}

// writeResult builds the reply over scratch.
func (a *API) writeResult(w http.ResponseWriter, result ingest.Result, scratch []byte) {
	w.Header()["Content-Type"] = a.headers.json
	if result.AllRejected() {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_, _ = w.Write(append(result.AppendJSON(scratch), '\n'))
}
