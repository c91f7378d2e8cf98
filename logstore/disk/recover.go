package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

var errNoManifest = errors.New("both copies of the manifest are damaged or missing: restore them, or run footfall repair")

// recover brings the folder to the state of a clean shutdown. Nothing is served
// until it is through, and a crash on the way only means starting it again.
func (l *Log) recover() error {
	m, err := l.loadManifest()
	if err != nil {
		return err
	}
	l.install(m)
	l.state = map[string][]byte{}
	maps.Copy(l.state, m.State)
	// The manifest's names must be durable before any other, or a crash could
	// leave a folder that looks as if it had lost its manifest.
	if err := l.update(func(m *manifest) error {
		if l.tier != nil {
			m.TierOwner = cmp.Or(m.TierOwner, randomID())
		}
		return nil
	}); err != nil {
		return err
	}
	if err := syncDirs(l.fs, l.dir); err != nil {
		return err
	}
	for _, dir := range []string{topicsDir, keysDir} {
		if err := vfs.MkdirAll(l.fs, l.path(dir)); err != nil {
			return err
		}
	}
	l.keys, err = dupkeys.Open(dupkeys.Options{
		FS: l.fs, Dir: l.path(keysDir), Seed: m.KeySeed, RecentKeys: l.opts.RecentKeys, Logger: l.opts.Logger}, m.Keys)
	if err != nil {
		return err
	}
	if err := errors.Join(l.emptyTrash(), l.setStraysAside()); err != nil {
		return err
	}
	damaged, err := l.replay(m)
	if err != nil {
		return err
	}
	if err := l.checkpoint(l.beginEpoch); err != nil {
		return err
	}
	if damaged {
		return l.setAside(l.path(journalName))
	}
	return l.fs.Remove(l.path(journalName))
}

// loadManifest returns the saved manifest, or that of a new or restored log.
func (l *Log) loadManifest() (*manifest, error) {
	if err := l.manifests.settle(); err != nil {
		return nil, err
	}
	m, faults := l.manifests.load()
	for _, fault := range faults {
		if fault != nil && !errors.Is(fault, errChecksum) && !errors.Is(fault, fs.ErrNotExist) &&
			(m == nil || errors.Is(fault, errNewerFormat)) {
			return nil, fault
		}
	}
	if m != nil {
		for i, fault := range faults {
			if fault != nil {
				l.opts.Logger.Warn("a copy of the manifest is written anew", "file", l.manifests.path(i), "error", fault)
			}
		}
		if l.tier != nil && (l.opts.TierTakeOver || m.neverStarted()) {
			return l.tier.join(m)
		}
		return m, nil
	}
	entries, err := l.fs.List(l.dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Name == topicsDir || e.Name == journalName }) {
		return nil, errNoManifest
	}
	if l.tier != nil {
		return l.tier.join(nil)
	}
	return newManifest(), nil
}

// setStraysAside moves away the partitions that the manifest does not know, as
// in a copy of a running log, so that new ones cannot overwrite them.
func (l *Log) setStraysAside() error {
	cat := l.catalog.Load()
	found, err := l.listPartitionDirs()
	for topic, numbers := range found {
		for _, number := range numbers {
			if t := cat.topics[topic]; t == nil || number >= len(t.partitions) {
				err = errors.Join(err, l.setAside(l.path(topicsDir, topic, fmt.Sprint(number))))
			}
		}
	}
	return err
}

