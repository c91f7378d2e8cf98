package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"footfall/api/wire"
	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/kafkatest"
)

func reads(b *bench) {
	f := b.Serve(b.ctx, noAnalytics)
	b.fill(f, b.live(), b.Events)
	f.Seal(b.ctx)
	segments := slices.Sorted(maps.Keys(system.Files(f.Topics, system.SegmentPattern)))

	const (
		raw, nginx       = "Footfall, raw, MB", "nginx with sendfile, MB"
		plain, zipped    = "Footfall, plain", "Footfall, compressed"
		decoded          = "Footfall, raw and decoded"
		group, tool      = "Footfall, one group, plain", "zstd -dc to a pipe"
		goClient, native = "Kafka's protocol, franz-go", "Kafka's own consumer"
	)
	var names []string
	ways := map[string]func() float64{}
	enter := func(name string, rate func() float64) { names, ways[name] = append(names, name), rate }
	looping := func(name string, unit float64, r reader) {
		enter(name, func() float64 { return b.readRate(r) / unit })
	}

	looping(raw, 1e6, b.partitionReader(f, countBytes, "Accept", wire.TypeFrames))
	if b.wants("nginx") {
		client := system.NewClient(b.Nginx(b.ctx, f.Topics).Target.Addr, "")
		looping(nginx, 1e6, inTurn(segments, countBytes, func(ctx context.Context, path string, sink system.Sink) {
			client.Get(ctx, strings.TrimPrefix(path, f.Topics), sink)
		}))
	}
	looping(decoded, 1, b.partitionReader(f, countLines, "Accept", wire.TypeFrames))
	looping(zipped, 1, b.partitionReader(f, countLines, "Accept-Encoding", "zstd"))
	looping(plain, 1, b.partitionReader(f, countLines))
	enter(group, func() float64 { return b.drain(f) })
	if b.wants("zstd") {
		enter(tool, func() float64 { return b.decompress(segments) })
	}
	for _, bridge := range b.bridgesHolding(f) {
		for _, encoding := range [][2]string{{", compressed", "zstd"}, {", plain", "identity"}} {
			looping(bridge.Name+" bridge"+encoding[0], 1, inTurn([]string{"/v1/events"}, countLines, func(ctx context.Context, path string, sink system.Sink) {
				bridge.Client.Get(ctx, path, sink, "Accept-Encoding", encoding[1])
			}))
		}
		if bridge.Kafka != nil {
			enter(goClient, func() float64 { return b.consume(bridge, b.stored(f)) })
			enter(native, func() float64 { return b.consumeInJava(bridge, b.stored(f)) })
		}
	}

	s := samples{}
	for range b.Runs {
		for _, name := range names {
			s.add(name, ways[name]())
		}
	}
	table := b.Table("A cached backlog, events (or MB) a second", "Median", "Slowest run", "Fastest run")
	for _, name := range names {
		table.Add(name, s.median(name), slices.Min(s[name]), slices.Max(s[name]))
	}
	best := func(names ...string) float64 { return highest(s.medians(names...)...) }
	b.Compare("Raw against nginx, MB a second", best(raw), best(nginx), report.AtLeast(0.8))
	b.Compare("Plain against zstd -dc", best(plain), best(tool), report.AtLeast(0.6))
	b.Compare("One group against plain reads", best(group), best(plain), report.AtLeast(0.8))
	b.Compare("Compressed against the faster bridge", best(zipped), best("Kafka bridge, compressed", "NATS JetStream bridge, compressed"), report.AtLeast(2))
	b.Compare("Plain against the faster bridge", best(plain), best("Kafka bridge, plain", "NATS JetStream bridge, plain"), report.AtLeast(2))
	b.Compare("Compressed against the faster Kafka consumer", best(zipped), best(goClient, native), report.AtLeast(2).Goal())
	b.Compare("Plain against the faster Kafka consumer", best(plain), best(goClient, native), report.AtLeast(2).Goal())
}

