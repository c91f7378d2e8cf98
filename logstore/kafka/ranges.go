package kafka

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// ranges is a set of offsets, as runs in order that do not touch.
type ranges []offsetRange

type offsetRange struct{ first, next int64 }

// add takes ranges in the order of their first offsets.
func (rs ranges) add(r offsetRange) ranges {
	if n := len(rs); n > 0 && r.first <= rs[n-1].next {
		rs[n-1].next = max(rs[n-1].next, r.next)
		return rs
	}
	return append(rs, r)
}

// from leaves out the runs that end at or before an offset.
func (rs ranges) from(offset int64) ranges {
	i, _ := slices.BinarySearchFunc(rs, offset+1, func(r offsetRange, next int64) int { return cmp.Compare(r.next, next) })
	return rs[i:]
}

// within copies the runs that have an offset from first up to next.
func (rs ranges) within(first, next int64) ranges {
	var found ranges
	for _, r := range rs.from(first) {
		if r.first >= next {
			break
		}
		found = append(found, r)
	}
	return found
}

// before copies the offsets before one.
func (rs ranges) before(next int64) ranges {
	found := rs.within(0, next)
	if n := len(found); n > 0 {
		found[n-1].next = min(found[n-1].next, next)
	}
	return found
}

func (rs ranges) has(offset int64) bool {
	rs = rs.from(offset)
	return len(rs) > 0 && rs[0].first <= offset
}

// pack writes the bounds of the runs as varints, each counted from the one before.
func (rs ranges) pack() (packed []byte) {
	at := int64(0)
	for _, r := range rs {
		packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(r.first-at)), uint64(r.next-r.first))
		at = r.next
	}
	return packed
}

func unpackRanges(packed []byte) (rs ranges, ok bool) {
	var bounds []int64
	for at := int64(0); len(packed) > 0; {
		step, size := binary.Uvarint(packed)
		if at += int64(step); size <= 0 || int64(step) < 0 || at < 0 {
			return nil, false
		}
		bounds, packed = append(bounds, at), packed[size:]
	}
	for ; len(bounds) >= 2; bounds = bounds[2:] {
		rs = rs.add(offsetRange{bounds[0], bounds[1]})
	}
	return rs, len(bounds) == 0
}
