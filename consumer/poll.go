package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"footfall/logstore"
)

// Poll implements GroupService.
func (gs *Groups) Poll(ctx context.Context, request PollRequest) (*Lease, error) {
	if err := request.validate(); err != nil {
		return nil, err
	}
	request.Topics = sortedSet(request.Topics)
	request.Limit, request.Lease = boundLimit(request.Limit), cmp.Or(request.Lease, DefaultLease)
	g, err := gs.find(request.Group)
	if errors.Is(err, ErrUnknownGroup) && request.Ack == "" {
		g, err = gs.create(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	p := &poll{group: g, PollRequest: request, deadline: time.Now().Add(request.Wait), changes: map[*slot]slotState{}}
	return p.run(ctx)
}

// poll is one call of Poll.
type poll struct {
	*group
	PollRequest
	deadline time.Time
	// changes holds every slot that the poll has locked and will store.
	changes map[*slot]slotState
	stored  bool // the changes are durable as they stand
}

// claim is a locked slot that seems to have a range to give.
type claim struct {
	*slot
	logstore.Partition
}

func (p *poll) run(ctx context.Context) (*Lease, error) {
	if err := p.begin(ctx); err != nil {
		return nil, err
	}
	for {
		c, _, err := p.pick(ctx)
		if c == nil {
			// An ack must not wait with the poll.
			if err := cmp.Or(p.flush(ctx), err); err != nil {
				return nil, err
			}
			if c, err = p.await(ctx); c == nil {
				return nil, err
			}
		}
		lease, readErr := p.fill(ctx, c)
		if lease == nil && p.DropBuffer != nil {
			p.DropBuffer()
		}
		if err := cmp.Or(p.flush(ctx), readErr); err != nil {
			return nil, err
		}
		if lease != nil {
			if p.Worker != "" {
				p.granted.Notify(p.Worker)
			}
			return lease, nil
		}
	}
}

// begin stages the ack and subscribes. A refused ack changes nothing.
func (p *poll) begin(ctx context.Context) error {
	if p.Ack != "" {
		s, err := p.redeem(ctx, p.Ack)
		if err != nil {
			return err
		}
		if s != nil {
			p.changes[s] = s.state.acked()
		}
	}
	if h, sure := p.currentHeader(); sure && h.covers(p.Topics) {
		return nil
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	return p.subscribe(ctx, p.Topics, p.Start)
}

// flush stores the staged changes in one Put and unlocks their slots.
func (p *poll) flush(ctx context.Context) (err error) {
	if p.stored {
		p.apply(p.changes)
	} else {
		err = p.commit(ctx, p.changes)
	}
	p.stored = false
	for s := range p.changes {
		p.unlock(s)
	}
	clear(p.changes)
	return err
}

// stateOf returns a slot's state with what the poll has staged.
func (p *poll) stateOf(s *slot) (state slotState, staged bool) {
	if state, staged = p.changes[s]; staged {
		return state, true
	}
	return s.state, false
}

// pick claims the worker's own lease, else the free partition with events whose
// last turn is longest ago. Failing that it says when the next lease expires.
func (p *poll) pick(ctx context.Context) (best *claim, expiry time.Time, err error) {
	topics, err := selectTopics(ctx, p.log, p.Topics)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, expiry, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if best, expiry = p.choose(topics); best == nil {
			return nil, expiry, nil
		}
		// Receipts lock slots without mu, so this can lose a race.
		if _, staged := p.changes[best.slot]; staged || best.held.tryLock() {
			p.turns++
			best.turn = p.turns
			return best, expiry, nil
		}
	}
}

func (p *poll) choose(topics []logstore.Topic) (best *claim, expiry time.Time) {
	now := time.Now()
	for _, topic := range topics {
		for i, partition := range topic.Partitions {
			s := p.slot(partitionID{topic.Name, i})
			state, staged := p.stateOf(s)
			own := state.heldBy(p.Worker)
			switch {
			case len(s.held) > 0 && !staged, s.dryAt != nil && *s.dryAt == partition.End:
			case own && s.problem == nil:
				return &claim{s, partition}, expiry
			case state.Lease != nil && !own && state.Lease.Expires.After(now):
				if expiry.IsZero() || state.Lease.Expires.Before(expiry) {
					expiry = state.Lease.Expires
				}
			case state.Lease == nil && atEnd(state.At, partition.End):
			case best == nil || s.turn < best.turn:
				best = &claim{s, partition}
			}
		}
	}
	return best, expiry
}

// fill reads a claim's range and stages its lease. It returns no lease if there
// were no events after all. It leaves the slot either staged or unlocked.
func (p *poll) fill(ctx context.Context, c *claim) (*Lease, error) {
	state, _ := p.stateOf(c.slot)
	span := logstore.Span{Topic: c.topic, Partition: c.partition, From: state.At, Limit: p.Limit}
	if state.Lease != nil {
		span.Limit, span.Until = 0, state.Lease.Next.Offset
	}
	chunk, ahead, err := p.readAndStore(ctx, c.slot, span)
	switch {
	case err == nil && chunk.Count > 0:
		if p.stored = ahead != nil; p.stored {
			state = *ahead
		} else {
			state = state.leased(chunk.Next, p.Worker, p.Lease)
		}
		p.changes[c.slot] = state
		r := receipt{p.name, p.id, c.partitionID, chunk.Next.Offset, state.Grants, state.Lease.Nonce}
		return &Lease{
			Receipt: r.String(), Range: state.leasedRange(c.partitionID), ExpiresAt: state.Lease.Expires.UTC(),
			Deliveries: state.Lease.Deliveries, Count: chunk.Count, Lines: chunk.Lines,
		}, nil
	case err == nil && chunk.Next.Offset > state.At.Offset: // offsets without events
		state.At, state.Lease = chunk.Next, nil
		p.changes[c.slot] = state
		return nil, nil //nolint:nilnil // see above
	case err == nil && state.Lease != nil:
		err = fmt.Errorf("%w: %s/%d does not serve the leased offset %d", logstore.ErrUnavailable, c.topic, c.partition, state.At.Offset)
	}
	return nil, p.giveUp(c, span, err)
}

// giveUp lets go of a claim that yielded nothing, and notes why.
func (p *poll) giveUp(c *claim, span logstore.Span, err error) error {
	p.mu.Lock()
	if gap := p.gap(err, span, c.Start); gap != nil {
		c.problem, err = gap, gap
	} else if err == nil || isGone(err) {
		c.dryAt, err = &c.End, nil
	}
	p.mu.Unlock()
	if _, staged := p.changes[c.slot]; !staged {
		p.unlock(c.slot)
	}
	return err
}

// batchEnder is a log that can tell where a Read will end before it decodes.
type batchEnder interface {
	BatchEnd(ctx context.Context, span logstore.Span) (next logstore.Position, known bool)
}

// readAndStore reads a span. In a backlog, where its end is known beforehand, it
// meanwhile stores the staged changes and the lease, and returns the slot's state
// as stored. If the read turns out otherwise, that is like a commit that failed.
func (p *poll) readAndStore(ctx context.Context, s *slot, span logstore.Span) (chunk logstore.Chunk, stored *slotState, err error) {
	var buf []byte
	if p.Buffer != nil {
		buf = p.Buffer() // this may wait, so it comes before the lease begins
	}
	state, _ := p.stateOf(s)
	next, known := logstore.Position{}, false
	if log, ok := p.log.(batchEnder); ok && state.Lease == nil {
		next, known = log.BatchEnd(ctx, span)
	}
	if !known {
		chunk, err = p.read(ctx, span, buf)
		return chunk, nil, err
	}
	var reading sync.WaitGroup
	reading.Go(func() { chunk, err = p.read(ctx, span, buf) })
	changes := maps.Clone(p.changes)
	state = state.leased(next, p.Worker, p.Lease)
	changes[s] = state
	putErr := p.store(ctx, changes)
	if reading.Wait(); putErr == nil && chunk.Next == next {
		stored = &state
	}
	return chunk, stored, err
}

// read makes one Read for a new range, so that no stored batch is decoded
// twice, and as many as it takes for a range that went out before. If the back
// of that range has been damaged since, the front is a range of its own: the
// seek past the damage would otherwise lose it.
func (p *poll) read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	all := logstore.Chunk{Lines: buf[:0], Next: span.From}
	for {
		chunk, err := AppendRead(ctx, p.log, span, all.Lines)
		if _, damaged := errors.AsType[*logstore.DamageError](err); damaged && all.Count > 0 {
			return all, nil
		} else if err != nil {
			return logstore.Chunk{}, err
		}
		all = logstore.Chunk{Lines: chunk.Lines, Count: all.Count + chunk.Count, Next: chunk.Next}
		if chunk.Next.Offset >= span.Until {
			return all, nil
		}
		if chunk.Next.Offset <= span.From.Offset {
			return logstore.Chunk{}, nil
		}
		span.From = chunk.Next
	}
}

// gap is asGap with the seek that gets the group past it.
func (g *group) gap(err error, span logstore.Span, earliest logstore.Position) *GapError {
	gap := asGap(err, span, earliest)
	if gap == nil {
		return nil
	}
	to := "--to earliest"
	if _, damaged := errors.AsType[*logstore.DamageError](err); damaged {
		to = fmt.Sprint("--offset ", gap.Resume.Offset)
	}
	gap.Remedy = fmt.Sprintf("to go on at offset %d, run: footfall groups seek %s --topics %s --partition %d %s",
		gap.Resume.Offset, g.name, gap.Topic, gap.Partition, to)
	return gap
}

// queue is the waiting polls of a group that ask for the same topics. Only the
// one that holds front watches the log, so a commit wakes one poll however many
// wait. It leaves once it has a claim, and the next looks for another.
type queue struct {
	front   gate
	waiting int // under the group's mu
}

func (p *poll) enqueue() (q *queue, leave func()) {
	key := strings.Join(p.Topics, ",")
	p.mu.Lock()
	defer p.mu.Unlock()
	if q = p.queues[key]; q == nil {
		q = &queue{front: newGate()}
		p.queues[key] = q
	}
	q.waiting++
	return q, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if q.waiting--; q.waiting == 0 {
			delete(p.queues, key)
		}
	}
}

