package api

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// BeaconListener is what PublicServer must serve, outside any other wrapper. It
// bounds long heads, and spares two things that net/http does for every request:
// moving the socket's timers seven times, and watching for a hang-up while the
// handler runs. A beacon is stored whether or not its sender stays.
func BeaconListener(listener net.Listener) net.Listener { return beaconListener{listener} }

type beaconListener struct{ net.Listener }

// halfCloser is how net/http lets a refusal arrive before it closes.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (l beaconListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	conn, ok := accepted.(halfCloser)
	if !ok {
		return accepted, err
	}
	return &beaconConn{
		halfCloser: conn,
		reading:    lazyDeadline{arm: conn.SetReadDeadline},
		writing:    lazyDeadline{arm: conn.SetWriteDeadline},
	}, nil
}

type beaconConn struct {
	halfCloser
	reading, writing lazyDeadline
	head             headWatch
	putOff           bool // the last Read returned nothing
}

// Read returns nothing to a first call for one byte, which is how net/http
// watches for a hang-up. It does not ask again; whoever needs the byte does.
func (c *beaconConn) Read(p []byte) (int, error) {
	if c.putOff = len(p) == 1 && !c.putOff; c.putOff {
		return 0, nil
	}
	if c.head.longHeads != nil && !c.head.active.Load() {
		return c.readHead(p)
	}
	return c.read(p)
}

func (c *beaconConn) read(p []byte) (int, error) {
	for {
		if n, err := c.halfCloser.Read(p); n > 0 || !c.reading.early(err) {
			return n, err
		}
	}
}

func (c *beaconConn) Write(p []byte) (written int, _ error) {
	for {
		n, err := c.halfCloser.Write(p[written:])
		if written += n; !c.writing.early(err) {
			return written, err
		}
	}
}

func (c *beaconConn) SetReadDeadline(t time.Time) error  { return c.reading.set(t) }
func (c *beaconConn) SetWriteDeadline(t time.Time) error { return c.writing.set(t) }

func (c *beaconConn) SetDeadline(t time.Time) error {
	return errors.Join(c.reading.set(t), c.writing.set(t))
}

// lazyDeadline moves a timer at once only to an earlier time. A later one is
// set when the timer goes off, so the socket never waits past what is wanted.
type lazyDeadline struct {
	arm func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time // zero is never
}

func (d *lazyDeadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted = t; t.IsZero() || !d.armed.IsZero() && d.armed.Before(t) {
		return nil
	}
	d.armed = t
	return d.arm(t)
}

// early reports whether err is from a timer that has since been put off, and
// then sets it anew.
func (d *lazyDeadline) early(err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.armed.Equal(d.wanted) {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.armed) == nil
}
