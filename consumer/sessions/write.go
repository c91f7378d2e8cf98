package sessions

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"footfall/event"
	"footfall/logstore"
)

// One Append takes this many records, or just over this many bytes.
const (
	appendRecords = 4096
	appendBytes   = 2 << 20
)

// write appends the visits that a cut closes. Doing so again adds nothing.
func (r *runner) write(ctx context.Context, c *cut, due []ref) error {
	r.open.sort(due)
	var records []logstore.Record
	var values []byte
	v := new(visit)
	for i, ref := range due {
		v.unpack(r.open.visits.at(ref))
		k := v.key()
		record := r.open.record(v)
		record.ReceivedAt = time.UnixMilli(c.AtMs)
		if v.byVisitor() {
			record.SessionID = r.closed.name(v, k, record.SessionID, c.TimeoutMs)
		}
		start := len(values)
		values = event.Visits.Append(values, &record)
		records = append(records, logstore.Record{
			Topic: event.SessionsTopic, Key: cmp.Or(record.VisitorID, record.UserID, record.SessionID),
			DupKey: r.dupKey(c, v, k), ClaimedMs: c.AtMs, ReceivedMs: c.AtMs, Value: values[start:],
		})
		if len(records) == appendRecords || len(values) >= appendBytes || i == len(due)-1 {
			if err := r.append(ctx, records); err != nil {
				return err
			}
			records, values = records[:0], values[:0]
		}
	}
	return nil
}

func (r *runner) dupKey(c *cut, v *visit, k key) logstore.DupKey {
	var startMs int64 // tells apart the visits of one visitor
	if v.byVisitor() {
		startMs = v.startMs
	}
	var buf [40]byte
	sum := sha256.Sum256(appendUint64s(buf[:0], r.history.base.ID, uint64(c.Number), k[0], k[1], uint64(startMs)))
	return logstore.DupKey(sum[:])
}

func (r *runner) append(ctx context.Context, records []logstore.Record) error {
	err := r.retry(ctx, func() error {
		err := r.log.Append(ctx, records)
		if errors.Is(err, logstore.ErrUnknownTopic) { // an operator deleted it
			if err = r.createTopic(ctx); err == nil {
				err = r.log.Append(ctx, records)
			}
		}
		return err
	})
	for _, record := range records {
		if err == nil && !record.Duplicate {
			r.metrics.written.Inc()
		}
	}
	return err
}
