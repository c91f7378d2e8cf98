package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"footfall/api"
)

// shutdownGrace leaves time to close the log within the ten seconds that
// Docker allows.
const shutdownGrace = 5 * time.Second

// listener is one of the two ports, with its certificate if it has one.
type listener struct {
	flag, address     string
	certFile, keyFile string
	beaconsOnly       bool

	certificate atomic.Pointer[tls.Certificate]
	socket      net.Listener
}

// loadCertificate keeps the last good pair after an error.
func (l *listener) loadCertificate() error {
	if l.certFile == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(l.certFile, l.keyFile)
	if err != nil {
		return fmt.Errorf("certificate %s with key %s: %w", l.certFile, l.keyFile, err)
	}
	l.certificate.Store(&pair)
	return nil
}

func (l *listener) listen() (err error) {
	if l.socket, err = net.Listen("tcp", l.address); err != nil {
		return fmt.Errorf("%w: choose another address with %s", err, l.flag)
	}
	return nil
}

// url is where a client on this machine reaches the listener.
func (l *listener) url() string {
	addr := *l.socket.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if l.certFile == "" {
		return "http://" + addr.String()
	}
	return "https://" + addr.String()
}

// serve returns once ctx has ended and the requests in flight are answered.
func (l *listener) serve(ctx context.Context, server *http.Server, maxConnections int) error {
	socket := api.LimitListener(server, l.socket, cmp.Or(maxConnections, api.DefaultMaxConnections))
	if l.beaconsOnly {
		socket = api.BeaconListener(socket)
	}
	failed := make(chan error, 1)
	if l.certFile == "" {
		go func() { failed <- server.Serve(socket) }()
	} else {
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return l.certificate.Load(), nil
		}}
		go func() { failed <- server.ServeTLS(socket, "", "") }()
	}
	// This cuts off stalled clients. They had no reply, so they will retry.
	defer server.Close()
	select {
	case err := <-failed:
		return fmt.Errorf("%s %s: %w", l.flag, l.address, err)
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		_ = server.Shutdown(grace)
		return nil
	}
}
