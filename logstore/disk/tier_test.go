package disk

import (
	"archive/tar"
	"bytes"
	"context"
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

	"footfall/internal/objstore"
	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
	"footfall/logstore/logtest"
)

// flakyStore is a real folder store that can be down, or garble what it is given.
type flakyStore struct {
	objstore.Store
	dir            string
	down, garbling atomic.Bool
	beforePut      func()
}

var errDown = errors.New("the bucket is down")

func newFlakyStore(t *testing.T) *flakyStore {
	dir := t.TempDir()
	store, err := objstore.Open(t.Context(), dir)
	must(t, err)
	return &flakyStore{Store: store, dir: dir}
}

func (s *flakyStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if s.down.Load() {
		return nil, errDown
	}
	return s.Store.Get(ctx, key, offset, length)
}

func (s *flakyStore) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	if s.beforePut != nil {
		s.beforePut()
	}
	if s.down.Load() {
		return errDown
	} else if s.garbling.Load() && strings.Contains(key, ".ndjson") {
		body = strings.NewReader(strings.Repeat("x", int(size)))
	}
	return s.Store.Put(ctx, key, body, size)
}

func (s *flakyStore) segments() []string {
	found, _ := filepath.Glob(s.dir + "/topics/a/0/*.ndjson*")
	return found
}

func tiered(fs vfs.FS, store objstore.Store) Options {
	opts := small(fs)
	opts.Tier, opts.TierLocalAge = store, time.Minute
	return opts
}

func settle(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestTierUploadsDropsAndRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, store := crashfs.New(), newFlakyStore(t)
		log := open(t, simDir, tiered(fs, store))
		fill(t, log, 0, 300)
		end := partitionOf(t, log).End
		if settle(10 * time.Second); len(store.segments()) == 0 || len(files(t, fs, simDir+"/topics")) < 2*len(store.segments()) {
			t.Fatal("closed segments are not in both places")
		}
		if settle(4 * time.Minute); len(files(t, fs, simDir+"/topics")) > 0 {
			t.Fatal("still local:", files(t, fs, simDir+"/topics"))
		}
		fill(t, log, 300, 305)
		wantWhole(t, log, 7, 305)
		lost := partitionOf(t, log).End
		must(t, log.Close())
		if report, err := Verify(simDir, small(fs)); err != nil || len(report.Faults) > 0 {
			t.Fatal(report, err)
		}
		if _, err := Open(simDir, small(fs)); err == nil || !strings.Contains(err.Error(), "--tier") {
			t.Fatal("opened without its tier:", err)
		}

		// A trial restore reads the tier and changes nothing there.
		trial, objects := tiered(crashfs.New(), store), store.segments()
		trial.Defaults.RetentionBytes = 1
		log = open(t, simDir, trial)
		if settle(time.Minute); !strings.Contains(log.TierError().Error(), "--tier-take-over") || !slices.Equal(objects, store.segments()) {
			t.Fatal(log.TierError(), store.segments())
		}

		takeOver := tiered(crashfs.New(), store)
		takeOver.TierTakeOver = true
		restored := open(t, simDir, takeOver)
		if wantWhole(t, restored, 0, 300); restored.ID() != log.ID() || partitionOf(t, restored).End != end {
			t.Fatalf("restored up to %v, want %v", partitionOf(t, restored).End, end)
		}
		if at, err := restored.Seek(t.Context(), "a", 0, time.UnixMilli(1.8e12+123_000)); err != nil || at.Offset != 123 {
			t.Fatal(at, err)
		}
		fill(t, restored, 300, 400)
		if _, err := restored.Read(t.Context(), logstore.Span{Topic: "a", From: lost}, nil); !errors.Is(err, logstore.ErrStalePosition) {
			t.Fatal(err)
		}
		settle(4 * time.Minute)

		// The old machine comes back, and must not touch what the new one wrote.
		takeOver.FS = fs
		old := open(t, simDir, takeOver)
		if settle(4 * time.Minute); old.TierError() == nil || len(files(t, fs, simDir+"/topics")) == 0 {
			t.Fatal("two logs share the tier")
		}
		wantWhole(t, old, 0, 305)
		if wantWhole(t, restored, 0, 400); restored.TierError() != nil {
			t.Fatal(restored.TierError())
		}
	})
}

func TestTierTroubleDropsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, store := crashfs.New(), newFlakyStore(t)
		opts := tiered(fs, store)
		opts.TierLocalAge, opts.TierLocalBytes = time.Hour, 8<<10
		log := open(t, simDir, opts)
		fill(t, log, 0, 500)
		settle(time.Minute)
		localFrom := log.catalog.Load().Topics[0].Partitions[0].LocalFrom
		if localFrom < 300 || localFrom == 500 {
			t.Fatalf("local from %d", localFrom)
		}

		store.down.Store(true)
		must(t, log.Close())
		log = open(t, simDir, opts)
		fill(t, log, 500, 1000)
		settle(time.Minute)
		wantWhole(t, log, localFrom, 1000)
		if _, err := log.Read(t.Context(), logstore.Span{Topic: "a"}, nil); !errors.Is(err, logstore.ErrUnavailable) || !strings.Contains(err.Error(), errDown.Error()) {
			t.Fatal(err)
		}

		store.garbling.Store(true)
		store.down.Store(false)
		if settle(time.Minute); !errors.Is(log.TierError(), errChecksum) {
			t.Fatal(log.TierError())
		}
		wantWhole(t, log, 0, 1000)

		store.garbling.Store(false)
		if settle(time.Minute); log.TierError() != nil || log.catalog.Load().Topics[0].Partitions[0].LocalFrom < 800 {
			t.Fatal(log.TierError())
		}
		wantWhole(t, log, 0, 1000)

		edit(t, vfs.OS{}, store.segments()[0], flip(300))
		must(t, os.Remove(store.segments()[2]))
		if good, reported, _ := survey(t, log, 0, manyFrames); reported < 20 || reported > 150 || good+reported != 1000 {
			t.Fatalf("%d good, %d reported", good, reported)
		}
		must(t, log.Close())

		opts.Tier = newFlakyStore(t)
		log = open(t, simDir, opts)
		if settle(time.Minute); log.TierError() == nil {
			t.Fatal("an empty bucket passed for the tier")
		}
	})
}

func TestRetentionAndDeletionReachTheTier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFlakyStore(t)
		log := open(t, simDir, tiered(crashfs.New(), store))
		fill(t, log, 0, 500)
		settle(4 * time.Minute)
		before := len(store.segments())
		must(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{RetentionBytes: 12 << 10}))
		settle(time.Minute)
		if after := len(store.segments()); after == 0 || after >= before {
			t.Fatalf("%d segments, then %d", before, after)
		}
		wantWhole(t, log, partitionOf(t, log).Start.Offset, 500)

		must(t, log.DeleteTopic(t.Context(), "a"))
		fill(t, log, 0, 5)
		if settle(4 * time.Minute); len(store.segments()) != 1 {
			t.Fatal(store.segments())
		}
		must(t, log.Close())
		wantWhole(t, open(t, simDir, tiered(crashfs.New(), store)), 0, 5)
	})
}

