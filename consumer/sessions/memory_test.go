package sessions

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"footfall/consumer"
	"footfall/event"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

// shopVisit makes the two page views of a visit as the tracker sends them. A
// fifth of the landing URLs carry a click id, and so occur only once.
func shopVisit(random *rand.Rand, at time.Time) (lines []byte) {
	id := func() string { return fmt.Sprintf("%016x%08x", random.Uint64(), random.Uint32()) }
	product := func() string {
		return fmt.Sprintf("https://www.shop.example/product/P%07.0f/coral-folding-camping-desk", math.Pow(200_000, random.Float64()))
	}
	e := event.Event{
		Type: pageview, Time: at, ReceivedAt: at, SessionID: id(), VisitorID: id(), Site: "www.shop.example", URL: product(),
		Source: "google", Medium: "organic", Channel: "organic_search", Country: "DE", Device: "mobile",
	}
	if random.IntN(5) == 0 {
		e.URL, e.Campaign = e.URL+"?gclid="+id()+id()+id(), fmt.Sprint("sale-", random.IntN(100))
	}
	if random.IntN(5) == 0 {
		e.UserID = id()
	}
	lines = storedLine(0, e)
	e.URL = product()
	return append(lines, storedLine(1, e)...)
}

// BenchmarkMemory opens a quarter more visits than the bound allows. It reports
// the live heap at the bound and at the end, which should be alike.
func BenchmarkMemory(b *testing.B) {
	const batchVisits = 500
	heapMB := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for b.Loop() {
		ctx, random, at := context.Background(), rand.New(rand.NewPCG(1, 1)), time.Now()
		r := newRunner(disktest.Open(b, disk.Options{}), Options{})
		check(b, r.recover(ctx))
		before := heapMB()
		for opened := batchVisits; opened <= DefaultMaxOpen*5/4; opened += batchVisits {
			chunk := logstore.Chunk{Count: batchVisits}
			for range batchVisits {
				chunk.Lines = append(chunk.Lines, shopVisit(random, at)...)
			}
			check(b, r.handle(ctx, consumer.Batch{Topic: pageview, Chunk: chunk}))
			if at = at.Add(100 * time.Millisecond); opened == DefaultMaxOpen {
				b.ReportMetric(heapMB()-before, "MB-at-bound")
			}
		}
		b.ReportMetric(heapMB()-before, "MB-past-bound")
		b.ReportMetric(float64(r.open.len()), "open")
	}
}
