package consumer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"sort"
	"time"

	"footfall/event"
	"footfall/logstore"
)

// Batch is a run of events of one partition. Its bytes are borrowed: they last
// until the handler returns.
type Batch struct {
	Topic     string
	Partition int
	From      logstore.Position
	logstore.Chunk
}

// All yields each line, with its newline.
func (b Batch) All() iter.Seq[[]byte] { return bytes.Lines(b.Lines) }

// After returns the position that follows one of the batch's lines.
func (b Batch) After(line []byte) logstore.Position {
	offset, _ := logstore.LineOffset(line)
	if offset+1 == b.Next.Offset {
		return b.Next
	}
	after := logstore.Position{Offset: offset + 1}
	if b.From.Epoch == b.Next.Epoch { // otherwise the place of the change is unknown
		after.Epoch = b.Next.Epoch
	}
	return after
}

// Handler takes a batch, which is never empty. An error ends Follow.
type Handler func(ctx context.Context, batch Batch) error

// Progress is how far Follow has come.
type Progress struct {
	// Positions follows everything that was handled. Clone it to keep it.
	Positions Positions
	// Through is the time of receipt up to which every partition has been read,
	// or zero while that is unknown. An event is stamped just before it is
	// committed, so one received a moment earlier may still come.
	Through time.Time
	// CaughtUp says that every partition has been read to the end that it had
	// at Through.
	CaughtUp bool
}

// Options configures Follow. The zero value follows every activity topic from
// its earliest event.
type Options struct {
	// Topics names the topics, which need not exist yet. Without it Match
	// chooses among all; its default is event.IsActivity.
	Topics []string
	Match  func(topic string) bool

	// Positions is where to go on. Follow updates it in place after each batch
	// that was handled, so it is also right once Follow has returned.
	Positions Positions
	// Start applies to topics that exist at the outset and are not in
	// Positions. Later topics and partitions are read from their first event.
	Start Start
	// Once stops at the ends that the partitions have at the outset.
	Once bool
	// Until, with Once, stops at positions that an earlier run reached instead.
	// A partition is left out if Until lacks it or no longer fits it.
	Until Positions
	// Limit bounds the events of a batch; zero leaves that to the log.
	Limit int
	// OldestFirst gives each turn to the partition that is furthest behind in
	// time, so that Progress.Through moves steadily through a backlog. Otherwise
	// partitions take turns in a ring.
	OldestFirst bool
	// Linger is a pause on catching up. It trades delay for larger batches.
	Linger time.Duration

	// Tick is called between batches every TickEvery (by default a second),
	// busy or idle, and at the end of a run with Once.
	Tick      func(ctx context.Context, progress Progress) error
	TickEvery time.Duration
	// OnCaughtUp is called whenever Follow has read something and is about to wait.
	OnCaughtUp func(ctx context.Context, progress Progress) error
	// OnGap decides on a gap: nil goes on at gap.Resume, and an error ends
	// Follow. Without it, Follow returns the gap.
	OnGap func(ctx context.Context, gap *GapError) error

	// Patience bounds how long logstore.ErrUnavailable is retried; zero is for ever.
	Patience time.Duration
	Logger   *slog.Logger
}

// Follow passes the events of the chosen topics to handle, in offset order
// within each partition. Every callback runs on the caller's goroutine. It
// returns nil only with Options.Once, and the context's error when that ends.
func Follow(ctx context.Context, reader logstore.Reader, options Options, handle Handler) error {
	f := &follower{Options: options, reader: reader, handle: handle, through: map[partitionID]time.Time{}}
	f.Topics = sortedSet(f.Topics)
	f.TickEvery = cmp.Or(f.TickEvery, time.Second)
	f.Logger = cmp.Or(f.Logger, slog.New(slog.DiscardHandler))
	if f.Positions == nil {
		f.Positions = Positions{}
	}
	if f.Match == nil {
		f.Match = event.IsActivity
	}
	f.nextTick = time.Now().Add(f.TickEvery)
	if f.Once {
		return f.once(ctx)
	}
	return f.follow(ctx)
}

