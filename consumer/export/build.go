package export

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/event"
	"footfall/internal/objstore"
)

// maxOpenDays bounds the files that one job builds at once. A job that spans
// more days, as the history of a quiet topic does, is read again for the rest.
const maxOpenDays = 32

// minWorkerEvents is the least share of a job that is worth a worker.
const minWorkerEvents = 10_000

// build turns one job into a file for each day of receipt. Which rows a file
// has depends on the job alone; their order does not matter.
type build struct {
	*fileSink
	job
	round int64
	slots chan struct{} // one is held for each partition being read

	lock     sync.Mutex        // covers the rest, and each draft's rows
	days     map[string]*draft // nil once published
	drafts   int
	deferred bool

	files   []dataFile
	gaps    []gap
	reached []place
}

// draft is a file being built. It has no name, so a crash leaves nothing behind.
type draft struct {
	fileWriter
	spool *os.File
	rows  int64
}

func (b *build) run(ctx context.Context) error {
	b.days, b.reached = map[string]*draft{}, slices.Clone(b.From)
	defer func() {
		for _, d := range b.days {
			if d != nil {
				_ = d.spool.Close() // it is being thrown away
			}
		}
	}()
	for b.deferred = true; b.deferred; {
		b.deferred, b.drafts, b.gaps = false, 0, nil
		group, groupCtx := errgroup.WithContext(ctx)
		for spans := range slices.Chunk(b.Spans, b.spansPerWorker()) {
			b.slots <- struct{}{}
			group.Go(func() error {
				defer func() { <-b.slots }()
				return b.add(groupCtx, spans)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, day := range slices.Sorted(maps.Keys(b.days)) {
			if err := b.publish(ctx, day); err != nil {
				return err
			}
		}
	}
	return nil
}

// spansPerWorker keeps a small job with one worker, so that its partitions share
// a row group. Other topics keep the other cores busy.
func (b *build) spansPerWorker() int {
	var events int64
	for _, s := range b.Spans {
		events += s.Until - b.From[s.Partition].Offset
	}
	return int(max(1, int64(len(b.Spans))/max(1, events/minWorkerEvents)))
}

// add writes the rows of some spans to the drafts of their days.
func (b *build) add(ctx context.Context, spans []span) error {
	var (
		current *draft
		rows    rowWriter
	)
	write := func(lines []byte) error {
		for len(lines) > 0 {
			day, count, size := firstDay(lines)
			d, err := b.draftFor(day, count)
			if err == nil && d != nil && d != current {
				if rows != nil {
					err = rows.flush()
				}
				current, rows = d, d.begin()
			}
			if err == nil && d != nil {
				err = rows.write(lines[:size])
			}
			if err != nil {
				return err
			}
			lines = lines[size:]
		}
		return nil
	}
	for _, s := range spans {
		at, gaps, err := b.read(ctx, b.job, s, write)
		if err != nil {
			return err
		}
		b.lock.Lock()
		b.reached[s.Partition], b.gaps = at, append(b.gaps, gaps...)
		b.lock.Unlock()
	}
	if rows == nil {
		return nil
	}
	return rows.flush()
}

// firstDay measures the run of lines that were received on the day of the first.
func firstDay(lines []byte) (day string, count int64, size int) {
	var first []byte
	for line := range bytes.Lines(lines) {
		_, date, _ := bytes.Cut(line, []byte(`received_at":"`))
		if date = date[:min(len(date), len(time.DateOnly))]; count == 0 {
			first = date
		} else if !bytes.Equal(date, first) {
			break
		}
		count, size = count+1, size+len(line)
	}
	if _, err := time.Parse(time.DateOnly, string(first)); err != nil {
		return "1970-01-01", count, size
	}
	return string(first), count, size
}

// draftFor counts rows towards a day's file. It returns nil for a day that an
// earlier pass published or a later one will.
func (b *build) draftFor(day string, rows int64) (*draft, error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	d, seen := b.days[day]
	if !seen && b.drafts == maxOpenDays {
		b.deferred = true
	} else if !seen {
		spool, err := os.CreateTemp(b.tempDir, ".footfall-export-")
		if err != nil {
			return nil, fmt.Errorf("build a file (for S3, TMPDIR says where): %w", err)
		}
		d = &draft{spool: spool}
		d.fileWriter, err = b.format.create(spool, b.fileTable())
		if err := errors.Join(err, os.Remove(spool.Name())); err != nil {
			return nil, errors.Join(err, spool.Close())
		}
		b.days[day] = d
		b.drafts++
	}
	if d != nil {
		d.rows += rows
	}
	return d, nil
}

// fileTable leaves an event's topic to the path. Athena and pyarrow refuse a
// partition key that is also a column.
func (b *build) fileTable() table {
	t := tableOf(b.Topic)
	if b.Topic != event.SessionsTopic {
		t.columns = slices.DeleteFunc(t.columns, func(c event.Column) bool { return c.Name == "topic" })
	}
	return t
}

func (b *build) publish(ctx context.Context, day string) error {
	d := b.days[day]
	if d == nil {
		return nil
	}
	b.days[day] = nil
	defer d.spool.Close()
	folder := "events/topic=" + b.Topic
	if b.Topic == event.SessionsTopic {
		folder = "sessions"
	}
	key := fmt.Sprintf("%s/date=%s/part-%010d.%s", folder, day, b.round, b.config.format())
	if err := d.finish(); err != nil {
		return err
	}
	size, err := d.spool.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// Once another exporter has ended the round, a loader may have taken the file away.
	if _, err = b.store.Stat(ctx, roundKey(manifestsPrefix, b.round)); !errors.Is(err, objstore.ErrNotFound) {
		return cmp.Or(err, objstore.ErrExists)
	}
	if err = b.store.PutIfAbsent(ctx, key, d.spool, size); errors.Is(err, objstore.ErrExists) {
		var object objstore.Object
		object, err = b.store.Stat(ctx, key)
		size = object.Size
	}
	b.files = append(b.files, dataFile{key, d.rows, size})
	return err
}
