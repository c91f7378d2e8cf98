package consumer_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"footfall/consumer"
	"footfall/internal/traffic"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

// trafficRecords stamps a shop's events as received now.
func trafficRecords(generator *traffic.Generator, count int) (records []logstore.Record) {
	now := time.Now()
	for line := range bytes.Lines(generator.Lines(count)) {
		value := fmt.Appendf(nil, `{"received_at":%q,%s`, now.UTC().Format(time.RFC3339Nano), bytes.TrimSpace(line[1:]))
		records = append(records, logstore.Record{Topic: "a", Key: strconv.Itoa(len(records)), ReceivedMs: now.UnixMilli(), Value: value})
	}
	return records
}

// drain is a loader that acks with its next poll, until it has count events.
func drain(b *testing.B, groups *consumer.Groups, group string, count int, each func(*consumer.Lease)) {
	var buf []byte
	request := consumer.PollRequest{Group: group, Wait: time.Minute, Buffer: func() []byte { return buf }}
	for count > 0 {
		lease, err := groups.Poll(b.Context(), request)
		if lease == nil {
			b.Error("no lease:", err)
			return
		}
		each(lease)
		request.Ack, buf, count = lease.Receipt, lease.Lines, count-lease.Count
	}
}

// BenchmarkBacklog compares a group with plain reading. It should reach 80%.
func BenchmarkBacklog(b *testing.B) {
	log, generator := disktest.Open(b, disk.Options{JournalBytes: 256 << 20}), traffic.New(traffic.Options{})
	create(b, log, 4, "a")
	const events = 200_000
	for range events / 2000 {
		check(b, log.Append(b.Context(), trafficRecords(generator, 2000)))
	}
	check(b, log.Checkpoint(b.Context()))
	groups := openGroups(b, log)
	var plain, grouped time.Duration
	for b.Loop() {
		began := time.Now()
		check(b, consumer.Follow(b.Context(), log, consumer.Options{Once: true}, func(context.Context, consumer.Batch) error { return nil }))
		plain, began = plain+time.Since(began), time.Now()
		drain(b, groups, "g", events, func(*consumer.Lease) {})
		grouped += time.Since(began)
		check(b, groups.Delete(b.Context(), "g"))
	}
	b.ReportMetric(float64(b.N*events)/grouped.Seconds(), "events/s")
	b.ReportMetric(100*plain.Seconds()/grouped.Seconds(), "%-of-plain")
}

// BenchmarkFollowers has 15 groups follow 10,000 events a second. The oldest
// event of a lease should be under 50 ms old at the 99th percentile.
func BenchmarkFollowers(b *testing.B) {
	log, generator := disktest.Open(b, disk.Options{JournalBytes: 256 << 20}), traffic.New(traffic.Options{})
	create(b, log, 4, "a")
	groups := openGroups(b, log)
	const events, each = 30_000, 50
	delays := make([][]time.Duration, 15)
	for b.Loop() {
		var running sync.WaitGroup
		for i := range delays {
			running.Go(func() {
				drain(b, groups, fmt.Sprint("g", i), events, func(lease *consumer.Lease) {
					received, _ := logstore.LineReceived(lease.Lines)
					delays[i] = append(delays[i], time.Since(received))
				})
			})
		}
		pace := time.Tick(each * time.Second / 10_000)
		for range events / each {
			<-pace
			records := trafficRecords(generator, each)
			running.Go(func() {
				if err := log.Append(b.Context(), records); err != nil {
					b.Error(err)
				}
			})
		}
		running.Wait()
		for i := range delays {
			check(b, groups.Seek(b.Context(), consumer.SeekRequest{Group: fmt.Sprint("g", i), To: consumer.Start{Latest: true}}))
		}
	}
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	b.ReportMetric(all[len(all)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1000, "p99-ms")
}
