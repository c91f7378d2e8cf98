package api

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// asset serves fixed bytes, gzipped once ahead of time, each form with its own ETag.
func asset(contentType, cacheControl string, plain []byte) handler {
	var zipped bytes.Buffer
	// None of these can fail: the level is valid and the writer is memory.
	zw, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression)
	_, _ = zw.Write(plain)
	_ = zw.Close()
	sum := sha256.Sum256(plain)
	plainTag, zippedTag := fmt.Sprintf(`"%x"`, sum[:12]), fmt.Sprintf(`"%x-gzip"`, sum[:12])

	return func(w http.ResponseWriter, r *http.Request) error {
		header, content, tag := w.Header(), plain, plainTag
		if lists(r.Header["Accept-Encoding"], "gzip") {
			content, tag = zipped.Bytes(), zippedTag
			header.Set("Content-Encoding", "gzip")
		}
		header.Set("ETag", tag)
		header.Set("Vary", "Accept-Encoding")
		header.Set("Content-Type", contentType)
		header.Set("Cache-Control", cacheControl)
		// A proxy that recompresses weakens the tag, so this ignores a W/.
		if strings.Contains(r.Header.Get("If-None-Match"), tag) {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
		header.Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content)
		return nil
	}
}
