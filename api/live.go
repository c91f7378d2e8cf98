package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
)

// Bounds on /v1/live, which is for people to watch and never the whole of a busy log.
const (
	maxLiveStreams = 16
	// A stream starts with the recent events of its first liveLookBackPartitions:
	// liveBatch of each, or what a search finds among liveSearchBack.
	liveLookBackPartitions = 128
	liveSearchBack         = 2000
	liveBatch              = 50
	livePerSecond          = 500
)

// streamLive sends the newest events of many topics. The search runs here, so
// that one visitor's events are found however many others are left out.
func (a *API) streamLive() call {
	streams := make(chan struct{}, maxLiveStreams)
	return func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
		q := parseQuery(r, "topics", "search", "wait")
		names, wait := q.topics(), q.wait()
		words := bytes.Fields(bytes.ToLower([]byte(q.Get("search"))))
		if len(q.Get("search")) > 200 {
			q.fail(invalid("search is over 200 bytes; shorten it"))
		}
		if q.fail(mayRead(token, names...)); q.err != nil {
			return q.err
		}
		select {
		case streams <- struct{}{}:
			defer func() { <-streams }()
		default:
			return refuse(http.StatusServiceUnavailable, "overloaded", "%d live views are open already; close one", maxLiveStreams)
		}
		back := int64(liveBatch)
		if len(words) > 0 {
			back = liveSearchBack
		}
		positions, err := a.nearEnds(r.Context(), names, back)
		if err != nil {
			return err
		}
		ctx, done := a.waiting(w, r, token, wait)
		defer done()
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(wait, a.Limits.WriteTimeout))
		defer cancel()

		w.Header().Set("Content-Type", wire.TypeNDJSON)
		w.Header().Set("X-Accel-Buffering", "no")
		reply := http.NewResponseController(w)
		_ = reply.Flush() // a client that has left ends ctx
		budget := rate.NewLimiter(livePerSecond, liveLookBackPartitions*liveBatch)
		err = consumer.Follow(ctx, a.Log, consumer.Options{
			Topics: names, Positions: positions, Once: wait == 0, Linger: 250 * time.Millisecond,
			OnGap: func(context.Context, *consumer.GapError) error { return nil },
		}, func(_ context.Context, batch consumer.Batch) error {
			if lines := newestMatches(batch, words); budget.AllowN(time.Now(), len(lines)) {
				_, _ = w.Write(slices.Concat(lines...))
				_ = reply.Flush()
			}
			return nil
		})
		if err != nil && !errors.Is(err, ctx.Err()) {
			a.Logger.Warn("a live view ended early", "error", err)
		}
		return nil
	}
}

// nearEnds returns positions some events before the ends of the named topics,
// or of every activity topic.
func (a *API) nearEnds(ctx context.Context, names []string, back int64) (consumer.Positions, error) {
	topics, err := a.Log.Topics(ctx)
	positions, lookBacks := consumer.Positions{}, 0
	for _, topic := range topics {
		if !slices.Contains(names, topic.Name) && (len(names) > 0 || !event.IsActivity(topic.Name)) {
			continue
		}
		for _, p := range topic.Partitions {
			at := p.End
			if p.Start.Offset < at.Offset && lookBacks < liveLookBackPartitions {
				at = logstore.Position{Offset: max(p.Start.Offset, at.Offset-back)}
				lookBacks++
			}
			positions[topic.Name] = append(positions[topic.Name], at)
		}
	}
	return positions, err
}

// newestMatches returns the last lines that hold every word, in any letter case.
func newestMatches(batch consumer.Batch, words [][]byte) [][]byte {
	lines := slices.Collect(batch.All())
	if len(words) > 0 {
		lines = slices.DeleteFunc(lines, func(line []byte) bool {
			line = bytes.ToLower(line)
			return slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Contains(line, word) })
		})
	}
	return lines[max(0, len(lines)-liveBatch):]
}
