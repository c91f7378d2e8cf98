package scenario

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/report"
	"footfall/bench/system"
	"footfall/internal/traffic"
)

// storedBytes sends in real time, since both systems close batches by the
// clock. A busy machine flatters Kafka, whose batches grow during a stall.
func storedBytes(b *bench) {
	rates := []float64{traffic.DefaultRate, 8400}
	// The faster stream fills its batches long before they grow old.
	lengths := []time.Duration{b.Long, b.Long / 4}
	var servers []*system.Footfall
	var sources []load.Source
	for _, rate := range rates {
		servers = append(servers, b.Serve(b.ctx, noAnalytics))
		sources = append(sources, b.generator(traffic.Options{Rate: rate}).AppendAt)
	}
	b.background(len(rates), func(_ context.Context, i int) {
		b.send(&servers[i].System, paced(sources[i], rates[i], lengths[i]))
	}).wait()

	table := b.Table("Bytes an event", "Plain", "Footfall", "Kafka with gzip", "Kafka with gzip, all in one partition")
	for i, f := range servers {
		stored, plain := b.sizes(f)
		kafka := samples{}
		if b.wants("kafka") {
			broker := b.Kafka(b.ctx, false)
			records := b.sample(f, int(rates[i]*b.Seconds))
			kafka.add("same", b.produceGzip(broker, records, rates[i], func(*kgo.Record) {}))
			kafka.add("one", b.produceGzip(broker, records, rates[i], func(r *kgo.Record) { r.Topic, r.Partition = "all", 0 }))
		}
		name := fmt.Sprint(report.Number(rates[i]), " a second")
		table.Add(name, plain, stored, kafka.median("same"), kafka.median("one"))
		b.Compare(name+": Footfall against Kafka", stored, kafka.median("same"), report.AtMost(0.5))
		b.Compare(name+": plain against stored", plain, stored, report.AtLeast(9))
		b.Compare(name+": plain against stored", plain, stored, report.AtLeast(10).Goal())
	}
}

// sample returns the first n events that the server received, in order, as
// records for the same topic and partition. Kafka keeps those outside the value.
func (b *bench) sample(f *system.Footfall, n int) []kgo.Record {
	var records []kgo.Record
	for _, p := range f.Partitions(b.ctx) {
		p.End = min(p.End, p.Start+int64(n))
		f.Read(b.ctx, p, system.Into(eachLine(func(line []byte) {
			_, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(`"id":`))
			value := append([]byte(`{"id":`), rest...)
			received := must.Get(time.Parse(time.RFC3339, string(load.Field(line, `"received_at":"`))))
			records = append(records, kgo.Record{Topic: p.Topic, Partition: int32(p.Partition), Value: value, Timestamp: received})
		})))
	}
	slices.SortStableFunc(records, func(x, y kgo.Record) int { return x.Timestamp.Compare(y.Timestamp) })
	return records[:min(n, len(records))]
}

// produceGzip sends the records at the rate, with the linger and batch size that
// are the defaults of Kafka's own producer, and returns the bytes that each takes.
func (b *bench) produceGzip(broker *system.Bridge, records []kgo.Record, rate float64, route func(*kgo.Record)) float64 {
	// Kafka's producer holds 16 KiB by an estimate of the compressed size, and
	// this one counts before compression, so it gets the room that a ratio of 8 gives.
	producer := must.Get(kgo.NewClient(kgo.SeedBrokers(broker.Kafka.Addrs()...), kgo.AllowAutoTopicCreation(),
		kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(5*time.Millisecond), kgo.ProducerBatchMaxBytes(8*16<<10)))
	defer producer.Close()
	var before float64
	for range 2 { // the first pass creates the topics, during which records pile up
		before = broker.Stored()
		acks, start := kgo.AbortingFirstErrPromise(producer), time.Now()
		for i, record := range records {
			time.Sleep(time.Until(start.Add(time.Duration(float64(i) / rate * float64(time.Second)))))
			route(&record)
			producer.Produce(b.ctx, &record, acks.Promise())
		}
		must.Do(acks.Err())
	}
	return (broker.Stored() - before) / float64(len(records))
}
