package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"footfall/internal/objstore"
	"footfall/internal/vfs"
)

var errLocalDamage = errors.New("a damaged segment is not uploaded: run footfall repair")

// upload copies a segment to the tier and reads it back.
func (t *tier) upload(ctx context.Context, p *partition, s segment) error {
	l := t.log
	headers, _, err := l.scanSegment(p, s)
	var file vfs.File
	if err == nil {
		file, err = l.fs.Open(p.dataPath(s))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", errLocalDamage, err)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if p.deleted.Load() { // the path may be another topic's by now
		return nil
	}
	if err := l.checkSegment(io.NewSectionReader(file, 0, s.bytes), s, headers); err != nil {
		return fmt.Errorf("%w: %s: %w", errLocalDamage, p.dataPath(s), err)
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if err := t.store.Put(ctx, p.key(s.name()), file, s.bytes); err != nil {
		return err
	}
	stored, err := t.store.Get(ctx, p.key(s.name()), 0, objstore.ToEnd)
	if err != nil {
		return err
	}
	if err := errors.Join(l.checkSegment(stored, s, headers), stored.Close()); err != nil {
		return fmt.Errorf("read back %s: %w", p.key(s.name()), err)
	}
	if err := t.put(ctx, p.key(s.indexName()), encodeIndex(headers)); err != nil {
		return err
	}
	l.metrics.tierUploadedBytes.Add(float64(s.bytes))
	p.files.Lock()
	defer p.files.Unlock()
	l.view.Lock()
	defer l.view.Unlock()
	if i, ok := p.segmentAt(s.first); ok {
		p.segments[i] = p.segments[i].with(headers)
		p.segments[i].tiered = true
	}
	return nil
}

// checkSegment reads a segment that must be exactly these batches.
func (l *Log) checkSegment(r io.Reader, s segment, headers []header) error {
	buf := l.borrow()
	defer l.scratch.Put(buf)
	if len(headers) == 0 || headers[len(headers)-1].end(s.codec) != s.bytes {
		return errChecksum
	}
	for _, h := range headers {
		if err := checkBatch(r, s.codec, h, buf); err != nil {
			return err
		}
	}
	return nil
}

// dropLocal deletes the local copies that are past the local bounds.
func (t *tier) dropLocal(ctx context.Context) error {
	l := t.log
	localFrom := map[uint32]int64{}
	var err error
	for _, s := range t.pastBounds() {
		if !s.tiered {
			l.roll(s.p)
			continue
		}
		if err = t.confirm(ctx, s); err != nil {
			break
		}
		localFrom[s.p.id] = s.next()
	}
	if len(localFrom) == 0 {
		return err
	}
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if l.backups.Load() > 0 {
		return err
	}
	if err := l.update(func(m *manifest) error {
		for meta := range m.partitions {
			meta.LocalFrom = max(meta.LocalFrom, localFrom[meta.ID])
		}
		return nil
	}); err != nil {
		return err
	}
	for id := range localFrom {
		if p := l.catalog.Load().byID[id]; p != nil {
			err = errors.Join(err, l.trimLocal(p))
		}
	}
	return err
}

// confirm looks once more that the tier has a segment, since its upload may be
// a day old. If not, it is uploaded again.
func (t *tier) confirm(ctx context.Context, s placed) error {
	object, err := bounded(ctx, tierTimeout, func(ctx context.Context) (objstore.Object, error) {
		return t.store.Stat(ctx, s.p.key(s.name()))
	})
	var index []byte
	if err == nil {
		index, err = t.get(ctx, s.p.key(s.indexName()))
	}
	if err != nil && !errors.Is(err, objstore.ErrNotFound) {
		return err
	}
	whole := err == nil && object.Size == s.bytes && int64(len(index)) == s.batches*headerBytes
	for entry := range slices.Chunk(index, headerBytes) {
		_, ok := parseHeader(entry)
		whole = whole && ok
	}
	if whole {
		return nil
	}
	return t.upload(ctx, s.p, s.segment)
}

// pastBounds returns, oldest first, the tiered segments to drop and the active
// ones to close so that they can follow. A partition keeps all after one that stays.
func (t *tier) pastBounds() (due []placed) {
	l := t.log
	l.view.RLock()
	defer l.view.RUnlock()
	var local []placed
	total := int64(0)
	for _, p := range l.catalog.Load().partitions {
		sealedMs := int64(0)
		for _, s := range p.segments {
			if s.local {
				sealedMs = max(sealedMs, s.last.sealedMs) // keeps the partition in order
				s.last.sealedMs = sealedMs
				local, total = append(local, placed{p, s}), total+s.bytes
			}
		}
	}
	slices.SortStableFunc(local, func(a, b placed) int { return cmp.Compare(a.last.sealedMs, b.last.sealedMs) })
	oldestMs, stays := l.clock.now().Add(-l.opts.TierLocalAge).UnixMilli(), map[*partition]bool{}
	for _, s := range local {
		if s.last.sealedMs > oldestMs && total <= cmp.Or(l.opts.TierLocalBytes, total) {
			break
		}
		i, _ := s.p.segmentAt(s.first)
		if stays[s.p] = stays[s.p] || !s.tiered; !stays[s.p] || s.p.isActive(i) {
			due = append(due, s)
		}
		total -= s.bytes
	}
	return due
}
