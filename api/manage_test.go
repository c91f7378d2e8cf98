package api_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/consumer/export"
	"footfall/logstore"
)

func TestTopicLifeCycle(t *testing.T) {
	f := start(t)
	created := decode[wire.Topic](f.call("POST /v1/topics", "\uFEFF"+`{"name":"a","partitions":2,"retention":"7d","retention_bytes":"1.5GiB"}`+"\r\n").is(http.StatusCreated))
	want := logstore.TopicConfig{Partitions: 2, Retention: 7 * 24 * time.Hour, RetentionBytes: 3 << 29}
	if created.Config.Config() != want || created.Effective.Compression != logstore.Zstd {
		t.Errorf("got %+v", created)
	}
	f.call("POST /v1/topics", `{"name":"a"}`).fails(http.StatusConflict, "topic_exists")

	f.call("PATCH /v1/topics/a", `{"partitions":3,"compression":"lz4","segment_bytes":1234567}`).is(http.StatusOK)
	f.call("PATCH /v1/topics/a", `{"retention":"forever","compression":""}`).is(http.StatusOK)
	for _, bad := range []string{
		``, `null`, `[]`, `{} {}`, `{"partitions":1}`, `{"retension":"1d"}`, `{"retention":7}`, `{"retention":"6M"}`,
		`{"retention_bytes":"1,5GB"}`, `{"segment_age":"forever"}`, `{"compression":"brotli"}`, `{"x":"` + strings.Repeat("x", 64<<10) + `"}`,
	} {
		f.call("PATCH /v1/topics/a", bad).fails(http.StatusBadRequest, "invalid")
	}
	want.Partitions, want.SegmentBytes, want.Retention = 3, 1234567, logstore.Forever
	if got := decode[wire.Topic](f.call("GET /v1/topics/a", "")); got.Config.Config() != want || len(got.Partitions) != 3 {
		t.Errorf("got %+v, want %+v", got, want)
	}

	f.call("DELETE /v1/topics/a", "").is(http.StatusNoContent)
	for _, method := range []string{"GET", "PATCH", "DELETE"} {
		f.call(method+" /v1/topics/a", "{}").fails(http.StatusNotFound, "unknown_topic")
	}
	for _, name := range []string{"", "_mine", "../x", "Page View"} {
		f.call("POST /v1/topics", `{"name":"`+name+`"}`).fails(http.StatusBadRequest, "invalid")
	}
}

func (f *fixture) lag(group string) int64 {
	return decode[consumer.GroupInfo](f.call("GET /v1/groups/"+group, "").is(http.StatusOK)).LagEvents
}

func TestGroupLifeCycle(t *testing.T) {
	f := start(t)
	total := f.fill("a", logstore.Zstd, 1, 3)
	first := f.call("POST /v1/groups/g/poll?limit=2&ack=&lease=1h", "")
	wantIDs(t, first.events(), 0, 2)
	lost := first.header.Get(wire.HeaderReceipt)
	f.call("POST /v1/groups/g/poll", "").is(http.StatusNoContent)
	f.call("POST /v1/groups/g/extend?lease=2h&receipt="+lost, "").is(http.StatusNoContent)
	f.call("POST /v1/groups/g/release?receipt="+lost, "").is(http.StatusNoContent)

	again := f.call("POST /v1/groups/g/poll?worker=w", "").is(http.StatusOK)
	if again.header.Get(wire.HeaderRange) != first.header.Get(wire.HeaderRange) || again.header.Get(wire.HeaderDeliveries) != "2" {
		t.Errorf("the redelivery has %v, after %v", again.header, first.header)
	}
	f.call("POST /v1/groups/g/ack?receipt="+lost, "").fails(http.StatusConflict, "stale_receipt")
	f.call("POST /v1/groups/g/ack?receipt=x", "").fails(http.StatusBadRequest, "bad_receipt")
	f.call("POST /v1/groups/g/poll?ack=x", "").fails(http.StatusBadRequest, "bad_receipt")
	f.call("POST /v1/groups/none/ack?receipt=x", "").fails(http.StatusNotFound, "unknown_group")

	next := f.call("POST /v1/groups/g/poll?ack="+again.header.Get(wire.HeaderReceipt), "")
	wantIDs(t, next.events(), 2, 3)
	for range 2 {
		f.call("POST /v1/groups/g/ack?receipt="+next.header.Get(wire.HeaderReceipt), "").is(http.StatusNoContent)
	}
	f.call("POST /v1/groups/g/seek", "").fails(http.StatusBadRequest, "invalid")
	if lag := f.lag("g"); lag != int64(total-3) {
		t.Errorf("the lag is %d", lag)
	}
	for query, want := range map[string]int{"to=latest": 0, "to=earliest": total, "to=2001-01-01": total, "topics=a&partition=0&offset=4": total - 4} {
		f.call("POST /v1/groups/g/seek?"+query, "").is(http.StatusNoContent)
		if lag := f.lag("g"); lag != int64(want) {
			t.Errorf("after %s the lag is %d, want %d", query, lag, want)
		}
	}
	f.call("DELETE /v1/groups/g", "").is(http.StatusNoContent)
	f.call("GET /v1/groups/g", "").fails(http.StatusNotFound, "unknown_group")
}

