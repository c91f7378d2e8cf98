package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"footfall/api/wire"
)

const maxJSONBytes = 64 << 10

// refuse makes an error that a handler returns to have it sent as it is.
func refuse(status int, code, format string, args ...any) error {
	return wire.NewProblem(status, code, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid", format, args...)
}

// problemFor never shows an unexpected error to the client. It logs the route
// and not the URL, which may hold anything.
func (a *API) problemFor(r *http.Request, err error) *wire.Problem {
	p := wire.ProblemFor(err)
	switch {
	case p != nil:
	case r.Context().Err() != nil:
		p = wire.NewProblem(http.StatusServiceUnavailable, "unavailable", "the request was cancelled before it was done; send it again")
	default:
		a.Logger.Error("request failed", "route", r.Pattern, "error", err)
		p = wire.NewProblem(http.StatusInternalServerError, "internal", "the server failed unexpectedly; its log has the cause")
	}
	a.metrics.problems.WithLabelValues(p.Code).Inc()
	return p
}

// writeProblem is the one place where an error becomes a reply.
func (a *API) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	p := a.problemFor(r, err)
	switch p.Status {
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="footfall"`)
	}
	w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	w.Header().Set("Cache-Control", "no-store")
	_ = writeAs(w, p.Status, wire.TypeProblem, p) // a Problem always encodes
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	return writeAs(w, status, wire.TypeJSON, value)
}

func writeAs(w http.ResponseWriter, status int, contentType string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // a client that has left needs no word of it
	return nil
}

// noContent ends a handler with 204 unless err is set.
func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// readJSON decodes a request's body over value. A misspelt field is an error.
func readJSON(w http.ResponseWriter, r *http.Request, value any) error {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxJSONBytes))
	if err != nil {
		return bodyError(err, "invalid", "the body could not be read (%v); send a JSON object of up to 64 KiB")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if !bytes.HasPrefix(data, []byte("{")) {
		return invalid("the body is not a JSON object; /openapi.yaml shows what this call takes")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(value); err == nil && decoder.InputOffset() < int64(len(data)) {
		err = errors.New("there is more after the object")
	}
	if err != nil {
		return invalid("the body is not valid: %.200s; /openapi.yaml shows what this call takes", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
