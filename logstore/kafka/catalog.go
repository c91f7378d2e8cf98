package kafka

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// topicMeta is a topic as the state topic holds it. It, and not Kafka's own
// metadata, says which topics and partitions exist, so all gateways agree.
type topicMeta struct {
	ID     uuid.UUID            `json:"id"` // Kafka's
	Config logstore.TopicConfig `json:"config"`
	// KeyScope ties duplicate keys to one life of the topic.
	KeyScope uint32 `json:"key_scope"`
	// Imported has the partitions that came from a built-in log.
	Imported []history `json:"imported,omitempty"`
}

func newTopicMeta(id uuid.UUID, config logstore.TopicConfig) topicMeta {
	return topicMeta{ID: id, Config: config, KeyScope: binary.BigEndian.Uint32(id[:])}
}

// history maps a partition's offsets in Kafka to the positions that readers see.
type history struct {
	// Epochs holds each epoch with the offset of its first event.
	Epochs []logstore.Position `json:"epochs"`
	// Shifts has an entry for the start and for each gap, in order.
	Shifts []shift `json:"shifts"`
	// Start is the offset before which retention had deleted the events.
	Start int64 `json:"start,omitempty"`
}

// shift says that from Kafka's offset on, readers count from Offset.
type shift struct {
	Kafka  int64 `json:"kafka"`
	Offset int64 `json:"offset"`
}

func (m topicMeta) history(number int) history {
	h := history{Shifts: []shift{{}}}
	if number < len(m.Imported) {
		h = m.Imported[number]
	}
	if len(h.Epochs) == 0 { // never zero, and small enough for a JSON number
		h.Epochs = []logstore.Position{{Epoch: binary.BigEndian.Uint64(m.ID[8:])>>16 | 1}}
	}
	return h
}

// offset is the offset that readers see for one of Kafka's.
func (h history) offset(kafka int64) int64 {
	i := len(h.Shifts) - 1
	for i > 0 && h.Shifts[i].Kafka > kafka {
		i--
	}
	return h.Shifts[i].Offset + kafka - h.Shifts[i].Kafka
}

// kafka is Kafka's offset of the first event at or after a reader's offset.
func (h history) kafka(offset int64) int64 {
	kafka := int64(0)
	for _, s := range h.Shifts {
		if offset < s.Offset {
			return min(kafka, s.Kafka)
		}
		kafka = s.Kafka + offset - s.Offset
	}
	return kafka
}

// position gives an offset the epoch in which the event before it was written.
func (h history) position(offset int64) logstore.Position {
	i := len(h.Epochs) - 1
	for i > 0 && h.Epochs[i].Offset >= offset {
		i--
	}
	return logstore.Position{Epoch: h.Epochs[i].Epoch, Offset: offset}
}

// fits reports whether the history up to end led to a position.
func (h history) fits(at logstore.Position, end int64) bool {
	for _, e := range slices.Backward(h.Epochs) {
		if at.Epoch == 0 || at.Epoch == e.Epoch {
			return at.Offset >= 0 && at.Offset <= end
		}
		end = min(end, e.Offset)
	}
	return false
}

// catalog is immutable, so that appends and reads find a partition without a lock.
type catalog struct {
	topics     map[string]*topic
	partitions []*partition // by topic, then number
}

type topic struct {
	topicMeta
	name       string
	partitions []*partition
	// grown is when this gateway saw partitions added, if it did.
	grown time.Time
}

// partition counts in Kafka's offsets.
type partition struct {
	history
	address
	id           string // names it in State and in the keys topic
	serial       uint32 // names it in memory
	name, prefix string // of its topic here, and of its lines

	// Readers see the offsets from start up to end. All before end are judged,
	// and it moves under Log.mu.
	start, end  atomic.Int64
	timeline    atomic.Pointer[timeline] // up to end at least
	newest      atomic.Int64             // Kafka's end when last heard of
	storedBytes atomic.Int64
	rawBytes    atomic.Int64 // of all records before end

	// Under Log.mu. The keys in memory cover the offsets from heldFrom on, and the
	// fresh ones those from freshFrom on.
	dropped             ranges
	heldFrom, freshFrom int64
}

// maxLag is how many records the follower may trail a partition that takes
// appends. Otherwise readers could trail without bound, and judging would slow
// down as stamps reach back past the keys in memory.
const maxLag = 100_000

func (p *partition) lag() int64   { return max(0, p.newest.Load()-p.end.Load()) }
func (p *partition) behind() bool { return p.lag() > maxLag }

