package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"footfall/api/tokens"
	"footfall/consumer"
)

// heartbeat keeps proxies from closing a quiet stream, and finds dead clients.
const heartbeat = 15 * time.Second

// streamTopic sends server-sent events, each with the cursor that follows it as its id.
func (a *API) streamTopic(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := parseQuery(r, "from")
	if q.err != nil {
		return q.err
	}
	topic := r.PathValue("topic")
	cursor, err := consumer.OpenCursor(r.Context(), a.Log, topic, cmp.Or(r.Header.Get("Last-Event-ID"), q.Get("from")))
	if err != nil {
		return err
	}
	page := &page{api: a}
	defer page.close()
	next := func() (bool, error) {
		if err := page.borrow(r.Context()); err != nil {
			return false, err
		}
		count, err := cursor.Each(r.Context(), 0, 0, func(line []byte, id string) error {
			page.lines = append(append(append(page.lines, "id: "...), id...), "\ndata: "...)
			page.lines = append(append(page.lines, line...), '\n')
			return nil
		})
		if count == 0 {
			page.giveBack()
		}
		return count > 0, err
	}
	// The first read comes before the status, so that a position that does not
	// fit gets its 409 or 410, on which an EventSource stops reconnecting.
	found, err := next()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	for {
		if !found {
			// An id without data fires no event, and pins a stream that began at "latest".
			page.lines = fmt.Appendf(nil, ": waiting\nid: %s\n\n", cursor)
		}
		if page.writeLines(w) != nil || http.NewResponseController(w).Flush() != nil {
			return nil
		}
		if a.serving.Err() != nil || r.Context().Err() != nil {
			return nil
		}
		if found, err = a.longPoll(w, r, token, heartbeat, []string{topic}, next); err != nil {
			data, _ := json.Marshal(a.problemFor(r, err)) // a Problem always encodes
			fmt.Fprintf(w, "event: problem\ndata: %s\n\n", data)
			return nil
		}
	}
}
