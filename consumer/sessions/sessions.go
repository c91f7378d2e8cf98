// Package sessions groups events into visits, and writes each finished visit to
// the topic _sessions exactly once. It keeps nothing outside the log.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
)

// Defaults of Options.
const (
	DefaultTimeout = 30 * time.Minute
	DefaultMaxOpen = 2_000_000
)

const (
	// maxOpenBytes bounds what the open visits and their texts take. The most
	// visits fit, unless their ids or URLs are unusually long and varied.
	maxOpenBytes = 256 << 20
	// A visit that has been open for overdueCuts is written early, so that one
	// that never goes idle cannot make a replay long. A cut names at most
	// maxOverdue of them; if that falls twice as far behind, it closes all.
	overdueCuts = 480
	maxOverdue  = 512
)

// Options configures Run. Zero values are the defaults.
type Options struct {
	// Timeout is the idle time that ends a visit.
	Timeout time.Duration
	// MaxOpen bounds the visits in memory. At the bound, the longest idle are
	// written early.
	MaxOpen int
	Logger  *slog.Logger
	Metrics prometheus.Registerer

	overdueCuts, maxOpenBytes int // tests lower them
}

// Run writes visits until ctx ends, and then returns nil. It waits while the log
// is unavailable. Only one Run may work on a log at a time; the next, on any
// machine, goes on where the last one stopped or crashed.
func Run(ctx context.Context, log logstore.Log, options Options) error {
	if options.Timeout < 0 || options.MaxOpen < 0 {
		return fmt.Errorf("%w session timeout or bound: it cannot be negative", logstore.ErrInvalid)
	}
	r := newRunner(log, options)
	unregister, err := r.metrics.register(options.Metrics)
	if err != nil {
		return err
	}
	defer unregister()
	if err = r.recover(ctx); err == nil {
		err = r.follow(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("sessions: %w", err)
}

type runner struct {
	Options
	log     logstore.Log
	metrics *metrics
	// cutEvery is how much time of receipt lies between two cuts.
	cutEvery time.Duration

	history   *history
	open      *table
	closed    closedVisits
	positions consumer.Positions
	// cutAtMs is the time of the last cut that positions have passed.
	cutAtMs int64

	through, lastCut time.Time // of receipt: read so far, and at the last cut
}

func newRunner(log logstore.Log, options Options) *runner {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.MaxOpen = cmp.Or(options.MaxOpen, DefaultMaxOpen)
	options.overdueCuts = cmp.Or(options.overdueCuts, overdueCuts)
	options.maxOpenBytes = cmp.Or(options.maxOpenBytes, maxOpenBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &runner{
		Options: options, log: log, metrics: newMetrics(), open: newTable(),
		cutEvery: max(options.Timeout/60, 250*time.Millisecond),
	}
}

// recover rebuilds the open visits by going through the stored cuts again.
func (r *runner) recover(ctx context.Context) error {
	err := r.retry(ctx, func() (err error) {
		if r.history, err = loadHistory(ctx, r.log); err != nil {
			return err
		}
		return r.createTopic(ctx)
	})
	if err != nil {
		return err
	}
	if err := r.closed.load(ctx, r.log, r.Logger); err != nil {
		return err
	}
	r.positions, r.cutAtMs = r.history.base.Positions.Clone(), r.history.base.AtMs
	for _, c := range r.history.cuts {
		until := r.positions.Clone()
		c.advance(until)
		options := consumer.Options{Positions: r.positions, Once: true, Until: until, OnGap: r.onGap, Logger: r.Logger}
		err := consumer.Follow(ctx, r.log, options, func(_ context.Context, batch consumer.Batch) error {
			r.open.addBatch(batch, c.Number, c.TimeoutMs)
			return nil
		})
		if err != nil {
			return err
		}
		r.positions, r.cutAtMs = until, c.AtMs
		if due := r.open.due(c); c.Number <= r.history.base.Written {
			r.open.remove(due)
		} else if err := r.finish(ctx, c, due); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) follow(ctx context.Context) error {
	return consumer.Follow(ctx, r.log, consumer.Options{
		Positions: r.positions, OldestFirst: true, Linger: 20 * time.Millisecond,
		Tick: r.tick, TickEvery: min(r.cutEvery, time.Second), OnGap: r.onGap, Logger: r.Logger,
	}, r.handle)
}

func (r *runner) handle(ctx context.Context, batch consumer.Batch) error {
	for r.open.len() > 0 && (r.open.len()+batch.Count > r.MaxOpen || r.open.exceeds(r.maxOpenBytes)) {
		before := r.open.len()
		if err := r.cut(ctx, max(r.idleBefore(), r.open.idlestEighth())); err != nil {
			return err
		}
		r.metrics.early.Add(float64(before - r.open.len()))
	}
	r.open.addBatch(batch, r.history.next(), r.Timeout.Milliseconds())
	return nil
}

func (r *runner) tick(ctx context.Context, progress consumer.Progress) error {
	r.through = progress.Through
	defer func() { r.metrics.open.Set(float64(r.open.len())) }()
	if r.through.IsZero() {
		return nil
	}
	r.metrics.lag.Set(max(0, time.Since(r.through).Seconds()))
	// The wall clock may be set back, and ticks come a little early or late.
	if r.through.Round(0).Sub(r.lastCut).Abs() < r.cutEvery*9/10 {
		return nil
	}
	r.lastCut = r.through.Round(0)
	return r.cut(ctx, r.idleBefore())
}

// idleBefore is the time of receipt before which a visit's last event must lie
// for it to be over. The grace is for events that are stamped and not yet
// committed; one that takes longer still counts, in a further record.
func (r *runner) idleBefore() int64 {
	grace := min(r.Timeout/8, 5*time.Second)
	return r.through.Add(-r.Timeout - grace).UnixMilli()
}

// cut decides which visits close, stores that, and writes them.
func (r *runner) cut(ctx context.Context, idleBeforeMs int64) error {
	c := r.history.draft(r.positions)
	c.AtMs, c.TimeoutMs, c.IdleBeforeMs = time.Now().UnixMilli(), r.Timeout.Milliseconds(), idleBeforeMs
	if age := len(r.history.cuts); age >= 2*r.overdueCuts {
		c.IdleBeforeMs = math.MaxInt64
	} else if age >= r.overdueCuts {
		c.Overdue = r.open.openSince(c.Number-int64(r.overdueCuts), maxOverdue)
	}
	due := r.open.due(c)
	if len(due) == 0 && len(c.Offsets) == 0 {
		return nil
	}
	if err := r.retry(ctx, func() error { return r.history.add(ctx, c) }); err != nil {
		return err
	}
	r.cutAtMs = c.AtMs
	return r.finish(ctx, c, due)
}

// finish writes the visits of a stored cut, and forgets the cuts that no open
// visit needs any more.
func (r *runner) finish(ctx context.Context, c *cut, due []ref) error {
	if err := r.write(ctx, c, due); err != nil {
		return err
	}
	r.open.remove(due)
	needed := r.open.oldestCut(c.Number + 1)
	return r.retry(ctx, func() error { return r.history.settle(ctx, c.Number, needed) })
}

func (r *runner) createTopic(ctx context.Context) error {
	err := r.log.CreateTopics(ctx, logstore.TopicConfig{}, event.SessionsTopic)
	if errors.Is(err, logstore.ErrTopicExists) {
		return nil
	}
	return err
}

// onGap goes on: the events are gone, and stopping would lose all later visits too.
func (r *runner) onGap(ctx context.Context, gap *consumer.GapError) error {
	if errors.Is(gap, logstore.ErrStalePosition) {
		// A restore has cut the partition short. What is left of it was counted,
		// so only events that came since are new.
		err := r.retry(ctx, func() (err error) {
			gap.Resume, err = r.log.Seek(ctx, gap.Topic, gap.Partition, time.UnixMilli(r.cutAtMs))
			return err
		})
		if err != nil {
			return err
		}
	}
	r.Logger.ErrorContext(ctx, "visits may lack events that cannot be read", "error", gap, "resume_offset", gap.Resume.Offset)
	r.metrics.gaps.Inc()
	return nil
}

func (r *runner) retry(ctx context.Context, call func() error) error {
	return consumer.Retry(ctx, r.Logger, 0, call)
}
