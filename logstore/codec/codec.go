// Package codec compresses batches into frames that each format's stock tool reads.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"footfall/logstore"
)

// zstdWindowBytes spans a whole batch, and is under the 8 MiB that browsers accept.
const zstdWindowBytes = 4 << 20

// Effort is how hard zstd tries. The other codecs have one setting.
type Effort int

// The efforts. Thorough takes twice as long and saves a sixth.
const (
	Quick Effort = iota
	Thorough
	efforts
)

// Coder compresses and decompresses frames. It only pools the libraries'
// state; the zero value is ready, and safe for concurrent use.
type Coder struct {
	zstdEncoders                       [efforts]sync.Pool
	zstdDecoders, zstdStreams          sync.Pool
	lz4Writers, gzipWriters, s2Writers sync.Pool
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func pooled[T any](pool *sync.Pool, create func() (T, error)) (T, error) {
	if v, ok := pool.Get().(T); ok {
		return v, nil
	}
	return create()
}

// Compress appends the parts of raw to dst as one frame.
func (c *Coder) Compress(codec logstore.Codec, effort Effort, dst []byte, raw ...[]byte) ([]byte, error) {
	switch codec {
	case logstore.Zstd:
		return stream(&c.zstdEncoders[effort], dst, raw, func() (streamWriter, error) {
			level := [efforts]zstd.EncoderLevel{zstd.SpeedFastest, zstd.SpeedBetterCompression}[effort]
			return zstd.NewWriter(nil, zstd.WithEncoderLevel(level),
				zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindowBytes), zstd.WithLowerEncoderMem(true))
		})
	case logstore.LZ4:
		return stream(&c.lz4Writers, dst, raw, func() (streamWriter, error) {
			w := lz4.NewWriter(nil)
			return w, w.Apply(lz4.BlockSizeOption(lz4.Block1Mb))
		})
	case logstore.Gzip:
		return stream(&c.gzipWriters, dst, raw, func() (streamWriter, error) { return gzip.NewWriter(nil), nil })
	case logstore.Snappy:
		return stream(&c.s2Writers, dst, raw, func() (streamWriter, error) {
			return s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)), nil
		})
	case logstore.None:
		for _, part := range raw {
			dst = append(dst, part...)
		}
		return dst, nil
	}
	return nil, unknown(codec)
}

func stream(pool *sync.Pool, dst []byte, raw [][]byte, create func() (streamWriter, error)) ([]byte, error) {
	w, err := pooled(pool, create)
	if err != nil {
		return nil, err
	}
	defer pool.Put(w)
	out := bytes.NewBuffer(dst)
	if encoder, ok := w.(*zstd.Encoder); ok { // with the size, a reader needs no more memory than that
		size := 0
		for _, part := range raw {
			size += len(part)
		}
		encoder.ResetContentSize(out, int64(size))
	} else {
		w.Reset(out)
	}
	for _, part := range raw {
		if _, err := w.Write(part); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// Decompress writes a frame of rawBytes bytes over buf. The caller has checked
// the frame's checksum.
func (c *Coder) Decompress(codec logstore.Codec, buf, frame []byte, rawBytes int) ([]byte, error) {
	const slack = 64 // lets zstd copy in whole words up to the end
	buf = slices.Grow(buf[:0], rawBytes+slack)
	if codec != logstore.Zstd {
		r, err := NewReader(codec, bytes.NewReader(frame))
		if err != nil {
			return nil, err
		}
		_, err = io.ReadFull(r, buf[:rawBytes])
		return buf[:rawBytes], errors.Join(err, r.Close())
	}
	d, err := pooled(&c.zstdDecoders, func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.IgnoreChecksum(true),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
	})
	if err != nil {
		return nil, err
	}
	defer c.zstdDecoders.Put(d)
	if buf, err = d.DecodeAll(frame, buf); err == nil && len(buf) != rawBytes {
		err = fmt.Errorf("the frame holds %d bytes, not %d", len(buf), rawBytes)
	}
	return buf, err
}

// ReadAll writes all that NewReader would give over buf.
func (c *Coder) ReadAll(codec logstore.Codec, buf []byte, r io.Reader) ([]byte, error) {
	if codec == logstore.Zstd {
		d, err := pooled(&c.zstdStreams, func() (*zstd.Decoder, error) { return newZstdStream(nil) })
		if err == nil {
			err = d.Reset(r)
		}
		if err != nil {
			return nil, err
		}
		defer c.zstdStreams.Put(d)
		r, codec = d, logstore.None
	}
	stream, err := NewReader(codec, r)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(buf[:0])
	_, err = io.Copy(out, stream)
	return out.Bytes(), errors.Join(err, stream.Close())
}

// newZstdStream starts no goroutine, so a decoder may be dropped unclosed.
func newZstdStream(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false))
}

// NewReader decompresses any number of frames, passing over their asides.
func NewReader(codec logstore.Codec, r io.Reader) (io.ReadCloser, error) {
	switch codec {
	case logstore.Zstd:
		d, err := newZstdStream(r)
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	case logstore.LZ4:
		return io.NopCloser(lz4.NewReader(r)), nil
	case logstore.Gzip:
		return gzip.NewReader(r)
	case logstore.Snappy:
		return io.NopCloser(s2.NewReader(r, s2.ReaderMaxBlockSize(64<<10))), nil
	case logstore.None:
		return io.NopCloser(r), nil
	}
	return nil, unknown(codec)
}

func unknown(codec logstore.Codec) error { return fmt.Errorf("unknown compression %q", codec) }

// Extension is what follows ".ndjson" in a file's name.
func Extension(codec logstore.Codec) string {
	switch codec {
	case logstore.Zstd:
		return ".zst"
	case logstore.LZ4:
		return ".lz4"
	case logstore.Gzip:
		return ".gz"
	case logstore.Snappy:
		return ".sz"
	default:
		return ""
	}
}

// Aside returns what to put around n bytes, at most 251, so that the format's
// readers pass over them. Uncompressed NDJSON has no such place.
func Aside(codec logstore.Codec, n byte) (before, after []byte, ok bool) {
	switch codec {
	case logstore.Zstd, logstore.LZ4: // a skippable frame
		return []byte{0x50, 0x2a, 0x4d, 0x18, n, 0, 0, 0}, nil, true
	case logstore.Gzip: // an empty member with an extra field
		return []byte{0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 0xff, n + 4, 0, 'F', 'F', n, 0},
			[]byte{3, 0, 0, 0, 0, 0, 0, 0, 0, 0}, true
	case logstore.Snappy: // the stream identifier, then a skippable chunk
		return []byte{0xff, 6, 0, 0, 's', 'N', 'a', 'P', 'p', 'Y', 0x80, n, 0, 0}, nil, true
	default:
		return nil, nil, false
	}
}
