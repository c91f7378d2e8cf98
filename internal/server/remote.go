package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"footfall/api/tokens"
	"footfall/logstore"
	"footfall/logstore/kafka"
)

// remote is the log in Kafka, which may open long after the server has started.
// Until then it is unavailable, but for what the notes hold.
type remote struct {
	book    *notebook
	log     atomic.Pointer[kafka.Log]
	failure atomic.Pointer[error] // of the last attempt to open
	opened  chan struct{}
}

var _ logstore.Log = (*remote)(nil)

func newRemote(book *notebook) *remote {
	r := &remote{book: book, opened: make(chan struct{})}
	r.failure.Store(new(fmt.Errorf("%w: this gateway is still connecting to Kafka", logstore.ErrUnavailable)))
	return r
}

func (r *remote) fail(err error) {
	if !errors.Is(err, logstore.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", logstore.ErrUnavailable, err)
	}
	r.failure.Store(&err)
}

func (r *remote) set(log *kafka.Log) {
	r.log.Store(log)
	close(r.opened)
}

// await returns nil if ctx ends first.
func (r *remote) await(ctx context.Context) *kafka.Log {
	select {
	case <-r.opened:
		return r.log.Load()
	case <-ctx.Done():
		return nil
	}
}

func (r *remote) do(call func(*kafka.Log) error) error {
	if log := r.log.Load(); log != nil {
		return call(log)
	}
	return *r.failure.Load()
}

func ask[T any](r *remote, call func(*kafka.Log) (T, error)) (answer T, err error) {
	if log := r.log.Load(); log != nil {
		return call(log)
	}
	return answer, *r.failure.Load()
}

func (r *remote) ID() string {
	if log := r.log.Load(); log != nil {
		return log.ID()
	}
	return r.book.read().LogID
}

func (r *remote) Topics(ctx context.Context) ([]logstore.Topic, error) {
	return ask(r, func(l *kafka.Log) ([]logstore.Topic, error) { return l.Topics(ctx) })
}

func (r *remote) Topic(ctx context.Context, name string) (logstore.Topic, error) {
	return ask(r, func(l *kafka.Log) (logstore.Topic, error) { return l.Topic(ctx, name) })
}

func (r *remote) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	return ask(r, func(l *kafka.Log) (logstore.Chunk, error) { return l.Read(ctx, span, buf) })
}

func (r *remote) Seek(ctx context.Context, topic string, partition int, t time.Time) (logstore.Position, error) {
	return ask(r, func(l *kafka.Log) (logstore.Position, error) { return l.Seek(ctx, topic, partition, t) })
}

// Watch before the opening relays the signals that come after it.
func (r *remote) Watch(topics ...string) (<-chan struct{}, func()) {
	if log := r.log.Load(); log != nil {
		return log.Watch(topics...)
	}
	relay := new(logstore.Watchers)
	relayed, _ := relay.Watch()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		if log := r.await(ctx); log != nil {
			signal, stop := log.Watch(topics...)
			defer stop()
			for more := true; more; more = wait(ctx, signal) {
				relay.Notify("any")
			}
		}
	}()
	return relayed, cancel
}

func (r *remote) Append(ctx context.Context, records []logstore.Record) error {
	return r.do(func(l *kafka.Log) error { return l.Append(ctx, records) })
}

func (r *remote) CreateTopics(ctx context.Context, config logstore.TopicConfig, names ...string) error {
	return r.do(func(l *kafka.Log) error { return l.CreateTopics(ctx, config, names...) })
}

func (r *remote) ConfigureTopic(ctx context.Context, name string, config logstore.TopicConfig) error {
	return r.do(func(l *kafka.Log) error { return l.ConfigureTopic(ctx, name, config) })
}

func (r *remote) DeleteTopic(ctx context.Context, name string) error {
	return r.do(func(l *kafka.Log) error { return l.DeleteTopic(ctx, name) })
}

func (r *remote) List(ctx context.Context, prefix string) (map[string][]byte, error) {
	if r.log.Load() == nil && prefix == tokens.KeyPrefix {
		return maps.Clone(r.book.read().Tokens), nil
	}
	return ask(r, func(l *kafka.Log) (map[string][]byte, error) { return l.List(ctx, prefix) })
}

func (r *remote) Put(ctx context.Context, changes map[string][]byte) error {
	return r.do(func(l *kafka.Log) error { return l.Put(ctx, changes) })
}

func (r *remote) PutIfAbsent(ctx context.Context, key string, value []byte) ([]byte, error) {
	return ask(r, func(l *kafka.Log) ([]byte, error) { return l.PutIfAbsent(ctx, key, value) })
}

func (r *remote) Ready(ctx context.Context) error {
	return r.do(func(l *kafka.Log) error { return l.Ready(ctx) })
}

func (r *remote) Close() error {
	if log := r.log.Load(); log != nil {
		return log.Close()
	}
	return nil
}

// wait reports whether something came before ctx ended.
func wait[T any](ctx context.Context, signal <-chan T) bool {
	select {
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
