// Package sizing plans capacity, from figures or from recorded traffic.
package sizing

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Load is what a cluster must carry. A megabyte is a million bytes.
type Load struct {
	// WriteMBps is the peak write rate, and MeanWriteMBps the one that fills
	// the disks; zero takes the peak.
	WriteMBps, MeanWriteMBps              float64
	Replicas, Consumers, Lagging, Servers int
	Retention                             time.Duration
	// CacheBytes is the page cache of one server.
	CacheBytes int64
	EventBytes float64
}

// Assumptions of the model; docs/sizing.md gives their reasons.
const (
	memorySeconds   = 30
	historicalShare = 0.25

	hddRequestBytes, hddIOPS = 1 << 20, 100
	ssdRequestBytes, ssdIOPS = 256 << 10, 2000

	// One Footfall machine: under half of what a core was measured to do.
	beaconsPerCore, readMBpsPerCore = 15_000, 500
	maxCores, maxJournalMBps        = 16, 250
	compressionRatio                = 8
	maxDiskGB                       = 16_000
)

// Needs is what a load takes, of a whole cluster or of one server.
type Needs struct {
	DiskMBps       float64 `json:"disk_mb_per_s"`
	NetworkInMBps  float64 `json:"network_in_mb_per_s"`
	NetworkOutMBps float64 `json:"network_out_mb_per_s"`
	MemoryGB       float64 `json:"memory_gb"`
	StorageGB      float64 `json:"storage_gb"`
	// CacheGiBPerMinute of page cache holds a minute of tail, and TailMinutes
	// is what the given cache holds.
	CacheGiBPerMinute float64 `json:"cache_gib_per_minute"`
	TailMinutes       float64 `json:"tail_minutes"`
	HDD               Drives  `json:"hdd"`
	SSD               Drives  `json:"ssd"`
}

// Drives is the requests a second on one kind of drive, and how many drives give that.
type Drives struct {
	IOPS           float64 `json:"iops"`
	Drives         float64 `json:"drives"`
	IOPSWithTier   float64 `json:"iops_with_tier"`
	DrivesWithTier float64 `json:"drives_with_tier"`
}

// OneMachine says whether the built-in log will do, and what it then takes.
type OneMachine struct {
	Fits            bool    `json:"fits"`
	Why             string  `json:"why"`
	EventsPerSecond float64 `json:"events_per_s"`
	Cores           float64 `json:"cores"`
	StorageGB       float64 `json:"storage_gb"`
}

// Plan is the answer to a Load.
type Plan struct {
	WriteMBps float64 `json:"write_mb_per_s"`
	Servers   int     `json:"servers"`
	Needs
	PerServer  Needs      `json:"per_server"`
	OneMachine OneMachine `json:"one_machine"`
}

// Validate names the figure that cannot be.
func (l Load) Validate() error {
	const most = 1e9
	switch {
	case !(l.WriteMBps > 0 && l.WriteMBps < most):
		return errors.New("the write rate must be a number above zero")
	case !(l.EventBytes >= 1 && l.EventBytes < most):
		return errors.New("--event-bytes must be at least 1")
	case l.Replicas < 1:
		return errors.New("--replicas must be at least 1")
	case l.Consumers < 0 || l.Lagging < 0:
		return errors.New("--consumers and --lagging cannot be negative")
	case l.Retention <= 0:
		return errors.New("--retention must be above zero: give the time that you plan disks for, such as 400d")
	case l.Servers < l.Replicas:
		return fmt.Errorf("%d replicas need as many servers: raise --servers or lower --replicas", l.Replicas)
	}
	return nil
}

// Plan follows Cloudera's model for Kafka.
func (l Load) Plan() Plan {
	return Plan{WriteMBps: l.WriteMBps, Servers: l.Servers,
		Needs: l.needs(1), PerServer: l.needs(float64(l.Servers)), OneMachine: l.oneMachine()}
}

func (l Load) keptGB() float64 {
	if l.MeanWriteMBps > 0 {
		return l.MeanWriteMBps * l.Retention.Seconds() / 1e3
	}
	return l.WriteMBps * l.Retention.Seconds() / 1e3
}

func (l Load) needs(sharedBy float64) Needs {
	w, r, c := l.WriteMBps/sharedBy, float64(l.Replicas), float64(l.Consumers)
	// Tail reads come from the page cache. With a tier, history comes from the bucket.
	drives := func(requestBytes, iops float64) Drives {
		with, without := w*r*1e6/requestBytes, w*(r+historicalShare*c)*1e6/requestBytes
		return Drives{math.Ceil(without), math.Ceil(without / iops), math.Ceil(with), math.Ceil(with / iops)}
	}
	cacheBytesPerMinute := l.WriteMBps * 1e6 * r * 60
	return Needs{
		DiskMBps:          rounded(w * (r + float64(l.Lagging))),
		NetworkInMBps:     rounded(w * r),
		NetworkOutMBps:    rounded(w * (r + c - 1)),
		MemoryGB:          rounded(w * memorySeconds / 1e3),
		StorageGB:         rounded(l.keptGB() * r / sharedBy),
		CacheGiBPerMinute: rounded(cacheBytesPerMinute / sharedBy / (1 << 30)),
		TailMinutes:       rounded(float64(l.CacheBytes) * float64(l.Servers) / cacheBytesPerMinute),
		HDD:               drives(hddRequestBytes, hddIOPS),
		SSD:               drives(ssdRequestBytes, ssdIOPS),
	}
}

func (l Load) oneMachine() OneMachine {
	events := l.WriteMBps * 1e6 / l.EventBytes
	m := OneMachine{
		EventsPerSecond: math.Round(events),
		Cores:           max(2, math.Ceil(events/beaconsPerCore+l.WriteMBps*float64(l.Consumers)/readMBpsPerCore)),
		StorageGB:       rounded(l.keptGB() / compressionRatio),
	}
	switch {
	case l.WriteMBps > maxJournalMBps:
		m.Why = fmt.Sprintf("one journal should take no more than %d MB/s: use --kafka", maxJournalMBps)
	case m.Cores > maxCores:
		m.Why = fmt.Sprintf("it would take %.0f cores, and we plan for %d at most: use --kafka", m.Cores, maxCores)
	case m.StorageGB > maxDiskGB:
		m.Fits, m.Why = true, fmt.Sprintf("with %.0f cores and --tier for its %.0f GB; it keeps one copy", m.Cores, m.StorageGB)
	default:
		m.Fits, m.Why = true, fmt.Sprintf("with %.0f cores and %.0f GB of segments; it keeps one copy", m.Cores, math.Ceil(m.StorageGB))
	}
	return m
}

// rounded drops the noise of binary fractions.
func rounded(v float64) float64 { return math.Round(v*1e6) / 1e6 }
