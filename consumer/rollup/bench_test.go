package rollup

import (
	"bytes"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"footfall/consumer"
	"footfall/enrich"
	"footfall/event"
	"footfall/ingest"
	"footfall/internal/traffic"
	"footfall/internal/vfs"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

// BenchmarkCount counts a shop's traffic from nothing. The target is 600 ns an event.
func BenchmarkCount(b *testing.B) {
	const events = 100_000
	log := disktest.Open(b, disk.Options{})
	enricher, err := enrich.New(enrich.Options{})
	check(b, err)
	ingester, err := ingest.New(log, enricher, ingest.Options{})
	check(b, err)
	shop := traffic.New(traffic.Options{Start: noon})
	for range events / 2000 {
		_, err := ingester.Native(b.Context(), shop.Lines(2000), ingest.Sender{Backend: true, Backfill: true})
		check(b, err)
	}
	var batches []consumer.Batch
	check(b, consumer.Follow(b.Context(), log, consumer.Options{Once: true}, func(_ context.Context, batch consumer.Batch) error {
		batch.Lines = bytes.Clone(batch.Lines)
		batches = append(batches, batch)
		return nil
	}))
	b.ReportAllocs()
	var rounds []time.Duration
	for b.Loop() {
		f, start := newFigures("log"), time.Now()
		for _, batch := range batches {
			f.addBatch(batch)
		}
		rounds = append(rounds, time.Since(start))
	}
	b.ReportMetric(float64(slices.Min(rounds))/events, "best-ns/event")
}

// BenchmarkReport asks figures whose every bucket is full. The target is 200 ms.
func BenchmarkReport(b *testing.B) {
	f, n := newFigures("log"), 0
	for i := range f.tiers {
		t := &f.tiers[i]
		for step := range int64(t.keep) {
			at := noon.UnixMilli() - 1 - step*t.stepMs
			bucket := t.at(at)
			for range 40_000 {
				n++
				hash := f.hash(strconv.Itoa(n))
				bucket.Visitors.add(hash)
				if i == byMinute {
					bucket.Active.add(hash)
				}
			}
			for range t.room(bucket) {
				n++
				text := "shop.example/product/P8424799/kavir-desk-wrench-" + strconv.Itoa(n)
				bucket.Tops[listPages].add(name{text, f.hash(text)}, t.room(bucket))
				bucket.Tops[listSources].add(name{text[30:], f.hash(text)}, t.room(bucket))
			}
		}
	}
	for n := range generations * visitsPerGeneration {
		f.addVisit(string(event.Visits.Append(nil, &event.Visit{SessionID: strconv.Itoa(n), StartedAt: noon.Add(-time.Second), EndedAt: noon})))
	}
	for _, period := range []string{"30m", "day", "week", "month"} {
		b.Run(period, func(b *testing.B) {
			for b.Loop() {
				f.ask(b, period, noon)
			}
		})
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			size, err := f.save(vfs.OS{}, filepath.Join(b.TempDir(), "rollups"), "log")
			check(b, err)
			b.ReportMetric(float64(size), "file-bytes")
			b.ReportMetric(float64(memory.HeapAlloc), "heap-bytes")
		}
	})
}
