package sizing

import (
	"fmt"
	"strings"
	"time"
)

// Draw returns the rate over time as text.
func (t Traffic) Draw() string {
	const rows, steps = 8, 8
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	peak := uint64(t.Peak.Rate)
	labels := map[int]string{rows - 1: fmt.Sprint(peak), 0: "0"}
	margin, width := len(labels[rows-1]), max(1, chartColumns/len(t.Chart))
	var out strings.Builder
	for row := rows - 1; row >= 0; row-- {
		var bars strings.Builder
		for _, count := range t.Chart {
			height := int((uint64(count)*rows*steps + peak - 1) / peak)
			bars.WriteString(strings.Repeat(string(blocks[min(steps, max(0, height-row*steps))]), width))
		}
		fmt.Fprintf(&out, "%*s │%s\n", margin, labels[row], strings.TrimRight(bars.String(), " "))
	}
	from, columns := t.From.Format(time.DateTime), width*len(t.Chart)
	fmt.Fprintf(&out, "%*s └%s\n", margin, "", strings.Repeat("─", columns))
	fmt.Fprintf(&out, "%*s  %s %*s\n", margin, "", from, max(0, columns-len(from)-1), t.Until.Format(time.DateTime)+" UTC")
	return out.String()
}
