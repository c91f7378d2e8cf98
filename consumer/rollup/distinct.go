package rollup

import "github.com/axiomhq/hyperloglog"

// distinct counts distinct hashes in at most 32 KiB, with a standard error of
// 0.57%. Small counts are all but exact. Exported fields are saved.
type distinct struct {
	Sketch *hyperloglog.Sketch
	Dense  bool
	Adds   int
}

// A sparse sketch sorts and allocates as it grows, which by the library's own
// switch to dense would cost more than all the rest of counting.
const denseFrom = 1000

func newSketch(sparse bool) *hyperloglog.Sketch {
	sketch, _ := hyperloglog.NewSketch(15, sparse) // the precision is valid
	return sketch
}

func newDistinct() distinct { return distinct{Sketch: newSketch(true)} }

func (d *distinct) add(hash uint64) {
	d.Sketch.InsertHash(hash)
	if d.Adds++; !d.Dense && d.Adds%denseFrom == 0 && d.Sketch.Estimate() >= denseFrom {
		sparse := d.Sketch
		d.Sketch, d.Dense = newSketch(false), true
		_ = d.Sketch.Merge(sparse) // only different precisions fail
	}
}

// union estimates on a sketch of its own, since estimating changes a sketch.
func union(buckets []*bucket, of func(*bucket) distinct) int64 {
	all := newSketch(true)
	for _, b := range buckets {
		_ = all.Merge(of(b).Sketch)
	}
	return int64(all.Estimate())
}
