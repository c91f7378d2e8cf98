// Package export copies the log to files or PostgreSQL, each event once. The
// destination alone holds the position, so an exporter has no state to lose.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"footfall/internal/objstore"
	"footfall/logstore"
)

const (
	// formatVersion is that of claims, manifests and the tables of positions.
	formatVersion = 1
	// maxWorkers bounds the partitions read at once, and with that the memory.
	maxWorkers = 4

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// Options configures Run.
type Options struct {
	// Follow goes on until the context ends, and waits out failures that may pass.
	Follow bool
	// Progress is told how many of the events due have been read. Calls never overlap.
	Progress func(done, total int64)
	// Committed is told the rows of each step that this exporter makes durable.
	// Unlike Progress, it leaves out gaps and the steps of other exporters.
	Committed func(rows int64)
	// TempDir is where files bound for S3 are built; the default is the system's.
	TempDir string
	Logger  *slog.Logger
}

// Run exports what the destination lacks, up to the log's current end. With
// Options.Follow it returns only a refusal or the context's error.
func Run(ctx context.Context, reader logstore.Reader, config Config, options Options) error {
	if err := config.Validate(); err != nil {
		return err
	}
	e := newExporter(reader, config, options)
	if options.Follow {
		return e.keepUp(ctx, isRefusal)
	}
	return e.run(ctx)
}

// sink is an open destination.
type sink interface {
	// places is how far the destination was filled when last asked.
	places() places
	// round writes one bounded step towards the listed ends, and reports whether
	// another may be needed. It tolerates other exporters at any moment.
	round(ctx context.Context, log listing) (more bool, err error)
	close()
}

// refusalError is a failure that lasts until someone acts.
type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

func refuse(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool {
	return errors.As(err, new(refusalError)) || errors.Is(err, objstore.ErrRefused)
}

// checkOrigin refuses a destination that this exporter must not add to.
func checkOrigin(version int, filledFrom string, log listing) error {
	if version > formatVersion {
		return refuse("it was filled by a newer Footfall (format %d, and this one knows %d): upgrade", version, formatVersion)
	}
	if filledFrom != log.id {
		return refuse("it was filled from another log (%s, and this is %s): export to an empty destination", filledFrom, log.id)
	}
	return nil
}

type exporter struct {
	Options
	config  Config
	reader  logstore.Reader
	workers int
	buffers chan []byte // to read into, one for each worker
	open    func(context.Context, listing) (sink, error)

	mu          sync.Mutex // covers the rest, and calls of Progress
	done, total int64
	reached     places // never changed in place
	succeededAt time.Time
	failure     error // nil after a success
	failedAt    time.Time
	failures    int64
}

func newExporter(reader logstore.Reader, config Config, options Options) *exporter {
	e := &exporter{Options: options, config: config, reader: reader, workers: min(runtime.GOMAXPROCS(0), maxWorkers)}
	e.buffers = make(chan []byte, e.workers)
	for range e.workers {
		e.buffers <- nil
	}
	e.config.Topics = config.topics()
	e.Logger = cmp.Or(e.Logger, slog.New(slog.DiscardHandler))
	if e.Committed == nil {
		e.Committed = func(int64) {}
	}
	e.open = e.openFiles
	if config.isPostgres() {
		e.open = e.openPostgres
	}
	return e
}

// keepUp repeats run until its error is final. Each attempt starts from what
// the destination says, so recovery from a failure and from a crash are one path.
func (e *exporter) keepUp(ctx context.Context, final func(error) bool) error {
	for pause := firstBackoff; ; pause = min(2*pause, maxBackoff) {
		err := e.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if final(err) {
			return err
		}
		e.mu.Lock()
		if e.failure == nil {
			pause = firstBackoff
		}
		e.failure, e.failedAt = err, time.Now()
		e.failures++
		e.mu.Unlock()
		e.Logger.Warn("export failed and will be tried again", "error", err, "pause", pause)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (e *exporter) run(ctx context.Context) error {
	log, err := e.list(ctx)
	if err != nil {
		return err
	}
	for _, name := range e.config.Topics {
		if !slices.ContainsFunc(log.topics, func(t logstore.Topic) bool { return t.Name == name }) {
			if !e.Follow {
				return fmt.Errorf("%w %s: `footfall topics` lists them", logstore.ErrUnknownTopic, name)
			}
			e.Logger.Warn("waiting for a topic that does not exist yet", "topic", name)
		}
	}
	to, err := e.open(ctx, log)
	if err == nil {
		defer to.close()
		err = e.fill(ctx, to, log)
	}
	if err != nil {
		return fmt.Errorf("export to %s: %w", e.config.Destination(), err)
	}
	return nil
}

func (e *exporter) fill(ctx context.Context, to sink, log listing) (err error) {
	for {
		e.mu.Lock()
		e.reached = to.places()
		e.total = e.done + log.lag(e.reached)
		e.mu.Unlock()
		e.advance(0)
		for more := true; more; {
			if more, err = to.round(ctx, log); err != nil {
				return err
			}
			e.mu.Lock()
			e.reached, e.failure, e.succeededAt = to.places(), nil, time.Now()
			e.done = e.total - log.lag(e.reached) // counts gaps, and the work of other exporters
			e.mu.Unlock()
			e.advance(0)
		}
		if !e.Follow {
			return nil
		}
		if err := sleep(ctx, time.Until(log.at.Add(e.config.interval()))); err != nil {
			return err
		}
		id := log.id
		if log, err = e.list(ctx); err != nil {
			return err
		}
		if err := checkOrigin(formatVersion, id, log); err != nil {
			return err
		}
	}
}

func (e *exporter) advance(events int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.done = min(e.done+int64(events), e.total)
	if e.Progress != nil {
		e.Progress(e.done, e.total)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
