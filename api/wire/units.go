package wire

import (
	"strings"

	"footfall/internal/units"
	"footfall/logstore"
)

const forever = "forever"

// Duration is a units.Duration that may also be "forever", for logstore.Forever.
type Duration units.Duration

func (d Duration) String() string {
	if d == logstore.Forever {
		return forever
	}
	return units.Duration(d).String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), forever) {
		*d = logstore.Forever
		return nil
	}
	return (*units.Duration)(d).UnmarshalText(text)
}

// Size is a units.Size that may also be "forever", for logstore.Forever.
type Size units.Size

func (s Size) String() string {
	if s == logstore.Forever {
		return forever
	}
	return units.Size(s).String()
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), forever) {
		*s = logstore.Forever
		return nil
	}
	return (*units.Size)(s).UnmarshalText(text)
}

// UnmarshalJSON takes a number of bytes as well as a string.
func (s *Size) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return s.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
