package disk

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"footfall/logstore"
	"footfall/logstore/codec"
)

// segment describes one file of batches and its index.
type segment struct {
	first   int64 // the offset in its name
	codec   logstore.Codec
	bytes   int64
	batches int64  // entries in its index
	last    header // the last of them
	// local and tiered say where it is; it can be in both places.
	local, tiered bool
}

// next is the offset after it. One with no readable batch still covers its first.
func (s segment) next() int64 { return max(s.last.next, s.first+1) }

func (s segment) name() string {
	return fmt.Sprintf("%020d.ndjson%s", s.first, codec.Extension(s.codec))
}

func (s segment) indexName() string { return fmt.Sprintf("%020d.index", s.first) }

func parseSegmentName(name string) (segment, bool) {
	digits, _, _ := strings.Cut(name, ".")
	first, err := strconv.ParseUint(digits, 10, 63)
	for _, c := range logstore.Codecs() {
		if s := (segment{first: int64(first), codec: c}); err == nil && s.name() == name {
			return s, true
		}
	}
	return segment{}, false
}

func (p *partition) dataPath(s segment) string  { return filepath.Join(p.dir, s.name()) }
func (p *partition) indexPath(s segment) string { return filepath.Join(p.dir, s.indexName()) }

// newPartition returns a partition with its names and nothing else.
func (l *Log) newPartition(id uint32, topic string, number int) *partition {
	return &partition{id: id, topic: topic, number: number,
		prefix: logstore.LinePrefix(topic, number), dir: l.path(topicsDir, topic, strconv.Itoa(number))}
}

// listSegments returns the segment files of a partition, by offset.
func (l *Log) listSegments(p *partition) ([]segment, error) {
	entries, err := l.fs.List(p.dir)
	var segments []segment
	for _, e := range entries {
		if s, ok := parseSegmentName(e.Name); ok {
			s.bytes, s.local = e.Size, true
			segments = append(segments, s)
		}
	}
	return segments, err
}

// removeSegment takes the index first, so that none outlives its segment.
func (l *Log) removeSegment(p *partition, s segment) error {
	p.dirty.drop(p.dataPath(s)) // an open file keeps its blocks
	if err := l.removeIndex(p, s); err != nil {
		return err
	}
	return l.fs.Remove(p.dataPath(s))
}

func (l *Log) removeIndex(p *partition, s segment) error {
	p.dirty.drop(p.indexPath(s))
	return l.fs.Remove(p.indexPath(s))
}

// dirs are the folders whose names lead to the partition's files.
func (p *partition) dirs() []string {
	topic := filepath.Dir(p.dir)
	return []string{p.dir, topic, filepath.Dir(topic)}
}

// with returns the segment as these batches describe it.
func (s segment) with(headers []header) segment {
	if s.batches, s.last = int64(len(headers)), (header{}); s.batches > 0 {
		s.last = headers[s.batches-1]
	}
	return s
}
