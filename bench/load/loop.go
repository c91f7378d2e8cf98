package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// patience is how long a server may leave every request unanswered.
const patience = time.Minute

// conn is a slot for one request at a time. Its socket opens on first use.
type conn struct {
	slot    int32
	fd      int // zero while closed
	busy    bool
	due     time.Time
	ids     []uint64
	request []byte
	unsent  []byte
	reply   []byte
}

type loop struct {
	Options
	addr   netip.AddrPort
	head   string
	result *Result

	epoll   int
	conns   []conn
	idle    chan *conn // a queue, so that an open loop uses all connections in turn
	start   time.Time
	replied time.Time
	sent    int
	body    []byte
	input   [16 << 10]byte
}

func (l *loop) run(ctx context.Context) (err error) {
	if l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	l.conns, l.idle = make([]conn, l.Conns), make(chan *conn, l.Conns)
	for i := range l.conns {
		l.conns[i].slot = int32(i)
		l.idle <- &l.conns[i]
	}
	defer func() {
		for i := range l.conns {
			l.conns[i].close()
		}
		_ = unix.Close(l.epoll)
	}()

	events := make([]unix.EpollEvent, 256)
	l.start = time.Now()
	l.replied = l.start
	for ctx.Err() == nil {
		pause, over, err := l.sendDue()
		switch {
		case err != nil:
			return err
		case len(l.idle) == l.Conns && over:
			l.result.Elapsed = time.Since(l.start)
			l.result.Unsent = max(0, int(l.Rate*l.Duration.Seconds())-l.sent)
			return nil
		case time.Since(l.replied) > patience:
			return fmt.Errorf("%s has not replied for %v", l.addr, patience)
		}
		n, err := l.wait(events, pause)
		if err != nil {
			return err
		}
		for _, event := range events[:n] {
			l.serve(&l.conns[event.Fd], event.Events)
		}
	}
	return ctx.Err()
}

// wait is epoll_wait with a timeout finer than a millisecond.
func (l *loop) wait(events []unix.EpollEvent, pause time.Duration) (int, error) {
	timeout := unix.NsecToTimespec(int64(pause))
	n, _, errno := unix.Syscall6(unix.SYS_EPOLL_PWAIT2, uintptr(l.epoll),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(unsafe.Pointer(&timeout)), 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EINTR:
		return 0, nil
	default:
		return 0, fmt.Errorf("epoll_pwait2, which needs Linux 5.11: %w", errno)
	}
}

// sendDue starts the requests that are due and says how long to wait for more.
// It starts a bounded number, so that replies are not left waiting.
func (l *loop) sendDue() (pause time.Duration, over bool, err error) {
	for range 256 {
		now := time.Now()
		due := now
		if l.Rate > 0 {
			due = l.start.Add(time.Duration(float64(l.sent) / l.Rate * float64(time.Second)))
		}
		// An open loop that is behind gets a tenth more time to catch up.
		over = l.Events > 0 && l.sent >= l.Events ||
			l.Duration > 0 && (due.Sub(l.start) >= l.Duration || now.Sub(l.start) >= l.Duration+l.Duration/10)
		if over || len(l.idle) == 0 {
			return 100 * time.Millisecond, over, nil
		}
		if due.After(now) {
			return due.Sub(now), false, nil
		}
		c := <-l.idle
		if err := l.connect(c); err != nil {
			return 0, false, fmt.Errorf("connect to %s (see ulimit -n): %w", l.addr, err)
		}
		l.compose(c, due)
		c.busy, c.due = true, due
		l.sent += l.Batch
		l.write(c)
	}
	return 0, false, nil
}

func (l *loop) connect(c *conn) error {
	if c.fd != 0 {
		return nil
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	c.fd = fd
	err = unix.Connect(fd, &unix.SockaddrInet4{Addr: l.addr.Addr().As4(), Port: int(l.addr.Port())})
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	watch := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: c.slot}
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &watch))
}

func (c *conn) close() {
	if c.fd != 0 {
		_ = unix.Close(c.fd)
		c.fd, c.unsent, c.reply = 0, nil, c.reply[:0]
	}
}

// write leaves errors to serve: a broken socket is also readable, and the
// server may have replied before it closed.
func (l *loop) write(c *conn) {
	if len(c.unsent) > 0 {
		if n, err := unix.Write(c.fd, c.unsent); err == nil {
			c.unsent = c.unsent[n:]
		}
	}
}

func (l *loop) serve(c *conn, ready uint32) {
	l.write(c)
	hungUp := ready&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
	for more := ready&unix.EPOLLIN != 0; more; {
		n, _ := unix.Read(c.fd, l.input[:])
		c.reply = append(c.reply, l.input[:max(n, 0)]...)
		more = n == len(l.input)
	}
	status, closing := parseReply(c.reply)
	if c.busy && (status != 0 || hungUp) {
		l.finish(c, status)
		closing = closing || len(c.unsent) > 0 || l.Churn > 0 && rand.IntN(l.Churn) == 0
	}
	if hungUp || closing {
		c.close()
	}
}

func (l *loop) finish(c *conn, status int) {
	r := l.result
	l.replied = time.Now()
	switch {
	case status/100 == 2:
		r.Acked += l.Batch
		r.IDs = append(r.IDs, c.ids...)
		r.Latency.Add(l.replied.Sub(c.due))
	case status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests:
		r.Refused += l.Batch
	default:
		r.Failed += l.Batch
	}
	if status/100 != 2 && r.Problem == "" {
		r.Problem = fmt.Sprintf("reply %.500q", c.reply)
	}
	c.busy, c.reply = false, c.reply[:0]
	l.idle <- c
}
