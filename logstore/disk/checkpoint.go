package disk

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/vfs"
	"footfall/logstore/dupkeys"
)

// maxSyncers is how many segments are synced at once, so that the file system
// can commit them together.
const maxSyncers = 16

// Checkpoint moves every event accepted so far into synced segments.
func (l *Log) Checkpoint(context.Context) error { return l.checkpoint(func(*manifest) {}) }

// checkpoint frees the journal up to where it now ends. Appends go on
// meanwhile, so the manifest may cover more than that; replay skips the overlap.
func (l *Log) checkpoint(edit func(*manifest)) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	started := time.Now()
	replayFrom, err := l.cut()
	if err != nil {
		return err
	}
	l.view.Lock()
	for _, p := range l.catalog.Load().partitions {
		p.closeBatch()
	}
	state, dirtySince := maps.Clone(l.state), l.dirtySince
	l.dirtySince = time.Time{}
	l.view.Unlock()

	err = l.saveCheckpoint(func(m *manifest) {
		m.State = state
		if m.Journal != nil {
			m.Journal = &journalMeta{m.Journal.Generation, m.Journal.Bytes, replayFrom}
		}
		edit(m)
	})
	if err != nil {
		l.view.Lock()
		l.dirtySince = dirtySince
		l.view.Unlock()
		return err
	}

	l.mu.Lock()
	l.tail = replayFrom
	clear(l.savingKeys.keys)
	l.savingKeys.maxClaimedMs = 0
	l.keyMoves.Add(1)
	l.madeRoom()
	l.mu.Unlock()
	l.wakeCompactor.signal()
	l.metrics.checkpointSeconds.Observe(time.Since(started).Seconds())
	return nil
}

// cut sets the new duplicate keys aside, and waits until their events are
// durable: a key stored without its event would drop the retry. It returns the
// position in the journal that later keys come after.
func (l *Log) cut() (int64, error) {
	l.mu.Lock()
	if l.failure != nil || l.stalled {
		defer l.mu.Unlock()
		return 0, l.refusal()
	}
	if len(l.savingKeys.keys) > 0 { // the last checkpoint failed
		maps.Copy(l.newKeys.keys, l.savingKeys.keys)
		l.newKeys.maxClaimedMs = max(l.newKeys.maxClaimedMs, l.savingKeys.maxClaimedMs)
		clear(l.savingKeys.keys)
	}
	l.newKeys, l.savingKeys = l.savingKeys, l.newKeys
	position, synced := l.head, l.await(true)
	l.mu.Unlock()
	return position, synced.wait()
}

func (l *Log) saveCheckpoint(edit func(*manifest)) error {
	if err := l.sealClosed(); err != nil {
		return unavailable(err)
	}
	heads, err := l.syncSegments()
	if err != nil {
		return l.trouble(err)
	}
	var runs []dupkeys.Run
	if set := l.savingKeys; len(set.keys) > 0 {
		run, err := l.keys.Write(maps.Keys(set.keys), len(set.keys), set.maxClaimedMs, l.clock.stamp())
		if err != nil {
			return unavailable(err)
		}
		runs = append(runs, run)
	}
	err = l.update(func(m *manifest) error {
		for meta := range m.partitions {
			if h, ok := heads[meta.ID]; ok {
				meta.Head = h
			}
		}
		m.Keys = slices.Concat(m.Keys, runs)
		edit(m)
		return nil
	})
	l.discardUnsaved(runs, err)
	return err
}

// discardUnsaved deletes runs that a manifest could not record. After a failed
// sync the manifest may have reached the disk after all, so they stay.
func (l *Log) discardUnsaved(runs []dupkeys.Run, saveErr error) {
	if saveErr != nil && l.failureSoFar() == nil {
		for _, run := range runs {
			l.keys.Discard(run)
		}
	}
}

// syncSegments makes all that is sealed durable, and returns how far that is.
func (l *Log) syncSegments() (map[uint32]head, error) {
	heads := map[uint32]head{}
	var files []vfs.File
	dirs := l.unsyncedDirs
	for _, p := range l.catalog.Load().partitions {
		p.files.Lock()
		d := p.takeDirty()
		l.view.RLock()
		h := p.meta.Head
		h.Next = p.sealedEnd()
		// Never backwards: a recovery would cut a lost file that was put back.
		if n := len(p.segments); n > 0 && p.segments[n-1].first > h.Segment {
			h.Segment, h.Bytes = p.segments[n-1].first, p.segments[n-1].bytes
		} else if n > 0 && p.segments[n-1].first == h.Segment {
			h.Bytes = max(h.Bytes, p.segments[n-1].bytes)
		}
		l.view.RUnlock()
		p.files.Unlock()
		heads[p.id], files, dirs = h, slices.AppendSeq(files, maps.Values(d.files)), append(dirs, d.dirs...)
	}
	for _, f := range files {
		f.Advise(0, 0, vfs.WriteBack)
	}
	var syncers errgroup.Group
	syncers.SetLimit(maxSyncers)
	for _, f := range files {
		syncers.Go(func() error {
			if err := errors.Join(f.Sync(), f.Close()); err != nil {
				return syncError{err}
			}
			return nil
		})
	}
	slices.Sort(dirs)
	l.unsyncedDirs = slices.Compact(dirs)
	dirErrs := make([]error, len(l.unsyncedDirs))
	for i, dir := range l.unsyncedDirs {
		syncers.Go(func() error {
			if err := syncDirs(l.fs, dir); !errors.Is(err, fs.ErrNotExist) { // else it has no names to lose
				dirErrs[i] = err
			}
			return nil
		})
	}
	err := errors.Join(syncers.Wait(), errors.Join(dirErrs...))
	if err == nil {
		l.unsyncedDirs = nil
	}
	return heads, err
}
