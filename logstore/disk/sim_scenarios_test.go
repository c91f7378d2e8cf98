package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
)

// record runs do on a file system and returns the images that it passed through.
func (s *simulation) record(fs *crashfs.FS, do func(Options) error) ([]image, error) {
	s.fs, s.images, fs.Before = fs, nil, s.beforeOp
	err := do(s.options(fs))
	s.snapshot(crashfs.Op{})
	return s.images, err
}

// cutDuringRepair cuts the power at each operation of a repair. No good event
// and no original byte is lost, and a repair that has returned stays done.
func (s *simulation) cutDuringRepair(t *testing.T) error {
	// A segment with nothing to keep also comes alone: the rewriting of another
	// syncs their folder, and would hide a sync that is missing for it.
	ruin := func(data []byte) []byte { return data[:10] }
	return errors.Join(s.cutWhileRepairing(t, flip(100), ruin), s.cutWhileRepairing(t, ruin))
}

// cutWhileRepairing does each harm to a segment of its own.
func (s *simulation) cutWhileRepairing(t *testing.T, harms ...func([]byte) []byte) error {
	_, fs := folders(t, logstore.None)
	paths := files(t, fs, simDir+"/topics")
	originals := make([][]byte, len(harms))
	for i, harm := range harms {
		segment := paths[2*i+1] // each follows its index
		edit(t, fs, segment, harm)
		originals[i], _ = vfs.ReadFile(fs, segment)
	}
	before, err := Verify(simDir, small(fs))
	if err != nil {
		return err
	}
	images, err := s.record(fs, func(opts Options) error {
		_, err := Repair(simDir, opts)
		return err
	})
	if err != nil {
		return err
	}
	done := len(images) - 1
	for i, cut := range append(images, slices.Repeat(images[done:], 10)...) {
		s.points++
		fs := cut.fs.PowerLoss(s.random)
		if err := s.servesOnlyGoodLines(fs); err != nil {
			return fmt.Errorf("cut %d of %d: %w", i, done, err)
		}
		after, err := Verify(simDir, s.options(fs))
		if err != nil || after.Events < before.Events ||
			i >= done && slices.ContainsFunc(after.Faults, func(f Fault) bool { return !f.Heals }) {
			return errors.Join(err, fmt.Errorf("cut %d of %d: %+v, from %d events", i, done, after, before.Events))
		}
		for _, original := range originals {
			if !slices.ContainsFunc(files(t, fs, simDir), func(path string) bool {
				data, _ := vfs.ReadFile(fs, path)
				return bytes.Equal(data, original)
			}) {
				return fmt.Errorf("cut %d of %d: an original is gone", i, done)
			}
		}
	}
	return nil
}

func (s *simulation) servesOnlyGoodLines(fs *crashfs.FS) (err error) {
	log, err := Open(simDir, s.options(fs))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	for offset := int64(0); offset < journaled; {
		chunk, err := log.Read(context.Background(), logstore.Span{Topic: "a", From: logstore.Position{Offset: offset}}, nil)
		if damage, ok := errors.AsType[*logstore.DamageError](err); ok {
			chunk.Next = damage.Next
		} else if err != nil {
			return err
		}
		for line := range bytes.Lines(chunk.Lines) {
			if at, _ := logstore.LineOffset(line); !bytes.Equal(line, storedLine(at)) {
				return fmt.Errorf("served %s", line)
			}
		}
		offset = chunk.Next.Offset
	}
	return nil
}

func TestPowerLossDuringRepair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { must(t, newSimulation(0).cutDuringRepair(t)) })
}

// One power cut keeps the indexes of unsynced segments and not the segments.
// Recovery writes those anew, and a second cut must not bring the old indexes back.
func TestAnOrphanedIndexDoesNotOutliveTheNextSegment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := crashfs.New()
		log := open(t, simDir, small(running))
		fill(t, log, 0, 50)
		time.Sleep(time.Second)
		synctest.Wait()
		fs := running.Clone()
		must(t, log.Close())
		orphans := 0
		for _, path := range files(t, fs, simDir+"/topics") {
			if strings.Contains(path, ".ndjson") {
				must(t, fs.Remove(path))
				continue
			}
			index, err := fs.OpenWrite(path)
			must(t, err)
			must(t, errors.Join(index.Sync(), index.Close()))
			orphans++
		}
		if orphans == 0 {
			t.Fatal("no batch was sealed")
		}
		must(t, open(t, simDir, small(fs)).Close())

		for seed := range uint64(20) {
			opts := small(fs.PowerLoss(rand.New(rand.NewPCG(seed, 0))))
			report, err := Verify(simDir, opts)
			if must(t, err); slices.ContainsFunc(report.Faults, func(f Fault) bool { return !f.Heals }) {
				t.Fatal(report.Faults)
			}
			log := open(t, simDir, opts)
			wantWhole(t, log, 0, 50)
			must(t, log.Close())
		}
	})
}
