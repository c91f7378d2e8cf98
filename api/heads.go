package api

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"footfall/ingest"
)

// A head is a request's line and headers. net/http holds it whole before any
// handler runs, and past its limit answers 431, which Snowplow's trackers retry
// for ever. So the limit is high, and few connections at once may come near it.
const (
	// maxHeadBytes holds the largest event with every byte percent-encoded, and headers.
	maxHeadBytes = 4 * ingest.MaxEventBytes
	// Every connection may read freeHeadBytes, which holds the names of 500 topics.
	freeHeadBytes = 32 << 10
	maxLongHeads  = 128
	// publicStreams bounds the heads of one HTTP/2 connection, which Read cannot tell from bodies.
	publicStreams = 32
)

// watchHeads is a server's ConnState. A connection is active from the end of a
// head to the end of its reply.
func (a *API) watchHeads(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if beacons, ok := conn.(*beaconConn); ok {
		conn = beacons.halfCloser
	}
	c, ok := conn.(*limitConn)
	if !ok {
		return
	}
	if state == http.StateNew {
		c.longHeads = a.longHeads
	}
	if c.active.Store(state == http.StateActive); state != http.StateActive {
		c.forgetHead()
	}
}

func (c *limitConn) forgetHead() {
	c.headBytes.Store(0)
	if c.long.Swap(false) {
		<-c.longHeads
	}
}

// Read hangs up on a long head for which there is no room. Senders retry after
// that, but not after the 400 that net/http would make of a mere error.
func (c *limitConn) Read(p []byte) (int, error) {
	if c.longHeads == nil || c.active.Load() {
		return c.TCPConn.Read(p)
	}
	if c.headBytes.Load() >= freeHeadBytes && !c.long.Load() {
		select {
		case c.longHeads <- struct{}{}:
			c.long.Store(true)
		default:
			c.Close()
		}
	}
	n, err := c.TCPConn.Read(p)
	if c.headBytes.Add(int64(n)); errors.Is(err, net.ErrClosed) {
		c.forgetHead() // HTTP/2 reads on a goroutine that can outlast the last state
	}
	return n, err
}
