package disk

import (
	"errors"
	"io"

	"footfall/logstore"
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
