package scenario

import (
	"log"
	"path/filepath"
	"slices"
	"strings"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/kafkatest"
)

func onKafka(b *bench) {
	b.gatewayBesideBridge()
	b.Close()
	b.ackLatency()
}

// gatewayBesideBridge has both take turns on one broker, so that they meet the
// same warm JVM. All three share the server's core.
func (b *bench) gatewayBesideBridge() {
	bridge := b.Kafka(b.ctx, false)
	broker := bridge.Kafka.Brokers[0]
	bridge.Name = "thin bridge to Kafka"
	entrants := []*entrant{{System: &bridge.System, key: "kafka", trials: map[int][]*trial{}}}
	// The bridge does not compress, so the second gateway shows what that costs.
	for _, codec := range []string{"zstd", "none"} {
		f := b.Serve(b.ctx, noAnalytics, "--kafka", broker.Addr, "--replicas", "1", "--kafka-prefix", codec+".", "--compression", codec)
		gateway := f.System
		gateway.Name, gateway.Procs = "Footfall on Kafka, --compression "+codec, append(slices.Clone(f.Procs), broker.PID())
		entrants = append(entrants, &entrant{System: &gateway, key: "kafka-" + codec, footfall: f, trials: map[int][]*trial{}})
	}
	source := b.live()
	for _, shape := range []load.Options{singles(source), batches(source)} {
		for run := range b.Runs {
			for _, e := range entrants {
				if run == 0 {
					b.warmUp(e, shape)
				}
				t := b.measure(e.System, shape, 1)
				log.Printf("%s, %d a request: %.0f a second %s", e.Name, shape.Batch, t.rate(), t.Problem)
				e.acked, e.trials[shape.Batch] = e.acked+t.Acked, append(e.trials[shape.Batch], t)
			}
		}
	}
	var lost float64
	for _, e := range entrants {
		topics := "events"
		if missing := b.verify(e.System, slices.Concat(e.trials[1], e.trials[100])...); e.footfall != nil {
			lost, topics = lost+missing, strings.TrimPrefix(e.key, "kafka-")
		}
		for _, partition := range must.Get(filepath.Glob(filepath.Join(broker.Dir, topics+"*"))) {
			e.bytesAnEvent += system.Bytes(partition, "*.log") / float64(e.acked)
		}
	}
	one := b.ingestTable("One event a request, 256 connections", entrants, 1)
	hundred := b.ingestTable("100 events a request, 32 connections", entrants, 100)
	b.Compare("One: the gateway against the bridge", one.median("kafka-zstd"), one.median("kafka"), report.AtLeast(0.7))
	b.Compare("100: the gateway against the bridge", hundred.median("kafka-zstd"), hundred.median("kafka"), report.AtLeast(0.7))
	b.Check("Acknowledged by the gateway but not read back once", lost, report.AtMost(0))
}

// ackLatency is what each meaning of a 200 costs while nothing fails. The
// brokers share the server's core, and no network lies between them.
func (b *bench) ackLatency() {
	const eventsPerSecond = 280
	java := b.ServerCore.Wrap("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
	cluster := must.Get(kafkatest.Start(b.ctx, b.TempDir(), kafkatest.Options{Brokers: 3, Java: java}))
	b.Defer(cluster.Close)
	table := b.Table("Three brokers, 280 beacons a second: ms to the sender's reply", latencyColumns()...)
	source := b.live()
	for _, ack := range []string{"replicated", "local"} {
		f := b.Serve(b.ctx, noAnalytics, "--kafka", strings.Join(cluster.Addrs(), ","), "--ack", ack)
		// The warm-up creates the topics, and may be refused meanwhile.
		must.Get(load.Run(b.ctx, f.Target, paced(source, eventsPerSecond, b.duration(2))))
		result := b.send(&f.System, paced(source, eventsPerSecond, b.duration(2)))
		table.Add("--ack "+ack, latencyRow(&result.Latency)...)
		f.Kill()
	}
}
