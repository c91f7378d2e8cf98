package disk

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	syncSeconds, checkpointSeconds                   prometheus.Histogram
	journalBytes, rawBytes, segmentBytes             prometheus.Counter
	damage, expiredSegments, coldReads, rebuiltIndex prometheus.Counter
	freeBytes, storedBytes, openBytes                prometheus.Gauge
	tierUploadedBytes, tierReadBytes, tierErrors     prometheus.Counter
	tierBytes, tierPendingBytes                      prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	const prefix = "footfall_log_"
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + name, Help: help, Buckets: prometheus.ExponentialBuckets(0.0001, 2, 17)})
	}
	return metrics{
		syncSeconds:       seconds("sync_duration_seconds", "Time of one sync of the journal."),
		checkpointSeconds: seconds("checkpoint_duration_seconds", "Time to seal and sync all open batches."),
		journalBytes:      counter("journal_bytes_total", "Bytes written to the journal."),
		rawBytes:          counter("sealed_raw_bytes_total", "Bytes of events sealed into segments, before compression."),
		segmentBytes:      counter("segment_bytes_total", "Bytes written to segments."),
		damage:            counter("damage_total", "Times that a read or a recovery met damaged data."),
		expiredSegments:   counter("expired_segments_total", "Segments that retention deleted."),
		coldReads:         counter("cold_reads_total", "Reads of history that was not in the page cache."),
		rebuiltIndex:      counter("rebuilt_indexes_total", "Indexes rebuilt from their segments."),
		freeBytes:         gauge("disk_free_bytes", "Free space on the disk of the data folder."),
		storedBytes:       gauge("stored_bytes", "Size of the segments on the local disk."),
		openBytes:         gauge("open_batch_bytes", "Memory held by batches that are not yet in a segment."),
		tierUploadedBytes: counter("tier_uploaded_bytes_total", "Bytes of segments uploaded to the tier."),
		tierReadBytes:     counter("tier_read_bytes_total", "Bytes read from the tier."),
		tierErrors:        counter("tier_errors_total", "Failed attempts to bring the tier up to date."),
		tierBytes:         gauge("tier_bytes", "Size of the segments in the tier."),
		tierPendingBytes:  gauge("tier_pending_bytes", "Size of the closed segments that wait for upload."),
	}
}
