package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"footfall/logstore"
)

const (
	// These bound a reply of many frames, but for its first: as stored, and as
	// the client may hold it decoded.
	maxStretchBytes    = 8 << 20
	maxStretchRawBytes = 32 << 20
	// checkBytes at a time stay in the processor's cache between read and checksum.
	checkBytes = 256 << 10
)

// ReadFrames implements logstore.FrameReader.
func (l *Log) ReadFrames(ctx context.Context, span logstore.Span, accept func(logstore.Codec) bool, many bool) (*logstore.Frames, error) {
	p, err := l.partition(span.Topic, span.Partition)
	if err != nil {
		return nil, err
	}
	at, err := l.locate(ctx, p, span, false, func(*batch, location) {})
	if errors.As(err, new(*logstore.DamageError)) {
		return nil, nil // Read says so, or finds the tier's copy
	}
	if err != nil || at.source == nil {
		return nil, err
	}
	src := at.source
	body := &framesBody{log: l, source: src, evict: func() {}}
	var headers []header
	if at.header.first == span.From.Offset && accept(src.codec) {
		headers = stretch(at, span.Limit, many)
	}
	if len(headers) > 0 {
		headers, err = body.load(ctx, headers)
	}
	if len(headers) == 0 { // where the first is damaged, Read says so
		_ = body.Close()
		return nil, err
	}
	last := headers[len(headers)-1]
	body.from, body.until = headers[0].position, last.end(src.codec)
	if !many {
		body.from += leadBytes(src.codec)
	}
	frames := &logstore.Frames{Codec: src.codec, Size: body.until - body.from, Next: l.position(p, last.next), Body: body}
	for _, h := range headers {
		frames.Count += int(h.count)
	}
	return frames, nil
}

// stretch returns the neighbouring batches from a location on that fit a read.
func stretch(at location, limit int, many bool) (headers []header) {
	src, h, count := at.source, at.header, at.header.count
	for i := at.entry + 1; h.next <= at.until && (limit <= 0 || count <= int64(limit)); i++ {
		if headers = append(headers, h); !many || i == src.batches {
			break
		}
		next, err := readIndexEntry(src.index, i)
		if err != nil || next.first != h.next || next.position != h.end(src.codec) ||
			next.end(src.codec)-at.header.position > maxStretchBytes || next.rawTotal-at.header.rawTotal > maxStretchRawBytes {
			break
		}
		h, count = next, count+next.count
	}
	return headers
}

// framesBody is a checked range of a segment: in its file, or fetched from the tier.
type framesBody struct {
	log         *Log
	source      *source
	from, until int64
	evict       func()
	fetched     *[]byte
	fetchedFrom int64
}

// load returns the batches up to the first that is damaged. Checking a local
// one also brings it into the page cache, from where it is sent.
func (b *framesBody) load(ctx context.Context, headers []header) (good []header, err error) {
	src := b.source
	from, until := headers[0].position, headers[len(headers)-1].end(src.codec)
	buf := b.log.borrow()
	defer b.log.scratch.Put(buf)
	b.evict, err = b.log.fetch(ctx, src, from, until-from, func() error {
		data, base := src.data, int64(0)
		if src.file == nil {
			b.fetched, b.fetchedFrom = b.log.borrow(), from
			*b.fetched = slices.Grow((*b.fetched)[:0], int(until-from))[:until-from]
			n, _ := data.ReadAt(*b.fetched, from) // what is missing fails its check
			data, base = bytes.NewReader((*b.fetched)[:n]), from
		}
		for _, h := range headers {
			if checkBatch(io.NewSectionReader(data, h.position-base, h.storedBytes(src.codec)), src.codec, h, buf) != nil {
				break
			}
			good = append(good, h)
		}
		return nil
	})
	return good, err
}

// checkBatch reads a stored batch, header and frame, against its index entry.
func checkBatch(stored io.Reader, c logstore.Codec, h header, buf *[]byte) error {
	*buf = slices.Grow((*buf)[:0], checkBytes)[:checkBytes]
	crc, size := uint32(0), h.storedBytes(c)
	for left := size; left > 0; {
		part := (*buf)[:min(left, checkBytes)]
		if _, err := io.ReadFull(stored, part); err != nil {
			return err
		}
		first := left == size
		if left -= int64(len(part)); first {
			if !h.leads(part, c) {
				return errChecksum
			}
			part = part[leadBytes(c):]
		}
		crc = extendChecksum(crc, part)
	}
	if crc != h.frameCRC {
		return errChecksum
	}
	return nil
}

func (b *framesBody) WriteTo(w io.Writer) (int64, error) {
	if b.fetched != nil {
		n, err := w.Write((*b.fetched)[b.from-b.fetchedFrom : b.until-b.fetchedFrom])
		return int64(n), err
	}
	return b.source.file.Send(w, b.from, b.until-b.from)
}

func (b *framesBody) Close() error {
	b.evict()
	b.source.close()
	if b.fetched != nil {
		b.log.scratch.Put(b.fetched)
		b.fetched = nil
	}
	return nil
}
