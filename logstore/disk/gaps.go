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

// remainingGaps leaves out the offsets that a whole batch holds again, because
// its segment was put back after the repair.
func (l *Log) remainingGaps(p *partition) ([]offsetRange, error) {
	gaps := p.meta.Gaps
	for _, s := range p.segments {
		if !overlap(gaps, s.first, s.next()) {
			continue
		}
		headers, _, err := l.scanSegment(p, s)
		if err == nil {
			headers = slices.DeleteFunc(headers, func(h header) bool { return !overlap(gaps, h.first, h.next) })
			err = l.eachWholeBatch(p, s, headers, func(h header) { gaps = without(gaps, offsetRange{h.first, h.next}) })
		}
		if err != nil {
			return nil, err
		}
	}
	return gaps, nil
}

// mayFillTieredGap reports whether a local file that the tier has replaced can
// hold events that the tier lacks.
func (m *partitionMeta) mayFillTieredGap(s segment) bool {
	return s.first >= m.Start && s.first < m.LocalFrom && overlap(m.Gaps, s.first, m.LocalFrom)
}

func overlap(ranges []offsetRange, first, next int64) bool {
	return slices.ContainsFunc(ranges, func(r offsetRange) bool { return r.First < next && first < r.Next })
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
