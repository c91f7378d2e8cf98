package api

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 75 * time.Second // above the 60 s of common load balancers, so that they close first
)

// PublicServer returns a server for Public with the timeouts of Limits.
func (a *API) PublicServer() *http.Server {
	server := a.newServer(a.public)
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: publicStreams}
	return server
}

// AdminServer returns a server for Admin with the timeouts of Limits. Its
// Shutdown ends long-polls and streams. It speaks no HTTP/2, where a write
// deadline cannot end a reply whose client has stopped reading the socket.
func (a *API) AdminServer() *http.Server {
	server := a.newServer(a.admin)
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	return server
}

func (a *API) newServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: min(headerTimeout, a.Limits.ReadTimeout),
		ReadTimeout:       a.Limits.ReadTimeout,
		// This clock starts with the request. Handlers that wait move it on.
		WriteTimeout:   a.Limits.ReadTimeout + a.Limits.WriteTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeadBytes,
		ConnState:      a.watchHeads,
		ErrorLog:       slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
	server.RegisterOnShutdown(a.Drain)
	return server
}

// LimitListener bounds the open connections of a server that will Serve or
// ServeTLS the result. At the bound it closes the server's idle connections,
// since visitors who have left must not keep new ones out; until one is free,
// newcomers wait in the kernel's backlog.
//
// netutil.LimitListener would hide the connection's ReadFrom, and with it sendfile.
func LimitListener(server *http.Server, listener net.Listener, maxConnections int) net.Listener {
	return &limitListener{
		Listener: listener, server: server,
		slots: make(chan struct{}, maxConnections), closed: make(chan struct{}),
	}
}

type limitListener struct {
	net.Listener
	server    *http.Server
	slots     chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *limitListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	if !l.takeSlot() {
		conn.Close()
		return nil, net.ErrClosed
	}
	return &limitConn{TCPConn: tcp, release: sync.OnceFunc(func() { <-l.slots })}, nil
}

func (l *limitListener) takeSlot() bool {
	select {
	case l.slots <- struct{}{}:
		return true
	default:
	}
	// This closes the idle connections, and the busy ones after their reply.
	l.server.SetKeepAlivesEnabled(false)
	defer l.server.SetKeepAlivesEnabled(true)
	select {
	case l.slots <- struct{}{}:
		return true
	case <-l.closed:
		return false
	}
}

func (l *limitListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

type limitConn struct {
	*net.TCPConn
	release func()

	longHeads    chan struct{} // nil unless watchHeads sees the connection
	active, long atomic.Bool   // long while it holds one of longHeads
	headBytes    atomic.Int64
}

func (c *limitConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
