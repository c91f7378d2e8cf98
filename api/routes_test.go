package api_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"footfall/logstore"
	"footfall/web"
)

// operations returns those of one listener, by "METHOD /path".
func operations(t *testing.T, listener string) map[string]*openapi3.Operation {
	spec, err := loadSpec()
	check(t, err)
	found := map[string]*openapi3.Operation{}
	for path, item := range spec.Paths.Map() {
		for method, op := range item.Operations() {
			listeners, ok := op.Extensions["x-listeners"].([]any)
			if !ok && listener == "admin" || slices.Contains(listeners, any(listener)) {
				found[method+" "+path] = op
			}
		}
	}
	return found
}

func TestRoutesMatchOpenAPI(t *testing.T) {
	spec, err := loadSpec()
	check(t, err)
	check(t, spec.Validate(t.Context()))
	f := start(t)
	for listener, handler := range map[string]http.Handler{"public": f.api.Public(), "admin": f.api.Admin()} {
		described := operations(t, listener)
		check(t, chi.Walk(handler.(*chi.Mux), func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
			if described[method+" "+path] == nil {
				t.Errorf("the %s listener has %s %s, and openapi.yaml has not", listener, method, path)
			}
			delete(described, method+" "+path)
			return nil
		}))
		for route := range described {
			t.Errorf("openapi.yaml has %s, and the %s listener has not", route, listener)
		}
	}
}

func TestEveryRouteNeedsTheScopeThatOpenAPINames(t *testing.T) {
	f := start(t)
	holders := map[string]string{"read": f.token("r", `"scopes":["read"]`), "write": f.token("w", `"scopes":["write"]`)}
	public := operations(t, "public")
	fill := strings.NewReplacer("{topic}", "t", "{partition}", "0", "{group}", "g", "{name}", "n")
	for pattern, op := range operations(t, "admin") {
		route := fill.Replace(pattern)
		if public[pattern] == nil {
			f.request(f.public, route, "", bearer(adminToken)).fails(http.StatusNotFound, "not_found")
		}
		scope, ok := op.Extensions["x-scope"].(string)
		if !ok {
			f.request(f.admin, route, "").is(http.StatusOK)
			continue
		}
		f.request(f.admin, route, "").fails(http.StatusUnauthorized, "missing_token")
		f.call(route, "", bearer("ffk_wrong")).fails(http.StatusUnauthorized, "invalid_token")
		for held, token := range holders {
			// The unknown parameter ends a stream before it starts.
			if r := f.call(route+"?x=1", "", token); held != scope {
				r.fails(http.StatusForbidden, "missing_scope")
			} else if r.status == http.StatusForbidden || r.status == http.StatusUnauthorized {
				t.Errorf("%s refuses the scope %s", route, scope)
			}
		}
	}
}

func TestUnknownPathsAndMethodsAreProblems(t *testing.T) {
	f := start(t)
	f.call("GET /v2/topics", "").fails(http.StatusNotFound, "not_found")
	f.request(f.public, "GET /v1/events", "").fails(http.StatusMethodNotAllowed, "method_not_allowed")
	for _, method := range []string{"PUT", "BREW"} {
		r := f.call(method+" /v1/topics/t", "")
		r.fails(http.StatusMethodNotAllowed, "method_not_allowed")
		if got := r.header.Get("Allow"); got != "GET, PATCH, DELETE" {
			t.Errorf("Allow is %q", got)
		}
	}
}

func TestTrackerIsCachedAndCompressed(t *testing.T) {
	f := start(t)
	for _, name := range []string{"footfall.js", "footfall.mjs"} {
		plain := f.request(f.public, "GET /"+name, "", "Accept-Encoding: gzip;q=0").is(http.StatusOK)
		zipped := f.request(f.public, "GET /"+name, "", "Accept-Encoding: br, GZIP;q=0.5").is(http.StatusOK)
		if want := web.Tracker(name); !bytes.Equal(plain.body, want) || !bytes.Equal(inflate(t, logstore.Gzip, zipped.body), want) {
			t.Errorf("%s is not the tracker", name)
		}
		f.request(f.public, "GET /"+name, "", "If-None-Match: "+plain.header.Get("ETag")).is(http.StatusNotModified)
		f.request(f.public, "GET /"+name, "", "If-None-Match: "+zipped.header.Get("ETag")).is(http.StatusOK)
	}
}

func TestReadinessFollowsTheLog(t *testing.T) {
	f := start(t)
	f.request(f.public, "GET /readyz", "").is(http.StatusOK)
	check(t, f.log.Close())
	for _, base := range []string{f.public, f.admin} {
		f.request(base, "GET /readyz", "").fails(http.StatusServiceUnavailable, "not_ready")
		f.request(base, "GET /healthz", "").is(http.StatusOK)
	}
	f.beacon(`{"type":"a"}`).fails(http.StatusServiceUnavailable, "unavailable")
}

func TestMetricsCountRequestsAndBytes(t *testing.T) {
	f := start(t)
	f.beacon(`{"type":"a"}`).is(http.StatusOK)
	read := f.call("GET /v1/topics/a/events", "").is(http.StatusOK)
	f.awaitMetric("footfall_http_sent_bytes_total", float64(len(read.body)))
	text := string(f.call("GET /metrics", "").is(http.StatusOK).body)
	for _, want := range []string{
		`footfall_http_request_duration_seconds_count{listener="public",method="POST",route="/v1/events"} 1`,
		`footfall_http_received_bytes_total 12`,
		fmt.Sprintf(`footfall_http_sent_bytes_total{format="lines"} %d`, len(read.body)),
	} {
		if !strings.Contains(text, want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
