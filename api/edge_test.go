package api_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/internal/e2e/harness"
	"footfall/logstore"
)

const oneEvent = `{"type":"a"}`

func limits(l api.Limits) func(*api.Options) { return func(o *api.Options) { o.Limits = l } }

func from(address string) string { return "X-Forwarded-For: " + address }

func dial(t *testing.T, base, request string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(base, "http://"))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, _ = io.WriteString(conn, request) // the server may have refused it half way
	return conn
}

// stall announces a body of length bytes and sends only sent of them.
func stall(t *testing.T, base string, length, sent int) net.Conn {
	return dial(t, base, fmt.Sprintf("POST /v1/events HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", length, strings.Repeat(" ", sent)))
}

func replyOn(t *testing.T, conn net.Conn) reply {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return reply{t, resp.StatusCode, resp.Header, body}
}

func TestStalledAndCutOffBodies(t *testing.T) {
	f := start(t, limits(api.Limits{ReadTimeout: 300 * time.Millisecond}))
	waiter := f.later("GET /v1/topics/a/events?wait=1m")
	replyOn(t, stall(t, f.public, 100, 10)).fails(http.StatusRequestTimeout, "body_timeout")
	replyOn(t, stall(t, f.public, 8<<20+1, 0)).fails(http.StatusRequestEntityTooLarge, "body_too_large")
	cut := stall(t, f.public, 100, 10)
	check(t, cut.(*net.TCPConn).CloseWrite())
	replyOn(t, cut).fails(http.StatusBadRequest, "incomplete_body")

	f.send("a", 0, 1)
	wantIDs(t, (<-waiter).events(), 0, 1) // a long-poll outlives the read timeout
}

func TestStalledUploadsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	f := start(t)
	var uploads []net.Conn
	for range 20 {
		uploads = append(uploads, stall(t, f.public, 8<<20, 0), stall(t, f.public, 8<<20, 4<<20))
	}
	harness.Eventually(t, "uploads are refused", func() bool { return f.metric("footfall_http_problems_total") > 0 })
	for range 150 { // more than a client's burst under overload
		f.beacon(oneEvent, from("203.0.113.1")).is(http.StatusOK)
	}
	f.send("a", 0, 1000)
	if held := f.metric("footfall_http_in_flight_bytes"); held < 16<<20 || held > 64<<20 {
		t.Errorf("the uploads hold %.0f bytes", held)
	}
	for _, conn := range uploads {
		conn.Close()
	}
	f.awaitMetric("footfall_http_in_flight_bytes", 0)
}

func TestFixedRateLimitIsPerClientAndSparesTokens(t *testing.T) {
	f := start(t, limits(api.Limits{RateLimit: 0.001}))
	for _, client := range [][2]string{{"203.0.113.1", "203.0.113.1"}, {"203.0.113.2", "203.0.113.2"}, {"2001:db8::1", "2001:db8::2"}} {
		f.beacon(oneEvent, from(client[0])).is(http.StatusOK)
		f.beacon(oneEvent, from(client[1])).fails(http.StatusTooManyRequests, "rate_limited")
		f.beacon(oneEvent, from(client[1]), bearer(adminToken)).is(http.StatusOK)
	}
}

// gatedLog is a real log whose appends to the topic "slow" wait for the gate.
type gatedLog struct {
	logstore.Log
	gate chan struct{}
}

func (l gatedLog) Append(ctx context.Context, records []logstore.Record) error {
	if records[0].Topic == "slow" {
		<-l.gate
	}
	return l.Log.Append(ctx, records)
}

func TestOverloadShedsBusyClientsFirstAndThenEveryone(t *testing.T) {
	gate := make(chan struct{})
	f := start(t, limits(api.Limits{MaxBeaconsInFlight: 4}), func(o *api.Options) { o.Log = gatedLog{o.Log, gate} })
	held := make(chan reply, 4)
	hold := func(inFlight float64) {
		go func() { held <- f.beacon(`{"type":"slow"}`, bearer(adminToken)) }()
		f.awaitMetric("footfall_http_beacons_in_flight", inFlight)
	}
	hold(1)
	for range 200 {
		f.beacon(oneEvent, from("203.0.113.1")).is(http.StatusOK)
	}
	hold(2)
	harness.Eventually(t, "the busy client is refused", func() bool {
		for range 50 {
			if f.beacon(oneEvent, from("203.0.113.1")).status == http.StatusServiceUnavailable {
				return true
			}
		}
		return false
	})
	f.beacon(oneEvent, from("203.0.113.2")).is(http.StatusOK)
	hold(3)
	hold(4)
	f.beacon(oneEvent, bearer(adminToken)).fails(http.StatusServiceUnavailable, "overloaded")
	replyOn(t, stall(t, f.public, 1<<20, 0)).fails(http.StatusServiceUnavailable, "overloaded") // without its body
	close(gate)
	for range 4 {
		(<-held).is(http.StatusOK)
	}
	f.beacon(oneEvent, from("203.0.113.1")).is(http.StatusOK)
}

func TestTinyEventsWaitForRoomAndSingleBeaconsDoNot(t *testing.T) {
	t.Parallel()
	log := gatedLog{gate: make(chan struct{})}
	f := start(t, func(o *api.Options) { log.Log = o.Log; o.Log = log })
	const senders, room = 12, 8
	held := make(chan reply, senders)
	for range senders {
		go func() { held <- f.beacon(strings.Repeat(`{"type":"slow"}`+"\n", 5000)) }()
	}
	for range senders - room {
		(<-held).fails(http.StatusServiceUnavailable, "overloaded")
	}
	f.beacon(oneEvent).is(http.StatusOK)
	close(log.gate)
	for range room {
		(<-held).is(http.StatusOK)
	}
}

func TestBeaconOfASenderThatLeavesIsStored(t *testing.T) {
	f := start(t)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for _, r := range []*http.Request{
		httptest.NewRequestWithContext(gone, http.MethodGet, "/v1/pixel.gif?type=a&id=0", nil),
		httptest.NewRequestWithContext(gone, http.MethodPost, "/v1/events", strings.NewReader(`{"type":"a","id":"1"}`+strings.Repeat("\n", 100))),
	} {
		f.api.Public().ServeHTTP(httptest.NewRecorder(), r)
	}
	wantIDs(t, f.call("GET /v1/topics/a/events", "").events(), 0, 2)
}

func TestConnectionLimitEvictsIdleConnections(t *testing.T) {
	const health = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
	base := serve(t, start(t).api.PublicServer(), 1)
	idle := dial(t, base, health)
	replyOn(t, idle).is(http.StatusOK)
	replyOn(t, dial(t, base, health)).is(http.StatusOK)
	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the idle connection is still open: %v", err)
	}
}
