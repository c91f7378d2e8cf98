package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"footfall/logstore"
)

// Read implements logstore.Reader. It returns events of one batch.
func (l *Log) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	p, err := l.partition(span.Topic, span.Partition)
	if err != nil {
		return logstore.Chunk{}, err
	}
	chunk, err := l.read(ctx, p, span, false, buf)
	if l.tier != nil && errors.As(err, new(*logstore.DamageError)) {
		if l.tier.awaitListing(ctx); !l.tier.listed() { // it may have a good copy
			return chunk, l.tier.whyNotListed()
		}
		return l.read(ctx, p, span, true, buf)
	}
	return chunk, err
}

func (l *Log) read(ctx context.Context, p *partition, span logstore.Span, fromTier bool, buf []byte) (logstore.Chunk, error) {
	chunk := logstore.Chunk{Lines: buf[:0]}
	at, err := l.locate(ctx, p, span, fromTier, func(b *batch, at location) {
		until := min(at.until, b.next())
		if span.Limit > 0 {
			until = at.offset + min(until-at.offset, int64(span.Limit))
		}
		chunk = logstore.Chunk{Lines: b.appendLines(buf[:0], at.offset, until), Count: int(until - at.offset), Next: p.position(until)}
	})
	switch {
	case err != nil:
		return logstore.Chunk{}, err
	case at.source != nil:
		defer at.source.close()
		return l.readStored(ctx, p, at, span.Limit, buf)
	case chunk.Count == 0:
		chunk.Next = l.position(p, at.offset)
	}
	return chunk, nil
}

func (l *Log) readStored(ctx context.Context, p *partition, at location, limit int, buf []byte) (logstore.Chunk, error) {
	h, key := at.header, batchKey{p.id, at.header.first}
	if limit <= 0 {
		limit = int(h.count)
	}
	raw := l.decoded.get(key)
	if raw == nil {
		var err error
		if raw, err = l.decode(ctx, at.source, h, buf); err != nil {
			return logstore.Chunk{}, l.readError(p, at.offset, h.first, h.next, err)
		}
		if buf = raw; at.offset == h.first && at.until >= h.next && int64(limit) >= h.count {
			return logstore.Chunk{Lines: raw, Count: int(h.count), Next: l.position(p, h.next)}, nil
		}
	}
	lines, count, next := cutLines(raw, at.offset, min(at.until, h.next), limit)
	l.decoded.used(key, raw, next < h.next)
	return logstore.Chunk{Lines: append(buf[:0], lines...), Count: count, Next: l.position(p, next)}, nil
}

// cutLines returns up to limit lines from one offset up to another, and where to go on.
func cutLines(raw []byte, from, until int64, limit int) (_ []byte, count int, next int64) {
	start, end := 0, 0
	for line := range bytes.Lines(raw) {
		offset, _ := logstore.LineOffset(line)
		if offset >= until || count == limit {
			return raw[start:end], count, min(offset, until)
		}
		if end += len(line); offset < from {
			start = end
		} else {
			count++
		}
	}
	return raw[start:end], count, until
}

// decode reads a batch, checks it, and decompresses it over buf.
func (l *Log) decode(ctx context.Context, src *source, h header, buf []byte) ([]byte, error) {
	frame := l.borrow()
	defer l.scratch.Put(frame)
	*frame = slices.Grow((*frame)[:0], int(h.frameBytes))[:h.frameBytes]
	position := h.position + leadBytes(src.codec)
	evict, err := l.fetch(ctx, src, position, h.frameBytes, func() error {
		_, err := src.data.ReadAt(*frame, position)
		return err
	})
	evict()
	if err == nil && checksum(*frame) != h.frameCRC {
		err = errChecksum
	}
	if err != nil {
		return nil, fmt.Errorf("%s at byte %d: %w", src.place, h.position, err)
	}
	return l.opts.coder.Decompress(src.codec, buf, *frame, int(h.rawBytes))
}

// Seek implements logstore.Reader. Where damage hides the event, it returns
// the start of the damage, so that the reader is told.
func (l *Log) Seek(ctx context.Context, topic string, partition int, t time.Time) (logstore.Position, error) {
	p, err := l.partition(topic, partition)
	if err != nil {
		return logstore.Position{}, err
	}
	span := logstore.Span{Topic: topic, Partition: partition, From: l.seekBatch(ctx, p, t.UnixMilli())}
	buf := l.borrow()
	defer l.scratch.Put(buf)
	for {
		chunk, err := l.Read(ctx, span, *buf)
		if expired, ok := errors.AsType[*logstore.ExpiredError](err); ok {
			span.From = expired.Earliest
			continue
		} else if errors.As(err, new(*logstore.DamageError)) {
			return span.From, nil
		} else if err != nil || chunk.Next.Offset == span.From.Offset {
			return span.From, err
		}
		for line := range bytes.Lines(chunk.Lines) {
			if received, _ := logstore.LineReceived(line); !received.Before(t) {
				offset, _ := logstore.LineOffset(line)
				return l.position(p, offset), nil
			}
		}
		span.From, *buf = chunk.Next, chunk.Lines
	}
}

// seekBatch returns the end of the batches that are known to be older than a time.
func (l *Log) seekBatch(ctx context.Context, p *partition, ms int64) logstore.Position {
	l.tier.awaitListing(ctx)
	l.view.RLock()
	offset, newer := p.olderThan(ms)
	l.view.RUnlock()
	if newer.batches > 0 {
		// On any error, reading from the start of the segment is only slower.
		if src, i, _, err := l.search(ctx, p, newer, func(h header) bool { return h.maxReceivedMs >= ms }); err == nil {
			if h, err := readIndexEntry(src.index, i-1); i > 0 && err == nil {
				offset = h.next
			}
			src.close()
		}
	}
	return l.position(p, offset)
}

// olderThan passes the segments and batches that are wholly older than a time,
// and returns the segment that stopped it, if any.
func (p *partition) olderThan(ms int64) (offset int64, newer segment) {
	offset = p.meta.Start
	for _, s := range p.segments {
		if s.last.maxReceivedMs >= ms {
			return offset, s
		}
		offset = max(offset, s.last.next)
	}
	for _, b := range p.batches {
		if b.maxReceivedMs >= ms {
			break
		}
		offset = b.next()
	}
	return offset, segment{}
}
