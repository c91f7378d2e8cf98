// Bridge is the thinnest HTTP front that a broker can have, on the router and
// server that Footfall uses. It neither parses, enriches nor deduplicates.
//
//	bridge empty|nats|kafka LISTEN [BROKER]
//
// POST /v1/events publishes each line and replies when the broker has
// acknowledged all. GET /v1/events streams everything stored in one reply.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/debug"

	"github.com/go-chi/chi/v5"
	"github.com/klauspost/compress/zstd"
)

// topic holds every event. One partition or stream is a broker's best case.
const topic = "events"

type broker interface {
	publish(ctx context.Context, events [][]byte) error
	replay(ctx context.Context, each func(event []byte) error) error
}

func main() {
	// The default would collect a heap this small hundreds of times a second.
	debug.SetGCPercent(800)
	log.Fatal(serve(os.Args[1:]))
}

func serve(args []string) error {
	var b broker
	var err error
	switch {
	case len(args) == 2 && args[0] == "empty":
	case len(args) == 3 && args[0] == "nats":
		b, err = connectNATS(args[2])
	case len(args) == 3 && args[0] == "kafka":
		b, err = connectKafka(args[2])
	default:
		err = errors.New("usage: bridge empty|nats|kafka LISTEN [BROKER]")
	}
	if err != nil {
		return err
	}
	router := chi.NewRouter()
	if b == nil {
		router.Post("/v1/events", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	} else {
		router.Post("/v1/events", handle(b, write))
		router.Get("/v1/events", handle(b, read))
	}
	return http.ListenAndServe(args[1], router)
}

// handle breaks the connection on an error, so that a cut reply is no success.
func handle(b broker, serve func(broker, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(b, w, r); err != nil {
			log.Print(err)
			panic(http.ErrAbortHandler)
		}
	}
}

func write(b broker, w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength < 1 || r.ContentLength > 8<<20 {
		http.Error(w, "send a Content-Length of at most 8 MiB", http.StatusBadRequest)
		return nil
	}
	body := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return err
	}
	if err := b.publish(r.Context(), bytes.Split(bytes.TrimSpace(body), []byte("\n"))); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func read(b broker, w http.ResponseWriter, r *http.Request) (err error) {
	var body io.Writer = w
	if r.Header.Get("Accept-Encoding") == "zstd" {
		w.Header().Set("Content-Encoding", "zstd")
		var encoder *zstd.Encoder
		if encoder, err = zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest)); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, encoder.Close()) }()
		body = encoder
	}
	lines := bufio.NewWriterSize(body, 256<<10)
	err = b.replay(r.Context(), func(event []byte) error {
		_, _ = lines.Write(event) // an error sticks
		return lines.WriteByte('\n')
	})
	return errors.Join(err, lines.Flush())
}
