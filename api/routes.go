package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"footfall/api/tokens"
	"footfall/consumer"
	"footfall/web"
)

const javaScript = "text/javascript; charset=utf-8"

func (a *API) publicRoutes() *chi.Mux {
	r := a.newRouter("public")
	r.add("POST /v1/events", a.cors(a.anyone(a.postEvents)))
	r.add("OPTIONS /v1/events", a.cors(preflight))
	r.add("GET /v1/pixel.gif", a.cors(a.anyone(a.getPixel)))
	a.addSDKRoutes(r)
	for _, name := range []string{"footfall.js", "footfall.mjs"} {
		script := asset(javaScript, "public, max-age=3600, stale-while-revalidate=86400", web.Tracker(name))
		r.addWithHead("/"+name, func(w http.ResponseWriter, req *http.Request) error {
			w.Header().Set("Access-Control-Allow-Origin", "*") // modules load by CORS
			w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
			return script(w, req)
		})
	}
	return r.Mux
}

func (a *API) adminRoutes() *chi.Mux {
	const write, read, admin = tokens.Write, tokens.Read, tokens.Admin
	r := a.newRouter("admin")
	r.add("GET /openapi.yaml", asset("application/yaml", "no-cache", a.OpenAPI))
	r.add("GET /metrics", a.need(read, everyTopic(a.serveMetrics())))
	r.add("GET /v1/exports", a.need(read, everyTopic(a.listExports)))
	r.add("GET /v1/backup", a.need(admin, a.getBackup))
	a.addConsole(r)

	r.add("POST /v1/events", a.need(write, a.postEvents))
	r.add("GET /v1/pixel.gif", a.need(write, a.getPixel))

	r.add("GET /v1/topics", a.need(read, a.listTopics))
	r.add("POST /v1/topics", a.need(admin, a.createTopic))
	r.add("GET /v1/topics/{topic}", a.need(read, a.describeTopic))
	r.add("PATCH /v1/topics/{topic}", a.need(admin, a.configureTopic))
	r.add("DELETE /v1/topics/{topic}", a.need(admin, a.deleteTopic))

	r.add("GET /v1/topics/{topic}/events", a.need(read, a.readTopic))
	r.add("GET /v1/topics/{topic}/stream", a.need(read, a.streamTopic))
	r.add("GET /v1/topics/{topic}/partitions/{partition}/events", a.need(read, a.readPartition))
	r.add("GET /v1/topics/{topic}/partitions/{partition}/position", a.need(read, a.seekPartition))

	r.add("GET /v1/groups", a.need(read, a.listGroups))
	r.add("GET /v1/groups/{group}", a.need(read, a.describeGroup))
	r.add("DELETE /v1/groups/{group}", a.need(admin, a.deleteGroup))
	r.add("POST /v1/groups/{group}/poll", a.need(read, a.pollGroup))
	r.add("POST /v1/groups/{group}/ack", a.need(read, a.redeem(consumer.GroupService.Ack, "receipt")))
	r.add("POST /v1/groups/{group}/extend", a.need(read, a.redeem(consumer.GroupService.Extend, "receipt", "lease")))
	r.add("POST /v1/groups/{group}/release", a.need(read, a.redeem(consumer.GroupService.Release, "receipt")))
	r.add("POST /v1/groups/{group}/seek", a.need(read, a.seekGroup))

	r.add("GET /v1/tokens", a.need(admin, a.listTokens))
	r.add("POST /v1/tokens", a.need(admin, a.createToken))
	r.add("DELETE /v1/tokens/{name}", a.need(admin, a.revokeToken))
	return r.Mux
}

// handler either replies or returns an error, never both.
type handler func(w http.ResponseWriter, r *http.Request) error

type router struct {
	*chi.Mux
	api      *API
	listener string
}

// newRouter returns a router with what both listeners have.
func (a *API) newRouter(listener string) router {
	r := router{chi.NewRouter(), a, listener}
	r.NotFound(r.noRoute)
	r.MethodNotAllowed(r.noRoute)
	r.addWithHead("/healthz", healthz)
	r.addWithHead("/readyz", func(w http.ResponseWriter, req *http.Request) error { return a.readyz(w, req, listener == "admin") })
	return r
}

// add looks up the route's histogram once. No writer is ever wrapped, since a
// wrapper costs an allocation and would have to pass ReadFrom on.
func (r router) add(route string, h handler) {
	method, path, _ := strings.Cut(route, " ")
	latency := r.api.metrics.latency.WithLabelValues(r.listener, method, path)
	r.MethodFunc(method, path, func(w http.ResponseWriter, req *http.Request) {
		start := time.Now()
		if err := h(w, req); err != nil {
			r.api.writeProblem(w, req, err)
		}
		latency.Observe(time.Since(start).Seconds())
	})
}

func (r router) addWithHead(path string, h handler) {
	r.add("GET "+path, h)
	r.add("HEAD "+path, h)
}

func (r router) noRoute(w http.ResponseWriter, req *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
		if r.Match(chi.NewRouteContext(), method, req.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	err := refuse(http.StatusNotFound, "not_found", "the %s listener has no such path; /openapi.yaml on the admin listener lists those of both", r.listener)
	if allow := strings.Join(allowed, ", "); allow != "" {
		w.Header().Set("Allow", allow)
		err = refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this path does not take %.20s; use %s", req.Method, allow)
	}
	r.api.writeProblem(w, req, err)
}

func healthz(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (a *API) readyz(w http.ResponseWriter, r *http.Request, explain bool) error {
	if a.serving.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "not_ready", "the server is shutting down; use another, or wait for it to start again")
	}
	err := a.Log.Ready(r.Context())
	switch {
	case err == nil:
		return healthz(w, r)
	case explain:
		return refuse(http.StatusServiceUnavailable, "not_ready", "%v", err)
	}
	return refuse(http.StatusServiceUnavailable, "not_ready", "the log takes no events now; /readyz on the admin listener has the cause")
}

func (a *API) serveMetrics() call {
	metrics := promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	return func(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
		metrics.ServeHTTP(w, r)
		return nil
	}
}

func (a *API) listExports(w http.ResponseWriter, _ *http.Request, _ *tokens.Token) error {
	var exports any = []struct{}{}
	if a.Exports != nil {
		exports = a.Exports()
	}
	return writeJSON(w, http.StatusOK, map[string]any{"exports": exports})
}
