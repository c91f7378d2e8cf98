// Package rollup keeps the console's figures: counts, distinct counts and top
// lists by minute, hour and day of event time, in bounded memory. It only reads
// the log, and saves figures and positions together in one local file, so each
// event counts once however the process ends.
package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"footfall/consumer"
	"footfall/event"
	"footfall/internal/vfs"
	"footfall/logstore"
)

const (
	// Saves are spaced to write saveBytesPerSecond on average. A rare save costs
	// only a longer catching up after a crash.
	minSavePause       = 15 * time.Second
	saveBytesPerSecond = 25 << 10
	retryPause         = time.Minute
)

var errRebuild = errors.New("a rebuild was asked for")

// Options configures Rollups. Path is required.
type Options struct {
	Path   string
	FS     vfs.FS
	Logger *slog.Logger
}

// Progress says how current the figures are.
type Progress struct {
	// Through is the time of receipt up to which events are counted.
	Through time.Time `json:"through,omitzero"`
	// CaughtUp says that nothing was left to read at Through.
	CaughtUp bool `json:"caught_up"`
	// Problem says why the figures are not being counted or saved.
	Problem string `json:"problem,omitempty"`
}

// Rollups is the figures of one log. It is safe for concurrent use.
type Rollups struct {
	options Options
	log     logstore.Reader
	rebuild chan struct{}

	// mu covers the fields below. Only Run changes figures, so it reads them
	// without the lock; it alone uses their positions.
	mu       sync.RWMutex
	figures  *figures
	progress Progress

	unsaved bool // Run's own, like saveAt
	saveAt  time.Time
}

// New returns empty figures, which Run fills.
func New(log logstore.Reader, options Options) *Rollups {
	options.FS = cmp.Or[vfs.FS](options.FS, vfs.OS{})
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("file", options.Path)
	return &Rollups{options: options, log: log, rebuild: make(chan struct{}, 1), figures: newFigures(log.ID())}
}

// Report answers a query. Its error is a logstore.ErrInvalid.
func (r *Rollups) Report(q Query) (Report, error) {
	if q.End.IsZero() {
		q.End = time.Now().Add(time.Millisecond)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	report, err := r.figures.report(q)
	report.Progress = r.progress
	return report, err
}

// Progress says how current the figures are.
func (r *Rollups) Progress() Progress {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.progress
}

// Rebuild has Run drop the figures and count the log again. Progress is not
// caught up from now until that is done.
func (r *Rollups) Rebuild() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = Progress{}
	select {
	case r.rebuild <- struct{}{}:
	default:
	}
}

// Run counts until ctx ends, and then saves. It outlasts every failure, since
// beacons matter more than figures. Call it once.
func (r *Rollups) Run(ctx context.Context) {
	for loaded := false; ; {
		var err error
		if !loaded {
			err = r.load()
		}
		if err == nil {
			loaded = true
			err = r.follow(ctx)
		}
		if ctx.Err() != nil {
			r.save()
			return
		}
		if !errors.Is(err, errRebuild) && !errors.Is(err, logstore.ErrStalePosition) {
			r.options.Logger.Error("the console's figures are not being counted; trying again in a minute", "error", err)
			r.change(func() { r.progress = Progress{Through: r.progress.Through, Problem: err.Error()} })
			select {
			case <-ctx.Done():
				continue
			case <-time.After(retryPause):
				r.change(func() { r.progress.Problem = "" })
				continue
			case <-r.rebuild:
				err = errRebuild
			}
		}
		r.options.Logger.Info("rebuilding the console's figures from the log", "reason", err)
		r.change(func() { r.figures, r.progress = newFigures(r.log.ID()), Progress{} })
		loaded, r.unsaved = true, true
		r.save()
	}
}

func (r *Rollups) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	apply()
}

// load leaves the figures empty where the file is of no use, so that they are rebuilt.
func (r *Rollups) load() error {
	data, err := vfs.ReadFile(r.options.FS, r.options.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	switch f, err := decode(data, r.log.ID()); {
	case err == nil:
		r.change(func() { r.figures = f })
	case errors.Is(err, errNewer):
		return fmt.Errorf("%s: %w", r.options.Path, err)
	default:
		r.options.Logger.Warn("rebuilding the console's figures from the log", "reason", err)
	}
	return nil
}

func (r *Rollups) follow(ctx context.Context) error {
	r.saveAt = time.Now().Add(minSavePause)
	return consumer.Follow(ctx, r.log, consumer.Options{
		Match:     func(topic string) bool { return event.IsActivity(topic) || topic == event.SessionsTopic },
		Positions: r.figures.positions, OldestFirst: true, Linger: 20 * time.Millisecond,
		Tick: r.tick, TickEvery: 500 * time.Millisecond, OnGap: r.onGap, Logger: r.options.Logger,
	}, func(_ context.Context, batch consumer.Batch) error {
		r.change(func() { r.figures.addBatch(batch) })
		r.unsaved = true
		return nil
	})
}

// tick runs between batches, when figures and positions agree.
func (r *Rollups) tick(_ context.Context, progress consumer.Progress) (err error) {
	r.change(func() {
		select {
		case <-r.rebuild:
			err = errRebuild
		default:
			r.progress.Through, r.progress.CaughtUp = progress.Through.UTC(), progress.CaughtUp
		}
	})
	if err == nil && time.Now().After(r.saveAt) {
		r.save()
	}
	return err
}

// save goes on after a failure, such as a full disk: the last file is still right.
func (r *Rollups) save() {
	if !r.unsaved {
		return
	}
	size, err := r.figures.save(r.options.FS, r.options.Path, r.log.ID())
	pause, problem := max(minSavePause, time.Duration(size/saveBytesPerSecond)*time.Second), ""
	if r.unsaved = err != nil; r.unsaved {
		r.options.Logger.Error("the console's figures were not saved; a restart will count more of the log again", "error", err)
		pause, problem = retryPause, "the figures were not saved: "+err.Error()
	}
	r.saveAt = time.Now().Add(pause)
	r.change(func() { r.progress.Problem = problem })
}

// onGap passes over lost events. A stale position ends Follow for a rebuild,
// since there is no telling which events were counted already, unless all are
// newer than those that were. So a topic that is made again does not cost the
// figures of every event that retention has deleted.
func (r *Rollups) onGap(ctx context.Context, gap *consumer.GapError) error {
	if errors.Is(gap, logstore.ErrStalePosition) {
		after := time.UnixMilli(r.figures.receivedMs[partition{gap.Topic, gap.Partition}] + 1)
		newer, err := r.log.Seek(ctx, gap.Topic, gap.Partition, after)
		if err == nil && newer.Offset > gap.Resume.Offset {
			return gap
		}
		return err
	}
	r.options.Logger.ErrorContext(ctx, "the console's figures lack events that cannot be read", "error", gap)
	return nil
}
