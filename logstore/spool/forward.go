package spool

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"footfall/logstore"
)

const (
	batchEvents = 4096
	retryPause  = 250 * time.Millisecond
)

// forward has one batch on its way at a time, and repeats it until it is taken:
// that keeps the order. Every record has a duplicate key, so repeating one,
// also after a crash, adds nothing.
func (l *Log) forward(ctx context.Context) {
	appended, stop := l.local.Watch(queue)
	defer stop()
	f := forwarder{Log: l, seed: xxh3.HashString(l.local.ID())}
	for failing := false; ctx.Err() == nil; {
		from := l.forwarded.Load()
		next, err := f.step(ctx, from)
		if err != nil && !failing && ctx.Err() == nil {
			l.logger.Warn("events wait in the spool", "error", err)
		} else if err == nil && failing {
			l.logger.Info("the spool is being forwarded again", "events", l.Pending())
		}
		switch failing = err != nil; {
		case failing:
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		case next > from:
			l.forwarded.Store(next)
			l.progress.Notify(queue)
		default:
			l.oldestMs.Store(0)
			select {
			case <-appended:
			case <-ctx.Done():
			}
		}
	}
}

type forwarder struct {
	*Log
	seed    uint64
	lines   []byte
	records []logstore.Record
}

// step forwards the batch at an offset, and returns the offset after it.
func (f *forwarder) step(ctx context.Context, from int64) (int64, error) {
	span := logstore.Span{Topic: queue, From: logstore.Position{Offset: from}, Limit: batchEvents}
	chunk, err := f.local.Read(ctx, span, f.lines)
	if damage, ok := errors.AsType[*logstore.DamageError](err); ok {
		f.logger.Error("spooled events are lost to damage; those after them are forwarded", "error", err)
		return damage.Next.Offset, nil
	} else if err != nil {
		return 0, err
	}
	f.lines, f.records = chunk.Lines, f.records[:0]
	for line := range bytes.Lines(chunk.Lines) {
		record, err := openEnvelope(line, f.seed)
		if err != nil {
			return 0, err
		}
		f.records = append(f.records, record)
	}
	if len(f.records) == 0 {
		return chunk.Next.Offset, nil
	}
	f.oldestMs.Store(f.records[0].ReceivedMs)
	remote := f.Log.Log
	if err = remote.Append(ctx, f.records); errors.Is(err, logstore.ErrUnknownTopic) {
		if err = f.createMissing(ctx, f.records); err == nil {
			err = remote.Append(ctx, f.records)
		}
	}
	return chunk.Next.Offset, err
}
