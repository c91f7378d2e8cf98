package api

import (
	"cmp"
	"net/http"
	"strings"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/consumer/rollup"
	"footfall/web"
)

// consolePolicy lets the console load only its own files, and has the browser
// refuse any string as markup.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// addConsole adds the console's files, which hold no data and need no token,
// and the calls that were made for it. The console sends its token in a header
// and has no cookie, so another site can make no request in its name.
func (a *API) addConsole(r router) {
	for path, file := range map[string]struct{ name, contentType string }{
		"/":              {"console.html", "text/html; charset=utf-8"},
		"/console.js":    {"console.js", javaScript},
		"/console.css":   {"console.css", "text/css; charset=utf-8"},
		"/console.svg":   {"console.svg", "image/svg+xml"},
		"/console.woff2": {"console.woff2", "font/woff2"},
	} {
		serve := asset(file.contentType, "no-cache", web.Console(file.name))
		r.add("GET "+path, func(w http.ResponseWriter, req *http.Request) error {
			w.Header().Set("Content-Security-Policy", consolePolicy)
			w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			return serve(w, req)
		})
	}
	r.add("GET /v1/status", a.need(tokens.Read, everyTopic(a.getStatus)))
	r.add("GET /v1/live", a.need(tokens.Read, everyTopic(a.streamLive())))
	r.add("GET /v1/stats", a.need(tokens.Read, everyTopic(a.withRollups(a.getStats))))
	r.add("POST /v1/stats/rebuild", a.need(tokens.Admin, a.withRollups(a.rebuildStats)))
}

func (a *API) getStatus(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	var status wire.Status
	if a.Status != nil {
		status = a.Status()
	}
	status.Analytics = a.Rollups != nil
	if err := a.Log.Ready(r.Context()); err != nil {
		status.Problem = err.Error()
	}
	return writeJSON(w, http.StatusOK, status)
}

func (a *API) withRollups(next call) call {
	return func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
		if a.Rollups == nil {
			return refuse(http.StatusNotFound, "analytics_off", "this server keeps no figures; start it without --analytics=false")
		}
		return next(w, r, token)
	}
}

func (a *API) getStats(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	q := parseQuery(r, "period", "end", "limit")
	end, err := consumer.ParseStart(q.Get("end"))
	if err != nil || q.Get("end") != "" && end.Time.IsZero() {
		q.fail(invalid("end is %.40q; use a time such as 2026-11-27T09:00:00Z, a date or a Unix time, or leave it out for now", q.Get("end")))
	}
	rows := q.integer("limit", 10, 1, rollup.MaxRows)
	if q.err != nil {
		return q.err
	}
	period := strings.ToLower(strings.TrimSpace(cmp.Or(q.Get("period"), "day")))
	report, err := a.Rollups.Report(rollup.Query{Period: period, End: end.Time, Rows: int(rows)})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, report)
}

func (a *API) rebuildStats(w http.ResponseWriter, _ *http.Request, _ *tokens.Token) error {
	a.Rollups.Rebuild()
	return noContent(w, nil)
}
