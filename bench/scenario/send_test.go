package scenario

import (
	"slices"
	"strings"
	"testing"
)

func TestCountOnceLeavesOutLostAndDoubledEvents(t *testing.T) {
	if got := countOnce([]uint64{1, 2, 3, 5, 9}, []uint64{1, 3, 3, 4, 5}); got != 2 {
		t.Errorf("counted %d, want only 1 and 5", got)
	}
}

func TestEachLineJoinsWrites(t *testing.T) {
	const text = "one\n\nthree\ncut off"
	for size := 1; size <= len(text); size++ {
		var got []string
		w := eachLine(func(line []byte) { got = append(got, string(line)) })
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = w.Write(piece)
		}
		if strings.Join(got, "|") != "one\n|\n|three\n" {
			t.Errorf("writes of %d gave %q", size, got)
		}
	}
}