// A crash before any upload leaves a folder that has every event, and a bucket that restores.
func TestPowerLossWhileTiering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, store, random := crashfs.New(), newFlakyStore(t), newSimulation(1).random
		type cut struct {
			fs    *crashfs.FS
			store *flakyStore
		}
		var cuts []cut
		var filled atomic.Bool
		store.beforePut = func() {
			if bucket := newFlakyStore(t); filled.Load() && os.CopyFS(bucket.dir, os.DirFS(store.dir)) == nil {
				cuts = append(cuts, cut{fs.PowerLoss(random), bucket})
			}
		}
		opts := tiered(fs, store)
		opts.TierLocalAge = 2 * time.Second
		log := open(t, simDir, opts)
		fill(t, log, 0, 150)
		filled.Store(true)
		settle(20 * time.Second)
		if must(t, log.Close()); len(cuts) < 6 {
			t.Fatalf("only %d cuts", len(cuts))
		}
		for _, c := range cuts {
			opts.FS, opts.Tier = c.fs, c.store
			log := open(t, simDir, opts)
			settle(20 * time.Second)
			must(t, errors.Join(log.TierError(), log.Close()))
			opts.FS = crashfs.New()
			log = open(t, simDir, opts)
			wantWhole(t, log, 0, 150)
			must(t, log.Close())
		}
	})
}

// tieredLog returns a closed log whose 300 events are all in the store, and still local if asked.
func tieredLog(t *testing.T, local bool) (*crashfs.FS, *flakyStore, Options) {
	fs, store := crashfs.New(), newFlakyStore(t)
	opts := tiered(fs, store)
	if opts.Defaults.SegmentAge = time.Second; local {
		opts.TierLocalAge = 1000 * time.Hour
	}
	log := open(t, simDir, opts)
	fill(t, log, 0, 300)
	settle(4 * time.Minute)
	must(t, log.Close())
	return fs, store, opts
}

func TestRestoreSurvivesDamagedIndexesAndDescription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, store, opts := tieredLog(t, false)
		indexes, _ := filepath.Glob(store.dir + "/topics/a/0/*.index")
		edit(t, vfs.OS{}, indexes[len(indexes)-1], func(data []byte) []byte { return flip(len(data) - 1)(data) })
		edit(t, vfs.OS{}, indexes[1], flip(5))
		edit(t, vfs.OS{}, store.dir+"/manifest.0", flip(40))
		must(t, os.Remove(indexes[0]))
		opts.FS, opts.TierTakeOver = crashfs.New(), true
		log := open(t, simDir, opts)
		settle(time.Minute)
		wantWhole(t, log, 0, 300)

		edit(t, vfs.OS{}, store.segments()[1], func(data []byte) []byte { return data[:len(data)-1] })
		if good, reported, _ := survey(t, log, 0, manyFrames); reported == 0 || reported > 16 || good+reported != 300 {
			t.Fatalf("%d good, %d reported", good, reported)
		}
		must(t, errors.Join(log.Close(), os.Remove(store.dir+"/manifest.0"), os.Remove(store.dir+"/manifest.1")))
		opts.FS = crashfs.New()
		if _, err := Open(simDir, opts); err == nil {
			t.Fatal("a new log started beside the old segments")
		}
	})
}

func TestTierMakesUpForLocalDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, _, opts := tieredLog(t, true)
		paths := files(t, fs, simDir+"/topics")
		edit(t, fs, paths[1], flip(300))
		must(t, fs.Remove(paths[3]))
		edit(t, fs, paths[5], func(data []byte) []byte { return data[:len(data)/2] })
		log := open(t, simDir, opts)
		settle(time.Minute)
		wantWhole(t, log, 0, 300)
		must(t, log.Close())
		if _, err := Repair(simDir, small(fs)); err == nil {
			t.Fatal("a repair went ahead without the tier")
		}
		_, err := Repair(simDir, opts)
		must(t, err)
		if report, err := Verify(simDir, opts); err != nil || len(report.Faults) > 0 || report.Events != 300 {
			t.Fatal(report, err)
		}
	})
}

func TestRepairWithoutManifestsKeepsTheTier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, _, opts := tieredLog(t, false)
		must(t, errors.Join(fs.Remove(simDir+"/manifest.0"), fs.Remove(simDir+"/manifest.1")))
		_, err := Repair(simDir, opts)
		must(t, err)
		log := open(t, simDir, opts)
		fill(t, log, 300, 350)
		if settle(4 * time.Minute); log.TierError() != nil {
			t.Fatal(log.TierError())
		}
		wantWhole(t, log, 0, 350)
	})
}