// setAside moves a file or folder of the log into a new folder under damaged/.
func (l *Log) setAside(path string) error {
	target, err := l.asidePath(path)
	if err == nil {
		err = l.fs.Rename(path, target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	l.opts.Logger.Warn("set aside", "from", path, "to", target)
	return syncDirs(l.fs, filepath.Dir(target), filepath.Dir(path))
}

func (l *Log) asidePath(path string) (string, error) {
	relative, err := filepath.Rel(l.dir, path)
	if err != nil {
		return "", err
	}
	target := l.path(asideDir, l.clock.wallAtStart.UTC().Format("20060102T150405.000Z"), relative)
	return target, vfs.MkdirSynced(l.fs, filepath.Dir(target))
}

// replay loads the segments and adds what only the journal has.
func (l *Log) replay(m *manifest) (damaged bool, _ error) {
	j, frames, faults, err := openJournal(l.fs, l.path(journalName), m)
	if err != nil {
		return false, err
	}
	if j != nil {
		defer func() { _ = j.file.Close() }()
	}
	for _, fault := range faults {
		l.metrics.damage.Inc()
		l.opts.Logger.Error("the journal is damaged; readers are told which offsets are lost", "damage", fault.String())
	}
	for _, p := range l.catalog.Load().partitions {
		if err := l.loadPartition(p, m.Journal != nil, m.Journal != nil && len(faults) == 0); err != nil {
			return false, err
		}
	}
	var buf []byte
	now := time.Now()
	for _, f := range frames {
		payload, err := j.payload(f, &buf)
		if err == nil {
			err = l.apply(payload, now, func(e *entry) {
				if e.dupKey != (logstore.DupKey{}) {
					l.newKeys.add(e.dupKey, e.claimedMs, e.receivedMs)
				}
			})
		}
		select {
		case <-l.wakeSealer:
			err = errors.Join(err, l.sealClosed())
		default:
		}
		if err != nil {
			return false, err
		}
	}
	return len(faults) > 0, nil
}

// loadPartition reads a partition's folder. With a whole journal, what lies
// past the last checkpoint is cut and written again, since reading it back
// cannot show that it reached the disk. Without one it is the only copy, and stays.
func (l *Log) loadPartition(p *partition, crashed, cutToHead bool) error {
	if p.meta.tierOnly() && l.tier == nil {
		return fmt.Errorf("older events of %s are only in the tier: start with the same --tier as before", p.topic)
	}
	if err := l.finishRepairs(p); err != nil {
		return err
	}
	found, err := l.listSegments(p)
	if err != nil {
		return err
	}
	head := p.meta.Head
	p.end = max(head.Next, p.meta.Start)
	// A recovery that was killed may have cut without syncing, so the last
	// segment and the folder are synced whatever they look like.
	if crashed && len(found) > 0 {
		p.dirty.dirs = append(p.dirty.dirs, p.dirs()...)
	}
	for _, s := range found {
		synced := head.syncedBytes(s)
		expired, unsynced := s.first < max(p.meta.Start, p.meta.LocalFrom), crashed && s.first >= head.Segment
		if expired || unsynced && cutToHead && synced == 0 {
			if err := l.removeSegment(p, s); err != nil {
				return err
			}
			continue
		}
		if unsynced {
			file, err := p.dirty.open(l.fs, p.dataPath(s))
			if err == nil && cutToHead {
				s.bytes, err = synced, file.Truncate(synced)
			}
			if err != nil {
				return err
			}
		}
		if s, err = l.loadIndex(p, s); err != nil {
			return err
		}
		p.segments, p.end = append(p.segments, s), max(p.end, s.next())
	}
	return nil
}

// syncedBytes is how much of a segment the checkpoint covers.
func (h head) syncedBytes(s segment) int64 {
	switch {
	case s.first < h.Segment:
		return s.bytes
	case s.first == h.Segment:
		return min(s.bytes, h.Bytes)
	}
	return 0
}

// beginEpoch is the edit that ends a recovery. An epoch in which a partition
// gained nothing was never handed out, so it is replaced.
func (l *Log) beginEpoch(m *manifest) {
	m.Journal = nil
	id := randomID()
	for meta := range m.partitions {
		meta.Epochs = append(meta.epochsBefore(meta.Head.Next), epoch{id, meta.Head.Next})
	}
}

// startJournal gives a recovered log a new, empty journal.
func (l *Log) startJournal() error {
	size := l.opts.JournalBytes
	if size == 0 {
		free, _, err := l.fs.Space(l.dir)
		if err != nil {
			return err
		}
		size = max(minJournalBytes, min(defaultJournalBytes, free/4))
	}
	const fewestSectors = 32
	size = paddedBytes(max(size, fewestSectors*sectorBytes))
	var err error
	if l.journal, err = createJournal(l.fs, l.path(journalName), size, l.opts.FlushInterval == 0); err != nil {
		return err
	}
	if err := syncDirs(l.fs, l.dir); err != nil {
		return err
	}
	for _, p := range l.catalog.Load().partitions {
		p.assigned, p.activeSince = p.end, time.Time{}
	}
	l.head, l.tail = firstPosition, firstPosition
	return l.update(func(m *manifest) error {
		m.Journal, m.LastGeneration = new(l.journal.journalMeta), l.journal.Generation
		return nil
	})
}
