package scenario

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
)

func latency(b *bench) {
	const pause = 10 * time.Millisecond // lets the reader wait again and the server rest
	f := b.Serve(b.ctx)
	arrived := make(chan time.Time, 1)
	reader := b.background(1, func(ctx context.Context, _ int) {
		f.Tail(ctx, "pageview", "earliest", system.Into(eachLine(func([]byte) { arrived <- time.Now() })))
	})

	source, public := b.live(), system.NewClient(f.Target.Addr, "")
	discard := system.Into(io.Discard)
	var reply, receipt load.Histogram
	for start := time.Now(); time.Since(start) < b.duration(1); {
		event := source(nil, time.Now())
		if string(load.Field(event, `"type":"`)) != "pageview" {
			continue
		}
		time.Sleep(pause)
		sent := time.Now()
		public.Call(b.ctx, http.MethodPost, f.Target.Path, bytes.NewReader(event), discard)
		reply.Add(time.Since(sent))
		select {
		case at := <-arrived:
			receipt.Add(at.Sub(sent))
		case <-time.After(10 * time.Second):
			reader.stop()
			must.Do(context.DeadlineExceeded)
		}
	}
	reader.stop()

	table := b.Table("One event at a time, ms from sending", latencyColumns()...)
	table.Add("to the sender's reply", latencyRow(&reply)...)
	table.Add("to a waiting reader", latencyRow(&receipt)...)
	b.Check("Median to a waiting reader, ms", receipt.Millis(0.5), report.AtMost(5))
}

func latencyColumns() []string { return []string{"p50", "p99", "Longest"} }

func latencyRow(h *load.Histogram) []float64 {
	return []float64{h.Millis(0.5), h.Millis(0.99), h.Millis(1)}
}
