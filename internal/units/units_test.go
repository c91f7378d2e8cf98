package units

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSizesAsTyped(t *testing.T) {
	for text, want := range map[string]Size{"4096": 4096, "500MB": 500e6, "1.5GiB": 3 << 29, "2 gib": 2 << 30, "0": 0} {
		var got Size
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,5GB", "lots", "9EiB"} {
		if new(Size).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestDurationsAsTyped(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "1.5h": 90 * time.Minute, "1d 12h": 36 * time.Hour, "2w": 336 * time.Hour, "0": 0,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "-1s", "6M", "soon"} {
		if new(Duration).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestTextLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 1<<22).Draw(t, "n") * rapid.SampledFrom([]int64{1, 1e6, 1 << 20, 1e9}).Draw(t, "unit")
		var s Size
		if err := s.UnmarshalText([]byte(Size(n).String())); err != nil || s != Size(n) {
			t.Fatalf("size %d came back as %d, %v", n, s, err)
		}
		var d Duration
		if err := d.UnmarshalText([]byte(Duration(n).String())); err != nil || d != Duration(n) {
			t.Fatalf("duration %d came back as %d, %v", n, d, err)
		}
	})
}
