// Package dupkeys keeps the duplicate keys of the last seven days on disk, in
// sorted files with a filter each. Memory holds the filters of the newest keys
// only. A filter's maybe is always checked against the key itself, so neither
// chance nor damage can make a new event pass for a duplicate.
package dupkeys

import (
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"footfall/internal/vfs"
	"footfall/logstore"
)

const windowSec = int64(logstore.DupWindow / time.Second)

// Options configure a Store.
type Options struct {
	FS  vfs.FS
	Dir string
	// Seed rehashes keys, so that a sender cannot crowd them into one block.
	Seed uint64
	// RecentKeys is how many of the newest keys every record is checked against.
	RecentKeys int64
	Logger     *slog.Logger
}

// Store is the set of runs in use. It writes files but never decides which
// count: the log records that in its manifest and then calls Install.
type Store struct {
	Options
	lastID atomic.Uint64

	mu   sync.RWMutex // held to read a run, so that its file stays open
	runs []*openRun   // oldest first
}

type openRun struct {
	Run
	file    vfs.File // nil where it is missing
	filter  []byte   // held for recent runs only
	damaged atomic.Bool
}

// Open opens the runs and removes any other file: the leftover of a crash.
func Open(opts Options, runs []Run) (*Store, error) {
	s := &Store{Options: opts}
	known := map[string]bool{}
	for _, run := range runs {
		known[run.Name()] = true
		s.lastID.Store(max(s.lastID.Load(), run.ID))
	}
	entries, err := s.FS.List(s.Dir)
	for _, e := range entries {
		if !known[e.Name] {
			err = errors.Join(err, s.FS.Remove(filepath.Join(s.Dir, e.Name)))
		}
	}
	if err != nil {
		return nil, err
	}
	s.Install(runs)
	return s, nil
}

// Name is the name of the run's file.
func (r Run) Name() string { return fmt.Sprintf("%012d.keys", r.ID) }

// Verify checks the run's file in dir.
func (r Run) Verify(fsys vfs.FS, dir string) error {
	f, err := fsys.Open(filepath.Join(dir, r.Name()))
	if err != nil {
		return err
	}
	return errors.Join(r.check(f), f.Close())
}

func (s *Store) path(r Run) string { return filepath.Join(s.Dir, r.Name()) }

// Install makes runs the set in use and deletes the files of those it replaces.
// Calls must not overlap.
func (s *Store) Install(runs []Run) {
	old := s.snapshot()
	next, filters := make([]*openRun, len(runs)), make([][]byte, len(runs))
	newer := int64(0)
	for i, run := range slices.Backward(runs) {
		if at := slices.IndexFunc(old, func(r *openRun) bool { return r.ID == run.ID }); at >= 0 {
			next[i] = old[at]
			old = slices.Delete(old, at, at+1)
		} else {
			next[i] = s.open(run)
		}
		if newer < s.RecentKeys {
			filters[i] = s.loadFilter(next[i])
		}
		newer += run.Keys
	}
	s.mu.Lock()
	s.runs = next
	for i, r := range next {
		r.filter = filters[i]
	}
	s.mu.Unlock()
	for _, r := range old {
		r.close()
		_ = s.FS.Remove(s.path(r.Run)) // else the next Open does
	}
}

func (s *Store) snapshot() []*openRun {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.runs)
}

func (s *Store) open(run Run) *openRun {
	r := &openRun{Run: run}
	f, err := s.FS.Open(s.path(run))
	if err != nil {
		s.report(r, err)
		return r
	}
	r.file = f
	return r
}

func (s *Store) loadFilter(r *openRun) []byte {
	if r.filter != nil || r.file == nil {
		return r.filter
	}
	filter := make([]byte, r.Blocks*blockBytes)
	if _, err := r.file.ReadAt(filter, 0); err != nil {
		s.report(r, err)
	}
	return filter
}

func (s *Store) report(r *openRun, err error) {
	if !r.damaged.Swap(true) {
		s.Logger.Error("duplicate keys are damaged: a retry of one of their events may be stored twice",
			"file", s.path(r.Run), "error", err)
	}
}

func (r *openRun) close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}

// Close closes the files.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		r.close()
	}
	s.runs = nil
}

func (s *Store) entry(key logstore.DupKey) entry {
	sum := xxh3.Hash128Seed(key[:], s.Seed)
	return entry{high: sum.Hi, low: uint32(sum.Lo)}
}

