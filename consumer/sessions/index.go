package sessions

import (
	"encoding/binary"
	"hash/maphash"
)

// index keeps blobs that start with a name, as appendText writes it, and finds
// them by it. It takes about 11 bytes for each, half of what a map would, and
// one miss of the processor's cache where a map takes three.
type index struct {
	blobs
	// The seed is secret, so nobody can send names that collide.
	seed   maphash.Seed
	slots  []slot // open-addressed, and never full
	used   int
	warmed byte // keeps the compiler from dropping the reads of warm
}

type slot struct {
	hash uint32
	ref  ref // zero if the slot is empty
}

const minSlots = 64

func newIndex() index { return index{seed: maphash.MakeSeed(), slots: make([]slot, minSlots)} }

func (x *index) hash(name []byte) uint32 { return uint32(maphash.Bytes(x.seed, name)) }

func (x *index) home(hash uint32) int { return int(uint64(hash) * uint64(len(x.slots)) >> 32) }

func (x *index) next(i int) int {
	if i++; i == len(x.slots) {
		return 0
	}
	return i
}

// find returns the slot of a name, or the empty one that would take it.
func (x *index) find(hash uint32, name []byte) int {
	for i := x.home(hash); ; i = x.next(i) {
		if s := x.slots[i]; s.ref == 0 {
			return i
		} else if s.hash == hash {
			if known, _ := cutText(x.at(s.ref)); string(known) == string(name) {
				return i
			}
		}
	}
}

// warm reads where up to groupHits names are likely to lie. No read of a loop
// depends on another, so their misses of the cache overlap.
func (x *index) warm(hashes []uint32) {
	var sum byte
	for _, hash := range hashes {
		sum += byte(x.slots[x.home(hash)].ref)
	}
	var found [groupHits]ref
	refs := found[:0]
	for _, hash := range hashes {
		i := x.home(hash)
		for x.slots[i].ref != 0 && x.slots[i].hash != hash {
			i = x.next(i)
		}
		if r := x.slots[i].ref; r != 0 {
			refs = append(refs, r)
		}
	}
	for _, r := range refs {
		blob := x.at(r)
		sum += blob[0] + blob[len(blob)-1]
	}
	x.warmed = sum
}

// set points the slot that find returned at a blob, or with zero at none.
// Other slots may move.
func (x *index) set(i int, hash uint32, r ref) {
	switch old := x.slots[i].ref; {
	case r != 0:
		if x.slots[i] = (slot{hash, r}); old == 0 {
			x.used++
		}
	case old != 0:
		x.empty(i)
		x.used--
	}
	if n := len(x.slots); 5*x.used > 4*n || n > minSlots && 8*x.used < n {
		x.resize(max(minSlots, x.used*5/3))
	}
}

// empty moves later slots back, so that no gap comes between one and its home.
func (x *index) empty(gap int) {
	behind := func(from, to int) int { return (to - from + len(x.slots)) % len(x.slots) }
	for i := x.next(gap); x.slots[i].ref != 0; i = x.next(i) {
		if behind(x.home(x.slots[i].hash), i) >= behind(gap, i) {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap] = slot{}
}

func (x *index) resize(slots int) {
	old := x.slots
	x.slots = make([]slot, slots)
	for _, s := range old {
		if s.ref != 0 {
			i := x.home(s.hash)
			for x.slots[i].ref != 0 {
				i = x.next(i)
			}
			x.slots[i] = s
		}
	}
}

func appendText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func cutText(blob []byte) (text, rest []byte) {
	size, n := binary.Uvarint(blob)
	return blob[n:][:size], blob[n:][size:]
}
