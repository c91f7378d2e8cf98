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

// An index is the headers of a segment's batches, end to end. Whatever is
// wrong with it is found on use and rebuilt from the segment, so it is synced
// only where it holds the only checksums: for an uncompressed segment.

var errBadIndex = errors.New("the index is damaged")

func readIndexEntry(index io.ReaderAt, i int64) (header, error) {
	var b [headerBytes]byte
	n, _ := index.ReadAt(b[:], max(0, i)*headerBytes)
	if h, ok := parseHeader(b[:n]); ok {
		return h, nil
	}
	return header{}, errBadIndex
}

// searchIndex finds the first of n entries that matches, where all after it do too.
func searchIndex(index io.ReaderAt, n int64, matches func(header) bool) (i int64, found header, err error) {
	for i < n {
		middle := (i + n) / 2
		h, err := readIndexEntry(index, middle)
		if err != nil {
			return 0, header{}, err
		}
		if matches(h) {
			n, found = middle, h
		} else {
			i = middle + 1
		}
	}
	return i, found, nil
}

// writeIndex writes entries from the given one on; from zero, it replaces the index.
func (l *Log) writeIndex(p *partition, s segment, from int64, entries []byte) error {
	file, err := p.dirty.open(l.fs, p.indexPath(s))
	if err != nil {
		return err
	}
	if s.codec != logstore.None {
		defer p.dirty.drop(p.indexPath(s))
	}
	if _, err = file.WriteAt(entries, from*headerBytes); err == nil && from == 0 {
		err = file.Truncate(int64(len(entries)))
	}
	return err
}

func encodeIndex(headers []header) []byte {
	index := make([]byte, 0, len(headers)*headerBytes)
	for _, h := range headers {
		index = h.append(index)
	}
	return index
}

// loadIndex fills in what a segment's index says of it.
func (l *Log) loadIndex(p *partition, s segment) (segment, error) {
	if file, err := l.fs.Open(p.indexPath(s)); err == nil {
		size, _ := file.Size()
		last, err := readIndexEntry(file, size/headerBytes-1)
		if err = errors.Join(err, file.Close()); err == nil && size%headerBytes == 0 && last.end(s.codec) == s.bytes {
			s.batches, s.last = size/headerBytes, last
			return s, nil
		}
	}
	return l.rebuildIndex(p, s)
}

func (l *Log) rebuildIndex(p *partition, s segment) (segment, error) {
	headers, _, err := l.scanSegment(p, s)
	if err != nil {
		return s, err
	}
	l.metrics.rebuiltIndex.Inc()
	s = s.with(headers)
	return s, l.writeIndex(p, s, 0, encodeIndex(headers))
}

// reindex rebuilds the index of a segment that is in use.
func (l *Log) reindex(p *partition, first int64) error {
	p.files.Lock()
	defer p.files.Unlock()
	l.view.RLock()
	i, ok := p.segmentAt(first)
	if !ok || !p.segments[i].local || p.deleted.Load() {
		l.view.RUnlock()
		return nil
	}
	s := p.segments[i]
	l.view.RUnlock()
	l.opts.Logger.Warn("rebuilding an index", "file", p.indexPath(s))
	p.dirty.drop(p.indexPath(s)) // the file may have been deleted or replaced
	s, err := l.rebuildIndex(p, s)
	if err != nil {
		return err
	}
	l.view.Lock()
	defer l.view.Unlock()
	p.segments[i] = s
	return nil
}

// scanSegment finds the batches of a segment, passing over what it cannot make
// out. It keeps the entries of the old index that are whole: they outlast a
// damaged header, and hold the only checksums of an uncompressed segment.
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
	headers, err = l.scanData(p, s, file, oldIndex)
	return headers, oldIndex, err
}

func (l *Log) scanData(p *partition, s segment, data io.ReaderAt, oldIndex []byte) ([]header, error) {
	sc := scanner{data: data, segment: s, prefix: p.prefix, nowMs: l.clock.stamp().UnixMilli()}
	for entry := range slices.Chunk(oldIndex, headerBytes) {
		if h, ok := parseHeader(entry); ok && h.end(s.codec) <= s.bytes {
			sc.known = append(sc.known, h)
		}
	}
	return sc.scan()
}

type scanner struct {
	segment
	data   io.ReaderAt
	known  []header // from the old index, not yet passed
	prefix string
	nowMs  int64
	buf    []byte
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
	end := sc.bytes
	if len(sc.known) > 0 {
		if h := sc.known[0]; h.position == position {
			return h, max(position+1, h.end(sc.codec)), nil
		}
		end = min(end, sc.known[0].position)
	}
	before, _, hasHeaders := codec.Aside(sc.codec, headerBytes)
	if hasHeaders {
		lead, err := sc.read(position, min(end, position+leadBytes(sc.codec)))
		if h, ok := parseHeader(lead[min(len(lead), len(before)):]); err != nil || ok && h.position == position {
			return h, h.end(sc.codec), err
		}
	}
	data, err := sc.read(position, min(end, position+scanBytes))
	if err != nil {
		return header{}, 0, err
	}
	if !hasHeaders {
		h, used := sc.lines(data, position, prev)
		return h, position + used, nil
	}
	mark := slices.Concat(before, []byte(headerMagic))
	if at := bytes.Index(data[1:], mark); at >= 0 {
		return header{}, position + 1 + int64(at), nil
	}
	return header{}, position + int64(max(1, len(data)-len(mark))), nil
}

func (sc *scanner) read(from, until int64) ([]byte, error) {
	sc.buf = slices.Grow(sc.buf[:0], int(until-from))[:until-from]
	_, err := salvage(sc.data)(sc.buf, from)
	return sc.buf, err
}

// lines makes a batch of the well-formed lines that data starts with, and
// returns the bytes used: those of the batch, or of one bad line.
func (sc *scanner) lines(data []byte, position int64, prev header) (header, int64) {
	h := header{position: position, sealedMs: sc.nowMs}
	for line := range bytes.Lines(data) {
		offset, _ := logstore.LineOffset(line)
		if !bytes.HasSuffix(line, []byte("}\n")) || !bytes.HasPrefix(line, []byte(sc.prefix)) ||
			offset < prev.next || offset != cmp.Or(h.next, offset) || !json.Valid(line) {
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
