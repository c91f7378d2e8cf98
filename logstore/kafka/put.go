package kafka

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// List implements logstore.State. While Kafka is unreachable it answers from memory.
func (l *Log) List(ctx context.Context, prefix string) (map[string][]byte, error) {
	l.catchUp(ctx)
	found := map[string][]byte{}
	for key, value := range l.state.list(userPrefix + prefix) {
		found[key[len(userPrefix):]] = bytes.Clone(value)
	}
	return found, nil
}

// Put implements logstore.State. Durable here means on all in-sync replicas.
func (l *Log) Put(ctx context.Context, changes map[string][]byte) error {
	return l.state.writer.putUser(ctx, changes)
}

// PutIfAbsent gives a key a value unless it has one, and returns the one that
// it has then. Gateways that race all get the same.
func (l *Log) PutIfAbsent(ctx context.Context, key string, value []byte) ([]byte, error) {
	if err := checkChanges(map[string][]byte{key: value}); err != nil {
		return nil, err
	}
	stored, _, err := l.state.putIfAbsent(ctx, userPrefix+key, value)
	return bytes.Clone(stored), err
}

// WatchState signals after any gateway has changed a key with the prefix.
// Signals coalesce, so watch first, then List, then wait.
func (l *Log) WatchState(prefix string) (signal <-chan struct{}, stop func()) {
	return l.state.watch(userPrefix + prefix)
}

func checkChanges(changes map[string][]byte) error {
	size := 0
	for key, value := range changes {
		if size += len(key) + len(value); size > logstore.MaxRecordBytes || strings.Contains(key, offerMark) {
			return fmt.Errorf("%w state: one change holds at most %d bytes, and no key a zero byte", logstore.ErrInvalid, logstore.MaxRecordBytes)
		}
	}
	return nil
}

// writer writes to the state topic, one batch at a time. Puts that arrive
// meanwhile share the next.
type writer struct {
	state    *state
	life     context.Context
	producer producer
	queue    chan *put
}

type put struct {
	records []kgo.Record
	end     int64 // of its batch
	done    chan error
}

func (s *state) newWriter(life context.Context, p producer) *writer {
	return &writer{state: s, life: life, producer: p, queue: make(chan *put)}
}

func (w *writer) putUser(ctx context.Context, changes map[string][]byte) error {
	if err := checkChanges(changes); err != nil {
		return err
	}
	prefixed := make(map[string][]byte, len(changes))
	for key, value := range changes {
		prefixed[userPrefix+key] = value
	}
	return w.put(ctx, prefixed)
}

// put returns once the changes are replicated and applied here.
func (w *writer) put(ctx context.Context, changes map[string][]byte) error {
	if len(changes) == 0 {
		return nil
	}
	end, err := w.send(ctx, changes)
	if err != nil {
		return err
	}
	return w.state.await(ctx, end)
}

// putAll is put for any number of changes, and so not atomic.
func (w *writer) putAll(ctx context.Context, changes map[string][]byte) error {
	part, size := map[string][]byte{}, 0
	for key, value := range changes {
		part[key] = value
		if size += len(key) + len(value); size >= logstore.MaxRecordBytes {
			if err := w.put(ctx, part); err != nil {
				return err
			}
			part, size = map[string][]byte{}, 0
		}
	}
	return w.put(ctx, part)
}

func (w *writer) send(ctx context.Context, changes map[string][]byte) (end int64, err error) {
	// A little longer than the write, whose error says more.
	ctx, cancel := context.WithTimeout(ctx, patience+patience/8)
	defer cancel()
	p := &put{records: w.state.records(changes), done: make(chan error, 1)}
	for queue := w.queue; ; queue = nil {
		select {
		case queue <- p:
		case err := <-p.done:
			return p.end, err
		case <-w.life.Done():
			return 0, context.Cause(w.life)
		case <-ctx.Done():
			return 0, w.state.explain("write to "+w.state.address.topic, ctx.Err())
		}
	}
}

// run serves the queue. A batch that failed may still be on its way, so what
// follows goes under a later epoch, which shuts it out. A leader has no later
// epoch to go to, and calls resign instead.
func (w *writer) run(resign func(error)) {
	// Kafka forgets a producer, and so its fence, after a day. The wall clock
	// also counts the time for which a machine was suspended.
	const longestFreeze = time.Hour
	for last := time.Now().Round(0); ; last = time.Now().Round(0) {
		puts, records := w.gather()
		if len(puts) == 0 {
			return
		}
		end, err := int64(0), ErrNotLeader
		if resign == nil || time.Since(last) < longestFreeze {
			end, err = w.state.write(w.life, w.state.address, &w.producer, records)
		}
		if err != nil && resign != nil {
			resign(fmt.Errorf("%w: %w", ErrNotLeader, err))
			return
		}
		for _, p := range puts {
			p.end = end
			p.done <- err
		}
		if err != nil {
			w.renew()
		}
	}
}

func (w *writer) gather() (puts []*put, records []kgo.Record) {
	const recordOverheadBytes = 16
	var p *put
	select {
	case p = <-w.queue:
	case <-w.life.Done():
	}
	for size := 0; p != nil; {
		puts, records = append(puts, p), append(records, p.records...)
		for i := range p.records {
			size += len(p.records[i].Key) + len(p.records[i].Value) + recordOverheadBytes
		}
		if p = nil; size < logstore.MaxRecordBytes {
			select {
			case p = <-w.queue:
			default:
			}
		}
	}
	return puts, records
}

func (w *writer) renew() {
	w.producer = producer{id: w.producer.id, epoch: w.producer.epoch + 1}
	for w.producer.epoch == math.MaxInt16 && pause(w.life, retryPause) {
		if fresh, err := w.state.newProducer(w.life); err == nil {
			w.producer = fresh
		}
	}
}
