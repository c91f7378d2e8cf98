// Package disk is the built-in log.
//
// An append joins a round, and a round is one write and one sync of the shared
// journal (append.go, commit.go). Durable events then wait, readable, in their
// partition's open batch, until that is compressed into a segment (seal.go). A
// checkpoint syncs the segments and saves the manifest, which frees the journal
// (checkpoint.go). docs/storage-format.md describes the bytes.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// Folders of the data folder.
const (
	topicsDir = "topics"
	keysDir   = "keys"
	asideDir  = "damaged"
)

// Log is the built-in log. Its locks are taken in this order: upkeep,
// partition.files, saving, mu, view.
type Log struct {
	opts     Options
	dir      string
	fs       vfs.FS
	lock     io.Closer
	clock    clock
	metrics  metrics
	pages    pagePool
	scratch  sync.Pool // of *[]byte
	plans    sync.Pool // of *plan
	decoded  decodedBatches
	watchers logstore.Watchers
	// coldReads bounds the reads that wait for the disk.
	coldReads chan struct{}
	journal   *journal
	keys      *dupkeys.Store
	tier      *tier // nil without one

	// What became durable since the keeper's last tick, and in the one before.
	tickBytes, lastTickBytes atomic.Int64

	// upkeep serialises what syncs or deletes segments.
	upkeep sync.Mutex
	// unsyncedDirs are left over from a checkpoint that could not open them.
	unsyncedDirs []string
	// backups counts those that are running; no segment expires or is dropped meanwhile.
	backups atomic.Int32

	// saving serialises changes to the manifest.
	saving    sync.Mutex
	manifests manifestFiles
	catalog   atomic.Pointer[catalog]

	// mu covers what has been accepted, durable or not.
	mu sync.Mutex
	intake

	// view covers what readers see, which is durable: the partitions' fields
	// marked so, and these.
	view  sync.RWMutex
	state map[string][]byte
	// dirtySince is when the journal first held something newer than the last checkpoint.
	dirtySince time.Time

	wakeCommitter, wakeSealer, wakeKeeper, wakeCompactor wakeup

	failed                    chan struct{}
	stopChores, stopCommitter func()
	closeOnce                 func() error
}

var (
	_ logstore.Log         = (*Log)(nil)
	_ logstore.FrameReader = (*Log)(nil)
)

// wakeup tells a goroutine that there is work. Signals coalesce.
type wakeup chan struct{}

func (w wakeup) signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Open locks dir, creating it if need be, and recovers the log in it.
func Open(dir string, opts Options) (*Log, error) {
	l, err := lockLog(dir, opts)
	if err != nil {
		return nil, err
	}
	if err = l.recover(); err == nil {
		err = l.startJournal()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the log in %s: %w", dir, err), l.release())
	}
	l.checkSpace()
	l.prefetchTails()
	l.stopCommitter = start(l.commitRounds)
	chores := []func(context.Context){l.sealBatches, l.keep, l.compactKeys}
	if l.tier != nil {
		chores = append(chores, l.tier.run)
	}
	l.stopChores = start(chores...)
	l.closeOnce = sync.OnceValue(l.close)
	return l, nil
}

// lockLog returns a log that holds its folder and has read nothing yet.
func lockLog(dir string, opts Options) (*Log, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := vfs.MkdirSynced(opts.FS, dir); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock, err := opts.FS.Lock(dir)
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is locked: %w", dir, err)
	}
	l := &Log{
		opts: opts, dir: dir, fs: opts.FS, lock: lock,
		clock: newClock(opts.Now), metrics: newMetrics(opts.Metrics),
		manifests: manifestFiles{fs: opts.FS, dir: dir},
		coldReads: make(chan struct{}, maxColdReads), failed: make(chan struct{}),
		intake:        newIntake(),
		wakeCommitter: make(wakeup, 1), wakeSealer: make(wakeup, 1),
		wakeKeeper: make(wakeup, 1), wakeCompactor: make(wakeup, 1),
	}
	l.catalog.Store(&catalog{manifest: &manifest{}})
	if opts.Tier != nil {
		l.tier = newTier(l)
	}
	return l, nil
}

// start runs the loops until stop is called, which waits for them.
func start(loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *Log) path(parts ...string) string { return filepath.Join(l.dir, filepath.Join(parts...)) }

func (l *Log) borrow() *[]byte {
	if buf, ok := l.scratch.Get().(*[]byte); ok {
		return buf
	}
	return new([]byte)
}

// ID implements logstore.Reader.
func (l *Log) ID() string { return l.catalog.Load().LogID }

// Watch implements logstore.Reader.
func (l *Log) Watch(topics ...string) (<-chan struct{}, func()) { return l.watchers.Watch(topics...) }

// Ready implements logstore.Log.
func (l *Log) Ready(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.refusal(), l.full)
}

// Failed is closed once a sync has failed. The log then takes nothing more,
// since the kernel may have dropped the pages; opening it again recovers.
func (l *Log) Failed() <-chan struct{} { return l.failed }

// syncError is a failed sync, which must never be retried.
type syncError struct{ error }

func (e syncError) Unwrap() error { return e.error }

func syncDirs(fsys vfs.FS, dirs ...string) error {
	for _, dir := range dirs {
		err := fsys.SyncDir(dir)
		if e, ok := errors.AsType[*fs.PathError](err); ok && e.Op == "open" {
			return err // as when descriptors run out; nothing was tried
		} else if err != nil {
			return syncError{err}
		}
	}
	return nil
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, logstore.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", logstore.ErrUnavailable, err)
}

// trouble turns an error of the disk into one for callers, and stops the log
// if it is a failed sync.
func (l *Log) trouble(err error) error {
	if errors.As(err, new(syncError)) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.failure == nil {
			l.opts.Logger.Error("the disk failed a sync; the log takes nothing more until it is restarted", "error", err)
			l.failure = unavailable(fmt.Errorf("the disk failed, check it and restart: %w", err))
			l.abandonWaiters(l.failure)
			close(l.failed)
		}
	}
	return unavailable(err)
}

func (l *Log) failureSoFar() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// Close implements logstore.Log. After it, every event is in a segment and
// there is no journal.
func (l *Log) Close() error { return l.closeOnce() }

func (l *Log) close() error {
	l.mu.Lock()
	l.closed = true
	l.madeRoom()
	l.mu.Unlock()
	l.stopChores()
	err := l.checkpoint(func(m *manifest) { m.Journal = nil })
	l.stopCommitter()
	if err == nil {
		err = l.fs.Remove(l.path(journalName))
	}
	return errors.Join(err, l.release())
}

func (l *Log) release() error {
	l.saving.Lock()
	l.manifests.closed = true
	l.saving.Unlock()
	for _, p := range l.catalog.Load().partitions {
		p.files.Lock()
		p.takeDirty().close()
		p.files.Unlock()
	}
	if l.keys != nil {
		l.keys.Close()
	}
	if l.journal != nil {
		_ = l.journal.file.Close() // all that counts is synced
	}
	return l.lock.Close()
}