// bridgesHolding starts the brokers and gives each the server's enriched events.
func (b *bench) bridgesHolding(f *system.Footfall) (bridges []*system.Bridge) {
	if b.wants("nats") {
		bridges = append(bridges, b.NATS(b.ctx, false))
	}
	if b.wants("kafka") {
		bridges = append(bridges, b.Kafka(b.ctx, false))
	}
	var body []byte
	flush := func() {
		for _, bridge := range bridges {
			bridge.Client.Post(b.ctx, "/v1/events", bytes.NewReader(body))
		}
		body = body[:0]
	}
	f.Replay(b.ctx, eachLine(func(line []byte) {
		if len(body) > 2<<20 {
			flush()
		}
		body = append(body, line...)
	}))
	flush()
	for _, bridge := range bridges {
		must.Get(bridge.Procs.Settle(b.ctx))
	}
	unix.Sync()
	return bridges
}

// drain is the rate at which a new group takes and acknowledges the whole log.
func (b *bench) drain(f *system.Footfall) float64 {
	var events atomic.Int64
	start := time.Now()
	group := fmt.Sprint("drain", start.UnixNano())
	b.background(readers, func(ctx context.Context, worker int) {
		sink := countLines(&events)
		for receipt := f.Poll(ctx, group, worker, "", 0, sink); receipt != ""; {
			receipt = f.Poll(ctx, group, worker, receipt, 0, sink)
		}
	}).wait()
	took := time.Since(start)
	if want := b.stored(f); int(events.Load()) != want {
		must.Do(fmt.Errorf("a group got %d events of %d", events.Load(), want))
	}
	return float64(events.Load()) / took.Seconds()
}

// decompress is the rate at which the stock tool writes the events to a pipe.
func (b *bench) decompress(segments []string) float64 {
	var events atomic.Int64
	tool := b.ServerCore.Command(b.ctx, append([]string{b.Debian(b.ctx, "zstd", "/usr/bin/zstd"), "-dc"}, segments...)...)
	pipe, input, err := os.Pipe()
	must.Do(err)
	defer pipe.Close()
	// With the usual 64 KiB the tool would spend its time waiting for the reader.
	must.Get(unix.FcntlInt(input.Fd(), unix.F_SETPIPE_SZ, 1<<20))
	tool.Stdout = input
	start := time.Now()
	must.Do(errors.Join(tool.Start(), input.Close()))
	must.Get(countLines(&events)(nil, pipe))
	must.Do(tool.Wait())
	return float64(events.Load()) / time.Since(start).Seconds()
}

// consume is the rate at which a Go client on the load's core reads the topic.
func (b *bench) consume(bridge *system.Bridge, events int) float64 {
	consumer := must.Get(kgo.NewClient(kgo.SeedBrokers(bridge.Kafka.Addrs()...), kgo.ConsumeTopics("events")))
	defer consumer.Close()
	start := time.Now()
	for read := 0; read < events; {
		fetches := consumer.PollFetches(b.ctx)
		must.Do(fetches.Err())
		read += fetches.NumRecords()
	}
	return float64(events) / time.Since(start).Seconds()
}

// consumeInJava is the rate of Kafka's own consumer benchmark on the load's
// core. Its best interval counts, which leaves out joining and compiling.
func (b *bench) consumeInJava(bridge *system.Bridge, events int) float64 {
	const recordsASecond = 5 // a column of the detailed output
	argv := []string{
		"java", "-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "-cp", must.Get(kafkatest.Install(b.ctx)),
		"org.apache.kafka.tools.ConsumerPerformance", "--bootstrap-server", bridge.Kafka.Addrs()[0], "--topic", "events",
		"--num-records", strconv.Itoa(events), "--show-detailed-stats", "--reporting-interval", "100", "--hide-header",
	}
	rates := []float64{math.NaN()}
	for line := range strings.Lines(must.Get(proc.Output(b.LoadCore.Command(b.ctx, argv...)))) {
		if columns := strings.Split(line, ", "); len(columns) > recordsASecond {
			rates = append(rates, must.Get(strconv.ParseFloat(columns[recordsASecond], 64)))
		}
	}
	return highest(rates...)
}