// earliest is the position before which retention has deleted the events.
func (p *partition) earliest() logstore.Position {
	if start := p.start.Load(); start > 0 {
		return p.position(max(p.Start, p.offset(start-1)+1))
	}
	return p.position(p.Start)
}

func partitionID(topic uuid.UUID, number int) string { return fmt.Sprintf("%s/%d", topic, number) }

// grownKey records that a topic has reached a number of partitions. Of two
// changes that race, the later replaces the topic's value and may name fewer,
// which would hide the events of the others. These keys only add up.
func grownKey(topic uuid.UUID, partitions int) string {
	return grownPrefix + partitionID(topic, partitions)
}

// readCatalog builds the catalog that State describes, keeping the partitions of the old one.
func (l *Log) readCatalog(old *catalog) (*catalog, error) {
	next := &catalog{topics: map[string]*topic{}}
	stored, grown := l.state.list(topicPrefix), map[string]int{}
	for key := range l.state.list(grownPrefix) {
		id, count, _ := strings.Cut(strings.TrimPrefix(key, grownPrefix), "/")
		partitions, _ := strconv.Atoi(count)
		grown[id] = max(grown[id], partitions)
	}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		meta, err := decode[topicMeta](key, stored[key])
		meta.Config.Partitions = max(meta.Config.Partitions, grown[meta.ID.String()])
		if err = cmp.Or(err, meta.Config.Validate()); err != nil {
			return nil, err
		}
		t := &topic{topicMeta: meta, name: strings.TrimPrefix(key, topicPrefix)}
		if before := old.topics[t.name]; before != nil && before.ID == t.ID {
			if t.partitions, t.grown = slices.Clone(before.partitions), before.grown; t.Config.Partitions > len(t.partitions) {
				t.grown = time.Now()
			}
		}
		for n := len(t.partitions); n < max(meta.Config.Partitions, 1); n++ {
			p := &partition{
				history: meta.history(n), address: address{l.cluster.Prefix + t.name, t.ID, int32(n)},
				id: partitionID(t.ID, n), serial: l.serials.Add(1), name: t.name, prefix: logstore.LinePrefix(t.name, n),
			}
			p.setLeaders(nil)
			t.partitions = append(t.partitions, p)
		}
		t.Config.Partitions = len(t.partitions)
		next.topics[t.name], next.partitions = t, append(next.partitions, t.partitions...)
	}
	return next, nil
}

// updateCatalog puts State's topics into effect. The catalog stays the same one
// while they do: others take a new one for a reason to distrust what they found.
func (l *Log) updateCatalog() {
	l.updating.Lock()
	defer l.updating.Unlock()
	old := l.catalog.Load()
	next, err := l.readCatalog(old)
	if err != nil {
		l.cluster.Logger.Error("cannot follow a change of topics", "error", err)
		return
	}
	if maps.EqualFunc(old.topics, next.topics, func(a, b *topic) bool { return a.ID == b.ID && a.Config == b.Config }) {
		return
	}
	var changed []string
	for name, t := range old.topics {
		if now := next.topics[name]; now == nil || now.ID != t.ID {
			changed = append(changed, name)
			l.follower.PurgeTopicsFromClient(l.cluster.Prefix + name)
			l.producer.PurgeTopicsFromClient(l.cluster.Prefix + name)
		}
	}
	l.catalog.Store(next)
	for name, t := range next.topics {
		if before := old.topics[name]; before == nil || before.ID != t.ID {
			changed = append(changed, name)
			l.startFollowing(t.partitions)
		} else if before.Config != t.Config {
			changed = append(changed, name)
			l.startFollowing(t.partitions[len(before.partitions):])
		}
	}
	l.watchers.Notify(changed...)
}

// startFollowing names the leader epoch, so that the client asks Kafka whether it
// still has all that was judged.
func (l *Log) startFollowing(partitions []*partition) {
	offsets := map[string]map[int32]kgo.Offset{}
	for _, p := range partitions {
		if offsets[p.topic] == nil {
			offsets[p.topic] = map[int32]kgo.Offset{}
		}
		offsets[p.topic][p.number] = kgo.NewOffset().At(p.end.Load()).WithEpoch(p.leaders().last())
	}
	l.follower.AddConsumePartitions(offsets)
}

func addresses(partitions []*partition) []address {
	all := make([]address, len(partitions))
	for i, p := range partitions {
		all[i] = p.address
	}
	return all
}
