// Package report holds measured figures against their targets and prints them.
package report

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Number is a figure. One that is not finite was not measured.
type Number float64

func (n Number) known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// String rounds to three digits, but keeps whole numbers exact.
func (n Number) String() string {
	if !n.known() {
		return "-"
	}
	if n == 0 || math.Abs(float64(n)) >= 100 {
		return humanize.Comma(int64(math.Round(float64(n))))
	}
	return humanize.Ftoa(roundToThree(float64(n)))
}

func roundToThree(x float64) float64 {
	scale := math.Pow(10, 2-math.Floor(math.Log10(math.Abs(x))))
	return math.Round(x*scale) / scale
}

// MarshalJSON writes null for a figure that was not measured.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// Median is the middle value, or NaN if there are none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Target is a range that a figure should be in.
type Target struct {
	text      string
	low, high float64
}

// AtLeast is met from low up.
func AtLeast(low float64) Target { return Target{"≥ " + Number(low).String(), low, math.Inf(1)} }

// AtMost is met up to high.
func AtMost(high float64) Target { return Target{"≤ " + Number(high).String(), math.Inf(-1), high} }

// Between is met from low to high.
func Between(low, high float64) Target {
	return Target{Number(low).String() + " to " + Number(high).String(), low, high}
}

// Goal marks a target as a wish and not a requirement.
func (t Target) Goal() Target {
	t.text = "goal " + t.text
	return t
}

// Check is one figure held against a target.
type Check struct {
	What     string `json:"what"`
	Measured Number `json:"measured"`
	Against  Number `json:"against"`
	Ratio    Number `json:"ratio"`
	Target   string `json:"target"`
	Met      string `json:"met"`
}

// Table is figures under a title. The first column names the row.
type Table struct {
	Title   string   `json:"title"`
	Columns []string `json:"columns"`
	Rows    [][]any  `json:"rows"`
}

// Add appends a row.
func (t *Table) Add(name string, figures ...float64) {
	row := []any{name}
	for _, figure := range figures {
		row = append(row, Number(figure))
	}
	t.Rows = append(t.Rows, row)
}

// Report is the outcome of one scenario.
type Report struct {
	Scenario string   `json:"scenario"`
	Took     Number   `json:"seconds"`
	Tables   []*Table `json:"tables"`
	Checks   []Check  `json:"checks"`
	Error    string   `json:"error,omitempty"`
}

// Table starts a table.
func (r *Report) Table(title string, columns ...string) *Table {
	t := &Table{Title: title, Columns: append([]string{""}, columns...)}
	r.Tables = append(r.Tables, t)
	return t
}

// Check holds a figure against a target.
func (r *Report) Check(what string, measured float64, target Target) {
	none := Number(math.NaN())
	r.Checks = append(r.Checks, Check{what, Number(measured), none, none, target.text, target.met(measured)})
}

// Compare holds the ratio of two figures against a target.
func (r *Report) Compare(what string, measured, against float64, target Target) {
	ratio := measured / against
	r.Checks = append(r.Checks, Check{what, Number(measured), Number(against), Number(ratio), target.text, target.met(ratio)})
}

func (t Target) met(figure float64) string {
	switch {
	case !Number(figure).known():
		return "not measured"
	case t.low <= figure && figure <= t.high:
		return "yes"
	default:
		return "NO"
	}
}

// Markdown renders the report.
func (r *Report) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "## %s (%v s)\n\n", r.Scenario, r.Took)
	checks := &Table{Title: "Targets", Columns: []string{"", "Measured", "Against", "Ratio", "Target", "Met"}}
	for _, c := range r.Checks {
		checks.Rows = append(checks.Rows, []any{c.What, c.Measured, c.Against, c.Ratio, c.Target, c.Met})
	}
	for _, t := range append(slices.Clip(r.Tables), checks) {
		if len(t.Rows) == 0 {
			continue
		}
		fmt.Fprintf(&text, "%s\n\n| %s |\n|---|%s\n", t.Title, strings.Join(t.Columns, " | "), strings.Repeat("--:|", len(t.Columns)-1))
		for _, row := range t.Rows {
			for _, cell := range row {
				fmt.Fprintf(&text, "| %v ", cell)
			}
			text.WriteString("|\n")
		}
		text.WriteString("\n")
	}
	if r.Error != "" {
		fmt.Fprintf(&text, "Failed: %s\n\n", r.Error)
	}
	return text.String()
}
