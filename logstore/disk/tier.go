package disk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"footfall/internal/objstore"
)

const (
	tierTick       = time.Second
	maxTierBackoff = 15 * time.Second
	// tierTimeout bounds a request other than the transfer of a whole segment.
	tierTimeout     = 30 * time.Second
	transferTimeout = 30 * time.Minute
	// uploadTurn bounds the uploads of one pass, so that a backlog frees the disk as it goes.
	uploadTurn = 5 * time.Second
)

// tier keeps closed segments in an object store, laid out as in the data
// folder. A segment's index is uploaded once the segment has been read back. What
// the store holds is learnt by listing it at each start, never from local
// records, so a wrong or emptied bucket cannot cause a local deletion.
type tier struct {
	log   *Log
	store objstore.Store

	isListed atomic.Bool
	// tried is closed after the first attempt to list the store.
	tried     chan struct{}
	lastErr   atomic.Pointer[error]
	described []byte // the description last written; for the tier's goroutine only

	// reading has a slot for each reader's request, and lastAnswerMs is when one last ended.
	reading      chan struct{}
	lastAnswerMs atomic.Int64

	mu      sync.Mutex
	doomed  []string // keys that retention has passed
	indexes map[batchKey][]byte
}

func newTier(l *Log) *tier {
	return &tier{log: l, store: l.opts.Tier, tried: make(chan struct{}),
		reading: make(chan struct{}, maxTierReads), indexes: map[batchKey][]byte{}}
}

func (p *partition) key(name string) string {
	return fmt.Sprintf("%s/%s/%d/%s", topicsDir, p.topic, p.number, name)
}

func (t *tier) run(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(t.tried) })
	defer markTried()
	for pause := tierTick; ; {
		err := t.list(ctx)
		if err != nil {
			t.lastErr.Store(&err)
		}
		if markTried(); err == nil {
			err = t.pass(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if t.lastErr.Store(&err); err == nil {
			pause = tierTick
		} else {
			pause = min(2*pause, maxTierBackoff)
			t.log.metrics.tierErrors.Inc()
			t.log.opts.Logger.Error("the tier is behind; segments stay on the local disk", "tier", t.store.String(), "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// TierError returns why the tier could not be brought up to date, or nil.
func (l *Log) TierError() error {
	if l.tier == nil {
		return nil
	}
	return *cmp.Or(l.tier.lastErr.Load(), new(error))
}

// forget has the objects of expired segments deleted.
func (t *tier) forget(p *partition, segments []segment) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range segments {
		t.doomed = append(t.doomed, p.key(s.indexName()), p.key(s.name()))
	}
}

// placed is a segment with its partition.
type placed struct {
	p *partition
	segment
}

// pass deletes, uploads and drops what is due.
func (t *tier) pass(ctx context.Context) error {
	l := t.log
	waiting, unsynced := t.waiting()
	if unsynced { // after a crash it would be written again, in other batches
		if err := l.Checkpoint(ctx); err != nil {
			return err
		}
		waiting, _ = t.waiting()
	}
	t.mu.Lock()
	doomed := slices.Clone(t.doomed)
	t.mu.Unlock()
	cat := l.catalog.Load()
	if len(waiting)+len(doomed)+len(cat.TierTrash) > 0 || !bytes.Equal(t.described, describe(cat.manifest, false)) {
		if err := t.claim(ctx, cat, doomed); err != nil {
			return err
		}
	}
	var err error
	for started := time.Now(); len(waiting) > 0 && time.Since(started) < uploadTurn; waiting = waiting[1:] {
		uploadErr := t.upload(ctx, waiting[0].p, waiting[0].segment)
		if err = cmp.Or(err, uploadErr); uploadErr != nil && !errors.Is(uploadErr, errLocalDamage) {
			break
		}
	}
	return errors.Join(err, t.dropLocal(ctx))
}

// waiting returns the closed, synced segments that the tier lacks, oldest first.
func (t *tier) waiting() (waiting []placed, unsynced bool) {
	t.log.view.RLock()
	defer t.log.view.RUnlock()
	for _, p := range t.log.catalog.Load().partitions {
		for i, s := range p.segments {
			switch {
			case s.tiered || p.isActive(i):
			case s.next() > p.meta.Head.Next:
				unsynced = true
			default:
				waiting = append(waiting, placed{p, s})
			}
		}
	}
	slices.SortStableFunc(waiting, func(a, b placed) int { return cmp.Compare(a.last.sealedMs, b.last.sealedMs) })
	return waiting, unsynced
}

// claim checks that the store is still ours, describes the log there, and
// deletes what the log no longer has.
func (t *tier) claim(ctx context.Context, cat *catalog, doomed []string) error {
	theirs, err := t.readDescription(ctx)
	if err = cmp.Or(err, t.checkOwner(theirs, cat)); err != nil {
		return err
	}
	// A re-created topic is described only once the old one's objects are gone.
	for _, name := range cat.TierTrash {
		objects, err := bounded(ctx, transferTimeout, func(ctx context.Context) ([]objstore.Object, error) {
			return t.store.List(ctx, topicsDir+"/"+name+"/")
		})
		for _, o := range objects {
			err = cmp.Or(err, t.delete(ctx, o.Key))
		}
		if err != nil {
			return err
		}
	}
	if err := t.writeDescription(ctx, cat.manifest); err != nil {
		return err
	}
	t.described = describe(cat.manifest, false)
	for _, key := range doomed {
		if err := t.delete(ctx, key); err != nil {
			return err
		}
	}
	t.mu.Lock()
	t.doomed = t.doomed[len(doomed):]
	t.mu.Unlock()
	if len(cat.TierTrash) == 0 {
		return nil
	}
	return t.log.update(func(m *manifest) error {
		m.TierTrash = m.TierTrash[len(cat.TierTrash):]
		return nil
	})
}

func bounded[T any](ctx context.Context, timeout time.Duration, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return do(ctx)
}

func (t *tier) get(ctx context.Context, key string) ([]byte, error) {
	return bounded(ctx, tierTimeout, func(ctx context.Context) ([]byte, error) { return objstore.GetBytes(ctx, t.store, key) })
}

func (t *tier) put(ctx context.Context, key string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, tierTimeout)
	defer cancel()
	return objstore.PutBytes(ctx, t.store, key, data)
}

func (t *tier) delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, tierTimeout)
	defer cancel()
	return t.store.Delete(ctx, key)
}
