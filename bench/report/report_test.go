package report

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

func TestMedian(t *testing.T) {
	if odd, even := Median([]float64{9, 1, 2}), Median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("medians %v and %v, want 2 and 3", odd, even)
	}
}

func TestVerdicts(t *testing.T) {
	var r Report
	r.Compare("fast", 245_000, 111_000, AtLeast(2))
	r.Compare("drifts", 1.21, 1, Between(0.8, 1.2))
	r.Compare("no peer", 5, Median(nil), AtLeast(2).Goal())
	r.Compare("dead peer", 5, 0, AtLeast(2))
	r.Check("lost", 1, AtMost(0))
	r.Compare("slow", 3, 2, AtLeast(2))
	r.Check("no sample", math.NaN(), AtMost(5))
	for _, row := range []string{
		"| fast | 245,000 | 111,000 | 2.21 | ≥ 2 | yes |",
		"| drifts | 1.21 | 1 | 1.21 | 0.8 to 1.2 | NO |",
		"| no peer | 5 | - | - | goal ≥ 2 | not measured |",
		"| dead peer | 5 | 0 | - | ≥ 2 | not measured |",
		"| lost | 1 | - | - | ≤ 0 | NO |",
		"| slow | 3 | 2 | 1.5 | ≥ 2 | NO |",
		"| no sample | - | - | - | ≤ 5 | not measured |",
	} {
		if !strings.Contains(r.Markdown(), row) {
			t.Errorf("no row %s in\n%s", row, r.Markdown())
		}
	}
	if text, err := json.Marshal(r); err != nil || !strings.Contains(string(text), `"measured":5,"against":null`) {
		t.Errorf("JSON %s: %v", text, err)
	}
}
