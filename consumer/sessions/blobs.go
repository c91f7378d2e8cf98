package sessions

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// ref names a blob by its page and its slot there; zero names none.
type ref uint32

const (
	slotBits     = 12
	minBlobBytes = 8
	pageBytes    = minBlobBytes << slotBits
)

// blobs keeps byte strings in pages that each hold one size. Millions of them
// cost the garbage collector nothing, replacing one leaves no garbage, and a
// page is given back when its last blob goes. A blob must not start with a zero
// byte, which marks a free slot.
type blobs struct {
	pages   []page           // the first is never used
	unused  []uint32         // numbers of pages that were given back
	hasRoom map[int][]uint32 // numbers of pages, by their size of blob

	count, liveBytes, heldBytes int
}

type page struct {
	data       []byte
	size, live int
	// free is the first free slot. Each holds, after its mark, the distance to
	// the next less one, so that a new page of zeros is one chain.
	free int
}

func (p *page) slot(i int) []byte { return p.data[i*p.size:][:p.size] }
func (p *page) full() bool        { return (p.free+1)*p.size > len(p.data) }

func (r ref) split() (page uint32, slot int) { return uint32(r >> slotBits), int(r % (1 << slotBits)) }

// at returns a blob, with some padding after it.
func (b *blobs) at(r ref) []byte {
	number, slot := r.split()
	return b.pages[number].slot(slot)
}

// slotBytes rounds a size up by three bytes or an eighth at most.
func slotBytes(size int) int {
	step := max(4, 1<<bits.Len(uint(size))>>4)
	return max(minBlobBytes, (size+step-1)&-step)
}

// put replaces a blob, or adds one if old is zero. The value must not be part of a blob.
func (b *blobs) put(old ref, value []byte) ref {
	r, size := old, slotBytes(len(value))
	if old == 0 || len(b.at(old)) != size {
		if r = b.alloc(size); old != 0 {
			b.release(old)
		}
	}
	copy(b.at(r), value)
	return r
}

func (b *blobs) alloc(size int) ref {
	numbers := b.hasRoom[size]
	if len(numbers) == 0 {
		numbers = append(numbers, b.addPage(size))
		b.hasRoom[size] = numbers
	}
	number := numbers[len(numbers)-1]
	p := &b.pages[number]
	slot := p.free
	p.free += 1 + int(int16(binary.LittleEndian.Uint16(p.slot(slot)[1:])))
	if p.live++; p.full() {
		b.hasRoom[size] = numbers[:len(numbers)-1]
	}
	b.count, b.liveBytes = b.count+1, b.liveBytes+size
	return ref(number)<<slotBits | ref(slot)
}

func (b *blobs) addPage(size int) (number uint32) {
	if b.pages == nil {
		b.pages, b.hasRoom = make([]page, 1), map[int][]uint32{}
	}
	if last := len(b.unused) - 1; last >= 0 {
		number, b.unused = b.unused[last], b.unused[:last]
	} else {
		number, b.pages = uint32(len(b.pages)), append(b.pages, page{})
	}
	b.pages[number] = page{data: make([]byte, max(size, pageBytes)), size: size}
	b.heldBytes += max(size, pageBytes)
	return number
}

func (b *blobs) release(r ref) {
	number, slot := r.split()
	p := &b.pages[number]
	if p.full() {
		b.hasRoom[p.size] = append(b.hasRoom[p.size], number)
	}
	p.slot(slot)[0] = 0
	binary.LittleEndian.PutUint16(p.slot(slot)[1:], uint16(p.free-slot-1))
	b.count, b.liveBytes = b.count-1, b.liveBytes-p.size
	// The last page with room stays, or each blob of a rare size would cost a new one.
	if p.free, p.live = slot, p.live-1; p.live == 0 && len(b.hasRoom[p.size]) > 1 {
		b.hasRoom[p.size] = slices.DeleteFunc(b.hasRoom[p.size], func(n uint32) bool { return n == number })
		b.heldBytes -= len(p.data)
		b.unused, *p = append(b.unused, number), page{}
	}
}

// all yields every blob, in the order of memory.
func (b *blobs) all() iter.Seq2[ref, []byte] {
	return func(yield func(ref, []byte) bool) {
		for number, p := range b.pages {
			for slot := 0; p.live > 0; slot++ {
				if blob := p.slot(slot); blob[0] != 0 {
					if p.live--; !yield(ref(number<<slotBits|slot), blob) {
						return
					}
				}
			}
		}
	}
}
