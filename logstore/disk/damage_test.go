package disk

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
	"footfall/logstore/codec"
)

const checkpointed, journaled = 150, 200

// folders returns a log of 200 events as a kill leaves it, the last 50 past
// the checkpoint, and as a clean shutdown does. It needs fake time.
func folders(t *testing.T, c logstore.Codec) (killed, closed *crashfs.FS) {
	closed = crashfs.New()
	opts := small(closed)
	opts.Defaults.Compression = c
	log := open(t, simDir, opts)
	fill(t, log, 0, checkpointed)
	must(t, log.Checkpoint(t.Context()))
	fill(t, log, checkpointed, journaled)
	time.Sleep(2 * markerDelay)
	synctest.Wait()
	killed = closed.Clone()
	must(t, log.Close())
	return killed, closed
}

func TestDamageToEveryKindOfFile(t *testing.T) {
	for _, c := range logstore.Codecs() {
		t.Run(string(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, closed := folders(t, c)
				random, coder := rand.New(rand.NewPCG(1, 2)), &codec.Coder{}
				for _, path := range files(t, closed, simDir) {
					for _, harm := range []string{"delete", "truncate", "flip", "flip", "flip the front"} {
						fs := closed.Clone()
						switch harm {
						case "delete":
							must(t, fs.Remove(path))
						case "truncate":
							edit(t, fs, path, func(data []byte) []byte { return data[:random.IntN(len(bytes.TrimRight(data, "\n")))] })
						case "flip":
							edit(t, fs, path, flip(random.IntN(1<<20)))
						default:
							edit(t, fs, path, flip(random.IntN(headerBytes)))
						}
						opts := small(fs)
						opts.coder, opts.Defaults.Compression = coder, c
						checkDamage(t, opts, path, harm)
					}
				}
			})
		})
	}
}

func checkDamage(t *testing.T, opts Options, path, harm string) {
	defer func() {
		if t.Failed() {
			t.Logf("after: %s %s", harm, path)
		}
	}()
	isSegment := strings.Contains(path, ".ndjson")
	original, _ := vfs.ReadFile(opts.FS, path)
	report, err := Verify(simDir, opts)
	must(t, err)
	lost := int64(0)
	for _, f := range report.Faults {
		lost += f.Next - f.First
	}
	if len(report.Faults) != 1 || report.Faults[0].File != path && (harm != "delete" || filepath.Dir(report.Faults[0].File) != filepath.Dir(path)) {
		t.Fatalf("verify: %v", report.Faults)
	}
	if !isSegment && lost > 0 || strings.HasPrefix(harm, "flip") && lost > 16 {
		t.Fatalf("%d events lost", lost)
	}

	// Unrepaired, readers are told of exactly the offsets that verify named.
	unrepaired := opts
	unrepaired.FS = opts.FS.(*crashfs.FS).Clone()
	log := open(t, simDir, unrepaired)
	fill(t, log, journaled, journaled+10)
	for _, mode := range []readMode{plain, oneFrame, manyFrames} {
		if good, reported, silent := survey(t, log, 0, mode); reported != lost || good != journaled+10-lost || silent != 0 {
			t.Fatalf("mode %d: %d good, %d reported and %d skipped, of %d lost", mode, good, reported, silent, lost)
		}
	}
	must(t, log.Close())

	_, err = Repair(simDir, opts)
	must(t, err)
	if report, err = Verify(simDir, opts); err != nil || len(report.Faults) > 0 || report.Events != journaled-lost {
		t.Fatalf("after the repair: %+v, %v", report, err)
	}
	if isSegment && harm != "delete" && !keptAside(t, opts.FS, original) {
		t.Fatal("the original was not kept")
	}
	log = open(t, simDir, opts)
	if good, reported, silent := survey(t, log, 0, manyFrames); good != journaled-lost || reported != 0 || silent != lost {
		t.Fatalf("repaired: %d good, %d reported and %d skipped, of %d lost", good, reported, silent, lost)
	}
	must(t, log.Close())
}

func keptAside(t *testing.T, fs vfs.FS, original []byte) bool {
	return slices.ContainsFunc(files(t, fs, simDir+"/"+asideDir), func(path string) bool {
		data, _ := vfs.ReadFile(fs, path)
		return bytes.Equal(data, original)
	})
}

func TestLostManifestsDeleteNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		killed, closed := folders(t, logstore.LZ4)
		for _, fs := range []*crashfs.FS{killed, closed} {
			must(t, fs.Remove(simDir+"/manifest.0"))
			edit(t, fs, simDir+"/manifest.1", flip(100))
			before := files(t, fs, simDir)
			opts := small(fs)
			opts.Defaults.RetentionBytes = 1
			if _, err := Open(simDir, opts); !errors.Is(err, errNoManifest) || !slices.Equal(before, files(t, fs, simDir)) {
				t.Fatalf("open: %v", err)
			}
			_, err := Repair(simDir, opts)
			must(t, err)
			log := open(t, simDir, opts)
			time.Sleep(time.Minute)
			wantWhole(t, log, 0, journaled)
			must(t, log.Close())
		}
	})
}

func TestDamageWhileRunning(t *testing.T) {
	dir, fs := t.TempDir(), vfs.OS{}
	log := open(t, dir, small(fs))
	fill(t, log, 0, 200)
	must(t, log.Checkpoint(t.Context()))
	first := filepath.Join(dir, "topics/a/0", segment{codec: logstore.Zstd}.name())
	index := filepath.Join(dir, "topics/a/0", segment{}.indexName())
	for _, harm := range []func(){
		func() { must(t, fs.Remove(index)) },
		func() { edit(t, fs, index, flip(headerBytes+5)) },
		func() { edit(t, fs, index, func(data []byte) []byte { return data[:headerBytes] }) },
	} {
		harm()
		wantWhole(t, log, 0, 200)
	}
	lostSoFar := int64(0)
	for _, harm := range []func(){
		func() { edit(t, fs, first, flip(300)) },
		func() { edit(t, fs, first, func(data []byte) []byte { return data[:len(data)-1] }) },
		func() { must(t, fs.Remove(first)) },
	} {
		harm()
		good, reported, silent := survey(t, log, 0, manyFrames)
		if reported <= lostSoFar || good+reported != 200 || silent != 0 {
			t.Fatalf("%d good, %d reported, %d skipped", good, reported, silent)
		}
		lostSoFar = reported
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	fs := crashfs.New()
	must(t, open(t, simDir, small(fs)).Close())
	line := []byte("footfall-log 2 {}")
	must(t, vfs.WriteFile(fs, simDir+"/manifest.1", fmt.Appendf(nil, "%08x %s\n", checksum(line), line)))
	_, openErr := Open(simDir, small(fs))
	_, repairErr := Repair(simDir, small(fs))
	if !errors.Is(openErr, errNewerFormat) || !errors.Is(repairErr, errNewerFormat) {
		t.Fatalf("open: %v; repair: %v", openErr, repairErr)
	}
}
