package api

import (
	"context"
	"io"
	"net/http"

	"footfall/api/tokens"
)

// archiver is a log that can write all that it holds as a tar archive.
type archiver interface {
	Backup(ctx context.Context, w io.Writer) error
}

// archiveWriter gives the client new time with each write.
type archiveWriter struct {
	api     *API
	w       http.ResponseWriter
	started bool
}

func (aw *archiveWriter) Write(p []byte) (int, error) {
	if !aw.started {
		aw.started = true
		aw.w.Header().Set("Content-Type", "application/x-tar")
	}
	aw.api.allowWriting(aw.w, 0)
	return aw.w.Write(p)
}

func (a *API) getBackup(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	log, ok := a.Log.(archiver)
	if !ok {
		return refuse(http.StatusConflict, "not_built_in", "the events are in Kafka; back them up with its own tools")
	}
	archive := &archiveWriter{api: a, w: w}
	err := log.Backup(r.Context(), archive)
	if err != nil && archive.started {
		a.Logger.Error("a backup was cut short", "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot take it for whole
	}
	return err
}
