package consumer

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"footfall/logstore"
)

// Bounds on one reply.
const (
	// DefaultLimit is above the events of a stored batch, so that a reader with
	// a backlog has each batch decoded once.
	DefaultLimit = 10_000
	// MaxLimit replaces a larger limit.
	MaxLimit = 100_000
	// replyBytes is the size at which a reply takes no further Read. One Read
	// adds a few MiB at most.
	replyBytes = 1 << 20
)

// ErrBadCursor is a "from" that is no start and no cursor of this topic. It is
// also a logstore.ErrInvalid.
var ErrBadCursor = fmt.Errorf("%w cursor", logstore.ErrInvalid)

// Cursor is a place in every partition of one topic. Its text is all the state
// there is, so any gateway can go on from it. It is not safe for concurrent use.
type Cursor struct {
	reader    logstore.Reader
	topic     string
	positions []logstore.Position
	turn      int // the partition to try first
}

// OpenCursor reads from: a start (see ParseStart) or the String of a cursor.
// The topic need not exist. Errors: ErrBadCursor, logstore.ErrInvalid, and
// logstore.ErrStalePosition for a cursor of another log.
func OpenCursor(ctx context.Context, reader logstore.Reader, topic, from string) (*Cursor, error) {
	if err := logstore.ValidateTopicName(topic); err != nil {
		return nil, err
	}
	c := &Cursor{reader: reader, topic: topic}
	start, err := ParseStart(from)
	if err != nil {
		if err := c.decode(strings.TrimSpace(from)); err != nil {
			return nil, err
		}
		return c, nil
	}
	described, err := reader.Topic(ctx, topic)
	if err == nil {
		c.positions, err = start.resolve(ctx, reader, described)
	}
	if err != nil && !isGone(err) {
		return nil, err
	}
	return c, nil
}

func (c *Cursor) logHash() uint64 { return uint64(crc32.ChecksumIEEE([]byte(c.reader.ID()))) }

// String returns the cursor as opaque, URL-safe text.
func (c *Cursor) String() string {
	w := newToken(cursorKind).number(c.logHash()).text(c.topic).number(uint64(c.turn)).number(uint64(len(c.positions)))
	var epoch uint64
	for _, at := range c.positions {
		// Partitions mostly share an epoch, which then takes one byte.
		w = w.number(at.Epoch ^ epoch).number(uint64(at.Offset))
		epoch = at.Epoch
	}
	return w.String()
}

func (c *Cursor) decode(text string) error {
	r := readToken(cursorKind, text)
	log, topic := r.number(math.MaxUint32), r.text()
	c.turn = int(r.number(logstore.MaxPartitions))
	c.positions = make([]logstore.Position, r.number(logstore.MaxPartitions))
	var epoch uint64
	for i := range c.positions {
		epoch ^= r.number(math.MaxUint64)
		c.positions[i] = logstore.Position{Epoch: epoch, Offset: r.offset()}
	}
	switch err := r.close(); {
	case err != nil:
		return fmt.Errorf("%w: %w; use earliest, latest, a time such as 2026-11-27T09:00:00Z, or the cursor of the last reply",
			ErrBadCursor, err)
	case topic != c.topic:
		return fmt.Errorf("%w: it belongs to the topic %.60q, not %q; keep one cursor for each topic", ErrBadCursor, topic, c.topic)
	case log != c.logHash():
		return fmt.Errorf("%w: the cursor belongs to another log; start again from earliest, latest or a time",
			logstore.ErrStalePosition)
	}
	return nil
}

// Fetched is what a Fetch took.
type Fetched struct {
	Count int
	Next  logstore.Position
	// Full says that the reply can take nothing more, as after stored frames.
	Full bool
}

// Fetch adds events from the front of a span to a reply, by Reader.Read or
// FrameReader.ReadFrames, and returns their errors as they are.
type Fetch func(ctx context.Context, span logstore.Span) (Fetched, error)

