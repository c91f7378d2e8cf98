// Package objstore keeps whole objects under keys, in a folder or an S3 bucket.
package objstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// Stores wrap these with the particulars; test for them with errors.Is.
var (
	// ErrNotFound is a missing object. A missing bucket is another error.
	ErrNotFound = errors.New("no such object")
	ErrExists   = errors.New("the object exists")
	// ErrRefused is a missing bucket or bad credentials: waiting will not help.
	ErrRefused = errors.New("refused")
)

// ToEnd is the length with which Get reads the rest of the object.
const ToEnd = -1

// Object describes a stored object.
type Object struct {
	Key  string
	Size int64
}

// Store is a folder or a bucket. A key is a relative path with slashes. Every
// method is safe for concurrent use, from several processes too, and no error
// holds a secret.
type Store interface {
	// Put stores the first size bytes of body, without holding them in memory.
	// Readers see the whole object or none of it, and it is durable on return.
	// S3 checks it against a checksum.
	Put(ctx context.Context, key string, body io.ReaderAt, size int64) error
	// PutIfAbsent is Put, except that of all callers with one key only the first
	// stores anything, and the others get ErrExists. So may the first, where the
	// reply was lost and the request repeated.
	PutIfAbsent(ctx context.Context, key string, body io.ReaderAt, size int64) error
	// Get reads up to length bytes from offset, which must lie inside the
	// object unless the whole of it is asked for.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Stat describes one object.
	Stat(ctx context.Context, key string) (Object, error)
	// List returns the objects whose keys start with prefix, by key.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Delete removes an object. One that is already gone is no error.
	Delete(ctx context.Context, key string) error
	// String names the store for messages.
	String() string
}

// Open opens s3://bucket/prefix, or a folder, which is created if need be. It
// sends no request, so it succeeds while a bucket is down.
func Open(_ context.Context, url string) (Store, error) {
	if err := Validate(url); err != nil {
		return nil, err
	}
	if scheme, rest, ok := strings.Cut(url, "://"); ok && strings.EqualFold(scheme, "s3") {
		return openBucket(rest)
	}
	return openFolder(url)
}

// Validate checks the form of what Open takes.
func Validate(url string) error {
	scheme, rest, isURL := strings.Cut(url, "://")
	switch {
	case url == "":
		return errors.New("no place given: name a folder or s3://bucket/prefix")
	case !isURL:
		return nil
	case !strings.EqualFold(scheme, "s3"):
		return fmt.Errorf("%.20s:// is not supported: name a folder or s3://bucket/prefix", scheme)
	}
	_, _, err := splitBucket(rest)
	return err
}

// PutBytes is Put for an object in memory.
func PutBytes(ctx context.Context, store Store, key string, data []byte) error {
	return store.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

// GetBytes reads a whole object into memory.
func GetBytes(ctx context.Context, store Store, key string) ([]byte, error) {
	body, err := store.Get(ctx, key, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(body)
	if err = errors.Join(err, body.Close()); err != nil {
		return nil, fmt.Errorf("read %s/%s: %w", store, key, err)
	}
	return data, nil
}

// checkKey keeps a key inside its store.
func checkKey(key string) error {
	if !fs.ValidPath(key) || key == "." {
		return fmt.Errorf("invalid object key %q: use a relative path with no empty, . or .. part", key)
	}
	return nil
}
