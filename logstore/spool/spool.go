// Package spool puts a built-in log in front of a remote one. An append returns
// once it is on the local disk, and is forwarded in order and once whenever the
// remote log takes it. All else is the remote log's.
package spool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"footfall/logstore"
	"footfall/logstore/disk"
)

const (
	formatVersion = 1
	// queue is the local log's one topic. Its one partition holds the events of
	// all remote topics in the order of their arrival.
	queue    = "queue"
	stateKey = "spool"
	// Forwarded events leave the disk a segment at a time.
	segmentBytes = 16 << 20
)

// stored is the value of stateKey in the local log.
type stored struct {
	Version int `json:"version"`
	// Forwarded is the offset before which the remote log has every event.
	Forwarded int64   `json:"forwarded"`
	Topics    catalog `json:"topics"`
}

// Log is a logstore.Log whose readers see an event once it is forwarded.
type Log struct {
	logstore.Log // the remote one

	local  *disk.Log
	logger *slog.Logger
	calls  sync.Pool // of *call

	// forwarded moves with each batch, and saved follows once that is durable.
	// Trimming goes by saved, so a restart never begins in what is deleted.
	forwarded, saved atomic.Int64
	oldestMs         atomic.Int64 // receipt of the batch being forwarded, or zero
	progress         logstore.Watchers

	saving sync.Mutex // held to replace topics or the stored value
	topics atomic.Pointer[catalog]

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open recovers the spool in dir and starts forwarding. It does not wait for
// the remote log, which stays the caller's to close. Of options, it ignores
// Defaults and Consumed.
func Open(ctx context.Context, dir string, remote logstore.Log, options disk.Options) (_ *Log, err error) {
	l := &Log{Log: remote, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	l.calls.New = func() any { return new(call) }
	options.Defaults = logstore.TopicConfig{Partitions: 1, Compression: logstore.LZ4, SegmentBytes: segmentBytes}
	options.Consumed = func(string, int) int64 { return l.saved.Load() }
	if l.local, err = disk.Open(dir, options); err != nil {
		return nil, err
	}
	if err := l.load(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the spool in %s: %w", dir, err), l.local.Close())
	}
	l.register(options.Metrics)
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.workers.Go(func() { l.forward(ctx) })
	l.workers.Go(func() { l.keep(ctx) })
	return l, nil
}

func (l *Log) load(ctx context.Context) error {
	values, err := l.local.List(ctx, stateKey)
	if err != nil {
		return err
	}
	state := stored{Topics: catalog{}}
	if value := values[stateKey]; value != nil {
		if err := json.Unmarshal(value, &state); state.Version > formatVersion {
			return fmt.Errorf("it has format %d and this Footfall reads %d: upgrade it", state.Version, formatVersion)
		} else if err != nil {
			return err
		}
	}
	l.forwarded.Store(state.Forwarded)
	l.saved.Store(state.Forwarded)
	l.topics.Store(&state.Topics)
	if err := l.local.CreateTopics(ctx, logstore.TopicConfig{}, queue); !errors.Is(err, logstore.ErrTopicExists) {
		return err
	}
	return nil
}

// save makes the position and these topics durable. The caller holds saving.
func (l *Log) save(ctx context.Context, topics catalog) error {
	state := stored{Version: formatVersion, Forwarded: l.forwarded.Load(), Topics: topics}
	value, err := json.Marshal(state)
	if err == nil {
		err = l.local.Put(ctx, map[string][]byte{stateKey: value})
	}
	if err == nil {
		l.saved.Store(state.Forwarded)
		l.topics.Store(&topics)
	}
	return err
}

func (l *Log) register(metrics prometheus.Registerer) {
	with := promauto.With(metrics)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "footfall_spool_pending_events", Help: "Acknowledged events that Kafka does not have yet."},
		func() float64 { return float64(l.Pending()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "footfall_spool_lag_seconds", Help: "Age of the oldest event that Kafka does not have yet."},
		func() float64 {
			if ms := l.oldestMs.Load(); ms != 0 {
				return max(0, time.Since(time.UnixMilli(ms)).Seconds())
			}
			return 0
		})
}

// call is the memory of one Append.
type call struct {
	wrapped []logstore.Record
	bytes   []byte
}

// Append implements logstore.Writer. Durable here means on the local disk.
//
// Duplicate says that this spool has had the key before. Such a record is
// spooled all the same, since only the remote log knows whether its topic has
// been deleted in between.
func (l *Log) Append(ctx context.Context, records []logstore.Record) error {
	c := l.calls.Get().(*call)
	defer func() {
		if cap(c.bytes) <= 4*logstore.MaxRecordBytes {
			l.calls.Put(c)
		}
	}()
	c.wrapped, c.bytes = c.wrapped[:0], c.bytes[:0]
	topics := *l.topics.Load()
	for i := range records {
		r := &records[i]
		if _, known := topics[r.Topic]; !known {
			return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, r.Topic)
		} else if len(r.Value) < len(`{"":0}`) || r.Value[0] != '{' {
			return fmt.Errorf("%w record: it must be a JSON object", logstore.ErrInvalid)
		}
		at := len(c.bytes)
		c.bytes = appendEnvelope(c.bytes, r)
		c.wrapped = append(c.wrapped, logstore.Record{
			Topic: queue, DupKey: r.DupKey, ClaimedMs: r.ClaimedMs, ReceivedMs: r.ReceivedMs, Value: c.bytes[at:],
		})
	}
	if err := l.local.Append(ctx, c.wrapped); err != nil {
		return err
	}
	again := c.wrapped[:0]
	for i, w := range c.wrapped {
		if records[i].Duplicate = w.Duplicate; w.Duplicate {
			w.DupKey = logstore.DupKey{}
			again = append(again, w)
		}
	}
	if len(again) == 0 {
		return nil
	}
	return l.local.Append(ctx, again)
}

// Ready implements logstore.Log. The remote log has no part in it.
func (l *Log) Ready(ctx context.Context) error { return l.local.Ready(ctx) }

// Failed is closed once a sync of the local disk has failed.
func (l *Log) Failed() <-chan struct{} { return l.local.Failed() }

func (l *Log) end() int64 {
	topic, err := l.local.Topic(context.Background(), queue)
	if err != nil { // Open has created it
		return 0
	}
	return topic.Partitions[0].End.Offset
}

// Pending counts the events that are not forwarded yet.
func (l *Log) Pending() int64 { return max(0, l.end()-l.forwarded.Load()) }

// Flush returns once the remote log has every event appended before the call.
func (l *Log) Flush(ctx context.Context) error {
	moved, stop := l.progress.Watch(queue)
	defer stop()
	for end := l.end(); l.forwarded.Load() < end; {
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close stops forwarding. The next Open goes on with what is left.
func (l *Log) Close() error {
	l.stop()
	l.workers.Wait()
	l.saving.Lock()
	defer l.saving.Unlock()
	_ = l.save(context.Background(), *l.topics.Load()) // an older position only repeats work
	return l.local.Close()
}
