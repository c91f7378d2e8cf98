package load

import (
	"math"
	"math/bits"
	"time"
)

// precision is the bits of a duration that a Histogram keeps after the first.
const precision = 7

// Histogram counts durations in fixed memory, each rounded up by under 1%.
type Histogram struct {
	counts [64 << precision]int64
	total  int64
}

// Add counts one duration. A negative one counts as zero.
func (h *Histogram) Add(d time.Duration) {
	ns := uint64(max(d, 0))
	shift := max(0, bits.Len64(ns)-precision-1)
	h.counts[shift<<precision+int(ns>>shift)]++
	h.total++
}

// Merge adds everything that other has counted.
func (h *Histogram) Merge(other *Histogram) {
	for i, n := range other.counts {
		h.counts[i] += n
	}
	h.total += other.total
}

// Millis is the least duration, in milliseconds, that the share q of all is
// within: 0.5 for the median, 1 for the longest. It is NaN if there are none.
func (h *Histogram) Millis(q float64) float64 {
	rank := max(1, int64(math.Ceil(q*float64(h.total))))
	for i, n := range h.counts {
		if rank -= n; rank <= 0 {
			shift := max(0, i>>precision-1)
			return float64((i-shift<<precision+1)<<shift-1) / 1e6
		}
	}
	return math.NaN()
}
