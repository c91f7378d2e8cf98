package system

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/proc"
)

// MaxLimit is the most events that a read may ask for.
const MaxLimit = 100_000

// SegmentPattern matches the names of segments.
const SegmentPattern = "*.ndjson*"

// Footfall is a footfall serve process.
type Footfall struct {
	System
	Admin     *Client
	AdminAddr string
	Topics    string // the folder of segments and indexes

	rig     *Rig
	argv    []string
	process *proc.Process
}

// Serve starts Footfall on an empty log with default settings, but for flags.
func (r *Rig) Serve(ctx context.Context, flags ...string) *Footfall {
	public, _ := freeAddr(ctx)
	admin, _ := freeAddr(ctx)
	dir, token := r.TempDir(), rand.Text()
	f := &Footfall{Admin: NewClient(admin, token), AdminAddr: admin, Topics: filepath.Join(dir, "topics"), rig: r}
	f.System = System{
		Name:   strings.Join(append([]string{"Footfall"}, flags...), " "),
		Target: load.Target{Addr: public, Path: "/v1/events", Token: token},
		Replay: f.Since(nil).Replay,
		Stored: func() float64 { return Bytes(f.Topics, "*") },
	}
	f.argv = slices.Concat([]string{
		r.Footfall, "serve", "--data", dir, "--listen", public, "--admin-listen", admin, "--admin-token", token,
	}, flags, r.ServeFlags)
	f.Start(ctx)
	return f
}

// Start starts a stopped or killed server again, and returns once it is ready.
func (f *Footfall) Start(ctx context.Context) {
	f.Admin.http.CloseIdleConnections()
	f.process = f.rig.Start(ctx, f.argv...)
	f.Procs = f.process.Group()
	discard := Into(io.Discard)
	must.Do(f.process.Await(func() bool {
		return must.Catch(func() { f.Admin.Get(ctx, "/readyz", discard) }) == nil
	}))
}

// Kill is kill -9.
func (f *Footfall) Kill() { f.process.Kill() }

// Seal puts every event into a segment, by a clean shutdown and a new start.
func (f *Footfall) Seal(ctx context.Context) {
	must.Do(f.process.Stop())
	f.Start(ctx)
}

// Export starts footfall export on the server's core.
func (f *Footfall) Export(ctx context.Context, flags ...string) *proc.Process {
	return f.rig.Start(ctx, append([]string{f.rig.Footfall, "export", "--server", f.Admin.URL, "--token", f.Admin.Token}, flags...)...)
}

// Partition is a range of one partition.
type Partition struct {
	Topic      string
	Partition  int
	Start, End int64
}

// Partitions lists the partitions of activity topics that hold events.
func (f *Footfall) Partitions(ctx context.Context) []Partition {
	var list struct {
		Topics []struct {
			Name       string
			Partitions []Partition
		}
	}
	f.Admin.Get(ctx, "/v1/topics", func(_ http.Header, body io.Reader) (int64, error) {
		return 0, json.NewDecoder(body).Decode(&list)
	})
	var all []Partition
	for _, topic := range list.Topics {
		for _, p := range topic.Partitions {
			if p.Topic = topic.Name; p.End > p.Start && (p.Topic[0] != '_' || p.Topic == "_other") {
				all = append(all, p)
			}
		}
	}
	return all
}

// Path is the URL of a read from the start of the range.
func (p Partition) Path(limit int64) string {
	return fmt.Sprintf("/v1/topics/%s/partitions/%d/events?offset=%d&limit=%d", p.Topic, p.Partition, p.Start, limit)
}

// Read reads a whole range.
func (f *Footfall) Read(ctx context.Context, p Partition, sink Sink, headers ...string) {
	for p.Start < p.End {
		reply := f.Admin.Get(ctx, p.Path(min(p.End-p.Start, MaxLimit)), sink, headers...)
		next := must.Get(strconv.ParseInt(reply.Header.Get("Footfall-Next-Offset"), 10, 64))
		if next <= p.Start {
			must.Do(fmt.Errorf("reading %+v makes no progress", p))
		}
		p.Start = next
	}
}

// Since is the server with a Replay that leaves out the given ranges.
func (f *Footfall) Since(earlier []Partition) *System {
	s := f.System
	s.Replay = func(ctx context.Context, to io.Writer) {
		sink := Into(to)
		for _, p := range f.Partitions(ctx) {
			for _, old := range earlier {
				if old.Topic == p.Topic && old.Partition == p.Partition {
					p.Start = old.End
				}
			}
			f.Read(ctx, p, sink)
		}
	}
	return &s
}

// Metrics maps each series of /metrics, with its labels, to its value.
func (f *Footfall) Metrics(ctx context.Context) map[string]float64 {
	var text bytes.Buffer
	f.Admin.Get(ctx, "/metrics", Into(&text))
	values := map[string]float64{}
	for line := range strings.Lines(text.String()) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			values[line[:space]] = must.Get(strconv.ParseFloat(strings.TrimSpace(line[space:]), 64))
		}
	}
	return values
}

// Tail long-polls every partition of a topic. It ends only by an error, such as that of ctx.
func (f *Footfall) Tail(ctx context.Context, topic, from string, sink Sink) {
	for {
		path := fmt.Sprintf("/v1/topics/%s/events?wait=30s&limit=%d&from=%s", topic, MaxLimit, url.QueryEscape(from))
		from = f.Admin.Get(ctx, path, sink).Header.Get("Footfall-Cursor")
	}
}

// Poll acknowledges a receipt, if there is one, and leases the next range. It
// returns the new receipt, or none if no event came in time.
func (f *Footfall) Poll(ctx context.Context, group string, worker int, receipt string, wait time.Duration, sink Sink) string {
	path := fmt.Sprintf("/v1/groups/%s/poll?worker=w%d&wait=%v&limit=%d", group, worker, wait, MaxLimit)
	if receipt != "" {
		path += "&ack=" + url.QueryEscape(receipt)
	}
	return f.Admin.Call(ctx, http.MethodPost, path, nil, sink).Header.Get("Footfall-Receipt")
}
