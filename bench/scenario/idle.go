package scenario

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"time"

	"footfall/bench/must"
	"footfall/bench/report"
)

func idle(b *bench) {
	const polls = 10_000
	f := b.Serve(b.ctx)
	table := b.Table("At rest", "CPU, % of a core", "Memory, MB")
	rest := func(name string) (cpu, memoryMB float64) {
		before := b.quiet(f)
		time.Sleep(b.duration(1))
		after := b.usage(f)
		cpu = 100 * (after.CPU - before.CPU).Seconds() / b.Seconds
		table.Add(name, cpu, after.MemoryMB)
		return cpu, after.MemoryMB
	}
	_, memoryMB := rest("an empty log")
	b.Check("Memory on an empty log, MB", memoryMB, report.AtMost(60))

	conns := make([]net.Conn, polls)
	for i := range conns {
		conn := must.Get(net.Dial("tcp", f.AdminAddr))
		b.Defer(func() { _ = conn.Close() })
		must.Get(fmt.Fprintf(conn, "GET /v1/topics/wake/events?wait=60s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", f.AdminAddr, f.Admin.Token))
		conns[i] = conn
	}
	cpu, memoryMB := rest("10,000 long-polls")
	b.Check("CPU of 10,000 long-polls, % of a core", cpu, report.AtMost(1))
	b.Check("Memory with 10,000 long-polls, MB", memoryMB, report.AtMost(300))

	// A poll that was refused or dropped cost nothing, so prove that all wait.
	start, woken := time.Now(), 0.0
	f.Admin.Post(b.ctx, "/v1/events", bytes.NewBufferString(`{"type":"wake"}`))
	for _, conn := range conns {
		must.Do(conn.SetDeadline(start.Add(30 * time.Second)))
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				woken++
			}
		}
	}
	b.Table("Waking them all with one event", "ms").Add(f.Name, time.Since(start).Seconds()*1000)
	b.Check("Long-polls that got the event", woken, report.AtLeast(polls))
}
