package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"footfall/api/wire"
	"footfall/ingest"
)

const (
	maxBodyBytes = ingest.MaxBodyBytes
	// Every connection may hold this much, outside Limits.MaxBytesInFlight, so
	// that single beacons get through whatever else is being uploaded.
	freeBodyBytes      = 4 << 10
	maxPooledBodyBytes = 256 << 10
)

// body is a request's bytes in a pooled buffer. They live until bodies.put.
type body struct {
	data     []byte
	reserved int // of edge.bytes
}

// bodies reads request bodies within the edge's budget. Memory is taken as
// bytes arrive, never on the word of a Content-Length.
type bodies struct {
	edge         *edge
	small, large sync.Pool // of *body, with freeBodyBytes and with up to maxPooledBodyBytes
	// A decoder holds a window of up to maxBodyBytes, so they are few. One is
	// taken only for a body that has arrived whole: a stalled sender has none.
	inflating chan struct{}
	inflaters sync.Pool
}

func newBodies(e *edge) *bodies {
	b := &bodies{edge: e, inflating: make(chan struct{}, runtime.GOMAXPROCS(0))}
	b.small.New = func() any { return &body{data: make([]byte, 0, freeBodyBytes)} }
	b.large.New = func() any { return new(body) }
	b.inflaters.New = func() any { return new(inflater) }
	return b
}

// read returns the body of r, decompressed. Call put when done with it.
func (b *bodies) read(r *http.Request) (*body, error) {
	encoding := strings.ToLower(first(r.Header, "Content-Encoding"))
	switch encoding {
	case "", "identity", "gzip", "x-gzip", "zstd":
	default:
		return nil, refuse(http.StatusUnsupportedMediaType, "unsupported_encoding",
			"Content-Encoding %.40q is not supported; use gzip, zstd or none", encoding)
	}
	if r.ContentLength > maxBodyBytes {
		return nil, ingest.ErrBodyTooLarge
	}
	sent, err := b.fill(r.Body, int(r.ContentLength))
	if err != nil {
		return nil, bodyError(err, "incomplete_body", "the body was cut off (%v); nothing was stored, so send it again")
	}
	if encoding == "" || encoding == "identity" {
		return sent, nil
	}
	defer b.put(sent)
	inflated, err := b.inflate(sent.data, encoding == "zstd")
	if err != nil {
		return nil, bodyError(err, "bad_encoding", "the body is not what Content-Encoding says (%v); compress it so, or leave the header out")
	}
	return inflated, nil
}

func bodyError(err error, code, format string) error {
	switch {
	case wire.ProblemFor(err) != nil:
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "body_timeout", "the body did not arrive in time; nothing was stored, so send it again, in smaller parts on a slow link")
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return refuse(http.StatusRequestEntityTooLarge, "body_too_large",
			"the zstd body or its window is over %d MiB; send smaller parts, without --long or --ultra", maxBodyBytes>>20)
	}
	return refuse(http.StatusBadRequest, code, format, err)
}

// fill reads src to its end. length is what src claims to hold, or -1.
func (b *bodies) fill(src io.Reader, length int) (*body, error) {
	buf := b.small.Get().(*body)
	for {
		n, err := src.Read(buf.data[len(buf.data):cap(buf.data)])
		buf.data = buf.data[:len(buf.data)+n]
		switch {
		case len(buf.data) > maxBodyBytes:
			err = ingest.ErrBodyTooLarge
		case errors.Is(err, io.EOF):
			return buf, nil
		case err == nil && len(buf.data) == cap(buf.data):
			buf, err = b.grow(buf, length)
		}
		if err != nil {
			b.put(buf)
			return nil, err
		}
	}
}

// grow moves a full buffer into a bigger one. The byte to spare lets a reader
// report its end, or show that it is over the limit.
func (b *bodies) grow(full *body, length int) (*body, error) {
	size := min(4*len(full.data), maxBodyBytes+1)
	if length >= len(full.data) {
		size = min(size, length+1)
	}
	bigger := b.large.Get().(*body)
	if size = max(size, cap(bigger.data)); !b.edge.reserve(size, size) {
		b.large.Put(bigger)
		return full, overloaded()
	}
	if cap(bigger.data) < size {
		bigger.data = make([]byte, 0, size)
	}
	bigger.data, bigger.reserved = append(bigger.data, full.data...), size
	b.recycle(full, false)
	return bigger, nil
}

func (b *bodies) put(buf *body) { b.recycle(buf, true) }

// recycle drops a large buffer that was outgrown, so that the pool settles on
// the size that senders use.
func (b *bodies) recycle(buf *body, sufficed bool) {
	buf.data = buf.data[:0]
	if buf.reserved == 0 {
		b.small.Put(buf)
		return
	}
	b.edge.release(buf.reserved)
	if sufficed && cap(buf.data) <= maxPooledBodyBytes {
		b.large.Put(buf)
	}
}

type inflater struct {
	source bytes.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder // without goroutines, so the collector may take it unclosed
}

func (b *bodies) inflate(compressed []byte, isZstd bool) (*body, error) {
	b.inflating <- struct{}{}
	in := b.inflaters.Get().(*inflater)
	defer func() {
		in.source.Reset(nil)
		b.inflaters.Put(in)
		<-b.inflating
	}()
	in.source.Reset(compressed)
	reader, err := in.open(isZstd)
	if err != nil {
		return nil, err
	}
	return b.fill(reader, -1)
}

func (in *inflater) open(isZstd bool) (_ io.Reader, err error) {
	switch {
	case !isZstd:
		return &in.gzip, in.gzip.Reset(&in.source)
	case in.zstd != nil:
		return in.zstd, in.zstd.Reset(&in.source)
	}
	in.zstd, err = zstd.NewReader(&in.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBodyBytes))
	return in.zstd, err
}

// first is Header.Get for a key that is already canonical.
func first(header http.Header, key string) string {
	if values := header[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}
