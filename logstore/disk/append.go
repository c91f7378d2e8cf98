package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

const (
	// patience is how long a caller waits for room or for the disk. Trackers
	// give up on a request after five seconds.
	patience = 4 * time.Second
	// maxRoundBytes bounds a round, but for its first entry.
	maxRoundBytes = 4 << 20
	// lineOverheadBytes is above what an entry adds to a record's value.
	lineOverheadBytes = 192
)

var (
	errClosed     = unavailable(errors.New("it is shutting down"))
	errStalled    = unavailable(errors.New("the disk is not answering"))
	errOverloaded = unavailable(errors.New("events arrive faster than the disk takes them"))
)

// intake is the side of the log that appends see, under Log.mu.
type intake struct {
	open *round // takes entries
	// unsynced are the rounds that the committer has taken, oldest first.
	unsynced []*round
	// syncNow overrides a lazy flush policy for everything accepted so far.
	syncNow bool
	// The journal is in use from position tail up to head, where open will go.
	head, tail int64
	// room is closed when waiting for room may be over.
	room chan struct{}

	// newKeys are the duplicate keys since the last checkpoint began, and
	// savingKeys those that it has not yet put into a run. keyMoves counts the
	// times that keys left memory.
	newKeys, savingKeys keySet
	keyMoves            atomic.Int64

	failure, full   error
	stalled, closed bool
}

type keySet struct {
	keys         map[logstore.DupKey]struct{}
	maxClaimedMs int64
}

func newIntake() intake {
	return intake{
		open:       newRound(nil),
		newKeys:    keySet{keys: map[logstore.DupKey]struct{}{}},
		savingKeys: keySet{keys: map[logstore.DupKey]struct{}{}},
	}
}

func (s *keySet) has(key logstore.DupKey) bool {
	_, ok := s.keys[key]
	return ok
}

// add reports whether the key is new.
func (s *keySet) add(key logstore.DupKey, claimedMs, receivedMs int64) bool {
	before := len(s.keys)
	s.keys[key] = struct{}{}
	s.maxClaimedMs = max(s.maxClaimedMs, cmp.Or(claimedMs, receivedMs))
	return len(s.keys) > before
}

func (in *intake) refusal() error {
	switch {
	case in.failure != nil:
		return in.failure
	case in.closed:
		return errClosed
	case in.stalled:
		return errStalled
	}
	return nil
}

func (in *intake) madeRoom() {
	if in.room != nil {
		close(in.room)
		in.room = nil
	}
}

// plan is what Append works out about its records before it takes the lock.
type plan struct {
	partitions []*partition
	probes     []dupkeys.Probe
}

func (l *Log) plan(records []logstore.Record, pl *plan) error {
	topics := l.catalog.Load().topics
	pl.partitions, pl.probes = pl.partitions[:0], pl.probes[:0]
	for i := range records {
		r := &records[i]
		t := topics[r.Topic]
		if t == nil {
			return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, r.Topic)
		}
		if len(r.Value) < len(`{"":0}`) || r.Value[0] != '{' || len(r.Value) > l.maxEntryBytes() {
			return fmt.Errorf("%w record: it must be a JSON object of at most %d bytes", logstore.ErrInvalid, l.maxEntryBytes())
		}
		// A key belongs to one life of a topic, so that a deleted topic can be filled again.
		key := r.DupKey
		if key != (logstore.DupKey{}) {
			le.PutUint32(key[:], le.Uint32(key[:])^t.partitions[0].id)
			key[len(key)-1] |= 0x80
		}
		pl.partitions = append(pl.partitions, t.partitions[logstore.PartitionFor(r.Key, len(t.partitions))])
		pl.probes = append(pl.probes, dupkeys.Probe{Key: key, ClaimedMs: r.ClaimedMs})
	}
	return nil
}

func (l *Log) maxEntryBytes() int { return int(min(logstore.MaxRecordBytes, l.journal.Bytes/4)) }

// Append implements logstore.Writer.
func (l *Log) Append(ctx context.Context, records []logstore.Record) error {
	pl, ok := l.plans.Get().(*plan)
	if !ok {
		pl = &plan{}
	}
	var done *signal
	err := l.plan(records, pl)
	if err == nil {
		done, err = l.accept(ctx, records, pl)
	}
	l.plans.Put(pl)
	if err != nil {
		return err
	}
	return done.wait()
}

