package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// keySet holds the last place of each key.
type keySet struct {
	places       map[logstore.DupKey]place
	maxClaimedMs int64
}

type place struct {
	partition uint32
	offset    int64
}

func newKeySet() *keySet { return &keySet{places: map[logstore.DupKey]place{}} }

// recall needs Log.mu.
func (l *Log) recall(key logstore.DupKey) (place, bool) {
	at, ok := l.fresh.places[key]
	if !ok {
		at, ok = l.held.places[key]
	}
	return at, ok
}

// follow reads every partition, and shows readers each record once it is judged.
func (l *Log) follow() {
	for l.progress.await(l.life, l.hasRoom) == nil {
		fetches := l.follower.PollFetches(l.life)
		if l.life.Err() != nil {
			return
		}
		var moved []string
		for _, fetch := range fetches {
			for _, fetched := range fetch.Topics {
				if l.take(fetched) {
					moved = append(moved, strings.TrimPrefix(fetched.Topic, l.cluster.Prefix))
				}
			}
		}
		var failure error
		fetches.EachError(func(_ string, _ int32, err error) {
			if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
				l.rewind(loss)
			} else {
				failure = cmp.Or(failure, err)
			}
		})
		l.progress.notify()
		l.watchers.Notify(moved...)
		if failure != nil {
			l.cluster.Logger.Warn("cannot follow a topic", "error", l.cluster.explain("read events", failure))
			if len(moved) == 0 {
				pause(l.life, 5*retryPause)
			}
		}
		l.rest(fetches.NumRecords())
	}
}

func (l *Log) hasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.fresh.places) >= l.cluster.maxFreshKeys/2 {
		signal(l.checkpointNow)
	}
	return len(l.fresh.places) < l.cluster.maxFreshKeys
}

// take judges what was fetched of a topic, and reports whether there was anything.
func (l *Log) take(fetched kgo.FetchTopic) (moved bool) {
	for _, part := range fetched.Partitions {
		for len(part.Records) > 0 {
			t := l.catalog.Load().topics[strings.TrimPrefix(fetched.Topic, l.cluster.Prefix)]
			if t == nil || t.ID != fetched.TopicID || int(part.Partition) >= len(t.partitions) {
				return moved
			}
			t.partitions[part.Partition].newest.Store(part.HighWatermark)
			// In pieces, so that appends get the lock in between.
			const mostRecords = 1024
			piece := part.Records[:min(len(part.Records), mostRecords)]
			if err := l.judge(l.life, t.partitions[part.Partition], piece); err == nil {
				part.Records, moved = part.Records[len(piece):], true
			} else if l.cluster.Logger.Warn("cannot check events for duplicates", "error", err); !pause(l.life, time.Second) {
				return moved
			}
		}
	}
	return moved
}

// judge applies the rule of the stamp to the next records of a partition. Memory
// nearly always decides. After an error, the same records may be judged again.
func (l *Log) judge(ctx context.Context, p *partition, records []*kgo.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(records) > 0 && records[0].Offset < p.end.Load() {
		records = records[1:]
	}
	var earlier map[logstore.DupKey]int64 // filled in at the first doubt, for all the records
	for i, r := range records {
		if s, _ := stampOf(r); !keyless(s.key) {
			at, known := l.fresh.places[s.key]
			if !known && s.seen < p.freshFrom { // else the held keys are all from before seen
				at, known = l.held.places[s.key]
			}
			duplicate := known && at.partition == p.serial && at.offset >= s.seen
			if doubt := !duplicate && (known || s.seen < p.heldFrom); doubt && earlier == nil {
				l.mu.Unlock()
				found, err := l.lookBack(ctx, p, records[i:])
				l.mu.Lock()
				if err != nil {
					return err
				}
				earlier = found
			}
			if offset, ok := earlier[s.key]; duplicate || ok && offset >= s.seen {
				p.dropped = p.dropped.add(offsetRange{r.Offset, r.Offset + 1})
				l.metrics.duplicates.Inc()
			}
			l.fresh.places[s.key] = place{p.serial, r.Offset}
			l.fresh.maxClaimedMs = max(l.fresh.maxClaimedMs, cmp.Or(s.claimedMs, r.Timestamp.UnixMilli()))
			delete(l.sent, s.key)
		}
		if leaders := p.leaders(); r.LeaderEpoch > leaders.last() {
			p.setLeaders(append(slices.Clip(leaders), leaderEpoch{r.LeaderEpoch, r.Offset}))
		}
		p.rawBytes.Add(int64(len(r.Value)))
		p.end.Store(max(p.end.Load(), r.Offset+1))
	}
	return nil
}

// lookBack finds the last offset before the records at which each of their keys
// occurs, where that matters. It is for a writer that was far behind or frozen.
// The keys that are known at all are few, and the partition itself settles those.
func (l *Log) lookBack(ctx context.Context, p *partition, records []*kgo.Record) (map[logstore.DupKey]int64, error) {
	var stamps []stamp
	var probes []dupkeys.Probe
	earlier, from := map[logstore.DupKey]int64{}, records[0].Offset
	l.mu.Lock()
	for _, r := range records {
		s, _ := stampOf(r)
		if at, known := l.recall(s.key); known && at.partition == p.serial {
			earlier[s.key] = at.offset
		} else {
			stamps, probes = append(stamps, s), append(probes, dupkeys.Probe{Key: s.key, ClaimedMs: s.claimedMs, Found: known})
		}
	}
	l.mu.Unlock()
	l.keys.Find(probes, time.Now)

	const nowhere = -1
	for i, s := range stamps {
		if probes[i].Found {
			earlier[s.key], from = nowhere, min(from, s.seen)
		}
	}
	return earlier, l.cluster.scan(ctx, p.address, from, records[0].Offset, func(r *kgo.Record) error {
		s, _ := stampOf(r)
		if _, wanted := earlier[s.key]; wanted {
			earlier[s.key] = r.Offset
		}
		return nil
	})
}
