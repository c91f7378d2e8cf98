package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/codec"
	"footfall/logstore/logtest"
)

var must = logtest.Must

// small makes batches of about 14 events and segments of a few batches.
func small(fs vfs.FS) Options {
	return Options{FS: fs, JournalBytes: 512 << 10, MinFreeBytes: 1, BatchBytes: 2 << 10,
		Defaults: logstore.TopicConfig{Partitions: 1, SegmentBytes: 4 << 10}}
}

func open(t testing.TB, dir string, opts Options) *Log {
	t.Helper()
	log, err := Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

// numbered returns events whose ids are the offsets that they will get in "a".
func numbered(from, until int) []logstore.Record {
	var records []logstore.Record
	for i := from; i < until; i++ {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		text := fmt.Sprintf("%016x%016x%016x", random.Uint64(), random.Uint64(), random.Uint64())
		records = append(records, logtest.RecordAt("a", "", fmt.Sprint(i), time.UnixMilli(1.8e12+int64(i)*1000), text))
	}
	return records
}

func storedLine(offset int64) []byte {
	return logstore.AppendLine(nil, logstore.LinePrefix("a", 0), offset, numbered(int(offset), int(offset)+1)[0].Value)
}

// fill appends numbered events to "a", ten to a round.
func fill(t testing.TB, log *Log, from, until int) {
	t.Helper()
	if from == 0 {
		must(t, log.CreateTopics(t.Context(), logstore.TopicConfig{}, "a"))
	}
	for ; from < until; from += 10 {
		must(t, log.Append(t.Context(), numbered(from, min(from+10, until))))
	}
}

type readMode int

const (
	plain readMode = iota
	oneFrame
	manyFrames
)

func readOnce(t testing.TB, log *Log, span logstore.Span, mode readMode) (logstore.Chunk, error) {
	if mode != plain {
		frames, err := log.ReadFrames(t.Context(), span, func(logstore.Codec) bool { return true }, mode == manyFrames)
		if err != nil {
			return logstore.Chunk{}, err
		} else if frames != nil {
			var body bytes.Buffer
			n, err := frames.Body.WriteTo(&body)
			if must(t, errors.Join(err, frames.Body.Close())); n != frames.Size {
				t.Fatalf("%d bytes where %d were announced", n, frames.Size)
			}
			r, err := codec.NewReader(frames.Codec, &body)
			must(t, err)
			lines, err := io.ReadAll(r)
			must(t, errors.Join(err, r.Close()))
			return logstore.Chunk{Lines: lines, Count: frames.Count, Next: frames.Next}, nil
		}
	}
	return log.Read(t.Context(), span, nil)
}

// survey reads "a" from an offset on as a careful reader would. Every line must
// be exactly what was appended. It counts the offsets served, reported as
// damaged, and passed over in silence.
func survey(t testing.TB, log *Log, from int64, mode readMode) (good, reported, silent int64) {
	t.Helper()
	span := logstore.Span{Topic: "a", From: logstore.Position{Offset: from}}
	for {
		chunk, err := readOnce(t, log, span, mode)
		if damage, ok := errors.AsType[*logstore.DamageError](err); ok {
			if damage.First > span.From.Offset || damage.Next.Offset <= span.From.Offset || damage.Cause == "" {
				t.Fatalf("at %d: %v", span.From.Offset, err)
			}
			reported, span.From = reported+damage.Next.Offset-span.From.Offset, damage.Next
			continue
		}
		if must(t, err); chunk.Next.Offset == span.From.Offset {
			return good, reported, silent
		}
		var want []byte
		for offset := chunk.Next.Offset - int64(chunk.Count); offset < chunk.Next.Offset; offset++ {
			want = append(want, storedLine(offset)...)
		}
		if !bytes.Equal(chunk.Lines, want) {
			t.Fatalf("at %d: got\n%swant\n%s", span.From.Offset, chunk.Lines, want)
		}
		good, silent = good+int64(chunk.Count), silent+chunk.Next.Offset-span.From.Offset-int64(chunk.Count)
		span.From = chunk.Next
	}
}

// wantWhole reads the offsets from one up to another in every way.
func wantWhole(t testing.TB, log *Log, from, until int64) {
	t.Helper()
	for _, mode := range []readMode{plain, oneFrame, manyFrames} {
		if good, reported, silent := survey(t, log, from, mode); good != until-from || reported+silent != 0 {
			t.Fatalf("mode %d: %d good, %d damaged and %d skipped, want %d good", mode, good, reported, silent, until-from)
		}
	}
}

func files(t testing.TB, fs vfs.FS, dir string) (paths []string) {
	entries, err := fs.List(dir)
	must(t, err)
	for _, e := range entries {
		if e.Dir {
			paths = append(paths, files(t, fs, dir+"/"+e.Name)...)
		} else {
			paths = append(paths, dir+"/"+e.Name)
		}
	}
	return paths
}

func edit(t testing.TB, fs vfs.FS, path string, change func([]byte) []byte) {
	data, err := vfs.ReadFile(fs, path)
	must(t, err)
	must(t, vfs.WriteFile(fs, path, change(data)))
}

func flip(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at%len(data)] ^= 1 << (at % 8)
		return data
	}
}
