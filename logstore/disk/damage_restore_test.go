package disk

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
)

func TestSegmentPutBackSurvivesAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, fs := folders(t, logstore.Zstd)
		paths := files(t, fs, simDir+"/topics")
		newest := paths[len(paths)-1]
		data, _ := vfs.ReadFile(fs, newest)
		must(t, fs.Remove(newest))
		open(t, simDir, small(fs))
		must(t, vfs.WriteFile(fs, newest, data))
		wantWhole(t, open(t, simDir, small(fs.Clone())), 0, journaled)
	})
}

func TestSegmentPutBackAfterARepairIsReadWhole(t *testing.T) {
	for _, c := range logstore.Codecs() {
		synctest.Test(t, func(t *testing.T) {
			_, backup := folders(t, c)
			dir := simDir + "/topics/a/0/"
			data, index := dir+segment{codec: c}.name(), dir+segment{}.indexName()
			for _, restored := range [][]string{{data}, {data, index}} {
				if c == logstore.None && len(restored) == 1 {
					continue // it has no checksums without its index
				}
				opts := small(backup.Clone())
				edit(t, opts.FS, data, flip(300))
				_, err := Repair(simDir, opts)
				must(t, err)
				for _, path := range restored {
					original, _ := vfs.ReadFile(backup, path)
					must(t, vfs.WriteFile(opts.FS, path, original))
				}
				report, err := Verify(simDir, opts)
				if err != nil || report.Events != journaled || slices.ContainsFunc(report.Faults, func(f Fault) bool { return !f.Heals }) {
					t.Fatalf("%v: %+v, %v", restored, report, err)
				}
				wantWhole(t, open(t, simDir, small(opts.FS.(*crashfs.FS).Clone())), 0, journaled)
				_, err = Repair(simDir, opts)
				must(t, err)
				wantWhole(t, open(t, simDir, opts), 0, journaled)
			}
		})
	}
}

func TestPartOfAGapPutBackLeavesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, backup := folders(t, logstore.Zstd)
		fs := backup.Clone()
		paths := files(t, fs, simDir+"/topics")[:6]
		for _, path := range paths {
			must(t, fs.Remove(path))
		}
		repaired, err := Repair(simDir, small(fs))
		must(t, err)
		middle, _ := vfs.ReadFile(backup, paths[3])
		must(t, vfs.WriteFile(fs, paths[3], middle))
		report, err := Verify(simDir, small(fs))
		must(t, err)
		good, reported, silent := survey(t, open(t, simDir, small(fs)), 0, plain)
		if good != report.Events || good <= repaired.Events || reported != 0 || silent != journaled-good {
			t.Fatalf("%d good, %d reported, %d skipped; verify counts %d", good, reported, silent, report.Events)
		}
	})
}

func TestIndexOfAnotherSegmentIsRebuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, fs := folders(t, logstore.Zstd)
		paths := files(t, fs, simDir+"/topics")
		other, _ := vfs.ReadFile(fs, paths[2])
		must(t, vfs.WriteFile(fs, paths[0], other[:2*headerBytes]))
		if report, err := Verify(simDir, small(fs)); err != nil || report.Events != journaled || len(report.Faults) != 1 || !report.Faults[0].Heals {
			t.Fatalf("%+v, %v", report, err)
		}
		wantWhole(t, open(t, simDir, small(fs)), 0, journaled)
	})
}

// Damage that looks like another segment's line must not cost the checksums.
func TestChangedOffsetInAnUncompressedSegmentIsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, fs := folders(t, logstore.None)
		edit(t, fs, simDir+"/topics/a/0/"+segment{codec: logstore.None}.name(), func(data []byte) []byte {
			return bytes.Replace(data, []byte(`"offset":0,`), []byte(`"offset":1,`), 1)
		})
		_, err := Repair(simDir, small(fs))
		must(t, err)
		if good, _, silent := survey(t, open(t, simDir, small(fs)), 0, plain); silent < 10 || good+silent != journaled {
			t.Fatalf("%d good, %d skipped", good, silent)
		}
	})
}

func TestDamagedSegmentPutBackLeavesItsGap(t *testing.T) {
	for _, c := range []logstore.Codec{logstore.Zstd, logstore.None} {
		synctest.Test(t, func(t *testing.T) {
			_, fs := folders(t, c)
			path := simDir + "/topics/a/0/" + segment{codec: c}.name()
			edit(t, fs, path, func(data []byte) []byte {
				if c == logstore.None { // still valid JSON
					return bytes.Replace(data, []byte(`"id":"3"`), []byte(`"id":"7"`), 1)
				}
				return flip(300)(data)
			})
			damaged, _ := vfs.ReadFile(fs, path)
			repaired, err := Repair(simDir, small(fs))
			must(t, err)
			must(t, vfs.WriteFile(fs, path, damaged))
			for range 2 {
				if report, err := Verify(simDir, small(fs)); err != nil || report.Events != repaired.Events || len(report.Faults) != 1 || report.Faults[0].Heals {
					t.Fatalf("%s: %+v, %v", c, report, err)
				}
				log := open(t, simDir, small(fs))
				if good, reported, silent := survey(t, log, 0, plain); good != repaired.Events || reported != 0 || silent != journaled-good {
					t.Fatalf("%s: %d good, %d reported, %d skipped", c, good, reported, silent)
				}
				must(t, log.Close())
			}
		})
	}
}

func TestSegmentPutBackBehindTheTierIsKeptAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, fs := folders(t, logstore.Zstd)
		store, path := newFlakyStore(t), simDir+"/topics/a/0/"+segment{codec: logstore.Zstd}.name()
		original, _ := vfs.ReadFile(fs, path)
		edit(t, fs, path, flip(300))
		_, err := Repair(simDir, small(fs))
		must(t, err)
		log := open(t, simDir, tiered(fs, store))
		settle(5 * time.Minute)
		must(t, log.Close())
		must(t, vfs.WriteFile(fs, path, original))
		if open(t, simDir, tiered(fs, store)); !keptAside(t, fs, original) {
			t.Fatal("the only whole copy was deleted")
		}
	})
}
