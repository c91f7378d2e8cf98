package consumer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"footfall/logstore"
)

// receipt names one grant of one range.
type receipt struct {
	group   string
	groupID uint64
	partitionID
	next  int64
	grant uint64 // counts the grants of its partition
	nonce uint32 // tells apart grants that a restore gave the same number
}

func (r receipt) String() string {
	return newToken(receiptKind).text(r.group).number(r.groupID).text(r.topic).number(uint64(r.partition)).
		number(uint64(r.next)).number(r.grant).number(uint64(r.nonce)).String()
}

func parseReceipt(text string) (receipt, error) {
	t := readToken(receiptKind, strings.TrimSpace(text))
	r := receipt{
		group: t.text(), groupID: t.number(math.MaxUint64),
		partitionID: partitionID{t.text(), int(t.number(logstore.MaxPartitions))},
		next:        t.offset(), grant: t.number(math.MaxUint64), nonce: uint32(t.number(math.MaxUint32)),
	}
	if err := t.close(); err != nil {
		return receipt{}, fmt.Errorf("%w: %w; pass the receipt of a poll as it came", ErrBadReceipt, err)
	}
	return r, nil
}

// ReceiptTopic returns the topic that a receipt would move, or ErrBadReceipt.
func ReceiptTopic(text string) (string, error) {
	r, err := parseReceipt(text)
	return r.topic, err
}

// redeem locks the slot of a receipt whose lease still stands. For one that was
// acked before, it returns no slot and no error.
func (g *group) redeem(ctx context.Context, text string) (*slot, error) {
	r, err := parseReceipt(text)
	if err != nil {
		return nil, err
	}
	if r.group != g.name {
		return nil, fmt.Errorf("%w: it belongs to the group %.64q, not %q", ErrBadReceipt, r.group, g.name)
	}
	g.mu.Lock()
	s := g.slots[r.partitionID]
	g.mu.Unlock()
	if s == nil || r.groupID != g.id {
		return nil, fmt.Errorf("%w: the group was deleted or restored since; poll again without it", ErrStaleReceipt)
	}
	if err := s.held.lock(ctx); err != nil {
		return nil, err
	}
	state := s.state
	current := state.Lease != nil && r.grant == state.Grants
	if current && r.nonce == state.Lease.Nonce {
		return s, nil
	}
	g.unlock(s)
	// A grant that is over and was not lost can only have been acked.
	if current || r.grant > state.Grants || r.grant <= state.Fence || slices.Contains(state.Lost, r.grant) || r.next > state.At.Offset {
		return nil, fmt.Errorf("%w: its range of %s/%d went to another poll, or the group was moved; "+
			"poll again without it, and ask for a longer lease or extend it if the work takes this long",
			ErrStaleReceipt, r.topic, r.partition)
	}
	return nil, nil //nolint:nilnil // see above
}

// amend applies a change to the lease of a receipt.
func (gs *Groups) amend(ctx context.Context, request ReceiptRequest, change func(slotState) slotState) error {
	g, err := gs.find(request.Group)
	if err != nil {
		return err
	}
	s, err := g.redeem(ctx, request.Receipt)
	if s == nil {
		return err
	}
	defer g.unlock(s)
	return g.commit(ctx, map[*slot]slotState{s: change(s.state)})
}

// Ack implements GroupService.
func (gs *Groups) Ack(ctx context.Context, request ReceiptRequest) error {
	return gs.amend(ctx, request, slotState.acked)
}

// Extend implements GroupService.
func (gs *Groups) Extend(ctx context.Context, request ReceiptRequest) error {
	if err := validateLease(request.Lease); err != nil {
		return err
	}
	return gs.amend(ctx, request, func(state slotState) slotState {
		lease := *state.Lease
		if request.Lease > 0 {
			lease.Duration = request.Lease
		}
		lease.Expires, state.Lease = time.Now().Add(lease.Duration), &lease
		return state
	})
}

// Release implements GroupService.
func (gs *Groups) Release(ctx context.Context, request ReceiptRequest) error {
	return gs.amend(ctx, request, func(state slotState) slotState {
		lease := *state.Lease
		lease.Expires, lease.Worker, state.Lease = time.Now(), "", &lease
		return state
	})
}
