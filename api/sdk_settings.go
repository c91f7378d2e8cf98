package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"footfall/api/tokens"
)

type object = map[string]any

// segmentSettings points the SDK at the address by which it reached us. The
// headers need no trusted proxy: the reply is private, so a false one misleads
// only its sender.
func (a *API) segmentSettings(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	key := r.PathValue("key")
	if r.URL.RawPath != "" { // chi then leaves it escaped
		key, _ = url.PathUnescape(key)
	}
	outermost := func(name string) string {
		value, _, _ := strings.Cut(first(r.Header, name), ",")
		return strings.TrimSpace(value)
	}
	protocol := "http"
	if r.TLS != nil || outermost("X-Forwarded-Proto") == "https" || strings.HasPrefix(first(r.Header, "Origin"), "https:") {
		protocol = "https"
	}
	host := cmp.Or(outermost("X-Forwarded-Host"), r.Host) + "/v1"
	return a.writeSettings(w, key, object{
		"integrations": object{"Segment.io": object{"apiKey": key, "apiHost": host, "protocol": protocol}},
		"metrics":      object{"sampleRate": 0, "host": host},
	})
}

// rudderSettings has every member that the Kotlin and Swift SDKs' decoders
// require, and switches off the SDKs' reports to their vendor.
func (a *API) rudderSettings(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	key, off := writeKey(r), object{"enabled": false}
	return a.writeSettings(w, key, object{"source": object{
		"id": "footfall", "name": "Footfall", "workspaceId": "footfall", "enabled": true,
		"writeKey": key, "updatedAt": "1970-01-01T00:00:00.000Z", "destinations": []object{},
		"config": object{"statsCollection": object{"errors": off, "metrics": off}},
	}})
}

func (a *API) writeSettings(w http.ResponseWriter, key string, settings object) error {
	if _, err := a.keyToken(key); err != nil {
		return err
	}
	// An SDK does not start without its settings, so a kept copy carries it over a restart.
	w.Header().Set("Cache-Control", "private, max-age=3600")
	w.Header().Set("Vary", "Origin")
	return writeJSON(w, http.StatusOK, settings)
}

// discardMetrics takes the reports of a Segment SDK whose settings come from elsewhere.
func discardMetrics(w http.ResponseWriter, _ *http.Request, _ *tokens.Token) error {
	return noContent(w, nil)
}
