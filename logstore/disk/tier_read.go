package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"footfall/internal/objstore"
)

// maxTierIndexes bounds the indexes of tiered segments that are held in memory.
const maxTierIndexes = 64

func (t *tier) openSource(ctx context.Context, p *partition, s segment) (*source, error) {
	key := batchKey{p.id, s.first}
	t.mu.Lock()
	index := t.indexes[key]
	t.mu.Unlock()
	if index == nil {
		var err error
		if index, err = t.get(ctx, p.key(s.indexName())); err != nil {
			return nil, tierReadError(err)
		}
		t.mu.Lock()
		for other := range t.indexes {
			if len(t.indexes) < maxTierIndexes {
				break
			}
			delete(t.indexes, other)
		}
		t.indexes[key] = index
		t.mu.Unlock()
	}
	place := strings.TrimSuffix(t.store.String(), "/") + "/" + p.key(s.name())
	return &source{segment: s, data: t.object(ctx, p.key(s.name())), index: bytes.NewReader(index), place: place}, nil
}

// tierReadError keeps a broken connection from passing for damage.
func tierReadError(err error) error {
	if err == nil || errors.Is(err, objstore.ErrNotFound) {
		return err
	}
	return unavailable(fmt.Errorf("the tier cannot be read: %w", err))
}

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(b []byte, offset int64) (int, error) { return f(b, offset) }

// object reads by ranged requests.
func (t *tier) object(ctx context.Context, key string) io.ReaderAt {
	return readerAtFunc(func(b []byte, offset int64) (int, error) {
		n, err := bounded(ctx, tierTimeout, func(ctx context.Context) (int, error) {
			body, err := t.store.Get(ctx, key, offset, int64(len(b)))
			if err != nil {
				return 0, err
			}
			defer func() { _ = body.Close() }()
			return io.ReadFull(body, b)
		})
		t.log.metrics.tierReadBytes.Add(float64(n))
		return n, tierReadError(err)
	})
}
