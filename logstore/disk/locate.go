package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"syscall"

	"footfall/internal/objstore"
	"footfall/internal/vfs"
	"footfall/logstore"
)

// maxLocateTries bounds how often one read rebuilds an index or finds its segment moved.
const maxLocateTries = 4

// source is an open segment, on the local disk or in the tier.
type source struct {
	segment
	data, index io.ReaderAt
	file        vfs.File // data, where that is local
	place       string   // for messages
	// newerBytes is what the partition stores after this segment, counted up to tailBytes.
	newerBytes int64
}

func (s *source) close() {
	for _, r := range []io.ReaderAt{s.data, s.index} {
		if file, ok := r.(vfs.File); ok {
			_ = file.Close()
		}
	}
}

func (l *Log) openSource(ctx context.Context, p *partition, s segment) (*source, error) {
	if !s.local {
		return l.tier.openSource(ctx, p, s)
	}
	file, err := l.fs.Open(p.dataPath(s))
	if err != nil {
		return nil, err
	}
	index, err := l.fs.Open(p.indexPath(s))
	if errors.Is(err, fs.ErrNotExist) {
		err = errBadIndex
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &source{segment: s, data: file, index: index, file: file, place: p.dataPath(s)}, nil
}

// location is where a read starts: in an open source, in a batch in memory, or
// at the end of the span.
type location struct {
	offset, until int64
	source        *source // the caller closes it
	entry         int64   // the index of header
	header        header
}

func (l *Log) partition(topic string, number int) (*partition, error) {
	t := l.catalog.Load().topics[topic]
	if t == nil {
		return nil, unknownTopic(topic)
	}
	if number < 0 || number >= len(t.partitions) {
		return nil, fmt.Errorf("%w: %s has partitions 0 to %d", logstore.ErrUnknownPartition, topic, len(t.partitions)-1)
	}
	return t.partitions[number], nil
}

// locate finds the batch that holds the first event of a span. For one in
// memory it calls inMemory, under view. fromTier passes over local copies.
func (l *Log) locate(ctx context.Context, p *partition, span logstore.Span, fromTier bool, inMemory func(*batch, location)) (location, error) {
	for try := 1; ; try++ {
		l.view.RLock()
		at, s, newerBytes, err := l.findSegment(p, span, inMemory)
		l.view.RUnlock()
		if errors.Is(err, errTierNotListed) && try == 1 {
			l.tier.awaitListing(ctx)
			continue
		}
		if err != nil || s.bytes == 0 {
			return at, err
		}
		s.local = s.local && (!s.tiered || !fromTier)
		at.source, at.entry, at.header, err = l.search(ctx, p, s, func(h header) bool { return h.next > at.offset })
		if err == nil {
			at.source.newerBytes = newerBytes
			if at.header.first <= at.offset && !p.deleted.Load() {
				return at, nil
			}
			at.source.close()
			return at, l.damaged(p, at.offset, at.offset, at.header.first, at.source.place+": no batch holds them")
		}
		if errors.Is(err, errBadIndex) && s.local {
			err = cmp.Or(l.reindex(p, s.first), err)
		}
		if try == maxLocateTries || !errors.Is(err, errBadIndex) && !errors.Is(err, fs.ErrNotExist) {
			return at, l.readError(p, at.offset, s.first, s.next(), err)
		}
	}
}

// findSegment is the part of locate that needs view. The segment is zero where
// the span needs none.
func (l *Log) findSegment(p *partition, span logstore.Span, inMemory func(*batch, location)) (at location, _ segment, newerBytes int64, _ error) {
	if err := p.check(span.From); err != nil {
		return at, segment{}, 0, err
	}
	at.until = max(span.From.Offset, min(p.end, cmp.Or(span.Until, p.end)))
	if at.offset = min(at.until, p.meta.skipGaps(span.From.Offset)); at.offset == at.until {
		return at, segment{}, 0, nil
	}
	holeEnd := p.end
	for _, b := range p.batches {
		if b.first > at.offset {
			holeEnd = b.first
			break
		} else if b.next() > at.offset {
			inMemory(b, at)
			return at, segment{}, 0, nil
		}
	}
	if i := sort.Search(len(p.segments), func(i int) bool { return p.segments[i].next() > at.offset }); i < len(p.segments) {
		if s := p.segments[i]; s.first > at.offset {
			holeEnd = s.first
		} else if s.batches > 0 {
			for i++; i < len(p.segments) && newerBytes < tailBytes; i++ {
				newerBytes += p.segments[i].bytes
			}
			return at, s, newerBytes, nil
		} else if i+1 < len(p.segments) {
			holeEnd = p.segments[i+1].first
		}
	}
	if at.offset < p.meta.LocalFrom && !l.tier.listed() {
		return at, segment{}, 0, l.tier.whyNotListed()
	}
	return at, segment{}, 0, l.damageError(p, at.offset, holeEnd, p.dir+": no segment holds them (one that is put back counts from the next start)")
}

// search opens a segment and finds its first batch that matches; the last does.
func (l *Log) search(ctx context.Context, p *partition, s segment, matches func(header) bool) (*source, int64, header, error) {
	src, err := l.openSource(ctx, p, s)
	if err != nil {
		return nil, 0, header{}, err
	}
	i, h, err := searchIndex(src.index, src.batches, matches)
	if err == nil && i == src.batches {
		err = errBadIndex
	}
	if err != nil {
		src.close()
		return nil, 0, header{}, err
	}
	return src, i, h, nil
}

// readError tells lost data, which a reader may pass over, from trouble that
// goes away, which it must not.
func (l *Log) readError(p *partition, offset, first, next int64, err error) error {
	for _, lost := range []error{errChecksum, errBadIndex, io.EOF, syscall.EIO, fs.ErrNotExist, objstore.ErrNotFound} {
		if errors.Is(err, lost) && !errors.Is(err, logstore.ErrUnavailable) {
			return l.damaged(p, offset, first, next, err.Error())
		}
	}
	return unavailable(err)
}

// damaged reports offsets as lost, unless they were deleted under the reader.
func (l *Log) damaged(p *partition, offset, first, next int64, cause string) error {
	l.view.RLock()
	defer l.view.RUnlock()
	if err := p.check(logstore.Position{Offset: offset}); err != nil {
		return err
	}
	return l.damageError(p, first, next, cause)
}

func (l *Log) damageError(p *partition, first, next int64, cause string) error {
	l.metrics.damage.Inc()
	return &logstore.DamageError{Topic: p.topic, Partition: p.number, First: first, Next: p.position(next), Cause: cause}
}

func (l *Log) position(p *partition, offset int64) logstore.Position {
	l.view.RLock()
	defer l.view.RUnlock()
	return p.position(offset)
}
