package consumer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"footfall/event"
	"footfall/logstore"
)

// A group is stored as JSON: its header under group/NAME, and each slot under
// group-slot/ID/TOPIC/PARTITION. The header alone says that a group exists, and
// the id is never reused, so slots that a deletion left behind are inert.
const (
	headerPrefix = "group/"
	slotPrefix   = "group-slot/"
	stateVersion = 1
	// keysPerPut keeps a Put under logstore.MaxRecordBytes.
	keysPerPut = 500
)

// GroupLog is what groups need of a log.
type GroupLog interface {
	logstore.Reader
	logstore.State
}

// Groups is the GroupService of the gateway that owns the groups. It runs no
// goroutine of its own, so there is nothing to close: end the polls' contexts.
type Groups struct {
	log      GroupLog
	creating gate

	mu     sync.RWMutex
	byName map[string]*group
}

var _ GroupService = (*Groups)(nil)

// header is what a group stores beside its slots.
type header struct {
	Version   int       `json:"version"`
	ID        uint64    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// The topics that the group has asked for. A partition of theirs that has no
	// slot is at offset zero.
	AllActivity bool     `json:"all_activity,omitempty"`
	Topics      []string `json:"topics,omitempty"` // sorted
}

func (h header) reads(topic string) bool {
	_, named := slices.BinarySearch(h.Topics, topic)
	return named || h.AllActivity && event.IsActivity(topic)
}

func (h header) covers(topics []string) bool {
	if len(topics) == 0 {
		return h.AllActivity
	}
	return !slices.ContainsFunc(topics, func(topic string) bool { return !h.reads(topic) })
}

type group struct {
	log  GroupLog
	name string
	id   uint64

	// managing is held to change the header or to lock several slots. A poll of
	// topics that the group already reads never takes it.
	managing gate
	deleted  chan struct{}
	freed    logstore.Watchers // by topic: a slot was unlocked
	granted  logstore.Watchers // by worker name: that worker was given a lease

	mu     sync.Mutex // never held across I/O
	header header
	unsure bool // a Put of the header failed, so the stored one may differ
	slots  map[partitionID]*slot
	queues map[string]*queue
	turns  uint64
}

func newGroup(log GroupLog, name string, h header) *group {
	return &group{
		log: log, name: name, id: h.ID, header: h, managing: newGate(), deleted: make(chan struct{}),
		slots: map[partitionID]*slot{}, queues: map[string]*queue{},
	}
}

// OpenGroups loads the groups of a log. Only one Groups may use them at a time.
func OpenGroups(ctx context.Context, log GroupLog) (*Groups, error) {
	gs := &Groups{log: log, creating: newGate(), byName: map[string]*group{}}
	headers, err := log.List(ctx, headerPrefix)
	if err != nil {
		return nil, err
	}
	byID := map[string]*group{}
	for key, value := range headers {
		var h header
		if err := DecodeState(key, value, stateVersion, &h); err != nil {
			return nil, err
		}
		g := newGroup(log, strings.TrimPrefix(key, headerPrefix), h)
		gs.byName[g.name], byID[strconv.FormatUint(h.ID, 16)] = g, g
	}
	slots, err := log.List(ctx, slotPrefix)
	if err != nil {
		return nil, err
	}
	for key, value := range slots {
		id, place, _ := strings.Cut(strings.TrimPrefix(key, slotPrefix), "/")
		if g := byID[id]; g != nil {
			if err := g.loadSlot(key, place, value); err != nil {
				return nil, err
			}
		}
	}
	return gs, nil
}

func (g *group) loadSlot(key, place string, value []byte) error {
	topic, number, _ := strings.Cut(place, "/")
	partition, err := strconv.Atoi(number)
	if err != nil {
		return fmt.Errorf("read the stored %s: %w", key, err)
	}
	s := g.slot(partitionID{topic, partition})
	if err := DecodeState(key, value, stateVersion, &s.state); err != nil {
		return err
	}
	if lease := s.state.Lease; lease != nil {
		// Back onto the monotonic clock; a wall clock set back prolongs nothing.
		lease.Expires = time.Now().Add(min(time.Until(lease.Expires), lease.Duration))
	}
	return nil
}

// DecodeState decodes a JSON value of logstore.State, and refuses one whose
// "version" is above newest.
func DecodeState(key string, value []byte, newest int, into any) error {
	var stored struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(value, &stored) == nil && stored.Version > newest {
		return fmt.Errorf("the stored %s has version %d and this Footfall knows %d: upgrade it", key, stored.Version, newest)
	}
	if err := json.Unmarshal(value, into); err != nil {
		return fmt.Errorf("read the stored %s: %w", key, err)
	}
	return nil
}

func (gs *Groups) find(name string) (*group, error) {
	gs.mu.RLock()
	g := gs.byName[name]
	gs.mu.RUnlock()
	if g != nil {
		return g, nil
	}
	if err := ValidateGroupName(name); err != nil {
		return nil, err
	}
	return nil, UnknownGroup(name)
}

// UnknownGroup is ErrUnknownGroup with its remedy.
func UnknownGroup(name string) error {
	return fmt.Errorf("%w %q; a first poll, with no ack, creates it", ErrUnknownGroup, name)
}

