package scenario

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/bench/system"
	"footfall/internal/traffic"
)

// The lists below run in order, so that an entry can undo or use the one before.
// A route is a method, a path and perhaps a body. Of aliases, one stands for all.

func publicRoutes() []string {
	return []string{
		"GET /healthz", "GET /readyz", "GET /footfall.js", "GET /footfall.mjs", "OPTIONS /v1/events",
		"GET /v1/pixel.gif?type=$topic", "GET /i?e=se&se_ac=$topic", `POST /v1/track {"event":"$topic"}`, "POST /v1/m {}",
		"GET /v1/projects/shop/settings", "GET /sourceConfig?writeKey=shop",
	}
}

func adminRoutes() []string {
	return []string{
		"GET /openapi.yaml", "GET /", "GET /console.js", "GET /metrics", "GET /v1/status", "GET /v1/exports",
		"GET /v1/stats?period=day", "GET /v1/stats?period=month", "GET /v1/live", "GET /v1/live?search=nobody",
		"GET /v1/topics", "GET /v1/topics?topics=$topic", "GET /v1/topics/$topic",
		`POST /v1/topics {"name":"new"}`, `PATCH /v1/topics/new {"partitions":8}`, "DELETE /v1/topics/new",
		"GET /v1/topics/$topic/stream", "GET /v1/topics/$topic/partitions/0/position?at=$time",
		"GET /v1/groups", "GET /v1/groups?brief=true", "GET /v1/groups/g0", "POST /v1/groups/new/poll?limit=100",
		"POST /v1/groups/new/extend?receipt=$receipt", "POST /v1/groups/new/release?receipt=$receipt",
		"POST /v1/groups/new/poll?limit=10", "POST /v1/groups/new/ack?receipt=$receipt",
		"POST /v1/groups/new/seek?to=$time", "POST /v1/groups/new/seek?to=latest", "DELETE /v1/groups/new",
		`POST /v1/tokens {"name":"new","scopes":["read"]}`, "GET /v1/tokens", "DELETE /v1/tokens/new",
		"GET /v1/backup",
	}
}

func commands() []string {
	return []string{
		"version", "size --write-mbps 50", "size $log", "size --topic $topic $server", "doctor --data $data $server",
		"topics $server", "topics describe $topic $server", "groups $server", "groups describe g0 $server",
		"groups seek g0 --to earliest $server", "tokens $server", "tail -n 10 --from earliest $server",
		"tail --no-follow $server", "backup $archive $server",
	}
}

// routes times what no other scenario does, on a small server and a large one.
func routes(b *bench) {
	small := timeRoutes(b, 1, 1, b.Events/100)
	large := timeRoutes(b, 98, 100, b.Events)
	const sizes = ": 5 topics, a group and a hundredth of the events, beside 490 topics and 100 groups"
	table := b.Table("Routes"+sizes, "Small, ms", "Large, ms", "Large, first call, ms", "Large, reply in kB")
	for _, name := range slices.Concat(publicRoutes(), adminRoutes(), []string{rebuild}) {
		table.Add(name, small.median(name), large.median(name), large[name][0], large.median(name+" size"))
	}
	table = b.Table("Commands"+sizes, "Small, ms", "Large, ms", "Small, peak MB", "Large, peak MB")
	for _, name := range slices.Concat(commands(), []string{send, verify, repair}) {
		table.Add(strings.TrimSuffix(name, " $server"), small.median(name), large.median(name), small.median(name+" size"), large.median(name+" size"))
	}
	b.Table("Following 100 events a second"+sizes, "Small, % of a core", "Large, % of a core").Add("tail", small.median(follow), large.median(follow))
}

// These change the log or need it stopped, so they run once.
const (
	send    = "send $log $server"
	follow  = "tail $server"
	rebuild = "POST /v1/stats/rebuild"
	verify  = "verify --data $data"
	repair  = "repair --data $data"
)

// timeRoutes gives each entry's time, and under "<entry> size" its reply or memory.
func timeRoutes(b *bench, variants, groups, events int) samples {
	f, s, dir := b.Serve(b.ctx), samples{}, b.TempDir()
	values := map[string]string{
		"topic": "pageview", "log": filepath.Join(dir, "log.gz"), "archive": filepath.Join(dir, "backup.tar"),
		"data": filepath.Dir(f.Topics), "url": f.Admin.URL, "token": f.Admin.Token,
	}
	if variants > 1 {
		values["topic"] = "pageview_0"
	}
	fill := func(text string) string { return os.Expand(text, func(name string) string { return values[name] }) }
	since := func(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
	begin := func(name string) *proc.Process {
		argv := []string{b.Footfall}
		for word := range strings.FieldsSeq(strings.ReplaceAll(name, "$server", "--server $url --token $token")) {
			argv = append(argv, fill(word))
		}
		return b.Start(b.ctx, argv...)
	}
	command := func(name string) {
		start := time.Now()
		peakMB := must.Get(begin(name).Wait())
		s.add(name, since(start))
		s.add(name+" size", peakMB)
	}
	discard := system.Into(io.Discard)
	call := func(client *system.Client, name string) {
		parts, sink := append(strings.Fields(fill(name)), ""), discard
		if strings.HasSuffix(name, "/stream") { // which has no end
			sink = func(_ http.Header, body io.Reader) (int64, error) { return io.CopyN(io.Discard, body, 1) }
		}
		start := time.Now()
		reply := client.Call(b.ctx, parts[0], parts[1], strings.NewReader(parts[2]), sink)
		s.add(name, since(start))
		s.add(name+" size", float64(reply.Bytes)/1000)
		if receipt := reply.Header.Get("Footfall-Receipt"); receipt != "" {
			values["receipt"] = url.QueryEscape(receipt)
		}
	}

	source := b.generator(traffic.Options{Variants: variants, Start: time.Now().Add(-12 * time.Hour)})
	writeLog(values["log"], source, events)
	start := time.Now()
	command(send)
	values["time"] = fmt.Sprint(start.Add(time.Since(start) / 2).UnixMilli())
	for i := range groups {
		f.Poll(b.ctx, fmt.Sprint("g", i), 0, "", 0, discard)
	}
	b.quiet(f)
	public := system.NewClient(f.Target.Addr, "")
	for range b.Runs {
		for _, name := range publicRoutes() {
			call(public, name)
		}
		for _, name := range adminRoutes() {
			call(f.Admin, name)
		}
		for _, name := range commands() {
			command(name)
		}
	}
	tail := begin(follow)
	took := b.send(&f.System, paced(source.AppendAt, 100, b.duration(1))).Elapsed
	s.add(follow, 100*must.Get(tail.Group().Usage()).CPU.Seconds()/took.Seconds())
	must.Do(tail.Stop())
	call(f.Admin, rebuild)
	f.Kill()
	command(verify)
	command(repair)
	return s
}

func writeLog(path string, source *traffic.Generator, events int) {
	file := must.Get(os.Create(path))
	defer file.Close()
	zipped := must.Get(gzip.NewWriterLevel(file, gzip.BestSpeed))
	for ; events > 0; events -= 1000 {
		must.Get(zipped.Write(source.Lines(min(events, 1000))))
	}
	must.Do(zipped.Close())
}
