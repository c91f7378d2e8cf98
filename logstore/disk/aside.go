package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"footfall/internal/vfs"
)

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

// copyAside keeps a segment as it is now, before it is rewritten or cut.
func (l *Log) copyAside(p *partition, s segment) error {
	original, err := l.fs.Open(p.dataPath(s))
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	aside, err := l.asidePath(p.dataPath(s))
	if err != nil {
		return err
	}
	return vfs.Replace(l.fs, aside, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(original, 0, s.bytes))
		return err
	})
}
