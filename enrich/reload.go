package enrich

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const watchInterval = 5 * time.Second

// Reload reads the mmdb and sources files again. A file that fails to load
// leaves its previous contents in use.
func (n *Enricher) Reload() error {
	return errors.Join(n.geo.load(), n.sources.load())
}

// Run reloads each file when it changes, until ctx ends.
func (n *Enricher) Run(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			n.geo.refresh(n)
			n.sources.refresh(n)
		}
	}
}

// watchedFile holds the last good contents of a file. An empty path has none.
type watchedFile[T any] struct {
	what, path string
	// parse must not depend on the file once it returns.
	parse func(*os.File) (*T, error)
	value atomic.Pointer[T]

	mu sync.Mutex // orders loads, and covers tried
	// tried is the version last read, good or bad, so a bad one is reported once.
	tried os.FileInfo
}

func (w *watchedFile[T]) load() error {
	if w.path == "" {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.read(); err != nil {
		return fmt.Errorf("%s %s: %w", w.what, w.path, err)
	}
	return nil
}

func (w *watchedFile[T]) read() error {
	w.tried = w.version()
	f, err := os.Open(w.path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	value, err := w.parse(f)
	if err != nil {
		return err
	}
	if !sameVersion(w.tried, w.version()) {
		return errors.New("it changed while being read; load it again once it is written")
	}
	w.value.Store(value)
	return nil
}

func (w *watchedFile[T]) refresh(n *Enricher) {
	w.mu.Lock()
	unchanged := sameVersion(w.tried, w.version())
	w.mu.Unlock()
	if unchanged {
		return
	}
	if err := w.load(); err != nil {
		n.logger.Error("reload failed; the previous contents stay in use", "error", err)
		return
	}
	n.logger.Info("reloaded the "+w.what, "path", w.path)
}

// version is nil for a file that cannot be seen; opening it gives the reason.
func (w *watchedFile[T]) version() os.FileInfo {
	info, err := os.Stat(w.path)
	if err != nil {
		return nil
	}
	return info
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