// Probe asks whether a key is stored. The zero key never is.
type Probe struct {
	Key       logstore.DupKey
	ClaimedMs int64
	Found     bool
}

// Find answers the probes. A retry claims the time that its original did, so a
// run beyond the recent ones is read only for a probe that claims no time, or
// none later than the run has seen.
func (s *Store) Find(probes []Probe, now func() time.Time) {
	var buf []byte
	s.mu.RLock()
	defer s.mu.RUnlock()
	// A group at a time and run by run, so that the cache misses overlap.
	var keys [32]entry
	for group := range slices.Chunk(probes, len(keys)) {
		for i := range group {
			keys[i] = s.entry(group[i].Key)
		}
		for _, run := range slices.Backward(s.runs) {
			for i := range group {
				p := &group[i]
				if !run.mayHold(keys[i], p.ClaimedMs) || p.Found || p.Key == (logstore.DupKey{}) {
					continue
				}
				var err error
				if p.Found, err = run.holds(keys[i], now, &buf); err != nil {
					s.report(run, err)
				}
			}
		}
	}
}

func (r *openRun) mayHold(key entry, claimedMs int64) bool {
	if r.filter != nil {
		return key.maybeIn(r.filter[key.block(r.Blocks)*blockBytes:])
	}
	return r.file != nil && (claimedMs == 0 || claimedMs <= r.MaxClaimedMs)
}

func (r *openRun) holds(key entry, now func() time.Time, buf *[]byte) (bool, error) {
	read := func(offset, length int64) ([]byte, error) {
		*buf = slices.Grow((*buf)[:0], int(length))[:length]
		_, err := r.file.ReadAt(*buf, offset)
		return *buf, err
	}
	block, err := read(key.block(r.Blocks)*blockBytes, blockBytes)
	if err != nil || !key.maybeIn(block) {
		return false, err
	}
	first, count := int64(le.Uint32(block)), int64(le.Uint32(block[4:]))
	if count > 100*keysPerBlock {
		return false, errDamaged
	}
	entries, err := read(r.Blocks*blockBytes+first*entryBytes, count*entryBytes)
	for ; err == nil && len(entries) > 0; entries = entries[entryBytes:] {
		if e := decodeEntry(entries); e.high == key.high && e.low == key.low && int64(e.second) >= now().Unix()-windowSec {
			return true, nil
		}
	}
	return false, err
}

// Write stores count keys, at least one, as a new durable run.
func (s *Store) Write(keys iter.Seq[logstore.DupKey], count int, maxClaimedMs int64, now time.Time) (Run, error) {
	entries := make([]entry, 0, count)
	for key := range keys {
		e := s.entry(key)
		e.second = uint32(now.Unix())
		entries = append(entries, e)
	}
	run := Run{MaxClaimedMs: maxClaimedMs, FirstSec: now.Unix(), LastSec: now.Unix()}
	return s.create(run, int64(count), func(w *runWriter) error {
		for _, e := range sorted(entries) {
			w.add(e)
		}
		return nil
	})
}

// sorted uses that keys are uniform: one counting pass puts each nearly in its
// place, and an insertion pass finishes. A comparison sort takes five times as long.
func sorted(entries []entry) []entry {
	n := int64(len(entries))
	starts := make([]int32, n+1)
	for _, e := range entries {
		starts[e.block(n)+1]++
	}
	for i := range n {
		starts[i+1] += starts[i]
	}
	out := make([]entry, n)
	for _, e := range entries {
		out[starts[e.block(n)]] = e
		starts[e.block(n)]++
	}
	for i := range out {
		for j := i; j > 0 && compareEntries(out[j-1], out[j]) > 0; j-- {
			out[j-1], out[j] = out[j], out[j-1]
		}
	}
	return out
}

// create writes a file under a new name, so after any failure a retry is sound.
func (s *Store) create(run Run, mostKeys int64, fill func(*runWriter) error) (Run, error) {
	run.ID = s.lastID.Add(1)
	f, err := s.FS.OpenWrite(s.path(run))
	if err != nil {
		return run, err
	}
	w := newRunWriter(f, run, mostKeys)
	if err = fill(w); err == nil {
		run, err = w.finish()
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = s.FS.SyncDir(s.Dir)
	}
	if err != nil {
		s.Discard(run)
	}
	return run, err
}

// Discard deletes a run that was never installed.
func (s *Store) Discard(run Run) {
	_ = s.FS.Remove(s.path(run)) // else the next Open does
}
