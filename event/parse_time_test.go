package event_test

import (
	"testing"

	"footfall/event"
)

func TestTimeSpellings(t *testing.T) {
	const nine = 1798794000000 // 2027-01-01T09:00:00Z
	for text, want := range map[string]int64{
		"2027-01-01T09:00:00Z": nine, "2027-01-01t09:00:00.0069z": nine + 6, "2027-01-01 09:00:00": nine,
		"2027-01-01T12:30:00+03:30": nine, "2027-01-01 04:00:00 -0500": nine, "2027-01-01 10:00:00.5+01": nine + 500,
		"2027-01-01T10:00:00 01:00": nine, " 2027/01/01 09:00 UTC ": nine, "2027-01-01 10:00:00 +0100 CET": nine,
		"2027-01-01": nine - 9*3600_000, "1798794000": nine, "1798794000.001": nine + 1, "1798794000123": nine + 123,
		"1798794000123.9": nine + 123, "1.798794e9": nine,
	} {
		if got, ok := event.ParseTime(text); !ok || got != want {
			t.Errorf("%q: %d, %v; want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{
		" ", "01/02/2027", "2027-02-30T00:00:00Z", "2027-01-01 09:00:00 EST", "-1", "NaN", "1e999",
		"1798794000123456", "9999-12-31T23:59:59-05:00", "20270101",
	} {
		if got, ok := event.ParseTime(text); ok {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