type partitionID struct {
	topic     string
	partition int
}

// backlog is a partition that has not been read to its listed end.
type backlog struct {
	partitionID
	logstore.Partition
	through time.Time
}

type follower struct {
	Options
	reader logstore.Reader
	handle Handler
	buf    []byte

	listedAt time.Time // taken just before the last listing
	behind   []backlog // in the order of their turns
	// through carries backlog.through from one listing to the next.
	through  map[partitionID]time.Time
	fresh    bool // something was read since OnCaughtUp
	nextTick time.Time
}

func (f *follower) once(ctx context.Context) error {
	if err := f.list(ctx); err != nil {
		return err
	}
	for len(f.behind) > 0 {
		if err := f.round(ctx); err != nil {
			return err
		}
	}
	if err := f.caughtUp(ctx); err != nil {
		return err
	}
	return f.report(ctx, f.Tick)
}

func (f *follower) follow(ctx context.Context) error {
	signal, stop := f.reader.Watch(f.Topics...)
	defer stop()
	for {
		if err := f.list(ctx); err != nil {
			return err
		}
		turns := len(f.behind)
		if err := f.round(ctx); err != nil {
			return err
		}
		if len(f.behind) > 0 {
			continue
		}
		if err := f.caughtUp(ctx); err != nil {
			return err
		}
		if err := f.wait(ctx, signal, turns); err != nil {
			return err
		}
	}
}

// lingerTurns in a round add one Linger. Over many partitions a turn would
// otherwise find only an event or two.
const lingerTurns = 500