// accept gives the records their offsets and adds them to the open round.
func (l *Log) accept(ctx context.Context, records []logstore.Record, pl *plan) (*signal, error) {
	// The disk is asked outside the lock, and again should keys move there meanwhile.
	moves := l.keyMoves.Load()
	l.keys.Find(pl.probes, l.clock.now)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(l.refusal(), l.full); err != nil {
		return nil, err
	}
	for i := range records {
		r, p, probe := &records[i], pl.partitions[i], &pl.probes[i]
		if err := l.waitForRoom(ctx, len(r.Value)+lineOverheadBytes); err != nil {
			return nil, err
		}
		if now := l.keyMoves.Load(); now != moves {
			moves = now
			l.keys.Find(pl.probes[i:], l.clock.now)
		}
		if r.Duplicate = l.seen(probe, r.ReceivedMs); !r.Duplicate {
			l.open.addEvent(p, r, probe.Key)
		}
	}
	// A duplicate's original may be in any round that is not yet synced, so it
	// too waits for the newest.
	return l.await(l.opts.FlushInterval == 0), nil
}

// seen reports whether a key is known, and else remembers it.
func (l *Log) seen(probe *dupkeys.Probe, receivedMs int64) bool {
	if probe.Key == (logstore.DupKey{}) {
		return false
	}
	return probe.Found || l.savingKeys.has(probe.Key) || !l.newKeys.add(probe.Key, probe.ClaimedMs, receivedMs)
}

// await returns the signal that all accepted so far is synced, or only written.
// It is nil where that already holds.
func (l *Log) await(synced bool) *signal {
	r := l.open
	switch {
	case !r.empty():
		if r.callers++; r.callers == 1 {
			l.wakeCommitter.signal()
		}
	case len(l.unsynced) > 0:
		r = l.unsynced[len(l.unsynced)-1]
	default:
		return nil
	}
	if !synced {
		return r.written.subscribe()
	}
	if l.opts.FlushInterval > 0 {
		l.syncNow = true
		l.wakeCommitter.signal()
	}
	return r.synced.subscribe()
}

func (l *Log) hasRoom(entryBytes int) bool {
	roundBytes := int64(len(l.open.buf) + entryBytes)
	// Beside the round: its padding, a marker, and the ends of partitions in both.
	reserve := int64(3*sectorBytes + 2*endEntryBytes*len(l.catalog.Load().partitions))
	return (l.open.empty() || roundBytes <= maxRoundBytes) &&
		l.head+roundBytes+reserve <= l.tail+l.journal.Bytes &&
		l.pages.inUse.Load() <= l.opts.OpenBytes+l.opts.OpenBytes/2
}

// waitForRoom may let go of mu meanwhile.
func (l *Log) waitForRoom(ctx context.Context, entryBytes int) error {
	if l.hasRoom(entryBytes) {
		return nil
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for !l.hasRoom(entryBytes) {
		if l.room == nil {
			l.room = make(chan struct{})
		}
		room := l.room
		l.wakeCommitter.signal()
		l.mu.Unlock()
		var err error
		select {
		case <-room:
		case <-timeout.C:
			err = errOverloaded
		case <-ctx.Done():
			err = ctx.Err()
		}
		l.mu.Lock()
		if err = cmp.Or(l.refusal(), err); err != nil {
			l.wakeCommitter.signal()
			return err
		}
	}
	return nil
}

// Put implements logstore.State. It goes on below the free-space floor, so
// that readers can keep acknowledging.
func (l *Log) Put(ctx context.Context, changes map[string][]byte) error {
	var entries []byte
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		entries = appendChange(entries, key, changes[key])
	}
	if len(entries) > l.maxEntryBytes() {
		return fmt.Errorf("%w state: %d bytes in one change, where %d fit", logstore.ErrInvalid, len(entries), l.maxEntryBytes())
	}
	var done *signal
	l.mu.Lock()
	err := l.refusal()
	if err == nil {
		err = l.waitForRoom(ctx, len(entries))
	}
	if err == nil {
		l.open.buf = append(l.open.buf, entries...)
		done = l.await(true)
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return done.wait()
}

// List implements logstore.State.
func (l *Log) List(_ context.Context, prefix string) (map[string][]byte, error) {
	l.view.RLock()
	defer l.view.RUnlock()
	found := map[string][]byte{}
	for key, value := range l.state {
		if strings.HasPrefix(key, prefix) {
			found[key] = slices.Clone(value)
		}
	}
	return found, nil
}
