package sessions

import "iter"

// ref names an item of a slab; zero names none.
type ref uint32

const pageItems = 1024

// slab allocates items in pages. With no pointer in T, millions of them cost
// the garbage collector nothing, and growing copies none.
type slab[T any] struct {
	pages []*[pageItems]T
	free  []ref
	used  ref // the highest given out
	live  int
}

func (s *slab[T]) at(r ref) *T { return &s.pages[r/pageItems][r%pageItems] }

// alloc returns an item that is zero.
func (s *slab[T]) alloc() ref {
	s.live++
	if last := len(s.free) - 1; last >= 0 {
		r := s.free[last]
		s.free = s.free[:last]
		return r
	}
	if s.used++; int(s.used/pageItems) == len(s.pages) {
		s.pages = append(s.pages, new([pageItems]T))
	}
	return s.used
}

func (s *slab[T]) release(r ref) {
	var zero T
	*s.at(r) = zero
	s.free = append(s.free, r)
	s.live--
}

// all yields every item, the released ones as zero.
func (s *slab[T]) all() iter.Seq2[ref, *T] {
	return func(yield func(ref, *T) bool) {
		for r := ref(1); r <= s.used && yield(r, s.at(r)); {
			r++
		}
	}
}

// cell is a piece of text in one cache line.
type cell struct {
	next  ref
	size  uint8
	bytes [59]byte
}

// texts keeps texts as chains of cells, which leaves no garbage and no holes
// however often they are replaced. The zero ref is the empty text.
type texts struct{ cells slab[cell] }

// set replaces a text, in its own cells as far as they go.
func (t *texts) set(link *ref, text []byte) {
	for len(text) > 0 {
		if *link == 0 {
			*link = t.cells.alloc()
		}
		c := t.cells.at(*link)
		size := copy(c.bytes[:], text)
		c.size, text, link = uint8(size), text[size:], &c.next
	}
	for r := *link; r != 0; {
		next := t.cells.at(r).next
		t.cells.release(r)
		r = next
	}
	*link = 0
}

func (t *texts) appendTo(dst []byte, r ref) []byte {
	for r != 0 {
		c := t.cells.at(r)
		dst, r = append(dst, c.bytes[:c.size]...), c.next
	}
	return dst
}
