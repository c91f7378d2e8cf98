// Package kafka is the log on an Apache Kafka cluster, shared by any number of
// gateways. docs/kafka-layout.md describes what it stores there.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// formatVersion covers all that the package stores, in Kafka and in Options.Dir.
const formatVersion = 1

// logMeta is the value of logKey.
type logMeta struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	KeySeed uint64 `json:"key_seed"`
	// Import is set for a log that came from a built-in one.
	Import *importMeta `json:"import,omitempty"`
}

// Log is one gateway's view of the log. It implements logstore.Log.
type Log struct {
	cluster            *cluster
	state              *state
	meta               logMeta
	producer, follower *kgo.Client

	catalog  atomic.Pointer[catalog]
	updating sync.Mutex // held to replace the catalog
	serials  atomic.Uint32
	watchers logstore.Watchers
	progress progress // of the follower

	unsent  *demand // records of the open round
	awaited *demand // callers that wait for the follower

	mu sync.Mutex
	// fresh holds the keys judged since the last checkpoint began, and held
	// those of the one before. held is never changed, only replaced.
	fresh, held *keySet
	// sent holds keys that this gateway has produced and not yet judged. It only
	// saves work, so entries may be dropped at any time.
	sent map[logstore.DupKey]*outcome
	keys *keyStore
	// rewinds counts the losses. It moves last, so that a read can tell that it raced with one.
	rewinds atomic.Int64

	metrics       metrics
	calls         sync.Pool
	checkpointNow chan struct{}
	catchUps      chan chan struct{}
	catchUpFailed atomic.Pointer[time.Time]
	health        atomic.Pointer[error]
	lastProbe     atomic.Pointer[error] // the part of health that is common to all topics
	candidacy     atomic.Pointer[candidacy]

	life    context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once
}

var _ logstore.Log = (*Log)(nil)

// Open connects to the log under opts.Prefix, and creates it if there is none.
// ctx bounds only the opening. An error that is a logstore.ErrUnavailable may pass.
func Open(ctx context.Context, opts Options) (_ *Log, err error) {
	if opts.Dir == "" {
		return nil, errors.New("the Kafka log needs a local folder")
	}
	l := newLog(ctx)
	defer func() {
		if err != nil {
			l.release()
		}
	}()
	fresh := logMeta{Version: formatVersion, ID: fmt.Sprintf("%016x", rand.Uint64()), KeySeed: rand.Uint64N(1 << 48)}
	if err := l.attach(ctx, opts, fresh); err != nil {
		return nil, err
	}
	if l.meta.Import != nil && !l.meta.Import.Done {
		return nil, fmt.Errorf("the move of a built-in log to the Kafka prefix %q is unfinished: run it again", l.cluster.Prefix)
	}
	if err := l.start(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

func newLog(ctx context.Context) *Log {
	l := &Log{fresh: newKeySet(), held: newKeySet(), sent: map[logstore.DupKey]*outcome{},
		checkpointNow: make(chan struct{}, 1), catchUps: make(chan chan struct{}),
		unsent: newDemand(), awaited: newDemand()}
	l.metrics = newMetrics(l)
	l.life, l.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	return l
}

// attach reads State, and gives the log an identity unless it has one.
func (l *Log) attach(ctx context.Context, opts Options, fresh logMeta) (err error) {
	if l.cluster, err = newCluster(opts); err != nil {
		return err
	}
	err = retry(ctx, func(ctx context.Context, _ bool) error { return l.cluster.client.Ping(ctx) })
	if err != nil {
		return l.cluster.explain("connect", err)
	}
	if l.state, err = openState(ctx, l.cluster); err != nil {
		return err
	}
	stored, _, err := l.state.putIfAbsent(ctx, logKey, encode(fresh))
	if err != nil {
		return err
	}
	if l.meta, err = decode[logMeta](logKey, stored); err == nil && l.meta.Version > formatVersion {
		return fmt.Errorf("the log in Kafka has format %d and this Footfall reads up to %d: upgrade it", l.meta.Version, formatVersion)
	}
	return err
}

func (l *Log) start(ctx context.Context) (err error) {
	c := l.cluster
	l.producer, err = c.connect(kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(c.compression()), kgo.ProducerLinger(2*longestRound),
		kgo.ProducerBatchMaxBytes(2*logstore.MaxRecordBytes), kgo.RecordDeliveryTimeout(patience),
		kgo.MaxBufferedRecords(1<<18), kgo.MaxBufferedBytes(128<<20), kgo.UnknownTopicRetries(20))
	if err != nil {
		return err
	}
	l.follower, err = c.connect(kgo.FetchMaxWait(time.Second), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4*fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	first, err := l.readCatalog(&catalog{})
	if err != nil {
		return err
	}
	l.catalog.Store(first)
	if err := l.restore(ctx); err != nil {
		return err
	}
	l.startFollowing(first.partitions)
	l.state.onTopics.Store(new(l.updateCatalog))
	l.updateCatalog()
	if err := l.applyDefaults(ctx); err != nil {
		return err
	}
	l.workers.Go(l.sendRounds)
	l.workers.Go(l.follow)
	l.workers.Go(l.serveCatchUps)
	l.workers.Go(l.keepCheckpoints)
	l.checkHealth(ctx)
	l.workers.Go(l.keepHealth)
	l.catchUp(ctx)
	l.metrics.register(c.Metrics)
	return nil
}

// ID implements logstore.Reader.
func (l *Log) ID() string { return l.meta.ID }

// Watch implements logstore.Reader.
func (l *Log) Watch(topics ...string) (<-chan struct{}, func()) { return l.watchers.Watch(topics...) }

// Close implements logstore.Log. Every append that has returned is in Kafka, so
// a last checkpoint only shortens the next start.
func (l *Log) Close() error {
	l.closing.Do(func() {
		l.metrics.unregister(l.cluster.Metrics)
		l.stop(errClosed)
		l.workers.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if *l.health.Load() == nil {
			l.checkpointOrWarn(ctx)
		}
		l.release()
	})
	return nil
}

func (l *Log) release() {
	l.stop(errClosed)
	if l.state != nil {
		l.state.stop()
	}
	for _, client := range []*kgo.Client{l.producer, l.follower} {
		if client != nil {
			client.Close()
		}
	}
	if l.cluster != nil {
		l.cluster.client.Close()
	}
	if l.keys != nil {
		l.keys.Close()
	}
}
