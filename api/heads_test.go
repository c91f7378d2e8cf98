package api_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/ingest"
	"footfall/internal/e2e/harness"
)

func TestAGetTakesTheLargestEventAndRejectsALargerOne(t *testing.T) {
	f := start(t)
	// Each byte of these titles takes three in a URL.
	fits, over := strings.Repeat("%C3%B6", ingest.MaxEventBytes/2-50), strings.Repeat("%C3%B6", 40<<10)
	f.request(f.public, "GET /i?e=pv&eid=0&page="+fits, "").is(http.StatusOK)
	f.request(f.public, "GET /v1/pixel.gif?type=pageview&id=1&title="+fits, "").is(http.StatusOK)
	f.request(f.public, "GET /i?e=pv&page="+over, "").is(http.StatusOK)
	f.request(f.public, "GET /v1/pixel.gif?type=pageview&title="+over, "").is(http.StatusUnprocessableEntity)
	for topic, text := range map[string]string{"pageview": `"type":"pageview"`, "_rejected": "event_too_large"} {
		got := 0
		for _, partition := range "0123" {
			got += strings.Count(string(f.call("GET /v1/topics/"+topic+"/partitions/"+string(partition)+"/events", "").body), text)
		}
		if got != 2 {
			t.Errorf("%s has %d events, want 2", topic, got)
		}
	}
}

func TestLongHeadsShareABound(t *testing.T) {
	f := start(t)
	head, end := "GET /i?e=pv&page="+strings.Repeat("a", 50<<10), " HTTP/1.1\r\nHost: x\r\n\r\n"
	var stalled []net.Conn
	for range api.MaxLongHeads {
		stalled = append(stalled, dial(t, f.public, head))
	}
	harness.Eventually(t, "every place is taken", func() bool { return f.api.LongHeads() == api.MaxLongHeads })
	// Any status here would have the tracker drop its event, or tell it nothing more.
	if reply, _ := io.ReadAll(dial(t, f.public, head+end)); len(reply) > 0 {
		t.Errorf("one more got %.100q", reply)
	}
	for range 3 { // neither a body nor earlier requests count
		f.beacon(oneEvent + strings.Repeat(" ", 100<<10)).is(http.StatusOK)
		f.request(f.public, "GET /i?e=pv&page="+strings.Repeat("a", 20<<10), "").is(http.StatusOK)
	}
	for _, conn := range stalled[1:] {
		conn.Close()
	}
	_, err := io.WriteString(stalled[0], end)
	check(t, err)
	replyOn(t, stalled[0]).is(http.StatusOK)
	harness.Eventually(t, "every place is free", func() bool { return f.api.LongHeads() == 0 })
}

func TestAHeadThatTimesOutGetsNoStatus(t *testing.T) {
	f := start(t, limits(api.Limits{ReadTimeout: 100 * time.Millisecond}))
	if reply, _ := io.ReadAll(dial(t, f.public, "GET /i?e=pv&page=cut")); len(reply) > 0 {
		t.Errorf("got %.100q, after which a tracker drops its event", reply)
	}
}
