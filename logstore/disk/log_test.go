package disk

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
	"footfall/logstore/logtest"
)

func partitionOf(t testing.TB, log *Log) logstore.Partition {
	topic, err := log.Topic(t.Context(), "a")
	must(t, err)
	return topic.Partitions[0]
}

func TestFolderIsLocked(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir, small(nil))
	_, openErr := Open(dir, small(nil))
	_, verifyErr := Verify(dir, Options{})
	if !errors.Is(openErr, vfs.ErrLocked) || !errors.Is(verifyErr, vfs.ErrLocked) {
		t.Fatalf("open: %v; verify: %v", openErr, verifyErr)
	}
	must(t, log.Close())
	if err := log.CreateTopics(t.Context(), logstore.TopicConfig{}, "a"); !errors.Is(err, logstore.ErrUnavailable) {
		t.Fatalf("a closed log gave %v", err)
	}
	if _, err := Verify(t.TempDir(), Options{}); err == nil {
		t.Fatal("an empty folder verified")
	}
}

func TestCodecChangesOnATopicWithData(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir, small(nil))
	fill(t, log, 0, 50)
	for i, c := range logstore.Codecs() {
		must(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Compression: c}))
		fill(t, log, 50*(i+1), 50*(i+2))
		must(t, log.Checkpoint(t.Context()))
	}
	for from := range int64(20) { // from the middle of batches too
		wantWhole(t, log, from*15, 300)
	}
	for _, extension := range []string{".zst", ".lz4", ".sz", ".gz", ""} {
		if found, _ := filepath.Glob(dir + "/topics/a/0/*.ndjson" + extension); len(found) == 0 {
			t.Errorf("no segment ends in %q", extension)
		}
	}
}

func TestFramesAreWholeBatchesInsideTheSpan(t *testing.T) {
	opts := small(nil)
	opts.Defaults.SegmentBytes = 1 << 20
	log := open(t, t.TempDir(), opts)
	fill(t, log, 0, 100)
	must(t, log.Checkpoint(t.Context()))
	fill(t, log, 100, 101)
	count := func(span logstore.Span, accept, many bool) int {
		span.Topic = "a"
		frames, err := log.ReadFrames(t.Context(), span, func(logstore.Codec) bool { return accept }, many)
		if must(t, err); frames == nil {
			return 0
		}
		must(t, frames.Body.Close())
		return frames.Count
	}
	batch := count(logstore.Span{}, true, false)
	got := []int{
		count(logstore.Span{}, true, true), count(logstore.Span{Limit: batch + 1}, true, true),
		count(logstore.Span{Until: int64(batch)}, true, true), count(logstore.Span{Limit: batch - 1}, true, false),
		count(logstore.Span{}, false, true), count(logstore.Span{From: logstore.Position{Offset: 1}}, true, true),
		count(logstore.Span{From: logstore.Position{Offset: 100}}, true, true),
	}
	if want := []int{100, batch, batch, 0, 0, 0, 0}; batch < 2 || batch > 20 || !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestSmallReadsAndSeeksFindEveryOffset(t *testing.T) {
	log := open(t, t.TempDir(), small(nil))
	fill(t, log, 0, 200)
	if lines, _ := logtest.ReadAll(t, log, logstore.Span{Topic: "a", Limit: 3}); len(lines) != 200 || lines[199].ID != "199" {
		t.Fatalf("%d lines", len(lines))
	}
	for offset := range int64(201) {
		at, err := log.Seek(t.Context(), "a", 0, time.UnixMilli(1.8e12+offset*1000-1))
		if must(t, err); at.Offset != offset {
			t.Fatalf("got %d, want %d", at.Offset, offset)
		}
	}
}

func TestRestoredCopyRefusesLaterPositions(t *testing.T) {
	fs := crashfs.New()
	log := open(t, simDir, small(fs))
	fill(t, log, 0, 20)
	backup, before := fs.Clone(), partitionOf(t, log).End
	fill(t, log, 20, 30)
	after := partitionOf(t, log).End

	restored := open(t, simDir, small(backup))
	fill(t, restored, 20, 60)
	_, okErr := restored.Read(t.Context(), logstore.Span{Topic: "a", From: before}, nil)
	_, staleErr := restored.Read(t.Context(), logstore.Span{Topic: "a", From: after}, nil)
	if okErr != nil || !errors.Is(staleErr, logstore.ErrStalePosition) {
		t.Fatalf("before the copy: %v; after it: %v", okErr, staleErr)
	}
}

func TestLazyFlushRepliesEarlyAndServesOnlySynced(t *testing.T) {
	for _, policy := range []struct {
		interval time.Duration
		messages int
		waits    time.Duration
	}{{interval: 3 * time.Second, waits: 3 * time.Second}, {messages: 20, waits: time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			fs := crashfs.New()
			opts := small(fs)
			opts.FlushInterval, opts.FlushMessages = policy.interval, policy.messages
			log := open(t, simDir, opts)
			visibleAfter := func(d time.Duration) int64 {
				time.Sleep(d)
				synctest.Wait()
				return partitionOf(t, log).End.Offset
			}
			fill(t, log, 0, 10)
			wantWhole(t, open(t, simDir, small(fs.Clone())), 0, 10) // a kill loses nothing
			if early, due := visibleAfter(policy.waits-time.Millisecond), visibleAfter(time.Millisecond); early != 0 || due != 10 {
				t.Fatalf("%+v: %d visible early and %d when due", policy, early, due)
			}
			fill(t, log, 10, 30)
			if got, want := visibleAfter(0), int64(10+policy.messages); got != want {
				t.Fatalf("%+v: %d visible, want %d", policy, got, want)
			}
			must(t, log.Put(t.Context(), map[string][]byte{"k": {1}}))
			if got := partitionOf(t, log).End.Offset; got != 30 {
				t.Fatalf("%d visible after a put", got)
			}
		})
	}
}

func TestConcurrentAppendsShareSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, syncs := crashfs.New(), atomic.Int64{}
		fs.Before = func(op crashfs.Op) error {
			if op.Sync && strings.HasSuffix(op.Path, journalName) {
				syncs.Add(1)
				time.Sleep(time.Millisecond)
			}
			return nil
		}
		log := open(t, simDir, small(fs))
		fill(t, log, 0, 0)
		syncs.Store(0)
		errs := make(chan error)
		for i := range 200 {
			go func() { errs <- log.Append(t.Context(), numbered(i, i+1)) }()
		}
		for range 200 {
			must(t, <-errs)
		}
		if n := syncs.Load(); n > 2 || partitionOf(t, log).End.Offset != 200 {
			t.Fatalf("%d syncs", n)
		}
	})
}

func TestRequestLargerThanJournalAndMemory(t *testing.T) {
	opts := small(nil)
	opts.JournalBytes, opts.OpenBytes, opts.BatchBytes = 128<<10, 32<<10, 1<<20
	opts.Defaults.SegmentBytes = 1 << 20
	log := open(t, t.TempDir(), opts)
	fill(t, log, 0, 0)
	must(t, log.Append(t.Context(), numbered(0, 5000)))
	wantWhole(t, log, 0, 5000)
	huge := logtest.RecordAt("a", "", "huge", time.Now(), strings.Repeat("x", 40<<10))
	if err := log.Append(t.Context(), []logstore.Record{huge}); !errors.Is(err, logstore.ErrInvalid) {
		t.Fatal(err)
	}
}

func TestSegmentsRollAndExpireByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		opts := small(fs)
		opts.Defaults.Retention, opts.Defaults.SegmentAge = time.Hour, 10*time.Minute
		log := open(t, simDir, opts)
		fill(t, log, 0, 5)
		must(t, log.CreateTopics(t.Context(), logstore.TopicConfig{Retention: logstore.Forever}, "kept"))
		must(t, log.Append(t.Context(), logtest.Records("kept", "", "k", 1)))
		time.Sleep(30 * time.Minute)
		fill(t, log, 5, 10)
		time.Sleep(29 * time.Minute)
		if wantWhole(t, log, 0, 10); len(files(t, fs, simDir+"/topics/a")) != 4 {
			t.Fatal(files(t, fs, simDir))
		}
		time.Sleep(10 * time.Minute)
		if wantWhole(t, log, 5, 10); partitionOf(t, log).Start.Offset != 5 || len(files(t, fs, simDir+"/topics")) != 4 {
			t.Fatal(files(t, fs, simDir))
		}
	})
}

func TestRetentionFreesADiskThatIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		log := open(t, simDir, small(fs))
		fill(t, log, 0, 500)
		must(t, log.Checkpoint(t.Context()))
		fs.SetFree(0)
		time.Sleep(time.Second)
		if err := log.Ready(t.Context()); !errors.Is(err, logstore.ErrUnavailable) || !strings.Contains(err.Error(), "disk is full") {
			t.Fatal(err)
		}
		must(t, log.Put(t.Context(), map[string][]byte{"ack": {1}}))
		must(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{RetentionBytes: 10 << 10}))
		time.Sleep(time.Second)
		p := partitionOf(t, log)
		if p.Bytes > 10<<10 || p.Bytes < 5<<10 {
			t.Fatalf("%d bytes are left", p.Bytes)
		}
		fill(t, log, 500, 501)
		wantWhole(t, log, p.Start.Offset, 501)
	})
}

