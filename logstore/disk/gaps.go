package disk

import "slices"

type offsetRange struct {
	First int64 `json:"first"`
	Next  int64 `json:"next"`
}

// skipGaps returns the first offset from this one on that no repair gave up.
func (m *partitionMeta) skipGaps(offset int64) int64 {
	for _, gap := range m.Gaps {
		if gap.First <= offset && offset < gap.Next {
			offset = gap.Next
		}
	}
	return offset
}

// remainingGaps leaves out the offsets that a batch holds again, because its
// segment was put back after the repair.
func (l *Log) remainingGaps(p *partition) ([]offsetRange, error) {
	gaps := p.meta.Gaps
	for _, s := range p.segments {
		if !slices.ContainsFunc(gaps, func(g offsetRange) bool { return g.First < s.next() && s.first < g.Next }) {
			continue
		}
		headers, _, err := l.scanSegment(p, s)
		if err != nil {
			return nil, err
		}
		for _, h := range headers {
			gaps = without(gaps, offsetRange{h.first, h.next})
		}
	}
	return gaps, nil
}

func without(ranges []offsetRange, taken offsetRange) (rest []offsetRange) {
	for _, r := range ranges {
		if r.First < taken.First {
			rest = append(rest, offsetRange{r.First, min(r.Next, taken.First)})
		}
		if r.Next > taken.Next {
			rest = append(rest, offsetRange{max(r.First, taken.Next), r.Next})
		}
	}
	return rest
}
