package sessions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"footfall/consumer"
	"footfall/logstore"
)

// Open visits are never stored. What is stored is each decision to close some,
// a cut, and it is stored before they are written. Reading the same events and
// applying the same cuts gives the same visits under the same duplicate keys,
// so a crash neither drops nor doubles one.
//
// A replay starts at the oldest cut that an open visit has an event in, and so
// also meets the tails of visits that were written long ago. Those must close
// no later than their whole visit did, or they would be counted again. Hence a
// cut may only close by what also holds for any part of a visit: by its last
// receipt, or by its key. A rule on age or size would not do.
const (
	statePrefix  = "sessions/"
	baseKey      = statePrefix + "base"
	stateVersion = 1
)

func cutKey(number int64) string { return fmt.Sprintf("%scut/%d", statePrefix, number) }

// base is where a replay starts.
type base struct {
	Version int `json:"version"`
	// ID keeps the duplicate keys of this history apart from those of any other.
	ID        uint64             `json:"id"`
	Positions consumer.Positions `json:"positions"`
	AtMs      int64              `json:"at_ms"` // of the cut that had these positions
	// Written is the last cut whose visits are all in the log.
	Written int64 `json:"written"`
}

// cut closes visits at exact positions.
type cut struct {
	Version int   `json:"version"`
	Number  int64 `json:"number"`
	// Offsets and Epochs hold only the topics where they changed.
	Offsets map[string][]int64  `json:"offsets,omitempty"`
	Epochs  map[string][]uint64 `json:"epochs,omitempty"`

	AtMs      int64 `json:"at_ms"`
	TimeoutMs int64 `json:"timeout_ms"` // under which its events were grouped
	// It closes the visits last heard of before IdleBeforeMs, and those in Overdue.
	IdleBeforeMs int64 `json:"idle_before_ms"`
	Overdue      []key `json:"overdue,omitempty"`
}

// advance turns the positions of the cut before into those of c.
func (c *cut) advance(positions consumer.Positions) {
	for topic, offsets := range c.Offsets {
		epochs, changed := c.Epochs[topic]
		if !changed {
			_, epochs = split(positions[topic])
		}
		moved := make([]logstore.Position, len(offsets))
		for i := range min(len(offsets), len(epochs)) {
			moved[i] = logstore.Position{Epoch: epochs[i], Offset: offsets[i]}
		}
		positions[topic] = moved
	}
}

func split(positions []logstore.Position) (offsets []int64, epochs []uint64) {
	for _, at := range positions {
		offsets, epochs = append(offsets, at.Offset), append(epochs, at.Epoch)
	}
	return offsets, epochs
}

// history mirrors what is stored. Its fields change only after a Put succeeds.
type history struct {
	state logstore.State
	base  base
	cuts  []*cut             // in order, from the base on
	head  consumer.Positions // of the last cut
}

func loadHistory(ctx context.Context, state logstore.State) (*history, error) {
	stored, err := state.List(ctx, statePrefix)
	if err != nil {
		return nil, err
	}
	h := &history{state: state, base: base{Version: stateVersion, ID: rand.Uint64()}}
	for key, value := range stored {
		var into any = &h.base
		if key != baseKey {
			c := new(cut)
			h.cuts, into = append(h.cuts, c), c
		}
		if err := consumer.DecodeState(key, value, stateVersion, into); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(h.cuts, func(a, b *cut) int { return cmp.Compare(a.Number, b.Number) })
	h.head = h.base.Positions.Clone()
	for _, c := range h.cuts {
		c.advance(h.head)
	}
	if stored[baseKey] == nil {
		return h, h.put(ctx, map[string]any{baseKey: h.base})
	}
	return h, nil
}

// next is the number of the cut that events read now will belong to.
func (h *history) next() int64 { return h.base.Written + 1 }

// draft begins the next cut.
func (h *history) draft(positions consumer.Positions) *cut {
	c := &cut{Version: stateVersion, Number: h.next(), Offsets: map[string][]int64{}, Epochs: map[string][]uint64{}}
	for topic, now := range positions {
		if slices.Equal(now, h.head[topic]) {
			continue
		}
		offsets, epochs := split(now)
		c.Offsets[topic] = offsets
		if _, before := split(h.head[topic]); !slices.Equal(epochs, before) {
			c.Epochs[topic] = epochs
		}
	}
	return c
}

func (h *history) add(ctx context.Context, c *cut) error {
	if err := h.put(ctx, map[string]any{cutKey(c.Number): c}); err != nil {
		return err
	}
	h.cuts = append(h.cuts, c)
	c.advance(h.head)
	return nil
}

// settle records that a cut is written, and folds those before needed into the base.
func (h *history) settle(ctx context.Context, written, needed int64) error {
	b, cuts := h.base, h.cuts
	b.Written, b.Positions = written, b.Positions.Clone()
	changes := map[string]any{}
	for ; len(cuts) > 0 && cuts[0].Number < needed; cuts = cuts[1:] {
		cuts[0].advance(b.Positions)
		b.AtMs = cuts[0].AtMs
		changes[cutKey(cuts[0].Number)] = nil
	}
	changes[baseKey] = b
	if err := h.put(ctx, changes); err != nil {
		return err
	}
	h.base, h.cuts = b, cuts
	return nil
}

// put stores values as JSON; nil deletes.
func (h *history) put(ctx context.Context, values map[string]any) (err error) {
	changes := make(map[string][]byte, len(values))
	for key, value := range values {
		if changes[key] = nil; value != nil {
			if changes[key], err = json.Marshal(value); err != nil {
				return err
			}
		}
	}
	return h.state.Put(ctx, changes)
}
