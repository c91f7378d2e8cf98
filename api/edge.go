package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"footfall/ingest"
)

// DefaultMaxConnections suits LimitListener on either listener.
const DefaultMaxConnections = 16384

// Limits bounds what clients can make the server hold. A zero field takes its default.
type Limits struct {
	// RateLimit is the beacons a second that one client may send at any time,
	// in bursts of up to ten seconds' worth. By default there is no fixed limit.
	RateLimit float64
	// MaxBeaconsInFlight bounds the beacons that have arrived whole and wait
	// for the log. The default is 8192.
	MaxBeaconsInFlight int
	// MaxBytesInFlight bounds the memory of their bodies. The default, and the
	// least, is 64 MiB: room for two of the largest, compressed and inflated.
	MaxBytesInFlight int64
	// ReadTimeout is the time for a whole request to arrive, and WriteTimeout
	// for a reply to be taken. The defaults are 30 s and 60 s.
	ReadTimeout, WriteTimeout time.Duration
}

func (l Limits) withDefaults() Limits {
	l.MaxBeaconsInFlight = cmp.Or(l.MaxBeaconsInFlight, 8192)
	l.MaxBytesInFlight = cmp.Or(l.MaxBytesInFlight, 64<<20)
	l.ReadTimeout = cmp.Or(l.ReadTimeout, 30*time.Second)
	l.WriteTimeout = cmp.Or(l.WriteTimeout, 60*time.Second)
	return l
}

func (l Limits) validate() error {
	if l.MaxBytesInFlight < 64<<20 {
		return errors.New("--max-bytes-in-flight is too small for the largest beacons: use 64MiB or more")
	}
	return nil
}

const (
	overloadRate   = 10 // beacons a second for one client while the server is over half full
	burstSeconds   = 10
	trackedClients = 1 << 16

	// These are in the units of mostEvents. A single event needs no room.
	maxDecodingEvents = 8 * ingest.MaxEvents
	freeEvents        = 32
	maxQueueTime      = 3 * time.Second // SDKs give up after five
)

// edge admits beacons. While the server is under half full it does no more
// than count. Above that, busy clients are held to overloadRate, so they can
// fill half of the server and the other half stays free for everyone else. A
// sale behind one CDN address thus still keeps the log as busy as it can be.
type edge struct {
	Limits
	beacons, bytes atomic.Int64
	decoding       *semaphore.Weighted
	fixed, fair    *clientRates
}

func newEdge(limits Limits) *edge {
	e := &edge{Limits: limits, decoding: semaphore.NewWeighted(maxDecodingEvents), fair: newClientRates(overloadRate)}
	if limits.RateLimit > 0 {
		e.fixed = newClientRates(limits.RateLimit)
	}
	return e
}

func overloaded() error {
	return refuse(http.StatusServiceUnavailable, "overloaded",
		"the server has more beacons in flight than it can take; nothing was stored, so send this one again after Retry-After")
}

// admit decides before any of the body is read. Token holders meet no rate limit.
func (e *edge) admit(client netip.Addr, hasToken bool, length int64) error {
	beacons := e.beacons.Load()
	switch {
	case beacons >= int64(e.MaxBeaconsInFlight):
		return overloaded()
	case hasToken:
		return nil
	case e.fixed != nil && !e.fixed.allow(client):
		return refuse(http.StatusTooManyRequests, "rate_limited",
			"this address sends more than %g beacons a second; batch events, use a token, or raise --rate-limit", e.RateLimit)
	case e.halfFull(beacons, length) && !e.fair.allow(client):
		return overloaded()
	}
	return nil
}

// halfFull leaves out the bytes for a body that needs none of them. Otherwise a
// few stalled uploads would put a whole CDN's beacons under the rate limit.
func (e *edge) halfFull(beacons, length int64) bool {
	small := length >= 0 && length < freeBodyBytes
	return 2*beacons >= int64(e.MaxBeaconsInFlight) || !small && 2*e.bytes.Load() >= e.MaxBytesInFlight
}

// enter counts a beacon once its body is here, so that stalled senders take no
// place. A beacon of many events also waits for room to decode them, holding
// only its body meanwhile. Unless there is an error, call leave.
func (e *edge) enter(events int64) (err error) {
	if e.beacons.Add(1) > int64(e.MaxBeaconsInFlight) {
		err = overloaded()
	} else if events > freeEvents {
		ctx, cancel := context.WithTimeout(storing(), maxQueueTime)
		defer cancel()
		if e.decoding.Acquire(ctx, events) != nil {
			err = overloaded()
		}
	}
	if err != nil {
		e.beacons.Add(-1)
	}
	return err
}

func (e *edge) leave(events int64) {
	if events > freeEvents {
		e.decoding.Release(events)
	}
	e.beacons.Add(-1)
}

// mostEvents bounds the events of a body without parsing it. Bytes alone do not
// bound memory: two of them can become a stored record of a KiB. For a usual
// event this is some fifteen times too high.
func mostEvents(body []byte) int64 {
	n := 1
	for _, separator := range []byte(",\n{[") {
		n += bytes.Count(body, []byte{separator})
	}
	return int64(min(n, ingest.MaxEvents))
}

// reserve takes n more bytes for a body that then holds total. Big bodies stop
// short of the whole budget, so that stalled uploads leave room for batches of
// the usual size.
func (e *edge) reserve(n, total int) bool {
	budget := e.MaxBytesInFlight
	if total > maxPooledBodyBytes {
		budget -= budget / 4
	}
	if e.bytes.Add(int64(n)) > budget {
		e.release(n)
		return false
	}
	return true
}

func (e *edge) release(n int) { e.bytes.Add(-int64(n)) }

// clientRates is a token bucket for each of the most active clients.
type clientRates struct {
	perSecond float64
	buckets   *otter.Cache[netip.Addr, *rate.Limiter]
}

func newClientRates(perSecond float64) *clientRates {
	return &clientRates{perSecond, otter.Must(&otter.Options[netip.Addr, *rate.Limiter]{MaximumSize: trackedClients})}
}

func (c *clientRates) allow(client netip.Addr) bool {
	if client.Is6() { // one subscriber has a whole /64
		client = netip.PrefixFrom(client, 64).Masked().Addr()
	}
	bucket, ok := c.buckets.GetIfPresent(client)
	if !ok {
		bucket, _ = c.buckets.SetIfAbsent(client, rate.NewLimiter(rate.Limit(c.perSecond), max(1, int(c.perSecond*burstSeconds))))
	}
	return bucket.Allow()
}
