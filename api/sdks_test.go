package api_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/api/wire"
	"footfall/ingest"
)

const tp2 = "POST /com.snowplowanalytics.snowplow/tp2"

func basic(key string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(key+":"))
}

func TestSDKsGetStatusesThatTheyHandle(t *testing.T) {
	f := start(t)
	for route, list := range map[string]string{"POST /v1/batch": "batch", tp2: "data"} {
		if result := decode[ingest.Result](f.request(f.public, route, `{"`+list+`":[1]}`).is(http.StatusOK)); !result.AllRejected() {
			t.Errorf("%s: %+v", route, result)
		}
		f.request(f.public, route, "x", "Content-Encoding: br").fails(http.StatusBadRequest, "unsupported_encoding")
		f.request(f.public, route, `{"`+list+`":[`+strings.Repeat("1,", ingest.MaxEvents)+`1]}`).fails(http.StatusBadRequest, "too_many_events")
		if p := decode[wire.Problem](f.request(f.public, route, "").is(http.StatusBadRequest)); p.Message == "" {
			t.Errorf("%s: no message in %+v", route, p)
		}
	}
	f.request(f.public, "GET /i?e=pv&url=%zz", "").is(http.StatusOK)
	check(t, f.log.Close())
	for _, route := range []string{"POST /v1/t", tp2, "GET /i?e=pv"} {
		f.request(f.public, route, "{}").fails(http.StatusServiceUnavailable, "unavailable")
	}
}

func TestWriteKeysInEveryPlace(t *testing.T) {
	f := start(t, func(o *api.Options) { o.SnowplowHeartbeat = 3 * time.Second })
	secret := func(name, scope string) string {
		return strings.TrimPrefix(f.token(name, `"scopes":["`+scope+`"]`), bearer(""))
	}
	const page = `{"type":"page","context":{"ip":"8.8.8.8"}`
	for key, status := range map[string]int{
		secret("w", "write"): http.StatusOK, "public": http.StatusOK, "ffk_wrong": http.StatusUnauthorized, secret("r", "read"): http.StatusForbidden,
	} {
		f.request(f.public, "POST /v1/page", page+"}", basic(key)).is(status)
		f.request(f.public, "POST /v1/p", page+`,"writeKey":"`+key+`"}`).is(status)
		f.request(f.public, "POST /v1/batch", `{"batch":[`+page+`}],"writeKey":"`+key+`"}`).is(status)
		f.request(f.public, "POST /beacon/v1/batch?writeKey="+key, `{"batch":[`+page+`}]}`, basic("staging")).is(status)
		f.request(f.public, "GET /i?e=pp&ip=8.8.8.8&aid="+key, "").is(status)
		f.request(f.public, "GET /sourceConfig/?writeKey="+key, "").is(status)
	}
	var stored string
	for _, topic := range []string{"pageview", "engagement"} {
		for from := "earliest"; ; {
			r := f.call("GET /v1/topics/"+topic+"/events?from="+from, "")
			if r.status != http.StatusOK {
				break
			}
			stored, from = stored+string(r.body), r.header.Get(wire.HeaderCursor)
		}
	}
	for text, want := range map[string]int{"\n": 10, `"country":"US"`: 5, `"site":"public"`: 5, `"engaged_ms":3000`: 2, "ffk": 0, "user_agent": 0} {
		if got := strings.Count(stored, text); got != want {
			t.Errorf("%q is stored %d times, want %d", text, got, want)
		}
	}
}

func TestSegmentSettingsPointHere(t *testing.T) {
	f := start(t)
	for header, want := range map[string]string{
		"Accept: */*":                  `"apiHost":"` + strings.TrimPrefix(f.public, "http://") + `/v1","apiKey":"a/b c","protocol":"http"`,
		"X-Forwarded-Host: t.example":  `"apiHost":"t.example/v1"`,
		"X-Forwarded-Proto: https":     `"protocol":"https"`,
		"Origin: https://shop.example": `"protocol":"https"`,
	} {
		if body := string(f.request(f.public, "GET /v1/projects/a%2Fb%20c/settings", "", header).is(http.StatusOK).body); !strings.Contains(body, want) {
			t.Errorf("with %s: %s", header, body)
		}
	}
}

func TestRudderSettingsHaveWhatItsAppSDKsRequire(t *testing.T) {
	f := start(t)
	body := string(f.request(f.public, "GET /sourceConfig?p=ios", "", basic("shop")).is(http.StatusOK).body)
	for _, want := range []string{`"writeKey":"shop"`, `"updatedAt":"`, `"statsCollection":{"errors":{"enabled":false},"metrics":{"enabled":false}}`} {
		if !strings.Contains(body, want) {
			t.Errorf("no %s in %s", want, body)
		}
	}
}

func TestSegmentsJavaSDKEndsItsPathInASlash(t *testing.T) {
	f := start(t)
	reply := f.request(f.public, "POST /v1/import/", `{"batch":[{"type":"page"}],"sequence":1}`, basic("shop")).is(http.StatusOK)
	if result := decode[ingest.Result](reply); result.Accepted != 1 {
		t.Errorf("%+v", result)
	}
}
