//go:build integration

package sdks

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// gate stands before the server as a load balancer would, and spoils the first
// two beacons. The first is stored, and its reply is lost with the server. The
// second meets overload, if that is asked for.
type gate struct {
	*httptest.Server
	proxy    http.Handler
	overload bool
	// crash has the test kill and start the server; restarted closes after that.
	crash, restarted chan struct{}

	mu      sync.Mutex // held through the restart
	beacons int
}

func newGate(t *testing.T, server string, overload bool) *gate {
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	g := &gate{overload: overload, crash: make(chan struct{}, 1), restarted: make(chan struct{})}
	g.proxy = &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
			r.Out.Header.Set("X-Forwarded-For", callerAddress)
		},
		ModifyResponse: func(r *http.Response) error {
			if r.StatusCode >= http.StatusMultipleChoices {
				t.Errorf("%s %s: %s", r.Request.Method, r.Request.URL.Path, r.Status)
			}
			return nil
		},
	}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(t, w, r) }))
	t.Cleanup(g.Close)
	return g
}

func (g *gate) serve(t *testing.T, w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Method != http.MethodPost && (r.Method != http.MethodGet || r.URL.Path != "/i") {
		g.proxy.ServeHTTP(w, r)
		return
	}
	switch g.beacons++; {
	case g.beacons == 1:
		g.proxy.ServeHTTP(httptest.NewRecorder(), r)
		g.crash <- struct{}{}
		select {
		case <-g.restarted:
		case <-t.Context().Done():
		}
		panic(http.ErrAbortHandler)
	case g.beacons == 2 && g.overload:
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		g.proxy.ServeHTTP(w, r)
	}
}