// await returns a claim, or none when the wait is up.
func (p *poll) await(ctx context.Context) (c *claim, err error) {
	if !time.Now().Before(p.deadline) {
		return nil, nil //nolint:nilnil // see above
	}
	q, leave := p.enqueue()
	defer leave()
	// A worker's earlier poll may still be waiting on a dead connection. What
	// that one is granted belongs to this one.
	var granted, committed, freed <-chan struct{}
	if p.Worker != "" {
		var stop func()
		granted, stop = p.granted.Watch(p.Worker)
		defer stop()
	}
	timeout := time.After(time.Until(p.deadline))
	var expired <-chan time.Time
	for front := q.front; ; {
		select {
		case front <- struct{}{}:
			front = nil
			defer q.front.unlock()
			var stopCommitted, stopFreed func()
			committed, stopCommitted = p.log.Watch(p.Topics...)
			freed, stopFreed = p.freed.Watch(p.Topics...)
			defer stopCommitted()
			defer stopFreed()
		case <-committed:
		case <-freed:
		case <-granted:
		case <-expired:
		case <-timeout:
			return nil, nil //nolint:nilnil // see above
		case <-p.deleted:
			return nil, p.alive()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var expiry time.Time
		if c, expiry, err = p.pick(ctx); c != nil || err != nil {
			return c, err
		}
		if expired = nil; front == nil && !expiry.IsZero() {
			expired = time.After(time.Until(expiry))
		}
	}
}