func TestDuplicatesAreKnownForSevenDays(t *testing.T) {
	fs, now := crashfs.New(), time.Now()
	retry := func(after time.Duration, records []logstore.Record) (duplicates int) {
		opts := small(fs)
		opts.RecentKeys, opts.Now = 20, func() time.Time { return now.Add(after) }
		log := open(t, simDir, opts)
		if after == 0 {
			fill(t, log, 0, 0)
		}
		for part := range slices.Chunk(records, 10) {
			must(t, errors.Join(log.Append(t.Context(), part), log.Checkpoint(t.Context())))
		}
		must(t, log.Close())
		return len(slices.DeleteFunc(records, func(r logstore.Record) bool { return !r.Duplicate }))
	}
	timeless := numbered(0, 300)
	for i := range timeless {
		timeless[i].ClaimedMs = 0
	}
	got := []int{
		retry(0, numbered(0, 300)), retry(time.Hour, timeless), retry(logstore.DupWindow-time.Hour, numbered(0, 310)),
		retry(logstore.DupWindow+time.Hour, numbered(0, 310)),
	}
	if want := []int{0, 300, 300, 10}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// testdata/format1 was written by this version as a kill leaves it, and must always open.
func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	if report, err := Verify(dir, Options{}); err != nil || len(report.Faults) > 0 || report.Events != 100 {
		t.Fatalf("%+v, %v", report, err)
	}
	log := open(t, dir, Options{JournalBytes: 1 << 20, Now: func() time.Time { return time.UnixMilli(1.8e12) }})
	fill(t, log, 5, 120) // all but the last ten are duplicates
	wantWhole(t, log, 0, 120)
	if state, _ := log.List(t.Context(), ""); string(state["saved"]) != "1" || string(state["journaled"]) != "2" {
		t.Fatalf("state: %q", state)
	}
}

func TestBackupOfABusyLogRestores(t *testing.T) {
	opts := small(nil)
	opts.JournalBytes, opts.Defaults.RetentionBytes = 128<<10, 40<<10
	opts.Companions = []string{"figures", "none yet"}
	log := open(t, t.TempDir(), opts)
	must(t, vfs.WriteFile(vfs.OS{}, log.path("figures"), []byte("7")))
	fill(t, log, 0, 0)
	must(t, log.Append(t.Context(), numbered(0, 105)))
	must(t, log.Put(t.Context(), map[string][]byte{"group": []byte("at 50")}))
	r, w := io.Pipe()
	go func() { w.CloseWithError(log.Backup(t.Context(), w)) }()

	// Between the files the journal wraps, keys merge and retention comes due.
	dir, end := t.TempDir(), 105
	for archive := tar.NewReader(r); ; end += 100 {
		file, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		path := filepath.Join(dir, file.Name)
		must(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
		if file.Name == "figures" {
			end -= 100
			continue
		}
		fill(t, log, end, end+100)
		must(t, errors.Join(log.Checkpoint(t.Context()), log.expire()))
	}
	if report, err := Verify(dir, Options{}); err != nil || len(report.Faults) > 0 || report.Events != 105 {
		t.Fatalf("%+v, %v", report, err)
	}
	if figures, _ := os.ReadFile(dir + "/figures"); string(figures) != "7" {
		t.Fatal("the companion is missing")
	}
	restored := open(t, dir, small(nil))
	fill(t, restored, 100, 110) // five are duplicates
	wantWhole(t, restored, 0, 110)
	if state, _ := restored.List(t.Context(), ""); string(state["group"]) != "at 50" || restored.ID() != log.ID() {
		t.Fatalf("state: %q", state)
	}
}

func TestClockBehindAtOneStartDeletesNothingEarlier(t *testing.T) {
	opts := small(crashfs.New())
	opts.Defaults.Retention = 90 * 24 * time.Hour
	for i, skew := range []time.Duration{0, -365 * 24 * time.Hour, 0} {
		opts.Now = func() time.Time { return time.Now().Add(skew) }
		log := open(t, simDir, opts)
		fill(t, log, 10*i, 10*i+10)
		must(t, log.expire())
		wantWhole(t, log, 0, int64(10*i+10))
		must(t, log.Close())
	}
}

func TestFlushCountHoldsTheReplyThatReachesIt(t *testing.T) {
	fs := crashfs.New()
	opts := small(fs)
	opts.FlushMessages = 10
	log := open(t, simDir, opts)
	for i := range 20 {
		fill(t, log, 10*i, 10*i+10)
		if end := partitionOf(t, log).End.Offset; end != int64(10*i+10) {
			t.Fatalf("only %d are synced after the reply to %d", end, 10*i+10)
		}
	}
}
