package disk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/codec"
)

// scanSegment finds the batches of a segment, passing over what it cannot make
// out. It keeps the entries of the old index that are whole, until the segment
// contradicts one: they outlast a damaged header, and hold the only checksums
// of an uncompressed segment.
func (l *Log) scanSegment(p *partition, s segment) (headers []header, oldIndex []byte, err error) {
	oldIndex, err = vfs.ReadFile(l.fs, p.indexPath(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) {
		return nil, nil, err
	}
	file, err := l.fs.Open(p.dataPath(s))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	sc := l.newScanner(p, s, file, oldIndex)
	l.view.RLock()
	sc.gaps = p.meta.Gaps
	l.view.RUnlock()
	headers, err = sc.scan()
	return headers, oldIndex, err
}

// eachWholeBatch visits those of a segment's batches that pass their checksums.
func (l *Log) eachWholeBatch(p *partition, s segment, headers []header, visit func(header)) error {
	file, err := l.fs.Open(p.dataPath(s))
	if err != nil {
		return err
	}
	buf := l.borrow()
	defer l.scratch.Put(buf)
	for _, h := range headers {
		if checkBatch(io.NewSectionReader(file, h.position, h.storedBytes(s.codec)), s.codec, h, buf) == nil {
			visit(h)
		}
	}
	return file.Close()
}

func (l *Log) newScanner(p *partition, s segment, data io.ReaderAt, oldIndex []byte) *scanner {
	sc := &scanner{data: data, segment: s, prefix: p.prefix, nowMs: l.clock.stamp().UnixMilli()}
	for entry := range slices.Chunk(oldIndex, headerBytes) {
		if h, ok := parseHeader(entry); ok && h.end(s.codec) <= s.bytes {
			sc.known = append(sc.known, h)
		}
	}
	return sc
}

type scanner struct {
	segment
	data   io.ReaderAt
	known  []header // from the old index, not yet passed
	prefix string
	nowMs  int64
	buf    []byte
	// gaps failed a checksum before, so their lines are not taken on their looks.
	gaps []offsetRange
	// remote takes known entries unchecked, since each read is a request.
	remote bool
}

// scanBytes is how much is searched at a time; it is above the longest line.
const scanBytes = 2 * logstore.MaxRecordBytes

func (sc *scanner) scan() (headers []header, err error) {
	prev := header{next: sc.first}
	for position := int64(0); position < sc.bytes; {
		var h header
		if h, position, err = sc.batchAt(position, prev); err != nil {
			return nil, err
		}
		if h.next > 0 && h.first >= prev.next && h.end(sc.codec) <= sc.bytes {
			headers, prev = append(headers, h), h
		}
	}
	return headers, nil
}

// batchAt returns the batch at a position, or the zero header, and where to look next.
func (sc *scanner) batchAt(position int64, prev header) (header, int64, error) {
	for len(sc.known) > 0 && sc.known[0].position < position {
		sc.known = sc.known[1:]
	}
	if len(sc.known) > 0 && sc.known[0].position == position {
		h := sc.known[0]
		if stale, err := sc.contradicts(h, prev); err != nil || !stale {
			return h, max(position+1, h.end(sc.codec)), err
		}
		sc.known = nil // they are of another file, or of this one before or after a repair
	}
	end := sc.bytes
	if len(sc.known) > 0 {
		end = min(end, sc.known[0].position)
	}
	before, _, hasHeaders := codec.Aside(sc.codec, headerBytes)
	if hasHeaders {
		if h, ok, err := sc.headerAt(position); err != nil || ok {
			return h, h.end(sc.codec), err
		}
	}
	data, err := sc.read(position, min(end, position+scanBytes))
	if err != nil {
		return header{}, 0, err
	}
	if !hasHeaders {
		h, used := sc.lines(data, position, prev, sc.gaps)
		return h, position + used, nil
	}
	mark := slices.Concat(before, []byte(headerMagic))
	if at := bytes.Index(data[1:], mark); at >= 0 {
		return header{}, position + 1 + int64(at), nil
	}
	return header{}, position + int64(max(1, len(data)-len(mark))), nil
}

// contradicts reports whether the segment has another batch where the index has
// h. Damage does not: it makes neither a whole header nor two lines in sequence.
func (sc *scanner) contradicts(h, prev header) (bool, error) {
	if sc.remote {
		return false, nil
	}
	if leadBytes(sc.codec) > 0 {
		own, ok, err := sc.headerAt(h.position)
		return ok && own != h, err
	}
	const offsetBytes = 20 // with the comma after it
	data, err := sc.read(h.position, min(sc.bytes, h.position+int64(len(sc.prefix))+offsetBytes))
	if offset, _ := logstore.LineOffset(data); err != nil || offset == h.first {
		return false, err
	}
	data, err = sc.read(h.position, min(sc.bytes, h.position+scanBytes))
	own, _ := sc.lines(data, h.position, prev, nil)
	return own.count > 1, err
}

func (sc *scanner) headerAt(position int64) (header, bool, error) {
	before, _, _ := codec.Aside(sc.codec, headerBytes)
	lead, err := sc.read(position, min(sc.bytes, position+leadBytes(sc.codec)))
	h, ok := parseHeader(lead[min(len(lead), len(before)):])
	return h, ok && h.position == position, err
}

func (sc *scanner) read(from, until int64) ([]byte, error) {
	sc.buf = slices.Grow(sc.buf[:0], int(until-from))[:until-from]
	_, err := salvage(sc.data)(sc.buf, from)
	return sc.buf, err
}

// lines makes a batch of the well-formed lines that data starts with, and
// returns the bytes used: those of the batch, or of one bad line.
func (sc *scanner) lines(data []byte, position int64, prev header, refused []offsetRange) (header, int64) {
	h := header{position: position, sealedMs: sc.nowMs}
	for line := range bytes.Lines(data) {
		offset, _ := logstore.LineOffset(line)
		if !bytes.HasSuffix(line, []byte("}\n")) || !bytes.HasPrefix(line, []byte(sc.prefix)) ||
			offset < prev.next || offset != cmp.Or(h.next, offset) || overlap(refused, offset, offset+1) || !json.Valid(line) {
			if h.count == 0 {
				return header{}, int64(len(line))
			}
			break
		}
		received, _ := logstore.LineReceived(line)
		h.count, h.next, h.rawBytes = h.count+1, offset+1, h.rawBytes+int64(len(line))
		h.maxReceivedMs = max(h.maxReceivedMs, received.UnixMilli())
	}
	h.first, h.frameBytes, h.frameCRC = h.next-h.count, h.rawBytes, checksum(data[:h.rawBytes])
	return h.after(prev), h.rawBytes
}