// Fetch fills one reply and moves the cursor past it. It offers fetch the
// partitions that have events, in turn, until it has limit events (zero for
// DefaultLimit), the reply is full, or none is left. While there is no event it
// waits for up to wait, and then returns zero.
//
// An error comes only with a count of zero: one that follows some events is
// left for the next call. A *GapError holds the cursor that gets past it.
func (c *Cursor) Fetch(ctx context.Context, limit int, wait time.Duration, fetch Fetch) (int, error) {
	limit = boundLimit(limit)
	if wait <= 0 {
		return c.gather(ctx, limit, fetch)
	}
	signal, stop := c.reader.Watch(c.topic)
	defer stop()
	timeout := time.After(wait)
	for {
		if count, err := c.gather(ctx, limit, fetch); count > 0 || err != nil {
			return count, err
		}
		select {
		case <-signal:
		case <-timeout:
			return 0, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func boundLimit(limit int) int {
	if limit <= 0 {
		return DefaultLimit
	}
	return min(limit, MaxLimit)
}

func (c *Cursor) gather(ctx context.Context, limit int, fetch Fetch) (count int, err error) {
	topic, err := c.reader.Topic(ctx, c.topic)
	if errors.Is(err, logstore.ErrUnknownTopic) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	c.positions = extend(c.positions, topic)
	first, partitions := c.turn, len(topic.Partitions)
	for i := range partitions {
		n := (first + i) % partitions
		for end := topic.Partitions[n].End; !atEnd(c.positions[n], end); {
			span := logstore.Span{Topic: c.topic, Partition: n, From: c.positions[n], Limit: limit - count}
			got, err := fetch(ctx, span)
			if err != nil && (count > 0 || isGone(err)) {
				c.turn = n
				return count, nil
			} else if err != nil {
				return 0, c.explain(err, span, topic.Partitions[n].Start)
			}
			c.positions[n], c.turn = got.Next, (n+1)%partitions
			if count += got.Count; count >= limit || got.Full && count > 0 {
				return count, nil
			}
			if got.Next.Offset <= span.From.Offset || got.Next.Offset >= end.Offset {
				break
			}
		}
	}
	return count, nil
}

func (c *Cursor) explain(err error, span logstore.Span, earliest logstore.Position) error {
	gap := asGap(err, span, earliest)
	if gap == nil {
		return err
	}
	past := *c
	past.positions = slices.Clone(c.positions)
	past.positions[span.Partition] = gap.Resume
	gap.Cursor = past.String()
	gap.Remedy = fmt.Sprintf("to go on at offset %d, read with from=%s", gap.Resume.Offset, gap.Cursor)
	return gap
}

// Read is Fetch by Reader.Read. It returns NDJSON, written over buf where it fits.
func (c *Cursor) Read(ctx context.Context, limit int, wait time.Duration, buf []byte) (lines []byte, count int, err error) {
	lines = buf[:0]
	count, err = c.Fetch(ctx, limit, wait, func(ctx context.Context, span logstore.Span) (Fetched, error) {
		chunk, err := AppendRead(ctx, c.reader, span, lines)
		if err != nil {
			return Fetched{}, err
		}
		lines = chunk.Lines
		return Fetched{Count: chunk.Count, Next: chunk.Next, Full: len(lines) >= replyBytes}, nil
	})
	return lines, count, err
}

// AppendRead is Reader.Read that keeps what lines holds: the chunk's Lines are
// those, followed by the new ones.
func AppendRead(ctx context.Context, reader logstore.Reader, span logstore.Span, lines []byte) (logstore.Chunk, error) {
	chunk, err := reader.Read(ctx, span, lines[len(lines):])
	if len(lines) > 0 {
		chunk.Lines = append(lines, chunk.Lines...)
	}
	return chunk, err
}

// Each is Read for a stream that may break after any event: it passes each
// line, with its newline, and the cursor that follows it. After an error from
// emit, the Cursor must not be used again.
func (c *Cursor) Each(ctx context.Context, limit int, wait time.Duration, emit func(line []byte, cursor string) error) (int, error) {
	var batch Batch
	count, err := c.Fetch(ctx, limit, wait, func(ctx context.Context, span logstore.Span) (Fetched, error) {
		chunk, err := c.reader.Read(ctx, span, nil)
		batch = Batch{span.Topic, span.Partition, span.From, chunk}
		return Fetched{Count: chunk.Count, Next: chunk.Next, Full: true}, err
	})
	if count == 0 {
		return 0, err
	}
	for line := range batch.All() {
		c.positions[batch.Partition] = batch.After(line)
		if err := emit(line, c.String()); err != nil {
			return 0, err
		}
	}
	c.positions[batch.Partition] = batch.Next
	return count, nil
}
