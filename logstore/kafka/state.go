package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// The keys of the state topic.
const (
	logKey        = "log"
	leaderKey     = "leader"
	probeKey      = "probe"
	topicPrefix   = "topic/"
	grownPrefix   = "grown/"
	judgedPrefix  = "judged/"
	droppedPrefix = "dropped/"
	userPrefix    = "state/" // logstore.State
	// offerMark joins a key and a random suffix. The earliest offer is the key's
	// value while it has no plain one. Under the key itself, compaction would
	// keep the latest.
	offerMark = "\x00"
)

// state is this gateway's copy of the state topic.
type state struct {
	*cluster
	address  address
	consumer *kgo.Client
	writer   *writer
	stop     func()

	next     atomic.Int64 // all before this offset is applied
	progress progress
	trouble  atomic.Pointer[error] // of the last fetch
	// onTopics runs after a change to a topic and before that counts as applied.
	onTopics atomic.Pointer[func()]
	watchers logstore.Watchers

	mu      sync.RWMutex
	values  map[string][]byte
	offers  map[string][]offer // earliest first
	watched map[string]bool    // prefixes
}

type offer struct {
	key   string // with its suffix
	value []byte
}

// openState creates the state topic if need be, and reads all of it.
func openState(ctx context.Context, c *cluster) (*state, error) {
	s := &state{cluster: c, values: map[string][]byte{}, offers: map[string][]offer{}, watched: map[string]bool{}}
	var err error
	if s.address, err = c.ensureTopic(ctx, c.stateTopic(), 1, c.stateSettings()); err != nil {
		return nil, err
	}
	first, err := c.newProducer(ctx)
	if err != nil {
		return nil, err
	}
	s.consumer, err = c.connect(kgo.FetchMaxWait(time.Second),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.address.topic: {0: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	s.writer = s.newWriter(life, first)
	s.stop = func() {
		cancel(errClosed)
		workers.Wait()
		s.consumer.Close()
	}
	workers.Go(func() { s.follow(life) })
	workers.Go(func() { s.writer.run(nil) })

	// The probe also ends the topic with a record that compaction has not touched.
	end, err := s.writer.send(ctx, map[string][]byte{probeKey: {}})
	for err == nil && s.next.Load() < end {
		before := s.next.Load()
		err = s.await(ctx, before+1)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *state) follow(ctx context.Context) {
	for {
		fetches := s.consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		err := fetches.Err()
		s.trouble.Store(&err)
		if records := fetches.Records(); len(records) > 0 {
			s.apply(records)
		} else if err != nil {
			pause(ctx, retryPause)
		}
	}
}

// apply takes whole batches under one lock, which keeps a Put atomic.
func (s *state) apply(records []*kgo.Record) {
	var signals []string
	topics := false
	s.mu.Lock()
	for _, r := range records {
		full := string(r.Key)
		key, _, offered := strings.Cut(full, offerMark)
		switch {
		case offered && r.Value != nil:
			s.offers[key] = append(s.offers[key], offer{full, bytes.Clone(r.Value)})
		case offered:
			if s.offers[key] = slices.DeleteFunc(s.offers[key], func(o offer) bool { return o.key == full }); len(s.offers[key]) == 0 {
				delete(s.offers, key)
			}
		case r.Value != nil:
			s.values[key] = bytes.Clone(r.Value)
		default:
			delete(s.values, key)
		}
		topics = topics || strings.HasPrefix(key, topicPrefix)
		for prefix := range s.watched {
			if strings.HasPrefix(key, prefix) && !slices.Contains(signals, prefix) {
				signals = append(signals, prefix)
			}
		}
	}
	s.mu.Unlock()
	if changed := s.onTopics.Load(); topics && changed != nil {
		(*changed)()
	}
	s.next.Store(records[len(records)-1].Offset + 1)
	s.progress.notify()
	s.watchers.Notify(signals...)
}

// await returns once the records before an offset are applied.
func (s *state) await(ctx context.Context, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.progress.await(ctx, func() bool { return s.next.Load() >= end })
	if trouble := s.trouble.Load(); err != nil && trouble != nil && *trouble != nil {
		err = *trouble
	}
	return s.explain("read "+s.address.topic, err)
}

// sync returns once every Put that has returned on any gateway is applied.
func (s *state) sync(ctx context.Context) error {
	end, err := s.offset(ctx, s.address, latest)
	if err != nil {
		return err
	}
	return s.await(ctx, end)
}

func (s *state) watch(prefix string) (<-chan struct{}, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched[prefix] = true
	return s.watchers.Watch(prefix)
}

// get returns a value, which must not be changed, or nil.
func (s *state) get(key string) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if value, ok := s.values[key]; ok || len(s.offers[key]) == 0 {
		return value
	}
	return s.offers[key][0].value
}

// list is get for all keys with a prefix, at one moment.
func (s *state) list(prefix string) map[string][]byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	found := map[string][]byte{}
	for key, offers := range s.offers {
		if strings.HasPrefix(key, prefix) {
			found[key] = offers[0].value
		}
	}
	for key, value := range s.values {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found
}

// records turns changes into records that also withdraw the offers for their keys.
func (s *state) records(changes map[string][]byte) []kgo.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	records := make([]kgo.Record, 0, len(changes))
	for key, value := range changes {
		records = append(records, kgo.Record{Key: []byte(key), Value: bytes.Clone(value)})
		for _, o := range s.offers[key] {
			records = append(records, kgo.Record{Key: []byte(o.key)})
		}
	}
	return records
}

// putIfAbsent returns the key's value, which is the given one if it had none.
func (s *state) putIfAbsent(ctx context.Context, key string, value []byte) (stored []byte, won bool, err error) {
	if stored = s.get(key); stored != nil {
		return stored, false, nil
	}
	mine := key + offerMark + rand.Text()
	if err := s.writer.put(ctx, map[string][]byte{mine: append([]byte{}, value...)}); err != nil {
		return nil, false, err
	}
	s.mu.RLock()
	_, plain := s.values[key]
	won = !plain && len(s.offers[key]) > 0 && s.offers[key][0].key == mine
	s.mu.RUnlock()
	if !won {
		err = s.writer.put(ctx, map[string][]byte{mine: nil})
	}
	return s.get(key), won, err
}

// encode is for the package's own plain structs, which always have a JSON form.
func encode(value any) []byte {
	data, _ := json.Marshal(value) //nolint:errchkjson // see above
	return data
}

func decode[T any](key string, data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("the value of %q in Kafka's state topic is damaged: %w", key, err)
	}
	return value, nil
}