// wait returns after a commit, or when a tick is due.
func (f *follower) wait(ctx context.Context, signal <-chan struct{}, turns int) error {
	var tick <-chan time.Time
	if f.Tick != nil {
		tick = time.After(time.Until(f.nextTick))
	}
	if f.Linger > 0 {
		if err := sleep(ctx, f.Linger+f.Linger*time.Duration(turns)/lingerTurns); err != nil {
			return err
		}
	}
	select {
	case <-signal:
	case <-tick:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// list finds the partitions that have something to read.
func (f *follower) list(ctx context.Context) error {
	var topics []logstore.Topic
	var now time.Time
	err := f.retry(ctx, func() (err error) {
		now = time.Now()
		if topics, err = describeTopics(ctx, f.reader, f.Topics); err != nil {
			return err
		}
		if len(f.Topics) == 0 {
			topics = slices.DeleteFunc(topics, func(t logstore.Topic) bool { return !f.Match(t.Name) })
		}
		if err := f.place(ctx, topics); err != nil || f.Until == nil {
			return err
		}
		return f.shorten(ctx, topics)
	})
	if err != nil {
		return err
	}
	clear(f.through)
	for _, b := range f.behind {
		f.through[b.partitionID] = b.through
	}
	f.behind = f.behind[:0]
	for _, topic := range topics {
		positions := f.Positions[topic.Name]
		for i, partition := range topic.Partitions {
			if atEnd(positions[i], partition.End) {
				continue
			}
			id := partitionID{topic.Name, i}
			through, wasBehind := f.through[id]
			if !wasBehind {
				through = f.listedAt
			}
			f.behind = append(f.behind, backlog{id, partition, through})
		}
	}
	f.listedAt = now
	return nil
}

// place gives every partition a position.
func (f *follower) place(ctx context.Context, topics []logstore.Topic) error {
	for _, topic := range topics {
		positions, known := f.Positions[topic.Name]
		if !known && f.listedAt.IsZero() {
			var err error
			if positions, err = f.Start.resolve(ctx, f.reader, topic); err != nil {
				return err
			}
		}
		f.Positions[topic.Name] = extend(positions, topic)
	}
	return nil
}

// shorten replaces the listed ends with those of Until.
func (f *follower) shorten(ctx context.Context, topics []logstore.Topic) error {
	for _, topic := range topics {
		for i := range topic.Partitions {
			end := &topic.Partitions[i].End
			listed := *end
			if *end = f.Positions[topic.Name][i]; i >= len(f.Until[topic.Name]) {
				continue
			}
			until := f.Until[topic.Name][i]
			if until == *end || until.Offset == 0 {
				continue
			}
			if until.Epoch != listed.Epoch || until.Offset > listed.Offset {
				_, err := f.reader.Read(ctx, logstore.Span{Topic: topic.Name, Partition: i, From: until, Limit: 1}, f.buf)
				if errors.Is(err, logstore.ErrUnavailable) {
					return err
				} else if errors.Is(err, logstore.ErrStalePosition) {
					continue
				}
			}
			*end = until
		}
	}
	return nil
}

// round gives out as many turns as there are partitions behind.
func (f *follower) round(ctx context.Context) error {
	if f.OldestFirst {
		slices.SortFunc(f.behind, func(a, b backlog) int { return a.through.Compare(b.through) })
	}
	for range len(f.behind) {
		b := f.behind[0]
		more, err := f.turn(ctx, &b)
		if err != nil {
			return err
		}
		if f.behind = f.behind[1:]; more {
			at := sort.Search(len(f.behind), func(i int) bool { return f.OldestFirst && f.behind[i].through.After(b.through) })
			f.behind = slices.Insert(f.behind, at, b)
		}
		if err := f.tick(ctx); err != nil {
			return err
		}
	}
	return f.tick(ctx)
}

// turn handles one batch, and reports whether the partition is still behind.
func (f *follower) turn(ctx context.Context, b *backlog) (more bool, err error) {
	at := &f.Positions[b.topic][b.partition]
	span := logstore.Span{Topic: b.topic, Partition: b.partition, From: *at, Limit: f.Limit}
	if at.Offset < b.End.Offset {
		span.Until = b.End.Offset
	}
	var chunk logstore.Chunk
	err = f.retry(ctx, func() (err error) {
		chunk, err = f.reader.Read(ctx, span, f.buf)
		return err
	})
	if isGone(err) {
		return false, nil
	} else if err != nil {
		err = f.decide(ctx, err, span, b.Start)
		return at.Offset < b.End.Offset, err
	}
	if chunk.Count > 0 {
		f.buf, f.fresh = chunk.Lines[:0], true
		last := chunk.Lines[bytes.LastIndexByte(chunk.Lines[:len(chunk.Lines)-1], '\n')+1:]
		if received, ok := logstore.LineReceived(last); ok && received.After(b.through) {
			b.through = received
		}
		if err := f.handle(ctx, Batch{b.topic, b.partition, span.From, chunk}); err != nil {
			return false, err
		}
	}
	*at = chunk.Next
	return at.Offset > span.From.Offset && at.Offset < b.End.Offset, nil
}

// decide lets OnGap move a position past the error of a read.
func (f *follower) decide(ctx context.Context, err error, span logstore.Span, earliest logstore.Position) error {
	gap := asGap(err, span, earliest)
	switch {
	case gap == nil:
		return err
	case f.OnGap == nil:
		return gap
	}
	if err := f.OnGap(ctx, gap); err != nil {
		return err
	}
	f.Positions[span.Topic][span.Partition] = gap.Resume
	return nil
}

func (f *follower) tick(ctx context.Context) error {
	if f.Tick == nil || time.Now().Before(f.nextTick) {
		return nil
	}
	err := f.report(ctx, f.Tick)
	f.nextTick = time.Now().Add(f.TickEvery)
	return err
}

func (f *follower) caughtUp(ctx context.Context) error {
	if !f.fresh {
		return nil
	}
	f.fresh = false
	return f.report(ctx, f.OnCaughtUp)
}

func (f *follower) report(ctx context.Context, to func(context.Context, Progress) error) error {
	if to == nil {
		return nil
	}
	progress := Progress{Positions: f.Positions, Through: f.listedAt, CaughtUp: len(f.behind) == 0}
	for _, b := range f.behind {
		if b.through.Before(progress.Through) {
			progress.Through = b.through
		}
	}
	return to(ctx, progress)
}

func (f *follower) retry(ctx context.Context, call func() error) error {
	return Retry(ctx, f.Logger, f.Patience, call)
}
