package api_test

import (
	"bytes"
	"image/gif"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"footfall/api"
	"footfall/ingest"
	"footfall/logstore"
	"footfall/logstore/codec"
)

func deflate(t testing.TB, c logstore.Codec, text string) string {
	frame, err := new(codec.Coder).Compress(c, codec.Quick, nil, []byte(text))
	check(t, err)
	return string(frame)
}

func inflate(t testing.TB, c logstore.Codec, frames []byte) []byte {
	t.Helper()
	r, err := codec.NewReader(c, bytes.NewReader(frames))
	check(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	check(t, err)
	return data
}

func TestBeaconOutcomes(t *testing.T) {
	f := start(t)
	mixed := `[{"type":"a","id":"1"},{"id":"2"},{"type":"a","id":"1"}]`
	got := decode[ingest.Result](f.beacon(mixed, "User-Agent: probe", "Authorization: Basic eDp5").is(http.StatusOK))
	if got.Accepted != 1 || got.Duplicates != 1 || len(got.Rejected) != 1 || got.Rejected[0].Index != 1 {
		t.Errorf("got %+v", got)
	}
	f.beacon(`{"type":"c"}`, "Origin: https://shop.example").is(http.StatusOK)
	if e := f.call("GET /v1/topics/c/events", "").events(); e[0].Site != "shop.example" {
		t.Errorf("the origin did not name the site: %+v", e)
	}
	f.beacon(`{"id":"2"}`).is(http.StatusUnprocessableEntity)
	f.beacon(`{"type":"b"}`, "User-Agent: probe", bearer(adminToken)).is(http.StatusOK)
	for topic, want := range map[string]string{"a": "probe", "b": ""} {
		if e := f.call("GET /v1/topics/"+topic+"/events", "").events(); len(e) != 1 || e[0].UserAgent != want {
			t.Errorf("%s holds %+v, want the user agent %q", topic, e, want)
		}
	}
	f.beacon(`{"type":"a"}`, bearer("ffk_wrong")).fails(http.StatusUnauthorized, "invalid_token")
	f.beacon(`{"type":"a"}`, f.token("r", `"scopes":["read"]`)).fails(http.StatusForbidden, "missing_scope")
	f.beacon(strings.Repeat(`{"type":"a"}`+"\n", 10_001)).fails(http.StatusRequestEntityTooLarge, "too_many_events")
}

func TestBackfillIgnoresSentAt(t *testing.T) {
	f := start(t)
	const then, times = "2020-01-01T00:00:00.000Z", `"time":"2020-01-01T00:00:00Z","sent_at":"2020-01-01T00:00:00Z"}`
	f.call("POST /v1/events?backfill=true", `{"type":"old",`+times).is(http.StatusOK)
	f.call("POST /v1/events?cache=123", `{"type":"live",`+times).is(http.StatusOK)
	f.call("POST /v1/events?backfill=perhaps", `{"type":"live"}`).fails(http.StatusBadRequest, "invalid")
	if old, live := f.call("GET /v1/topics/old/events", "").events(), f.call("GET /v1/topics/live/events", "").events(); old[0].Time != then || live[0].Time == then {
		t.Errorf("got the times %s and %s", old[0].Time, live[0].Time)
	}
}

func TestBodiesOfEverySizeAndEncoding(t *testing.T) {
	t.Parallel()
	f := start(t)
	padded := func(size int) string { return strings.Repeat(" ", size-12) + `{"type":"a"}` }
	for encoding, c := range map[string]logstore.Codec{"identity": logstore.None, "GZIP": logstore.Gzip, "zstd": logstore.Zstd} {
		header := "Content-Encoding: " + encoding
		for _, size := range []int{12, 4095, 4096, 4097, 16384, 300_000, 8 << 20} {
			if got := decode[ingest.Result](f.beacon(deflate(t, c, padded(size)), header).is(http.StatusOK)); got.Accepted != 1 {
				t.Errorf("%d bytes as %s: %+v", size, encoding, got)
			}
		}
		if c != logstore.None {
			f.beacon(deflate(t, c, padded(8<<20+1)), header).fails(http.StatusRequestEntityTooLarge, "body_too_large")
			f.beacon(padded(100), header).fails(http.StatusBadRequest, "bad_encoding")
			whole := deflate(t, c, padded(100))
			f.beacon(whole[:len(whole)-3], header).fails(http.StatusBadRequest, "bad_encoding")
		}
	}
	f.beacon("x", "Content-Encoding: br").fails(http.StatusUnsupportedMediaType, "unsupported_encoding")
	f.awaitMetric("footfall_http_in_flight_bytes", 0)
}

func TestPixel(t *testing.T) {
	f := start(t)
	r := f.request(f.public, "GET /v1/pixel.gif?type=open&id=0", "").is(http.StatusOK)
	image, err := gif.Decode(bytes.NewReader(r.body))
	check(t, err)
	if _, _, _, alpha := image.At(0, 0).RGBA(); alpha != 0 || r.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the pixel has the alpha %d and the headers %v", alpha, r.header)
	}
	wantIDs(t, f.call("GET /v1/topics/open/events", "").events(), 0, 1)
	f.request(f.public, "GET /v1/pixel.gif?id=1", "").is(http.StatusUnprocessableEntity)
}

func TestCORSIsOnThePublicListenerOnly(t *testing.T) {
	f := start(t)
	const origin = "https://shop.example"
	preflight := f.request(f.public, "OPTIONS /v1/events", "", "Origin: "+origin, "Access-Control-Request-Headers: content-type").is(http.StatusNoContent)
	if got := preflight.header.Get("Access-Control-Allow-Headers"); got != "content-type" {
		t.Errorf("the allowed headers are %q", got)
	}
	for _, r := range []reply{preflight, f.beacon(`{"type":"a"}`, "Origin: "+origin), f.beacon("x", "Origin: "+origin, "Content-Encoding: br")} {
		if r.header.Get("Access-Control-Allow-Origin") != origin || r.header.Get("Access-Control-Allow-Credentials") != "true" {
			t.Errorf("a %d has the headers %v", r.status, r.header)
		}
	}
	if r := f.call("GET /v1/topics", "", "Origin: "+origin); r.header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("the admin listener allows another origin")
	}
}

func FuzzMostEventsIsABound(f *testing.F) {
	ingester := start(f).api.Ingest
	for _, seed := range []string{`1 1 1 1`, `"a""a""a"`, `[1][1][1]`, `[1 1 1 1]`, "1\r1\r1\r1", `{}{}{}`, `}}}]]]`, "x\tx\tx", `null true false`, `{"events":[1,2]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		result, _ := ingester.Native(t.Context(), body, ingest.Sender{})
		if events := result.Accepted + result.Duplicates + len(result.Rejected); int64(events) > api.MostEvents(body) {
			t.Fatalf("%d events in %q", events, body)
		}
	})
}

func FuzzCompressedBody(f *testing.F) {
	handler := start(f).api.Public()
	f.Add([]byte(deflate(f, logstore.Gzip, `{"type":"a"}`)), false)
	f.Add([]byte(deflate(f, logstore.Zstd, `{"type":"a"}`)), true)
	f.Fuzz(func(t *testing.T, body []byte, zstd bool) {
		r, w := httptest.NewRequest(http.MethodPost, "/v1/events", bytes.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Content-Encoding", map[bool]string{false: "gzip", true: "zstd"}[zstd])
		if handler.ServeHTTP(w, r); w.Code >= http.StatusInternalServerError {
			t.Fatalf("%d %s", w.Code, w.Body)
		}
	})
}
