package disk

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
	"footfall/logstore/codec"
)

// flipLine damages the journal round that holds an offset.
func flipLine(offset int64) func([]byte) []byte {
	return func(data []byte) []byte { return flip(bytes.Index(data, storedLine(offset)))(data) }
}

func TestDamagedRoundCostsOnlyItsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed, _ := folders(t, logstore.Zstd)
		path := simDir + "/" + journalName
		data, err := vfs.ReadFile(killed, path)
		must(t, err)
		for first := int64(checkpointed); first < journaled; first += 10 {
			line := bytes.Index(data, storedLine(first))
			start := line / sectorBytes * sectorBytes
			for _, at := range []int{start + 14, line + 30} {
				fs := killed.Clone()
				edit(t, fs, path, flip(at))
				// Without the segments' unsynced part, the journal is the only copy.
				m, _ := (&manifestFiles{fs: fs, dir: simDir}).load()
				for _, file := range files(t, fs, simDir+"/topics") {
					if s, ok := parseSegmentName(filepath.Base(file)); ok {
						edit(t, fs, file, func(data []byte) []byte {
							s.bytes = int64(len(data))
							return data[:m.Topics[0].Partitions[0].Head.syncedBytes(s)]
						})
						if s.first >= checkpointed {
							must(t, fs.Remove(file))
						}
					}
				}
				report, err := Verify(simDir, small(fs))
				if err != nil || len(report.Faults) != 1 || report.Faults[0].File != path || report.Faults[0].Position != int64(start) {
					t.Fatalf("flip at %d: %+v, %v", at, report, err)
				}
				for range 2 {
					log := open(t, simDir, small(fs))
					_, err = log.Read(t.Context(), logstore.Span{Topic: "a", From: logstore.Position{Offset: first}}, nil)
					damage, _ := errors.AsType[*logstore.DamageError](err)
					if good, reported, _ := survey(t, log, 0, manyFrames); good != journaled-10 || reported != 10 || damage.Next.Offset != first+10 {
						t.Fatalf("flip at %d: %d good and %d reported; %v", at, good, reported, err)
					}
					must(t, log.Close())
				}
				if len(files(t, fs, simDir+"/"+asideDir)) != 1 {
					t.Fatal("the journal was not kept")
				}
			}
		}
	})
}

func TestDamagedRoundAndPowerCutCostOnlyThatRound(t *testing.T) {
	for _, c := range []logstore.Codec{logstore.Zstd, logstore.None} {
		synctest.Test(t, func(t *testing.T) {
			killed, _ := folders(t, c)
			coder := &codec.Coder{}
			for seed := range int64(100) {
				fs := killed.PowerLoss(rand.New(rand.NewPCG(uint64(seed), 0)))
				round := checkpointed + seed%5*10
				edit(t, fs, simDir+"/"+journalName, flipLine(round))
				opts := small(fs)
				opts.coder, opts.Defaults.Compression = coder, c
				log := open(t, simDir, opts)
				good, reported, silent := survey(t, log, 0, plain)
				_, reportedFromRound, _ := survey(t, log, round, plain)
				if good+reported != journaled || silent != 0 || reported != reportedFromRound {
					t.Fatalf("%s, seed %d: %d good, %d reported, %d skipped", c, seed, good, reported, silent)
				}
				wantWhole(t, log, round+10, journaled)
				must(t, log.Close())
			}
		})
	}
}

