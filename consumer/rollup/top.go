package rollup

import (
	"math/bits"
	"slices"

	"footfall/event/jsonscan"
)

// maxNameBytes cuts a name for display. Names are told apart by all their bytes.
const (
	maxNameBytes = 160
	cutMark      = "…"
)

// top counts the commonest names in bounded memory. When it is full it drops
// its rarer half, and Floor remembers how often a dropped name can have come.
// So a name's true count lies from Count to Count+Missed, and that of a name
// that is not listed is at most Floor. Exported fields are saved.
type top struct {
	Entries []entry
	Names   []byte // the entries' names, in order
	Floor   int64
	// slots is an open-addressed index, at most half full, of entry numbers
	// from 1. A map would take four times the memory, in hundreds of lists.
	slots []uint16
}

type entry struct {
	Hash          uint64
	Count, Missed int64
	Start, End    uint32 // in Names
}

// name is text as it stands in a stored line, with its hash.
type name struct {
	escaped string
	hash    uint64
}

func (t *top) add(n name, capacity int) {
	if 2*len(t.Entries) >= len(t.slots) {
		t.index()
	}
	slot := t.find(n.hash)
	if *slot != 0 {
		t.Entries[*slot-1].Count++
		return
	}
	if len(t.Entries) >= capacity {
		t.drop(len(t.Entries) / 2)
		t.index()
		slot = t.find(n.hash)
	}
	start := len(t.Names)
	// Two bytes a byte is room enough for the usual escapes.
	t.Names = jsonscan.AppendUnescaped(t.Names, n.escaped[:min(len(n.escaped), 2*maxNameBytes)])
	if len(t.Names) > start+maxNameBytes || len(n.escaped) > 2*maxNameBytes {
		t.Names = append(t.Names[:min(len(t.Names), start+maxNameBytes-len(cutMark))], cutMark...)
	}
	t.Entries = append(t.Entries, entry{Hash: n.hash, Count: 1, Missed: t.Floor, Start: uint32(start), End: uint32(len(t.Names))})
	*slot = uint16(len(t.Entries))
}

// find returns the slot that holds a hash, or the empty one that would.
func (t *top) find(hash uint64) *uint16 {
	for i := hash; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 || t.Entries[*slot-1].Hash == hash {
			return slot
		}
	}
}

func (t *top) index() {
	if 2*len(t.Entries) >= len(t.slots) {
		t.slots = make([]uint16, 2<<bits.Len(uint(len(t.Entries))))
	}
	clear(t.slots)
	for i, e := range t.Entries {
		*t.find(e.Hash) = uint16(i + 1)
	}
}

// shrink leaves at most n names, and gives back the room of the others.
func (t *top) shrink(n int) {
	if len(t.Entries) > n {
		t.drop(len(t.Entries) - n)
	}
	t.Entries, t.Names, t.slots = slices.Clone(t.Entries), slices.Clone(t.Names), nil
}

// drop removes the n rarest names and those that tie with them. It leaves slots out of date.
func (t *top) drop(n int) {
	var room [maxCapacity]int64
	most := room[:0]
	for _, e := range t.Entries {
		most = append(most, e.Count+e.Missed)
	}
	slices.Sort(most)
	t.Floor = most[n-1]
	kept, names := t.Entries[:0], t.Names[:0]
	for _, e := range t.Entries {
		if e.Count+e.Missed > t.Floor {
			start := len(names)
			names = append(names, t.Names[e.Start:e.End]...)
			e.Start, e.End = uint32(start), uint32(len(names))
			kept = append(kept, e)
		}
	}
	t.Entries, t.Names = kept, names
}
