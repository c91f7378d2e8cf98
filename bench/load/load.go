// Package load sends beacons as fast as, or at the rate that, a scenario asks.
// It is one thread on epoll and raw sockets, so that it outruns every server
// that it measures. It speaks only to loopback.
package load

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Target is where beacons go.
type Target struct {
	Addr  string // 127.0.0.1:port
	Path  string
	Token string // for batches
}

// Source appends one event, sent at the given time, and a newline.
type Source func(dst []byte, at time.Time) []byte

// Options describe one run. It ends at Duration or Events, whichever is set.
type Options struct {
	Source Source
	Conns  int
	// Batch is the events in a request. A single event goes as a browser's
	// does, with no token and through a proxy; more go as a back end's.
	Batch int
	// Rate, in events a second, makes the loop open: a request is due by the
	// clock, and its latency counts from then even if no connection is free.
	// Without it, each connection sends again when it has its reply.
	Rate     float64
	Duration time.Duration
	Events   int
	// Churn is the mean number of requests after which a connection is replaced.
	Churn int
	// Track fills Result.IDs.
	Track bool
}

// Result counts the events of a run by how their request ended.
type Result struct {
	Acked   int // 2xx
	Refused int // 429 and 503
	Failed  int // any other status, or a broken connection
	// Unsent events were due, but no connection came free before the end.
	Unsent  int
	Problem string // the first refusal or failure

	Elapsed time.Duration
	Latency Histogram // of acknowledged requests
	IDs     []uint64  // ID of each acknowledged event
}

// Rate is acknowledged events a second.
func (r *Result) Rate() float64 { return float64(r.Acked) / r.Elapsed.Seconds() }

// Err reports a run in which some event was not acknowledged.
func (r *Result) Err() error {
	if r.Refused+r.Failed == 0 {
		return nil
	}
	return fmt.Errorf("%d events refused and %d failed, first with: %s", r.Refused, r.Failed, r.Problem)
}

// Run sends until the run is over and every request has its reply.
func Run(ctx context.Context, target Target, options Options) (*Result, error) {
	addr, err := netip.ParseAddrPort(target.Addr)
	if err != nil || !addr.Addr().Is4() || !addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("load target %q: use 127.0.0.1:port", target.Addr)
	}
	head := "POST " + target.Path + " HTTP/1.1\r\nHost: " + target.Addr + "\r\nContent-Type: text/plain\r\n"
	if options.Batch > 1 && target.Token != "" {
		head += "Authorization: Bearer " + target.Token + "\r\n"
	}
	l := &loop{Options: options, addr: addr, head: head, result: new(Result)}
	if options.Track { // growing it would stall an open loop
		l.result.IDs = make([]uint64, 0, int(options.Rate*options.Duration.Seconds())+options.Batch)
	}
	return l.result, l.run(ctx)
}

// compose writes the next request into c.
func (l *loop) compose(c *conn, at time.Time) {
	l.body, c.ids = l.body[:0], c.ids[:0]
	for range l.Batch {
		start := len(l.body)
		l.body = l.Source(l.body, at)
		if l.Track {
			c.ids = append(c.ids, ID(l.body[start:]))
		}
	}
	request := c.request[:0]
	request = append(request, l.head...)
	if l.Batch == 1 {
		request = append(append(append(request, "X-Forwarded-For: "...), Field(l.body, `"ip":"`)...), "\r\n"...)
	}
	request = strconv.AppendInt(append(request, "Content-Length: "...), int64(len(l.body)), 10)
	c.request = append(append(request, "\r\n\r\n"...), l.body...)
	c.unsent = c.request
}

// Field returns the text between the first key, such as `"id":"`, and the next
// quote. That is the field's value for the events that we generate.
func Field(line []byte, key string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(key))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

// ID condenses the id of an event, as sent or as stored.
func ID(line []byte) uint64 {
	return xxhash.Sum64(Field(line, `"id":"`))
}