func TestOlderCopyMovesForwardToItsTier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, _, opts := tieredLog(t, false)
		log := open(t, simDir, opts)
		fill(t, log, 300, 305)
		must(t, errors.Join(log.Put(t.Context(), map[string][]byte{"group": {1}}), log.Close()))
		backup := fs.Clone()
		log = open(t, simDir, opts)
		fill(t, log, 305, 400)
		must(t, log.CreateTopics(t.Context(), logstore.TopicConfig{}, "later"))
		settle(4 * time.Minute)
		must(t, log.Close())

		opts.FS = backup
		log = open(t, simDir, opts)
		if settle(time.Minute); log.TierError() == nil {
			t.Fatal("an older copy writes to the tier")
		}
		wantWhole(t, log, 0, 305)
		must(t, log.Close())
		opts.TierTakeOver = true
		log = open(t, simDir, opts)
		fill(t, log, 400, 450)
		settle(4 * time.Minute)
		wantWhole(t, log, 0, 450)
		topics, _ := log.Topics(t.Context())
		if state, _ := log.List(t.Context(), ""); len(state) != 1 || len(topics) != 2 || log.TierError() != nil {
			t.Fatal(state, topics, log.TierError())
		}
	})
}

type hangingStore struct{ objstore.Store }

func (hangingStore) Get(ctx context.Context, _ string, _, _ int64) (io.ReadCloser, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestHangingTierTurnsReadersAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, store, opts := tieredLog(t, false)
		log := open(t, simDir, opts)
		settle(time.Minute)
		log.tier.store = hangingStore{store}
		for range maxTierReads {
			go func() { _, _ = log.Read(t.Context(), logstore.Span{Topic: "a"}, nil) }()
		}
		settle(2 * time.Second)
		started := time.Now()
		if _, err := log.Read(t.Context(), logstore.Span{Topic: "a"}, nil); !errors.Is(err, errTierBusy) || time.Since(started) > 0 {
			t.Fatal(err, time.Since(started))
		}
	})
}

func TestBackupCatchesUpWithItsTierAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, opts := tieredLog(t, false)
		log := open(t, simDir, opts)
		must(t, log.CreateTopics(t.Context(), logstore.TopicConfig{}, "gone"))
		must(t, log.Append(t.Context(), logtest.Records("gone", "", "g", 3)))
		settle(4 * time.Minute)
		var backup bytes.Buffer
		must(t, errors.Join(log.Backup(t.Context(), &backup), log.DeleteTopic(t.Context(), "gone")))
		must(t, log.Put(t.Context(), map[string][]byte{"progress": []byte("400")}))
		fill(t, log, 300, 400)
		settle(4 * time.Minute)
		must(t, log.Close())

		opts.FS = crashfs.New()
		must(t, vfs.MkdirAll(opts.FS, simDir+"/"+keysDir))
		archive := tar.NewReader(&backup)
		for file, err := archive.Next(); err == nil; file, err = archive.Next() {
			data, _ := io.ReadAll(archive)
			must(t, vfs.WriteFile(opts.FS, simDir+"/"+file.Name, data))
		}
		for _, opts.TierTakeOver = range []bool{false, true} {
			log = open(t, simDir, opts)
			end := int(partitionOf(t, log).End.Offset)
			fill(t, log, end, end+5)
			settle(4 * time.Minute)
			wantWhole(t, log, 0, int64(end+5))
			topics, _ := log.Topics(t.Context())
			state, _ := log.List(t.Context(), "")
			if end < 400 || len(topics) != 1 || string(state["progress"]) != "400" || opts.TierTakeOver != (log.TierError() == nil) {
				t.Fatal(end, topics, state, log.TierError())
			}
			must(t, log.Close())
		}
	})
}
