package dupkeys

import (
	"bufio"
	"context"
	"io"
	"slices"
	"time"
)

const (
	mergeWidth = 4
	maxRunKeys = 64 << 20
	// maxRunSec bounds how long expired keys share a file with live ones.
	maxRunSec = 24 * 60 * 60
)

// Change replaces neighbouring runs by their merger, or an expired one by nothing.
type Change struct {
	Old, New []Run
}

// Apply returns runs with the change made.
func (c Change) Apply(runs []Run) []Run {
	at := slices.Index(runs, c.Old[0])
	return slices.Concat(runs[:at], c.New, runs[at+len(c.Old):])
}

// Compact prepares one change that keeps the runs few, writing at most
// spareBytes. It returns nil when there is nothing to do. Calls must not
// overlap, and Install must meanwhile only add runs.
func (s *Store) Compact(ctx context.Context, now time.Time, spareBytes int64) (*Change, error) {
	runs := s.snapshot()
	for _, r := range runs {
		if r.LastSec < now.Unix()-windowSec {
			return &Change{Old: []Run{r.Run}}, nil
		}
	}
	newer := int64(0)
	for end := len(runs); end >= mergeWidth; end-- {
		if inputs := runs[end-mergeWidth : end]; s.worthMerging(inputs, newer, spareBytes) {
			return s.merge(ctx, inputs)
		}
		newer += runs[end-1].Keys
	}
	return nil, nil
}

// worthMerging wants the largest input to double, which bounds how often a key
// is rewritten, and keeps the recent runs small, since memory holds their filters.
func (s *Store) worthMerging(inputs []*openRun, newerKeys, spareBytes int64) bool {
	var keys, largest, bytes int64
	for _, r := range inputs {
		if r.damaged.Load() {
			return false
		}
		keys, largest, bytes = keys+r.Keys, max(largest, r.Keys), bytes+r.Bytes()
	}
	return keys >= 2*largest && keys <= maxRunKeys && bytes <= spareBytes &&
		inputs[len(inputs)-1].LastSec-inputs[0].FirstSec <= maxRunSec &&
		(newerKeys >= s.RecentKeys || keys <= s.RecentKeys)
}

// source is one input of a merge, with its smallest entry not yet taken.
type source struct {
	r    *bufio.Reader
	left int64
	head entry
}

func (s *source) advance() error {
	b, err := s.r.Peek(entryBytes)
	if err != nil {
		return err
	}
	s.head = decodeEntry(b)
	_, err = s.r.Discard(entryBytes)
	return err
}

func (s *Store) merge(ctx context.Context, inputs []*openRun) (*Change, error) {
	change, total := &Change{}, int64(0)
	merged := Run{MaxClaimedMs: inputs[0].MaxClaimedMs, FirstSec: inputs[0].FirstSec}
	var sources []*source
	for _, in := range inputs {
		// A damaged key would break the order, and lose the keys after it.
		if err := in.check(in.file); err != nil {
			s.report(in, err)
			return nil, err
		}
		change.Old, total = append(change.Old, in.Run), total+in.Keys
		merged.MaxClaimedMs = max(merged.MaxClaimedMs, in.MaxClaimedMs)
		merged.FirstSec, merged.LastSec = min(merged.FirstSec, in.FirstSec), max(merged.LastSec, in.LastSec)
		size := in.Keys * entryBytes
		src := &source{left: in.Keys,
			r: bufio.NewReaderSize(io.NewSectionReader(in.file, in.Blocks*blockBytes, size), int(min(size, bufferBytes)))}
		if err := src.advance(); err != nil {
			return nil, err
		}
		sources = append(sources, src)
	}
	merged, err := s.create(merged, total, func(w *runWriter) error { return mergeInto(ctx, w, sources) })
	if err != nil {
		return nil, err
	}
	change.New = []Run{merged}
	return change, nil
}

func mergeInto(ctx context.Context, w *runWriter, sources []*source) error {
	for len(sources) > 0 {
		if w.run.Keys%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		least := 0
		for i, src := range sources {
			if src.head.high < sources[least].head.high {
				least = i
			}
		}
		src := sources[least]
		w.add(src.head)
		if src.left--; src.left == 0 {
			sources = slices.Delete(sources, least, least+1)
		} else if err := src.advance(); err != nil {
			return err
		}
	}
	return nil
}
