package api

import (
	"io"
	"net/http"

	"footfall/ingest"
)

// takeBody reads a beacon's body and has take store it. The reply is built over
// the body's buffer.
func (a *API) takeBody(r *http.Request, take func(body []byte) (ingest.Result, error), reply func(ingest.Result, []byte)) error {
	body, err := a.bodies.read(r)
	if err != nil {
		return err
	}
	defer a.bodies.put(body)
	result, err := a.inFlight(mostEvents(body.data), len(body.data), func() (ingest.Result, error) { return take(body.data) })
	if err == nil {
		reply(result, body.data[:0])
	}
	return err
}

// inFlight counts a beacon while it is stored, and not during the reply, which a
// client may be slow to take.
func (a *API) inFlight(events int64, size int, take func() (ingest.Result, error)) (ingest.Result, error) {
	if err := a.edge.enter(events); err != nil {
		return ingest.Result{}, err
	}
	defer a.edge.leave(events)
	a.metrics.received.Add(float64(size))
	return take()
}

func writePixel(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "image/gif")
	w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
	_, _ = io.WriteString(w, pixel)
}
