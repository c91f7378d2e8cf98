package api

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"footfall/ingest"
)

// A head is a request's line and headers. net/http holds it whole before any
// handler runs, and past its limit answers 431, which Snowplow's trackers retry
// for ever. So the public limit is high, and few connections at once may come
// near it.
const (
	// maxHeadBytes holds the largest event with every byte percent-encoded, and headers.
	maxHeadBytes = 4 * ingest.MaxEventBytes
	// Every connection may read freeHeadBytes, which holds the names of 500 topics.
	freeHeadBytes = 32 << 10
	maxLongHeads  = 128
)

// headWatch counts the bytes of the head that a connection is reading.
type headWatch struct {
	longHeads    chan struct{} // nil unless watchHeads sees the connection
	active, long atomic.Bool   // long while it holds one of longHeads
	bytes        atomic.Int64
}

// watchHeads is the public server's ConnState. A connection is active from the
// end of a head to the end of its reply.
func (a *API) watchHeads(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, ok := conn.(*beaconConn)
	if !ok {
		return
	}
	h := &c.head
	if state == http.StateNew {
		h.longHeads = a.longHeads
	}
	if h.active.Store(state == http.StateActive); state != http.StateActive {
		h.bytes.Store(0)
		if h.long.Swap(false) {
			<-h.longHeads
		}
	}
}

// readHead hangs up on a long head for which there is no room, and on one that
// stalls. Senders retry after that, but not after the 400 that net/http would
// make of a mere error.
func (c *beaconConn) readHead(p []byte) (int, error) {
	h := &c.head
	if h.bytes.Load() >= freeHeadBytes && !h.long.Load() {
		select {
		case h.longHeads <- struct{}{}:
			h.long.Store(true)
		default:
			c.Close()
		}
	}
	n, err := c.read(p)
	if h.bytes.Add(int64(n)) > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		c.Close()
	}
	return n, err
}
