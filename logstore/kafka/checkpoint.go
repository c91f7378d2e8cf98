package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

// A checkpoint stores what the follower has learnt, so that no gateway has to
// judge it again: the keys in the keys topic, then the offsets of duplicates in
// State, then the mark that vouches for both, and last the local copy. Verdicts
// are the same everywhere, so any gateway may store them, and each leaves out
// what another already has.
type checkpoint struct {
	keys    *keySet
	marks   map[*partition]mark
	dropped map[*partition]ranges
}

// mark says how far a partition is judged.
type mark struct {
	Next     int64        `json:"next"`
	RawBytes int64        `json:"raw_bytes"`
	Epochs   leaderEpochs `json:"leader_epochs,omitempty"`
}

const (
	checkpointEvery = 30 * time.Second
	// A record of the keys topic starts with the mark's Next and the latest time claimed.
	keysHeadBytes  = 16
	keysPerRecord  = 1 << 16
	rangesPerValue = 1 << 14
)

func (l *Log) keepCheckpoints() {
	for tick := time.Tick(checkpointEvery); ; {
		select {
		case <-tick:
		case <-l.checkpointNow:
		case <-l.life.Done():
			return
		}
		for !l.checkpointOrWarn(l.life) {
			if !pause(l.life, time.Second) {
				return
			}
		}
		if err := l.keys.compact(l.life); err != nil && l.life.Err() == nil {
			l.cluster.Logger.Warn("cannot merge the files of duplicate keys", "error", err)
		}
	}
}

// checkpointOrWarn finishes the last checkpoint if that failed, and else makes a new one.
func (l *Log) checkpointOrWarn(ctx context.Context) bool {
	if l.keys.unsaved == nil {
		l.keys.unsaved = l.cut()
	}
	err := l.publish(ctx, l.keys.unsaved)
	if err == nil {
		err = l.keys.saveCheckpoint(l.keys.unsaved, l.behindOthers(ctx, l.keys.unsaved))
	}
	if err != nil {
		if ctx.Err() == nil {
			l.cluster.Logger.Warn("cannot store the duplicate keys", "error", err)
		}
		return false
	}
	l.keys.unsaved = nil
	return true
}

// cut sets the fresh keys aside, and forgets those that the last checkpoint stored.
func (l *Log) cut() *checkpoint {
	defer l.progress.notify() // the follower may be waiting for room
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &checkpoint{keys: l.fresh, marks: map[*partition]mark{}, dropped: map[*partition]ranges{}}
	l.held, l.fresh = l.fresh, &keySet{places: make(map[logstore.DupKey]place, len(l.fresh.places))}
	maps.DeleteFunc(l.sent, func(_ logstore.DupKey, o *outcome) bool { return o.pending.Load() == 0 })
	select {
	case <-l.checkpointNow:
	default:
	}
	for _, p := range l.catalog.Load().partitions {
		p.heldFrom, p.freshFrom = p.freshFrom, p.end.Load()
		c.marks[p], c.dropped[p] = mark{p.freshFrom, p.rawBytes.Load(), p.leaders()}, p.dropped.within(p.heldFrom, p.freshFrom)
		p.dropped = p.dropped.from(p.start.Load())
	}
	return c
}

// sharedMark is zero where State has none, or a damaged one, which only costs work.
func (s *state) sharedMark(p *partition) mark {
	m, _ := decode[mark](p.id, s.get(judgedPrefix+p.id))
	return m
}

// behindOthers reports whether the keys topic may have keys that a checkpoint
// lacks. A gateway that is cut off hears of none, so Kafka must answer.
func (l *Log) behindOthers(ctx context.Context, c *checkpoint) bool {
	if l.state.sync(ctx) != nil {
		return true
	}
	for _, p := range l.catalog.Load().partitions {
		if l.state.sharedMark(p).after(c.marks[p]) {
			return true
		}
	}
	return false
}

func (l *Log) publish(ctx context.Context, c *checkpoint) error {
	type news struct {
		*partition
		from int64
		keys []byte
	}
	bySerial, verdicts, marks := map[uint32]*news{}, l.obsolete(), map[string][]byte{}
	for p, m := range c.marks {
		if shared := l.state.sharedMark(p); m.after(shared) {
			from := shared.within(m)
			bySerial[p.serial], marks[judgedPrefix+p.id] = &news{partition: p, from: from}, encode(m)
			for rs := range slices.Chunk(c.dropped[p].from(from), rangesPerValue) {
				verdicts[droppedKey(p.id, offsetRange{rs[0].first, rs[len(rs)-1].next}, m.Epochs.last())] = rs.pack()
			}
		}
	}
	for key, at := range c.keys.places {
		if n := bySerial[at.partition]; n != nil && at.offset >= n.from {
			n.keys = append(n.keys, key[:]...)
		}
	}
	var records []kgo.Record
	for _, n := range bySerial {
		for rest := n.keys; len(rest) > 0; {
			size := min(len(rest), keysPerRecord*len(logstore.DupKey{}))
			head := binary.BigEndian.AppendUint64(nil, uint64(c.marks[n.partition].Next))
			head = binary.BigEndian.AppendUint64(head, uint64(c.keys.maxClaimedMs))
			records, rest = append(records, kgo.Record{Key: []byte(n.id), Value: append(head, rest[:size]...)}), rest[size:]
		}
	}
	if err := l.cluster.writeKeys(ctx, l.keys.address, records); err != nil {
		return err
	}
	if err := l.state.writer.putAll(ctx, verdicts); err != nil {
		return err
	}
	return l.state.writer.putAll(ctx, marks)
}

func (c *cluster) writeKeys(ctx context.Context, a address, records []kgo.Record) error {
	for len(records) > 0 {
		count := 0
		for size := 0; count < len(records) && size < logstore.MaxRecordBytes; count++ {
			size += len(records[count].Value)
		}
		// Without a producer id: keys that are stored twice do no harm.
		if _, err := c.write(ctx, a, &producer{id: -1, epoch: -1, sequence: -1}, records[:count]); err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}

// droppedKey names the checkpoint's last leader epoch, which tells verdicts on lost records.
func droppedKey(id string, r offsetRange, epoch int32) string {
	return fmt.Sprintf("%s%s %d %d %d", droppedPrefix, id, r.first, r.next, epoch)
}

func parseDroppedKey(key string) (id string, r offsetRange, epoch int32, err error) {
	_, err = fmt.Sscanf(key, droppedPrefix+"%s %d %d %d", &id, &r.first, &r.next, &epoch)
	return id, r, epoch, err
}

// obsolete returns deletions for what State has on deleted topics and expired offsets.
func (l *Log) obsolete() map[string][]byte {
	// In this order: a topic is in State before any verdict on it.
	marks, dropped, grown := l.state.list(judgedPrefix), l.state.list(droppedPrefix), l.state.list(grownPrefix)
	l.updateCatalog()
	live, deletions := map[string]*partition{}, map[string][]byte{}
	for _, p := range l.catalog.Load().partitions {
		live[p.id] = p
		delete(grown, grownKey(p.address.id, int(p.number)+1))
	}
	for key := range grown {
		deletions[key] = nil
	}
	for key := range marks {
		if live[strings.TrimPrefix(key, judgedPrefix)] == nil {
			deletions[key] = nil
		}
	}
	for key := range dropped {
		if id, r, _, _ := parseDroppedKey(key); live[id] == nil || r.next <= live[id].start.Load() {
			deletions[key] = nil
		}
	}
	return deletions
}
