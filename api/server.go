package api

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 75 * time.Second // above the 60 s of common load balancers, so that they close first
)

// PublicServer returns a server for Public with the timeouts of Limits.
func (a *API) PublicServer() *http.Server {
	server := a.newServer(a.public)
	server.MaxHeaderBytes, server.ConnState = maxHeadBytes, a.watchHeads
	return server
}

// AdminServer returns a server for Admin with the timeouts of Limits. Its
// Shutdown ends long-polls and streams.
func (a *API) AdminServer() *http.Server { return a.newServer(a.admin) }

// newServer speaks no HTTP/2. There every stream could hold a long head, and a
// write deadline cannot end a reply whose client has stopped reading the socket.
func (a *API) newServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: min(headerTimeout, a.Limits.ReadTimeout),
		ReadTimeout:       a.Limits.ReadTimeout,
		// This clock starts with the request. Handlers that wait move it on.
		WriteTimeout:   a.Limits.ReadTimeout + a.Limits.WriteTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: freeHeadBytes,
		Protocols:      new(http.Protocols),
		ErrorLog:       slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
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
}

func (c *limitConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
