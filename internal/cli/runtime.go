package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneRuntime suits Go's runtime to a server, unless the operator has set it.
func tuneRuntime(ctx context.Context) {
	// With one, a goroutine that syncs or compresses holds up every request. The
	// kernel shares a single core between two threads far more promptly.
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
	if os.Getenv("GOGC") == "" {
		go paceCollector(ctx)
	}
}

// paceCollector follows the size of the heap. Go's own rule, to collect when it
// has doubled, runs constantly on a small heap and wastes a large one.
func paceCollector(ctx context.Context) {
	held := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for last := 0; ctx.Err() == nil; <-ticker.C {
		metrics.Read(held)
		if percent := gcPercent(held[0].Value.Uint64(), held[1].Value.Uint64()); percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
	}
}

// gcPercent allows 64 MiB of garbage, or a quarter of a large heap. Replies wait
// while stacks are scanned, so many connections are allowed up to 96 MiB more.
func gcPercent(heapBytes, stackBytes uint64) int {
	garbageBytes := 64<<20 + min(12*stackBytes, 96<<20)
	return int(min(300, max(25, 100*garbageBytes/(heapBytes+stackBytes+1))))
}
