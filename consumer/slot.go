package consumer

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"footfall/logstore"
)

// gate is a mutex whose waiters queue in order and can give up.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) lock(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) tryLock() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g gate) unlock() { <-g }

// slot is one group's place in one partition.
//
// Whoever holds held may read the partition and store a new state; that is the
// only lock kept across I/O, so the partitions of a group share syncs. state
// changes only once it is durable, under both held and the group's mu, and
// either suffices to read it. The other fields are under mu.
type slot struct {
	partitionID
	held  gate
	state slotState

	turn    uint64             // when it was last picked; the lowest goes next
	problem *GapError          // what the last read ran into
	dryAt   *logstore.Position // a listed end up to which a read found nothing
	oldest  oldestEvent
}

// oldestEvent caches the time of the first event at a position, which costs
// the decoding of a batch.
type oldestEvent struct {
	at       logstore.Position
	start    logstore.Position // of the partition; retention or re-creation changes it
	received time.Time
}

// maxLost bounds slotState.Lost.
const maxLost = 16

// slotState is a slot as stored. It is a value: what it points to is replaced,
// never changed.
type slotState struct {
	Version int               `json:"version"`
	At      logstore.Position `json:"at"` // all before it is acked
	Lease   *leaseState       `json:"lease,omitempty"`
	// Grants numbers the receipts given out. Those in Lost were overtaken by
	// another grant, and those up to Fence are stale whatever became of them.
	// Recording the few that failed lets any number of acks be repeated.
	Grants uint64   `json:"grants,omitempty"`
	Lost   []uint64 `json:"lost,omitempty"`
	Fence  uint64   `json:"fence,omitempty"`
}

// leaseState is the range from slotState.At up to Next. It outlives its expiry,
// so that the same range goes out again.
type leaseState struct {
	Next       logstore.Position `json:"next"`
	Nonce      uint32            `json:"nonce"`
	Worker     string            `json:"worker,omitempty"`
	Duration   time.Duration     `json:"duration_ns"`
	Expires    time.Time         `json:"expires"`
	Deliveries int               `json:"deliveries"`
}

func (s slotState) heldBy(worker string) bool {
	return s.Lease != nil && worker != "" && s.Lease.Worker == worker
}

func (s slotState) acked() slotState {
	s.At, s.Lease = s.Lease.Next, nil
	return s
}

func (s slotState) movedTo(at logstore.Position) slotState {
	return slotState{At: at, Grants: s.Grants, Fence: s.Grants}
}

// leased grants the range up to next. A worker that gets its own range back
// keeps its receipt.
func (s slotState) leased(next logstore.Position, worker string, duration time.Duration) slotState {
	lease := leaseState{Next: next, Worker: worker, Duration: duration, Expires: time.Now().Add(duration), Deliveries: 1}
	if s.Lease != nil {
		lease.Deliveries += s.Lease.Deliveries
	}
	if s.heldBy(worker) && s.Lease.Next == next {
		lease.Nonce = s.Lease.Nonce
	} else {
		if s.Lease != nil {
			s.Lost = append(slices.Clone(s.Lost), s.Grants)
		}
		if len(s.Lost) > maxLost {
			s.Fence, s.Lost = s.Lost[0], s.Lost[1:]
		}
		s.Grants++
		lease.Nonce = rand.Uint32() //nolint:gosec // not a secret
	}
	s.Lease = &lease
	return s
}

func (s slotState) leasedRange(id partitionID) Range {
	return Range{id.topic, id.partition, s.At.Offset, s.Lease.Next.Offset, s.Lease.Next.Epoch}
}
