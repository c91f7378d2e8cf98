package sessions

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"log/slog"
	"strings"

	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
)

const (
	// A session id that we make is madePrefix and, in hex, half of the visitor's
	// key and the time at which the visit started. So the same events give the
	// same id, live or as a backfill.
	//
	// A visit that lands with one of the tracker's page views is named madePrefix
	// and that view's id instead. The tracker takes the same session id when it is
	// given consent, so that the records from before and after are one visit.
	madePrefix     = "v-"
	trackerIDBytes = 12
	// rememberedVisitors is the least number of visitors that closedVisits knows.
	rememberedVisitors = 250_000
)

// closedVisits knows the last written visit of recent visitors who send no
// session id, so that their late events get the id that it got.
type closedVisits struct {
	recent, older map[uint64]closedVisit
}

type closedVisit struct {
	id             string
	startMs, endMs int64
}

// name returns the session id for a visit that is about to be written, given the
// id of the page view that it landed with, if any.
func (c *closedVisits) name(v *visit, k key, pageviewID string, timeoutMs int64) string {
	var id string
	if last, ok := c.last(k[0]); ok && v.startMs <= last.endMs+timeoutMs && v.endMs >= last.startMs-timeoutMs {
		id = last.id
	} else if raw, err := hex.DecodeString(pageviewID); err == nil && len(raw) == trackerIDBytes {
		id = madePrefix + pageviewID
	} else {
		id = madePrefix + hex.EncodeToString(appendUint64s(nil, k[0], uint64(v.startMs)))
	}
	c.remember(k[0], closedVisit{id, v.startMs, v.endMs})
	return id
}

func (c *closedVisits) last(visitor uint64) (closedVisit, bool) {
	v, ok := c.recent[visitor]
	if !ok {
		v, ok = c.older[visitor]
	}
	return v, ok
}

func (c *closedVisits) remember(visitor uint64, v closedVisit) {
	last, ok := c.last(visitor)
	if ok && last.id == v.id {
		v.startMs, v.endMs = min(v.startMs, last.startMs), max(v.endMs, last.endMs)
	} else if ok && last.endMs > v.endMs {
		return
	}
	if c.recent == nil || len(c.recent) >= rememberedVisitors {
		c.recent, c.older = map[uint64]closedVisit{}, c.recent
	}
	c.recent[visitor] = v
}

// load reads the newest records of _sessions.
func (c *closedVisits) load(ctx context.Context, log logstore.Reader, logger *slog.Logger) error {
	var topic logstore.Topic
	err := consumer.Retry(ctx, logger, 0, func() (err error) {
		topic, err = log.Topic(ctx, event.SessionsTopic)
		return err
	})
	if errors.Is(err, logstore.ErrUnknownTopic) {
		return nil
	} else if err != nil {
		return err
	}
	tails := make([]logstore.Position, len(topic.Partitions))
	for i, partition := range topic.Partitions {
		tails[i].Offset = max(partition.Start.Offset, partition.End.Offset-int64(rememberedVisitors/len(tails)))
	}
	return consumer.Follow(ctx, log, consumer.Options{
		Topics: []string{topic.Name}, Positions: consumer.Positions{topic.Name: tails}, Once: true, Logger: logger,
		OnGap: func(context.Context, *consumer.GapError) error { return nil }, // like a visitor who is no longer recent
	}, func(_ context.Context, batch consumer.Batch) error {
		for line := range batch.All() {
			c.loadLine(line)
		}
		return nil
	})
}

func (c *closedVisits) loadLine(line []byte) {
	var v event.Visit
	if !bytes.Contains(line, []byte(`"session_id":"`+madePrefix)) || event.Visits.Decode(line, &v) != nil {
		return
	}
	closed := closedVisit{strings.Clone(v.SessionID), v.StartedAt.UnixMilli(), v.EndedAt.UnixMilli()}
	switch id, err := hex.DecodeString(strings.TrimPrefix(v.SessionID, madePrefix)); {
	case err != nil:
	case len(id) == trackerIDBytes:
		c.remember(hashKey(ownedByVisitor, v.VisitorID)[0], closed)
	case len(id) == 16:
		c.remember(binary.BigEndian.Uint64(id), closed)
	}
}
