package disk

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"footfall/internal/vfs"
)

// Backup writes a tar archive of the data folder as a clean shutdown would
// leave it now, while the log goes on. What is only in the tier is left out.
// The manifest comes last, so that an archive that was cut short does not open.
func (l *Log) Backup(ctx context.Context, w io.Writer) error {
	l.backups.Add(1)
	defer l.backups.Add(-1)
	archive := backup{tar.NewWriter(w), l.clock.stamp()}
	for _, name := range l.opts.Companions { // first, so that none is ahead of the log
		data, err := vfs.ReadFile(l.fs, l.path(name))
		if err == nil {
			err = archive.add(name, bytes.NewReader(data), int64(len(data)))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// The manifest of this very checkpoint: any later one may know the keys and
	// the state of events that are not yet in a segment.
	var m *manifest
	var cat *catalog
	var keyFiles []vfs.File
	defer func() {
		for _, f := range keyFiles {
			_ = f.Close()
		}
	}()
	var openErr error
	err := l.checkpoint(func(saved *manifest) {
		m, cat = saved.clone(), l.catalog.Load()
		keyFiles, openErr = l.openKeyFiles(m.Keys)
	})
	if err != nil {
		return err
	} else if openErr != nil {
		return openErr
	}
	for meta := range m.partitions {
		if err := l.backUpPartition(archive, cat.byID[meta.ID], meta); err != nil {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	for i, run := range m.Keys {
		if err := archive.add(path.Join(keysDir, run.Name()), keyFiles[i], run.Bytes()); err != nil {
			return err
		}
	}
	if m.Journal = nil; m.TierOwner != 0 {
		// A restored copy catches up with the tier, and must not write to it unasked.
		m.TierOwner, m.TierGuest, m.LastGeneration = randomID(), true, 0
	}
	data, err := m.encode()
	for i := 0; i < 2 && err == nil; i++ {
		err = archive.add(filepath.Base(l.manifests.path(i)), bytes.NewReader(data), int64(len(data)))
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

type backup struct {
	*tar.Writer
	time time.Time
}

func (b backup) add(name string, data io.ReaderAt, size int64) error {
	if err := b.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: b.time}); err != nil {
		return err
	}
	_, err := io.CopyN(b, io.NewSectionReader(data, 0, size), size)
	return err
}

func (l *Log) backUpPartition(archive backup, p *partition, meta *partitionMeta) error {
	segments, err := l.listSegments(p)
	if err != nil {
		return err
	}
	for _, s := range segments {
		if s.bytes = meta.Head.syncedBytes(s); !meta.holdsLocally(s) {
			continue
		}
		headers, _, err := l.scanSegment(p, s)
		if err != nil {
			return err
		}
		index := encodeIndex(headers)
		if err := archive.add(p.key(s.indexName()), bytes.NewReader(index), int64(len(index))); err != nil {
			return err
		}
		file, err := l.fs.Open(p.dataPath(s))
		if err != nil {
			return err
		}
		err = archive.add(p.key(s.name()), file, s.bytes)
		if _ = file.Close(); err != nil {
			return err
		}
	}
	if p.deleted.Load() {
		return fmt.Errorf("the topic %s was deleted during the backup: start it again", p.topic)
	}
	return nil
}
