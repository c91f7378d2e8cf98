package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"footfall/internal/objstore"
)

const (
	// maxTierIndexes bounds the indexes of tiered segments that are held in memory.
	maxTierIndexes = 64
	// maxTierReads bounds readers' requests. Others wait up to tierQueueTime,
	// and not at all once none has ended for that long: they hold buffers that
	// readers of the tail need.
	maxTierReads  = 8
	tierQueueTime = time.Second
)

var errTierBusy = unavailable(errors.New("the tier is busy or not answering"))

// turn runs one request of a reader.
func (t *tier) turn(do func() error) error {
	select {
	case t.reading <- struct{}{}:
	default:
		select {
		case t.reading <- struct{}{}:
		case <-time.After(tierQueueTime - time.Since(time.UnixMilli(t.lastAnswerMs.Load()))):
			return errTierBusy
		}
	}
	if len(t.reading) == 1 {
		t.lastAnswerMs.Store(time.Now().UnixMilli())
	}
	err := do()
	t.lastAnswerMs.Store(time.Now().UnixMilli())
	<-t.reading
	return err
}

func (t *tier) openSource(ctx context.Context, p *partition, s segment) (*source, error) {
	key := batchKey{p.id, s.first}
	t.mu.Lock()
	index := t.indexes[key]
	t.mu.Unlock()
	if index == nil {
		if err := t.turn(func() error {
			headers, err := t.headers(ctx, p, s)
			index = encodeIndex(headers)
			return err
		}); err != nil {
			return nil, err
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
	object := t.object(ctx, p.key(s.name()))
	data := readerAtFunc(func(b []byte, offset int64) (n int, _ error) {
		err := t.turn(func() (err error) {
			n, err = object.ReadAt(b, offset)
			return err
		})
		return n, err
	})
	s.batches = int64(len(index) / headerBytes)
	place := strings.TrimSuffix(t.store.String(), "/") + "/" + p.key(s.name())
	return &source{segment: s, data: data, index: bytes.NewReader(index), place: place}, nil
}

// headers returns the batches of a tiered segment: from its index, and from
// the segment itself for whatever that lacks.
func (t *tier) headers(ctx context.Context, p *partition, s segment) ([]header, error) {
	index, err := t.get(ctx, p.key(s.indexName()))
	if err != nil && !errors.Is(err, objstore.ErrNotFound) {
		return nil, tierReadError(err)
	}
	sc := t.log.newScanner(p, s, t.object(ctx, p.key(s.name())), index)
	sc.remote = true
	return sc.scan()
}

// tierReadError keeps a broken connection from passing for damage.
func tierReadError(err error) error {
	if err == nil || errors.Is(err, objstore.ErrNotFound) {
		return err
	}
	return unavailable(errors.New("the tier cannot be read: " + err.Error())) // an EOF in it must not match
}

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(b []byte, offset int64) (int, error) { return f(b, offset) }

// object reads by ranged requests.
func (t *tier) object(ctx context.Context, key string) io.ReaderAt {
	return readerAtFunc(func(b []byte, offset int64) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, tierTimeout)
		defer cancel()
		n := 0
		body, err := t.store.Get(ctx, key, offset, int64(len(b)))
		if err == nil {
			n, err = io.ReadFull(body, b)
			_ = body.Close()
		}
		t.log.metrics.tierReadBytes.Add(float64(n))
		if err != nil {
			if o, err := t.store.Stat(ctx, key); err == nil && o.Size < offset+int64(len(b)) {
				return n, io.EOF
			}
		}
		return n, tierReadError(err)
	})
}
