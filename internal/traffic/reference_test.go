//go:build integration

package traffic_test

import (
	"math"
	"os/exec"
	"testing"

	"github.com/klauspost/compress/zstd"

	"footfall/internal/traffic"
)

// Storage figures are stated for the reference traffic and measured on ours.
func TestIntegrationCompressesLikeReferenceTraffic(t *testing.T) {
	const events = 60_000
	reference, err := exec.CommandContext(t.Context(), "python3", "../../../shared/traffic.py", "-n", "60000").Output()
	if err != nil {
		t.Fatalf("run the reference generator: %v", err)
	}
	ours := traffic.New(traffic.Options{Seed: 1}).Lines(events)
	agree := func(what string, got, want int) {
		t.Logf("%s: %.1f bytes an event, reference %.1f", what, float64(got)/events, float64(want)/events)
		if math.Abs(float64(got)/float64(want)-1) > 0.03 {
			t.Errorf("%s differs by over 3%%", what)
		}
	}
	agree("plain", len(ours), len(reference))
	for _, level := range []zstd.EncoderLevel{zstd.SpeedFastest, zstd.SpeedDefault} {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level))
		if err != nil {
			t.Fatal(err)
		}
		agree("zstd "+level.String(), len(encoder.EncodeAll(ours, nil)), len(encoder.EncodeAll(reference, nil)))
	}
}
