package scenario

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"footfall/api/wire"
	"footfall/bench/must"
	"footfall/bench/system"
)

// readers is how many connections read at once, so that the server never waits.
const readers = 4

// reader reads over and over, adding to count, until ctx makes it fail.
type reader func(ctx context.Context, count *atomic.Int64)

// counter makes a sink that adds what it receives to count.
type counter func(count *atomic.Int64) system.Sink

func countBytes(count *atomic.Int64) system.Sink {
	return system.Into(writer(func(p []byte) { count.Add(int64(len(p))) }))
}

// countLines decodes zstd, so that only events that arrived whole count.
func countLines(count *atomic.Int64) system.Sink {
	lines := writer(func(p []byte) { count.Add(int64(bytes.Count(p, []byte("\n")))) })
	plain := system.Into(lines)
	decoder := must.Get(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)))
	return func(header http.Header, body io.Reader) (int64, error) {
		if header.Get("Content-Encoding") != "zstd" && header.Get(wire.HeaderCodec) != "zstd" {
			return plain(header, body)
		}
		must.Do(decoder.Reset(body))
		return decoder.WriteTo(lines)
	}
}

// inTurn makes a reader whose connections share the items out in a circle.
func inTurn[T any](items []T, newSink counter, read func(context.Context, T, system.Sink)) reader {
	var next atomic.Int64
	return func(ctx context.Context, count *atomic.Int64) {
		for sink := newSink(count); ; {
			read(ctx, items[int(next.Add(1))%len(items)], sink)
		}
	}
}

func (b *bench) partitionReader(f *system.Footfall, newSink counter, headers ...string) reader {
	return inTurn(f.Partitions(b.ctx), newSink, func(ctx context.Context, p system.Partition, sink system.Sink) {
		f.Read(ctx, p, sink, headers...)
	})
}

// readRate is what a reader counts in a second, once it is under way.
func (b *bench) readRate(r reader) float64 {
	var count atomic.Int64
	defer b.background(readers, func(ctx context.Context, _ int) { r(ctx, &count) }).stop()
	time.Sleep(b.duration(0.1))
	before, start := count.Load(), time.Now()
	time.Sleep(b.duration(1.0 / 3))
	return float64(count.Load()-before) / time.Since(start).Seconds()
}
