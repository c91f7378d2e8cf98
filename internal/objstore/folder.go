package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// stagingDir holds objects while they are written. It lies beside the keys'
	// folders, so that no glob over one of those meets half a file.
	stagingDir = ".staging"
	// A staged file untouched for this long was left by a crash. Should its
	// writer be alive after all, its Put fails and stores nothing.
	stagingMaxAge = time.Hour
)

// folder is a Store on a file system with hard links.
type folder struct{ root string }

func openFolder(dir string) (Store, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	staging := filepath.Join(root, stagingDir)
	if err := os.MkdirAll(staging, 0o750); err != nil {
		return nil, fmt.Errorf("create the folder %s: %w", dir, err)
	}
	entries, err := os.ReadDir(staging)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > stagingMaxAge {
			_ = os.Remove(filepath.Join(staging, entry.Name())) // only wasted space
		}
	}
	return folder{root}, syncDir(filepath.Dir(root))
}

func (f folder) String() string { return f.root }

func (f folder) path(key string) string { return filepath.Join(f.root, filepath.FromSlash(key)) }

func (f folder) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return f.put(ctx, key, body, size, os.Rename)
}

func (f folder) PutIfAbsent(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return f.put(ctx, key, body, size, os.Link)
}

func (f folder) put(ctx context.Context, key string, body io.ReaderAt, size int64, publish func(from, to string) error) error {
	if err := errors.Join(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	staged := filepath.Join(f.root, stagingDir, rand.Text())
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640) //nolint:gosec // a warehouse in the group reads these
	if err != nil {
		return f.explain(key, err)
	}
	defer func() { _ = os.Remove(staged) }()
	_, err = io.CopyN(file, io.NewSectionReader(body, 0, size), size)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return f.explain(key, err)
	}
	if err := os.MkdirAll(filepath.Dir(f.path(key)), 0o750); err != nil {
		return f.explain(key, err)
	}
	err = publish(staged, f.path(key))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return f.explain(key, err)
	}
	// The folders are synced after ErrExists too: the caller will rely on the
	// object, and its writer may have died before this point.
	for dir := key; dir != "."; {
		dir = path.Dir(dir)
		if err := syncDir(f.path(dir)); err != nil {
			return f.explain(key, err)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.path(key), ErrExists)
	}
	return nil
}

func (f folder) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	object, err := f.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	if offset < 0 || offset > 0 && offset >= object.Size {
		return nil, fmt.Errorf("%s: offset %d is outside its %d bytes", f.path(key), offset, object.Size)
	}
	file, err := os.Open(f.path(key))
	if err != nil {
		return nil, f.explain(key, err)
	}
	if length == ToEnd {
		length = 1<<63 - 1 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

func (f folder) Stat(ctx context.Context, key string) (Object, error) {
	if err := errors.Join(checkKey(key), ctx.Err()); err != nil {
		return Object{}, err
	}
	info, err := os.Stat(f.path(key))
	if err == nil && info.IsDir() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Object{}, f.explain(key, err)
	}
	return Object{key, info.Size()}, nil
}

func (f folder) List(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	err := fs.WalkDir(os.DirFS(f.root), path.Dir(prefix+"x"), func(key string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		switch {
		case err != nil:
		case key == stagingDir:
			return fs.SkipDir
		case !entry.IsDir() && strings.HasPrefix(key, prefix):
			if info, err = entry.Info(); err == nil {
				objects = append(objects, Object{key, info.Size()})
			}
		}
		if err = f.explain(key, err); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		return ctx.Err()
	})
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, err
}

func (f folder) Delete(ctx context.Context, key string) error {
	if err := errors.Join(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	err := os.Remove(f.path(key))
	if err == nil {
		err = syncDir(filepath.Dir(f.path(key)))
	}
	if err = f.explain(key, err); errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// explain tells a missing object from a missing store, such as a volume that
// is no longer mounted.
func (f folder) explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", f.path(key), err)
	}
	if _, err := os.Stat(filepath.Join(f.root, stagingDir)); err != nil {
		return fmt.Errorf("the folder %s was removed or unmounted: %w", f.root, err)
	}
	return fmt.Errorf("%s: %w", f.path(key), ErrNotFound)
}

func syncDir(dir string) error {
	file, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
