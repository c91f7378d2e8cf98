package kafka

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// Kafka replicates and does not sync, so it can lose the tail of a partition and
// use those offsets again. It does that only under a new leader epoch, which every
// record carries. A position therefore includes the leader epoch of the record
// before it, and one in a lost tail never fits again, whoever saw the loss.

// leaderEpochs has the first offset of each leader epoch in a partition. It is
// never changed in place.
type leaderEpochs []leaderEpoch

type leaderEpoch struct {
	Epoch int32 `json:"epoch"`
	First int64 `json:"first"`
}

const noEpoch = -1

// at is the epoch of the record at an offset.
func (es leaderEpochs) at(offset int64) int32 {
	for _, e := range slices.Backward(es) {
		if e.First <= offset {
			return e.Epoch
		}
	}
	return noEpoch
}

func (es leaderEpochs) last() int32 { return es.at(math.MaxInt64) }

// end is the offset at which the first later epoch starts, if one does.
func (es leaderEpochs) end(epoch int32) int64 {
	if i := slices.IndexFunc(es, func(e leaderEpoch) bool { return e.Epoch > epoch }); i >= 0 {
		return es[i].First
	}
	return math.MaxInt64
}

// after reports whether a mark supersedes another. After a loss it may be the lower one.
func (m mark) after(other mark) bool {
	return cmp.Or(cmp.Compare(m.Epochs.last(), other.Epochs.last()), cmp.Compare(m.Next, other.Next)) > 0
}

// within is the offset up to which a mark still holds, given a later one.
func (m mark) within(later mark) int64 { return min(m.Next, later.Epochs.end(m.Epochs.last())) }

// timeline is a partition's history with an epoch for each of its leader epochs.
type timeline struct {
	history
	leaders leaderEpochs
}

func (p *partition) leaders() leaderEpochs { return p.timeline.Load().leaders }

func (p *partition) setLeaders(leaders leaderEpochs) {
	t := &timeline{p.history, leaders}
	t.Epochs = slices.Clone(t.Epochs)
	for _, e := range leaders {
		t.Epochs = append(t.Epochs, logstore.Position{Epoch: p.epoch(e.Epoch), Offset: p.offset(e.First)})
	}
	p.timeline.Store(t)
}

// epoch is what readers see for a leader epoch.
func (p *partition) epoch(leader int32) uint64 {
	return p.Epochs[len(p.Epochs)-1].Epoch + uint64(leader)
}

// position needs an offset that is judged.
func (p *partition) position(offset int64) logstore.Position {
	return p.timeline.Load().position(offset)
}

// fits reports whether what is judged so far led to a position.
func (p *partition) fits(at logstore.Position) bool {
	end := p.offset(p.end.Load()) // first: the timeline covers an end before that is stored
	return p.timeline.Load().fits(at, end)
}

// rewind forgets what Kafka has lost, and follows the partition from there. Only
// the follower calls it, between fetches.
func (l *Log) rewind(loss *kgo.ErrDataLoss) {
	l.updating.Lock()
	defer l.updating.Unlock()
	for _, p := range l.catalog.Load().partitions {
		if p.topic != loss.Topic || p.number != loss.Partition {
			continue
		}
		cut, end := loss.ResetTo, p.end.Load()
		if loss.ResetToEpoch != noEpoch { // the new leader may have more of that epoch than the old one kept
			cut = min(cut, p.leaders().end(loss.ResetToEpoch))
		}
		if cut = max(cut, p.start.Load()); cut >= end {
			return
		}
		l.metrics.losses.Inc()
		l.cluster.Logger.Error("Kafka has lost acknowledged events and will use their offsets again: positions past the first are stale",
			"topic", p.name, "partition", p.number, "from", p.offset(cut), "until", p.offset(end))
		l.forget(p, cut)
		l.follower.RemoveConsumePartitions(map[string][]int32{p.topic: {p.number}})
		l.startFollowing([]*partition{p})
		l.watchers.Notify(p.name)
	}
}

func (l *Log) forget(p *partition, cut int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.rawBytes.Store(p.rawBytes.Load() / p.end.Load() * cut)
	p.end.Store(cut)
	p.newest.Store(cut)
	p.setLeaders(slices.DeleteFunc(slices.Clone(p.leaders()), func(e leaderEpoch) bool { return e.First >= cut }))
	p.dropped = p.dropped.before(cut)
	p.heldFrom, p.freshFrom = min(p.heldFrom, cut), min(p.freshFrom, cut)
	l.held = &keySet{maps.Clone(l.held.places), l.held.maxClaimedMs}
	for _, keys := range []*keySet{l.fresh, l.held} {
		maps.DeleteFunc(keys.places, func(_ logstore.DupKey, at place) bool { return at.partition == p.serial && at.offset >= cut })
	}
	clear(l.sent)
	l.rewinds.Add(1)
}
