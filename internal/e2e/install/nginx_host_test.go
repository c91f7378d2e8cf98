//go:build integration

package install

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestIntegrationNginxAlwaysNamesTheHost(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s|%s", r.Host, r.Header.Get("X-Forwarded-Host"))
	}))
	defer echo.Close()
	shop, _ := nginx(t, filepath.Join(harness.Root(), "deploy"), echo.Listener.Addr().String())
	for request, want := range map[string]string{
		// To nginx this looks as HTTP/3 does: a host, but no Host header.
		"GET http://shop.example/stats/ HTTP/1.0":         "shop.example|",
		"GET /stats/ HTTP/1.0\r\nHost: shop.example:8443": "shop.example|shop.example:8443",
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(shop, "http://")))
		defer conn.Close()
		must(io.WriteString(conn, request+"\r\n\r\n"))
		reply := must(http.ReadResponse(bufio.NewReader(conn), nil))
		defer reply.Body.Close()
		if got := string(must(io.ReadAll(reply.Body))); got != want {
			t.Errorf("%q reached Footfall as %q, want %q", request, got, want)
		}
	}
}
