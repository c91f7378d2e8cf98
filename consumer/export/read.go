package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"footfall/consumer"
	"footfall/logstore"
)

const (
	// patience is how long a read waits for the log before the attempt fails.
	patience = 30 * time.Second
	// A read has room for one stored batch, which a server sends without decoding.
	readBytes  = 6 << 20
	readEvents = 10_000
)

// gap records offsets that could not be exported.
type gap struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	Until     int64  `json:"until"`
	Cause     string `json:"cause"`
}

// read passes the lines of a span to handle, a batch at a time, and returns
// the place after it. Every offset of the span is handled or in a gap.
func (e *exporter) read(ctx context.Context, j job, s span, handle func(lines []byte) error) (place, []gap, error) {
	at := j.From[s.Partition]
	var gaps []gap
	if err := e.checkSpan(ctx, j.Topic, s); err != nil {
		return e.abandon(j, s, err)
	}
	positions := consumer.Positions{j.Topic: make([]logstore.Position, s.Partition+1)}
	positions[j.Topic][s.Partition] = at.Position
	buf := <-e.buffers
	defer func() { e.buffers <- buf }()
	err := consumer.Follow(ctx, window{e.reader, s, &buf}, consumer.Options{
		Topics: []string{j.Topic}, Positions: positions, Once: true, Patience: patience, Logger: e.Logger,
		Limit: int(min(readEvents, 1+readBytes/max(1, j.EventBytes))),
		OnGap: func(_ context.Context, g *consumer.GapError) error {
			if errors.Is(g, logstore.ErrStalePosition) {
				return g // the next attempt abandons the span before it reads any of it
			}
			if g.Resume.Offset > s.Until { // the rest belongs to the next job
				g.Resume = logstore.Position{Offset: s.Until}
			}
			gaps = append(gaps, gap{j.Topic, s.Partition, g.At.Offset, g.Resume.Offset, g.Err.Error()})
			return e.allowGap(j.Topic, s.Partition, g.Err)
		},
	}, func(_ context.Context, batch consumer.Batch) error {
		last := batch.Lines[bytes.LastIndexByte(batch.Lines[:len(batch.Lines)-1], '\n')+1:]
		if batch.Next.Offset >= s.Until {
			for line := range batch.All() { // times of receipt are only roughly in order
				at.see(line)
			}
		}
		at.see(last)
		defer e.advance(batch.Count)
		return handle(batch.Lines)
	})
	if err == nil {
		err = e.checkSpan(ctx, j.Topic, s)
	}
	at.Position = positions[j.Topic][s.Partition]
	if err == nil && at.Offset < s.Until {
		err = fmt.Errorf("%s/%d was read to offset %d instead of %d", j.Topic, s.Partition, at.Offset, s.Until)
	}
	return at, gaps, err
}

func (p *place) see(line []byte) {
	if received, ok := logstore.LineReceived(line); ok && received.After(p.Newest) {
		p.Newest = received
	}
}

// abandon gives up a span whose events the log no longer has. The place that
// it returns is stale too, so that the next plan relocates it.
func (e *exporter) abandon(j job, s span, cause error) (place, []gap, error) {
	err := cause
	if errors.Is(cause, logstore.ErrUnknownTopic) { // deleting it was the operator's decision
		e.Logger.Warn("a topic was deleted while it was being exported", "topic", j.Topic)
		err = nil
	} else if errors.Is(cause, logstore.ErrStalePosition) {
		err = e.allowGap(j.Topic, s.Partition, cause)
	}
	return place{s.End, j.ListedAt}, []gap{{j.Topic, s.Partition, j.From[s.Partition].Offset, s.End.Offset, cause.Error()}}, err
}

func (e *exporter) allowGap(topic string, partition int, cause error) error {
	if !e.config.SkipGaps {
		return refuse("%s/%d cannot be exported without a gap: %w; "+
			"to go on with the events that the log has, use --skip-gaps (skip_gaps in the config file)", topic, partition, cause)
	}
	e.Logger.Warn("export skips a gap", "topic", topic, "partition", partition, "cause", cause)
	return nil
}

// checkSpan returns an error unless the span still means the events it was planned for.
func (e *exporter) checkSpan(ctx context.Context, name string, s span) error {
	return consumer.Retry(ctx, e.Logger, patience, func() error {
		topic, err := e.reader.Topic(ctx, name)
		switch {
		case err != nil:
			return err
		case s.Partition >= len(topic.Partitions):
			return logstore.ErrStalePosition
		}
		return e.checkPosition(ctx, name, s.Partition, s.End, topic.Partitions[s.Partition].End)
	})
}

// checkPosition returns ErrStalePosition for a position from another history.
// One past a listed end need not be: another exporter may have listed later.
func (e *exporter) checkPosition(ctx context.Context, topic string, partition int, at, end logstore.Position) error {
	if at.Offset <= end.Offset && at.Epoch == end.Epoch {
		return nil
	}
	_, err := e.reader.Read(ctx, logstore.Span{Topic: topic, Partition: partition, From: at, Limit: 1}, nil)
	if errors.As(err, new(*logstore.ExpiredError)) || errors.As(err, new(*logstore.DamageError)) {
		return nil
	}
	return err
}

// window shows the consume loop a topic that is empty but for one span.
type window struct {
	logstore.Reader
	span
	buf *[]byte // outlives the loop, which would grow a new one for each span
}

func (w window) Topic(_ context.Context, name string) (logstore.Topic, error) {
	partitions := make([]logstore.Partition, w.Partition+1)
	partitions[w.Partition].End = logstore.Position{Epoch: w.End.Epoch, Offset: w.Until}
	return logstore.Topic{Name: name, Partitions: partitions}, nil
}

func (w window) Read(ctx context.Context, s logstore.Span, _ []byte) (logstore.Chunk, error) {
	if s.From.Offset >= w.Until {
		return logstore.Chunk{Next: s.From}, nil
	}
	chunk, err := w.Reader.Read(ctx, s, *w.buf)
	if cap(chunk.Lines) > cap(*w.buf) {
		*w.buf = chunk.Lines[:0]
	}
	return chunk, err
}
