// Package units reads and writes sizes and durations as people type them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

// Size is a number of bytes, written as 4096, 500MB or 1.5GiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	// The library drops commas, which would read 1,5GB as 15 GB.
	n, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%.40q is not a size: write it like 4096, 500MB or 1.5GiB", text)
	}
	*s = Size(n)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String is exact: it has a unit only where that loses no byte.
func (s Size) String() string {
	for _, text := range []string{humanize.IBytes(uint64(s)), humanize.Bytes(uint64(s))} {
		if n, err := humanize.ParseBytes(text); err == nil && n == uint64(s) {
			return strings.NewReplacer(".0 ", "", " ", "").Replace(text)
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

// Duration is a span of time that is not negative, written as 250ms, 1.5h,
// 1d12h or 2w. A day is 24 hours.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler. Upper case is refused,
// because 6M may mean months.
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ReplaceAll(string(text), " ", "")
	// Go's syntax has fractions, and Prometheus's has days, weeks and years.
	if v, err := time.ParseDuration(s); err == nil && v >= 0 {
		*d = Duration(v)
		return nil
	}
	v, err := model.ParseDuration(s)
	if err != nil {
		return fmt.Errorf("%.40q is not a duration: write it like 250ms, 30s, 15m, 12h or 7d", text)
	}
	*d = Duration(v)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String is exact.
func (d Duration) String() string {
	if d < 0 || time.Duration(d)%time.Millisecond != 0 {
		return time.Duration(d).String()
	}
	return model.Duration(d).String()
}
