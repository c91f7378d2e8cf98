package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/logstore"
)

// minTopicFrameBytes keeps a small reply from stopping at one partition's frame
// while the others have events too.
const minTopicFrameBytes = 32 << 10

func (a *API) readTopic(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := parseQuery(r, "from", "wait", "limit")
	topic, limit, wait := r.PathValue("topic"), q.limit(), q.wait()
	if q.err != nil {
		return q.err
	}
	cursor, err := consumer.OpenCursor(r.Context(), a.Log, topic, q.Get("from"))
	if err != nil {
		return err
	}
	page := a.newPage(r)
	defer page.close()
	page.minFrameBytes = minTopicFrameBytes
	_, err = a.longPoll(w, r, token, wait, []string{topic}, func() (bool, error) {
		count, err := cursor.Fetch(r.Context(), limit, 0, page.fetch)
		return count > 0, err
	})
	if err != nil {
		return err
	}
	w.Header().Set(wire.HeaderCursor, cursor.String())
	page.write(w)
	return nil
}

func (a *API) readPartition(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	const earliest = -1
	q := parseQuery(r, "offset", "epoch", "until", "wait", "limit")
	span := logstore.Span{
		Topic: r.PathValue("topic"), Partition: q.partition(r), Limit: q.limit(),
		From:  logstore.Position{Epoch: q.epoch(), Offset: q.integer("offset", earliest, 0, math.MaxInt64)},
		Until: q.integer("until", 0, 1, math.MaxInt64),
	}
	wait := q.wait()
	if q.err != nil {
		return q.err
	}
	page := a.newPage(r)
	defer page.close()
	exists := false
	_, err := a.longPoll(w, r, token, wait, []string{span.Topic}, func() (_ bool, err error) {
		if span.From.Offset == earliest {
			var partition logstore.Partition
			if partition, err = a.partition(r.Context(), span.Topic, span.Partition); err == nil {
				span.From = partition.Start
			}
		}
		if err == nil {
			span.From, err = page.fill(r.Context(), span)
		}
		if exists = !errors.Is(err, logstore.ErrUnknownTopic); !exists {
			return false, nil
		}
		return page.count > 0, err
	})
	if err != nil {
		return err
	}
	w.Header().Set(wire.HeaderNextOffset, strconv.FormatInt(max(span.From.Offset, 0), 10))
	if exists {
		w.Header().Set(wire.HeaderNextEpoch, strconv.FormatUint(span.From.Epoch, 10))
	}
	page.write(w)
	return nil
}

// fill takes events of one span until the page is full, and returns where to go
// on. An error that follows some events is left for the next request.
func (p *page) fill(ctx context.Context, span logstore.Span) (logstore.Position, error) {
	for {
		got, err := p.fetch(ctx, span)
		if err != nil {
			if p.count > 0 {
				err = nil
			}
			return span.From, err
		}
		if got.Full || got.Count >= span.Limit || got.Next.Offset <= span.From.Offset {
			return got.Next, nil
		}
		span.From, span.Limit = got.Next, span.Limit-got.Count
	}
}

func (a *API) partition(ctx context.Context, name string, n int) (logstore.Partition, error) {
	topic, err := a.Log.Topic(ctx, name)
	if err != nil {
		return logstore.Partition{}, err
	}
	if n >= len(topic.Partitions) {
		return logstore.Partition{}, fmt.Errorf("%w: %s has 0 to %d", logstore.ErrUnknownPartition, name, len(topic.Partitions)-1)
	}
	return topic.Partitions[n], nil
}

// seekPartition finds a position without reading.
func (a *API) seekPartition(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	q := parseQuery(r, "at")
	topic, n, start := r.PathValue("topic"), q.partition(r), q.start("at")
	if q.err != nil {
		return q.err
	}
	partition, err := a.partition(r.Context(), topic, n)
	at := partition.Start
	switch {
	case err != nil:
	case start.Latest:
		at = partition.End
	case !start.Time.IsZero():
		at, err = a.Log.Seek(r.Context(), topic, n, start.Time)
	}
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Position(at))
}