func TestConfinedTokenSeesAndMovesOnlyItsTopics(t *testing.T) {
	f := start(t)
	f.send("mine", 0, 1)
	f.send("secret", 1, 3)
	token := f.token("r", `"scopes":["read"],"topics":["mine"]`)
	receipt := f.call("POST /v1/groups/shared/poll?topics=secret", "").header.Get(wire.HeaderReceipt)
	f.call("POST /v1/groups/theirs/poll?topics=secret", "").is(http.StatusOK)

	for _, route := range []string{
		"GET /metrics", "GET /v1/exports", "GET /v1/topics?topics=secret", "GET /v1/topics/secret", "GET /v1/topics/secret/events",
		"GET /v1/topics/secret/stream", "GET /v1/topics/secret/partitions/0/events", "GET /v1/topics/secret/partitions/0/position",
		"POST /v1/groups/shared/poll?topics=mine,secret", "POST /v1/groups/shared/poll?topics=mine&topics=secret",
		"POST /v1/groups/shared/poll?ack=" + receipt, "POST /v1/groups/shared/seek?to=latest&topics=secret",
	} {
		f.call(route, "", token).fails(http.StatusForbidden, "topic_forbidden")
	}
	wantIDs(t, f.call("POST /v1/groups/shared/poll", "", token).events(), 0, 1)
	f.call("POST /v1/groups/shared/poll", "", token).is(http.StatusNoContent)
	for _, action := range []string{"ack", "extend", "release"} {
		f.call("POST /v1/groups/shared/"+action+"?receipt="+receipt, "", token).fails(http.StatusForbidden, "topic_forbidden")
	}
	for _, route := range []string{"GET /v1/topics", "GET /v1/groups", "GET /v1/groups/shared"} {
		if body := string(f.call(route, "", token).is(http.StatusOK).body); strings.Contains(body, "secret") || strings.Contains(body, "theirs") || !strings.Contains(body, "mine") {
			t.Errorf("%s shows %s", route, body)
		}
	}
	if lag := decode[consumer.GroupInfo](f.call("GET /v1/groups/shared", "", token)).LagEvents; lag != 1 {
		t.Errorf("the token sees a lag of %d", lag)
	}
	f.call("POST /v1/groups/theirs/seek?to=latest", "", token).fails(http.StatusNotFound, "unknown_group")
	f.call("POST /v1/groups/shared/seek?to=latest", "", token).is(http.StatusNoContent)
	if lags := []int64{f.lag("shared"), f.lag("theirs")}; !slices.Equal(lags, []int64{2, 2}) {
		t.Errorf("the lags are %v", lags)
	}
}

func TestTokensAreListedWithoutSecrets(t *testing.T) {
	f := start(t)
	f.token("b", `"scopes":["write"]`)
	f.token("a", `"scopes":["read"],"topics":["x"]`)
	f.call("POST /v1/tokens", `{"name":"a","scopes":["admin"]}`).fails(http.StatusConflict, "token_exists")
	r := f.call("GET /v1/tokens", "").is(http.StatusOK)
	if list := decode[wire.TokenList](r).Tokens; len(list) != 2 || list[0].Name != "a" || strings.Contains(string(r.body), "ffk_") {
		t.Errorf("got %s", r.body)
	}
}

func FuzzAdminInput(f *testing.F) {
	server := start(f)
	server.send("a", 0, 10)
	server.api.Drain() // so that nothing waits
	routes := []string{
		"GET /v1/topics", "GET /v1/topics/a/events", "GET /v1/topics/a/stream", "GET /v1/topics/a/partitions/0/events",
		"GET /v1/topics/a/partitions/0/position", "POST /v1/groups/g/poll", "POST /v1/groups/g/seek", "POST /v1/groups/g/extend",
		"PATCH /v1/topics/a", "POST /v1/tokens", "GET /v1/pixel.gif",
	}
	for i := range routes {
		f.Add(uint8(i), "wait=1s&limit=3&from=latest", `{"retention":"1d","retention_bytes":5}`)
		f.Add(uint8(i), "offset=1&epoch=0&until=2", `{"name":"a","scopes":["read"]}`)
	}
	f.Fuzz(func(t *testing.T, route uint8, query, body string) {
		method, path, _ := strings.Cut(routes[int(route)%len(routes)], " ")
		r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
		r.URL.RawQuery = query
		r.Header.Set("Authorization", "Bearer "+adminToken)
		if server.api.Admin().ServeHTTP(w, r); w.Code == http.StatusInternalServerError {
			t.Fatalf("%s", w.Body)
		}
	})
}

func TestExportsShowsTheStatusFunction(t *testing.T) {
	now := time.Now()
	f := start(t, func(o *api.Options) {
		o.Exports = func() any {
			return []export.Status{{Name: "lake", Format: "csv", LastSuccessAt: now, LastError: "x", LastErrorAt: now}}
		}
	})
	if got := string(f.call("GET /v1/exports", "").is(http.StatusOK).body); !strings.Contains(got, "lake") {
		t.Errorf("got %s", got)
	}
}