// The round in flight proves the damaged one, but may not say where that ended.
func TestDamagedLastRoundAndPowerCutCostOnlyThatRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, coder := crashfs.New(), &codec.Coder{}
		var armed atomic.Bool
		var inFlight *crashfs.FS
		running.Before = func(op crashfs.Op) error {
			if op.Sync && strings.HasSuffix(op.Path, journalName) && armed.Swap(false) {
				inFlight = running.Clone()
			}
			return nil
		}
		log := open(t, simDir, small(running))
		fill(t, log, 0, 200)
		synctest.Wait()
		armed.Store(true)
		must(t, log.Append(t.Context(), numbered(200, 260)))
		for seed := range uint64(100) {
			opts := small(inFlight.PowerLoss(rand.New(rand.NewPCG(seed, 0))))
			opts.coder = coder
			edit(t, opts.FS, simDir+"/"+journalName, flipLine(190))
			log := open(t, simDir, opts)
			good, _, silent := survey(t, log, 0, plain)
			if later, _, _ := survey(t, log, 190, plain); good-later != 190 || silent != 0 {
				t.Fatalf("seed %d: %d of the 190 earlier events, %d skipped", seed, good-later, silent)
			}
			must(t, log.Close())
		}
	})
}

func TestDamagedJournalIsKeptWhereverItsRecoveryIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, _ := folders(t, logstore.Zstd)
		path, coder := simDir+"/"+journalName, &codec.Coder{}
		edit(t, fs, path, flipLine(160))
		damaged, _ := vfs.ReadFile(fs, path)
		kills := make(chan *crashfs.FS, 1000)
		fs.Before = func(crashfs.Op) error {
			kills <- fs.Clone()
			return nil
		}
		open(t, simDir, small(fs))
		for range len(kills) {
			opts := small(<-kills)
			opts.coder = coder
			log := open(t, simDir, opts)
			if wantWhole(t, log, 0, journaled); !keptAside(t, opts.FS, damaged) {
				t.Fatal("the journal was not kept")
			}
			must(t, log.Close())
		}
	})
}

func TestTornSegmentIsNotCutForAJournalThatIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed := crashfs.New()
		fill(t, open(t, simDir, small(killed)), 0, 200)
		settle(time.Second)
		journal, first := simDir+"/"+journalName, simDir+"/topics/a/0/"+segment{codec: logstore.Zstd}.name()
		for _, cutShort := range []bool{false, true} {
			fs := killed.Clone()
			edit(t, fs, first, flip(300))
			torn, _ := vfs.ReadFile(fs, first)
			edit(t, fs, journal, func(data []byte) []byte {
				if at := bytes.Index(data, storedLine(100)); cutShort {
					return data[:at]
				}
				return flipLine(100)(data)
			})
			good, reported, silent := survey(t, open(t, simDir, small(fs)), 0, plain)
			if cutShort && (good < 170 || silent != 0) || !cutShort && (good != 190 || reported != 10 || !keptAside(t, fs, torn)) {
				t.Fatalf("cut short %v: %d good, %d reported, %d skipped", cutShort, good, reported, silent)
			}
		}
	})
}

func TestLostJournalLeavesWhatWasSealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed, _ := folders(t, logstore.Zstd)
		path := simDir + "/" + journalName
		for _, harm := range []func(vfs.FS){
			func(fs vfs.FS) { must(t, fs.Remove(path)) },
			func(fs vfs.FS) { edit(t, fs, path, func(data []byte) []byte { return data[:sectorBytes] }) },
		} {
			fs := killed.Clone()
			harm(fs)
			if report, err := Verify(simDir, small(fs)); err != nil || len(report.Faults) != 1 || report.Faults[0].File != path {
				t.Fatalf("%+v, %v", report, err)
			}
			log := open(t, simDir, small(fs))
			if good, reported, silent := survey(t, log, 0, plain); good < journaled-15 || good == journaled || reported+silent > 0 {
				t.Fatalf("%d good, %d reported, %d skipped", good, reported, silent)
			}
			must(t, log.Close())
		}
	})
}

func TestForeignJournalOrOldManifestCutsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed, closed := folders(t, logstore.Zstd)
		for _, old := range []*crashfs.FS{killed, closed} {
			fs := closed.Clone()
			log := open(t, simDir, small(fs))
			fill(t, log, journaled, 300)
			must(t, log.Checkpoint(t.Context()))
			fs = fs.Clone()
			must(t, log.Close())
			for _, name := range []string{"/manifest.0", "/manifest.1"} {
				data, _ := vfs.ReadFile(old, simDir+name)
				must(t, vfs.WriteFile(fs, simDir+name, data))
			}
			if report, _ := Verify(simDir, small(fs)); len(report.Faults) == 0 || !strings.HasSuffix(report.Faults[0].File, journalName) {
				t.Fatal(report)
			}
			if wantWhole(t, open(t, simDir, small(fs)), 0, 300); len(files(t, fs, simDir+"/"+asideDir)) != 1 {
				t.Fatal("the journal was not kept")
			}
		}
	})
}

// badSectors fails reads of a range of the journal, as a dying disk does.
type badSectors struct {
	vfs.FS
	from, until int64
}

type badFile struct {
	vfs.File
	from, until int64
}

func (b badSectors) Open(path string) (vfs.File, error) {
	f, err := b.FS.Open(path)
	if err == nil && strings.HasSuffix(path, journalName) {
		f = badFile{f, b.from, b.until}
	}
	return f, err
}

func (f badFile) ReadAt(b []byte, offset int64) (int, error) {
	if len(b) == 0 || offset >= f.until || offset+int64(len(b)) <= f.from {
		return f.File.ReadAt(b, offset)
	}
	n, _ := f.File.ReadAt(b[:max(0, f.from-offset)], offset)
	return n, syscall.EIO
}

func TestUnreadableRoundAndMarkerAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		log := open(t, simDir, small(fs))
		fill(t, log, 0, 3)
		settle(time.Second)
		must(t, log.Put(t.Context(), map[string][]byte{"later": {1}}))
		settle(time.Second)
		log = open(t, simDir, small(badSectors{fs.Clone(), firstPosition, firstPosition + 2*sectorBytes}))
		if good, reported, silent := survey(t, log, 0, plain); good != 0 || reported != 3 || silent != 0 {
			t.Fatalf("%d good, %d reported, %d skipped", good, reported, silent)
		}
	})
}

func TestDamagedRoundWhileTieringCostsOnlyThatRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tieredOnly, end = 300, 400
		running, store, opts := tieredLog(t, false)
		log := open(t, simDir, opts)
		fill(t, log, tieredOnly, end)
		settle(2 * markerDelay)
		killed, objects := running.Clone(), t.TempDir()
		must(t, errors.Join(os.CopyFS(objects, os.DirFS(store.dir)), log.Close()))
		opts.coder = &codec.Coder{}
		var lostInAll int64
		for seed := range int64(20) {
			bucket, round := newFlakyStore(t), tieredOnly+seed%10*10
			must(t, os.CopyFS(bucket.dir, os.DirFS(objects)))
			opts.FS, opts.Tier = killed.PowerLoss(rand.New(rand.NewPCG(uint64(seed), 0))), bucket
			edit(t, opts.FS, simDir+"/"+journalName, flipLine(round))
			log := open(t, simDir, opts)
			settle(4 * time.Minute)
			good, lost, silent := survey(t, log, 0, plain)
			if lostInAll += lost; good+lost != end || lost > 10 || silent != 0 {
				t.Fatalf("seed %d: %d good, %d reported, %d skipped", seed, good, lost, silent)
			}
			must(t, errors.Join(log.TierError(), log.Close()))

			// The machine is lost too: the tier has all that was left.
			opts.FS = crashfs.New()
			log = open(t, simDir, opts)
			if restored, reported, _ := survey(t, log, 0, plain); restored != good {
				t.Fatalf("seed %d: %d of %d restored, %d reported of %d lost", seed, restored, good, reported, lost)
			}
			must(t, log.Close())
		}
		if lostInAll == 0 {
			t.Fatal("no power cut took the other copy of a damaged round")
		}
	})
}
