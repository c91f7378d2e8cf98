package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"footfall/internal/vfs"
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
	if err == nil && damaged {
		// Once the manifest stops naming it, the next start would just delete it.
		if err = l.checkpoint(func(next *manifest) { next.Journal = m.Journal }); err == nil {
			err = l.setAside(l.path(journalName))
		}
	}
	if err != nil {
		return err
	}
	gaps := map[uint32][]offsetRange{}
	for _, p := range l.catalog.Load().partitions {
		if gaps[p.id], err = l.remainingGaps(p); err != nil {
			return err
		}
	}
	if err := l.checkpoint(func(m *manifest) {
		l.beginEpoch(m)
		for meta := range m.partitions {
			meta.Gaps = gaps[meta.ID]
		}
	}); err != nil {
		return err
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
