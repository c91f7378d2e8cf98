package api_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/internal/e2e/harness"
)

// narrowListener keeps the kernel from taking a whole reply off the server's hands.
type narrowListener struct{ net.Listener }

func (l narrowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetWriteBuffer(32 << 10)
	}
	return conn, err
}

func TestStalledReadersMakeWayForOthers(t *testing.T) {
	t.Parallel()
	f := start(t, limits(api.Limits{WriteTimeout: time.Hour}))
	f.call("POST /v1/topics", `{"name":"a","partitions":1}`).is(http.StatusCreated)
	f.call("POST /v1/events", strings.Repeat(`{"type":"a","title":"`+strings.Repeat("x", 1000)+`"}`+"\n", 800)).is(http.StatusOK)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = f.adminServer.Serve(narrowListener{listener}) }()
	stallOn := func(route string) *http.Response {
		conn := dial(t, listener.Addr().String(), route+" HTTP/1.1\r\nHost: x\r\n"+bearer(adminToken)+"\r\n\r\n")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		return resp
	}

	paused := stallOn("GET /v1/topics/a/events")
	harness.Eventually(t, "the reply has stalled", func() bool { return f.metric("footfall_http_stalled_replies") == 1 })
	if _, err := io.ReadAll(paused.Body); err != nil {
		t.Errorf("a reader that was in nobody's way: %v", err)
	}
	paused.Body.Close()

	for i := range api.MaxReadBuffers {
		route := []string{"GET /v1/topics/a/events", "GET /v1/topics/a/stream", "POST /v1/groups/" + strings.Repeat("g", i) + "/poll"}[i%3]
		stallOn(route)
	}
	if held := f.api.BorrowedBuffers(); held != api.MaxReadBuffers {
		t.Fatalf("the stalled readers hold %d buffers", held)
	}
	harness.Eventually(t, "all have stalled", func() bool { return f.metric("footfall_http_stalled_replies") == api.MaxReadBuffers })
	f.client.Timeout = 20 * time.Second
	if got := len(f.call("GET /v1/topics/a/events", "").events()); got != 800 {
		t.Errorf("got %d events", got)
	}
	harness.Eventually(t, "only one was cut off", func() bool { return f.api.BorrowedBuffers() == api.MaxReadBuffers-1 })
}
