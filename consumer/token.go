package consumer

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// A token is a cursor or a receipt: unpadded URL-safe base64 of a kind, a
// version, fields, and the CRC-32 of all that. Numbers are unsigned varints,
// and a text has its length in front. The checksum catches a token that was cut
// or mistyped; it is no signature, since a token grants nothing.
const (
	cursorKind   = 0x70 // so that a cursor starts with "c"
	receiptKind  = 0xac // and a receipt with "r"
	tokenVersion = 1

	maxTokenBytes = 8 << 10
)

var (
	errMangled = errors.New("it is cut, mistyped or something else")
	errNewer   = errors.New("a newer version of Footfall made it")
)

type tokenWriter []byte

func newToken(kind byte) tokenWriter { return tokenWriter{kind, tokenVersion} }

func (w tokenWriter) number(n uint64) tokenWriter { return binary.AppendUvarint(w, n) }

func (w tokenWriter) text(s string) tokenWriter { return append(w.number(uint64(len(s))), s...) }

func (w tokenWriter) String() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(w, crc32.ChecksumIEEE(w)))
}

// tokenReader keeps its first error, and returns zeros from then on.
type tokenReader struct {
	rest []byte
	err  error
}

func readToken(kind byte, token string) *tokenReader {
	if len(token) > maxTokenBytes {
		return &tokenReader{err: errMangled}
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	end := len(raw) - crc32.Size
	switch {
	case err != nil, end < 2, raw[0] != kind, crc32.ChecksumIEEE(raw[:end]) != binary.BigEndian.Uint32(raw[end:]):
		return &tokenReader{err: errMangled}
	case raw[1] != tokenVersion:
		return &tokenReader{err: errNewer}
	}
	return &tokenReader{rest: raw[2:end]}
}

func (r *tokenReader) number(most uint64) uint64 {
	n, size := binary.Uvarint(r.rest)
	if r.err == nil && (size <= 0 || n > most) {
		r.err = errMangled
	}
	if r.err != nil {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *tokenReader) offset() int64 { return int64(r.number(math.MaxInt64)) }

func (r *tokenReader) text() string {
	size := r.number(uint64(max(0, len(r.rest)-1)))
	if size > uint64(len(r.rest)) {
		r.err = errMangled
		return ""
	}
	s := string(r.rest[:size])
	r.rest = r.rest[size:]
	return s
}

// close returns the first error; bytes left over are one.
func (r *tokenReader) close() error {
	if r.err == nil && len(r.rest) > 0 {
		return errMangled
	}
	return r.err
}