func (gs *Groups) create(ctx context.Context, request PollRequest) (*group, error) {
	if err := gs.creating.lock(ctx); err != nil {
		return nil, err
	}
	defer gs.creating.unlock()
	gs.mu.RLock()
	g, count := gs.byName[request.Group], len(gs.byName)
	gs.mu.RUnlock()
	if g != nil {
		return g, nil
	}
	if count >= MaxGroups {
		return nil, fmt.Errorf("%w: there are %d; delete one that is no longer used", ErrTooManyGroups, count)
	}
	id := rand.Uint64() //nolint:gosec // not a secret
	g = newGroup(gs.log, request.Group, header{Version: stateVersion, ID: id, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)})
	if err := g.subscribe(ctx, request.Topics, request.Start); err != nil {
		return nil, err
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	gs.byName[g.name] = g
	return g, nil
}

// subscribe makes the group read topics. Where it starts in them is fixed now,
// so that it is told if retention gets there first.
func (g *group) subscribe(ctx context.Context, topics []string, start Start) error {
	if h, sure := g.currentHeader(); sure && h.covers(topics) {
		return nil
	}
	if err := g.manage(ctx); err != nil {
		return err
	}
	defer g.managing.unlock()
	old, sure := g.currentHeader()
	if sure && old.covers(topics) {
		return nil
	}
	wider := old
	wider.AllActivity = old.AllActivity || len(topics) == 0
	wider.Topics = sortedSet(slices.Concat(old.Topics, topics))
	if err := validateTopics(wider.Topics); err != nil {
		return err
	}
	described, err := selectTopics(ctx, g.log, topics)
	if err != nil {
		return err
	}
	targets, err := start.targets(ctx, g.log, slices.DeleteFunc(described, func(t logstore.Topic) bool { return old.reads(t.Name) }))
	if err != nil {
		return err
	}
	if err := g.move(ctx, targets); err != nil {
		return err
	}
	return g.storeHeader(ctx, &wider)
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// selectTopics describes the topics of a poll.
func selectTopics(ctx context.Context, reader logstore.Reader, names []string) ([]logstore.Topic, error) {
	topics, err := describeTopics(ctx, reader, names)
	if len(names) == 0 {
		topics = slices.DeleteFunc(topics, func(t logstore.Topic) bool { return !event.IsActivity(t.Name) })
	}
	return topics, err
}

func (g *group) currentHeader() (h header, sure bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.header, !g.unsure
}

// storeHeader replaces the header, or with nil deletes it.
func (g *group) storeHeader(ctx context.Context, h *header) (err error) {
	var value []byte
	if h != nil {
		if value, err = json.Marshal(h); err != nil {
			return err
		}
	}
	err = g.log.Put(ctx, map[string][]byte{headerPrefix + g.name: value})
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unsure = err != nil; err == nil && h != nil {
		g.header = *h
	}
	return err
}

// manage locks g.managing, unless the group is deleted.
func (g *group) manage(ctx context.Context) error {
	if err := g.managing.lock(ctx); err != nil {
		return err
	}
	err := g.alive()
	if err != nil {
		g.managing.unlock()
	}
	return err
}

func (g *group) alive() error {
	select {
	case <-g.deleted:
		return UnknownGroup(g.name)
	default:
		return nil
	}
}

// slot returns a partition's slot, which it adds if need be. g.mu must be held.
func (g *group) slot(id partitionID) *slot {
	s := g.slots[id]
	if s == nil {
		s = &slot{partitionID: id, held: newGate()}
		g.slots[id] = s
	}
	return s
}

func (g *group) slotKey(s *slot) string {
	return slotPrefix + strconv.FormatUint(g.id, 16) + "/" + s.topic + "/" + strconv.Itoa(s.partition)
}

func (g *group) unlock(s *slot) {
	s.held.unlock()
	g.freed.Notify(s.topic)
}

// commit stores new states of locked slots in one Put. After an error the old
// states stand. The new ones may still show after a restart, which is harmless:
// each is an ack or a move that was asked for, or a lease that will expire.
func (g *group) commit(ctx context.Context, states map[*slot]slotState) error {
	err := g.store(ctx, states)
	if err == nil {
		g.apply(states)
	}
	return err
}

func (g *group) store(ctx context.Context, states map[*slot]slotState) (err error) {
	if err := g.alive(); err != nil || len(states) == 0 {
		return err
	}
	changes := make(map[string][]byte, len(states))
	for s, state := range states {
		state.Version = stateVersion
		if changes[g.slotKey(s)], err = json.Marshal(state); err != nil {
			return err
		}
	}
	return g.log.Put(ctx, changes)
}

// apply makes states that are durable the slots' own.
func (g *group) apply(states map[*slot]slotState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s, state := range states {
		s.state, s.problem, s.dryAt = state, nil, nil
	}
}

// move sets positions. g.managing must be held: two callers that each wait for
// several slots could deadlock, whereas a poll never waits while it holds one.
func (g *group) move(ctx context.Context, targets map[partitionID]logstore.Position) error {
	for ids := range slices.Chunk(slices.Collect(maps.Keys(targets)), keysPerPut) {
		if err := g.moveSome(ctx, ids, targets); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) moveSome(ctx context.Context, ids []partitionID, targets map[partitionID]logstore.Position) error {
	states := make(map[*slot]slotState, len(ids))
	for _, id := range ids {
		g.mu.Lock()
		s := g.slot(id)
		g.mu.Unlock()
		if err := s.held.lock(ctx); err != nil {
			return err
		}
		defer g.unlock(s)
		states[s] = s.state.movedTo(targets[id])
	}
	return g.commit(ctx, states)
}
