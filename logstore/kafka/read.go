package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// chunkBytes ends a chunk.
const chunkBytes = 4 << 20

func (l *Log) partition(ctx context.Context, name string, number int) (*partition, error) {
	t, err := l.topic(ctx, name)
	if err == nil && number >= len(t.partitions) {
		t, err = l.currentTopic(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	if number < 0 || number >= len(t.partitions) {
		return nil, fmt.Errorf("%w: %s has 0 to %d", logstore.ErrUnknownPartition, name, len(t.partitions)-1)
	}
	return t.partitions[number], nil
}

// locate finds a span's partition and checks its position. One that does not fit
// may come from a gateway that is ahead, so only Kafka can call it stale.
func (l *Log) locate(ctx context.Context, span logstore.Span) (*partition, error) {
	p, err := l.partition(ctx, span.Topic, span.Partition)
	if err != nil || p.fits(span.From) {
		return p, err
	}
	if err := l.state.sync(ctx); err != nil {
		return nil, err
	}
	if p, err = l.partition(ctx, span.Topic, span.Partition); err != nil {
		return nil, err
	}
	end, err := l.cluster.offset(ctx, p.address, latest)
	if err != nil {
		return nil, err
	}
	at, fits := span.From, false
	if from := p.kafka(at.Offset); at.Offset >= 0 && at.Offset <= p.offset(end) {
		if err := l.reachPatiently(ctx, p, from); err != nil || p.fits(at) {
			return p, err
		}
		if fits, err = l.ledTo(ctx, p, at); err != nil {
			return nil, err
		}
	}
	if !fits {
		return nil, fmt.Errorf("%w: offset %d of %s/%d, which now holds %d up to %d",
			logstore.ErrStalePosition, at.Offset, p.name, p.number, p.earliest().Offset, p.offset(end))
	}
	return p, nil
}

// ledTo asks Kafka about a position that does not fit what this gateway has judged.
func (l *Log) ledTo(ctx context.Context, p *partition, at logstore.Position) (bool, error) {
	from := p.kafka(at.Offset)
	// If retention was quicker than this gateway, it has missed leader epochs.
	fits := from > 0 && at.Epoch-p.epoch(0) <= math.MaxInt32
	err := l.cluster.scan(ctx, p.address, max(0, from-1), from, func(before *kgo.Record) error {
		if fits = false; p.epoch(before.LeaderEpoch) == at.Epoch && before.LeaderEpoch > p.leaders().at(before.Offset) {
			return p.errBehind() // it has yet to learn of a loss
		}
		return nil
	})
	return fits, err
}

func (l *Log) reachPatiently(ctx context.Context, p *partition, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if l.reach(ctx, p, end) != nil {
		return p.errBehind()
	}
	return nil
}

func (p *partition) errBehind() error {
	return unavailable(fmt.Errorf("this gateway is still catching up with %s in Kafka", p.address))
}

// Read implements logstore.Reader.
func (l *Log) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	rewinds := l.rewinds.Load()
	p, err := l.locate(ctx, span)
	if err != nil {
		return logstore.Chunk{}, err
	}
	if span.From.Offset < p.earliest().Offset {
		return logstore.Chunk{}, p.expired(span.From.Offset)
	}
	from := p.kafka(span.From.Offset)
	until, err := l.bound(ctx, p, from, span.Until)
	if err != nil {
		return logstore.Chunk{}, err
	}
	// A chunk has one epoch, or is the first record of the next, so that callers
	// know the position after each of its lines.
	leaders := p.leaders()
	epoch := leaders.at(from)
	if until = min(until, leaders.end(max(epoch, 0))); epoch > max(leaders.at(from-1), 0) {
		until = min(until, from+1)
	}
	chunk := logstore.Chunk{Lines: buf[:0]}
	for from < until && chunk.Count == 0 {
		records, err := l.fetchEvents(ctx, p, from, until, span.Limit)
		if err != nil {
			return logstore.Chunk{}, err
		}
		l.mu.Lock()
		dropped := p.dropped.within(from, records[len(records)-1].Offset+1)
		l.mu.Unlock()
		for _, r := range records {
			if r.Offset >= until || len(chunk.Lines) >= chunkBytes || span.Limit > 0 && chunk.Count == span.Limit {
				break
			}
			if epoch != noEpoch && r.LeaderEpoch != epoch {
				return logstore.Chunk{}, p.errBehind() // it has yet to learn of a loss
			}
			if !r.Attrs.IsControl() && !dropped.has(r.Offset) {
				if !isEvent(r) {
					if chunk.Count > 0 {
						break
					}
					return logstore.Chunk{}, p.foreign(r.Offset)
				}
				chunk.Lines = logstore.AppendLine(chunk.Lines, p.prefix, p.offset(r.Offset), r.Value)
				chunk.Count++
			}
			from = r.Offset + 1
		}
	}
	next := p.offset(from)
	if span.Until > 0 {
		next = min(next, span.Until)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rewinds.Load() != rewinds {
		return logstore.Chunk{}, p.errBehind()
	}
	chunk.Next = p.position(max(next, span.From.Offset))
	return chunk, nil
}

// bound returns where a read must stop. It looks for news only if there is
// nothing to read. A range that another gateway has handed out is never cut short.
func (l *Log) bound(ctx context.Context, p *partition, from, spanUntil int64) (int64, error) {
	if spanUntil <= 0 {
		if from >= p.end.Load() {
			l.catchUp(ctx)
		}
		return p.end.Load(), nil
	}
	until := p.kafka(spanUntil)
	if end := p.end.Load(); from < end || until <= end {
		return min(until, end), nil
	}
	end, err := l.cluster.offset(ctx, p.address, latest)
	if err != nil {
		return 0, err
	}
	return min(until, end), l.reachPatiently(ctx, p, min(until, end))
}

func (l *Log) fetchEvents(ctx context.Context, p *partition, from, until int64, limit int) ([]*kgo.Record, error) {
	const storedEventBytes = 256 // a guess; one batch comes whatever its size
	wanted := min(until-from, fetchBytes/storedEventBytes)
	if limit > 0 {
		wanted = min(wanted, int64(limit))
	}
	records, err := l.cluster.fetch(ctx, p.address, from, int32(wanted*storedEventBytes))
	if errors.Is(err, kerr.OffsetOutOfRange) {
		if start, _ := l.cluster.offset(ctx, p.address, earliest); start > from {
			l.expire(p, start)
			return nil, p.expired(p.offset(from))
		}
	} else if t := l.catalog.Load().topics[p.name]; err != nil && (t == nil || t.ID != p.address.id) {
		return nil, unknownTopic(p.name)
	}
	return records, err
}

// isEvent trusts what Footfall wrote, and checks what another client did.
func isEvent(r *kgo.Record) bool {
	if len(r.Value) < len(`{"":0}`) || r.Value[0] != '{' {
		return false
	}
	if _, ours := stampOf(r); ours {
		return true
	}
	_, dated := logstore.LineReceived(r.Value)
	return dated && bytes.IndexByte(r.Value, '\n') < 0 && json.Valid(r.Value)
}

func (p *partition) expired(offset int64) error {
	return &logstore.ExpiredError{Topic: p.name, Partition: int(p.number), Offset: offset, Earliest: p.earliest()}
}

func (p *partition) foreign(kafka int64) error {
	return &logstore.DamageError{
		Topic: p.name, Partition: int(p.number), First: p.offset(kafka), Next: p.position(p.offset(kafka + 1)),
		Cause: fmt.Sprintf("another client wrote offset %d of %s in Kafka, and it is no event", kafka, p.address),
	}
}

// Seek implements logstore.Reader.
func (l *Log) Seek(ctx context.Context, topic string, partition int, t time.Time) (logstore.Position, error) {
	l.catchUp(ctx)
	p, err := l.partition(ctx, topic, partition)
	if err != nil {
		return logstore.Position{}, err
	}
	end := p.end.Load()
	at, err := l.cluster.offset(ctx, p.address, max(0, t.Add(time.Millisecond-1).UnixMilli()))
	if at < 0 {
		at = end
	} else if err == nil {
		err = l.reachPatiently(ctx, p, at)
	}
	return p.position(max(p.offset(at), p.Start)), err
}
