//go:build integration

package disk

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"footfall/internal/vfs/crashfs"
)

func TestIntegrationTenThousandCrashPoints(t *testing.T) {
	steps := simulate(t, 100, 10_000)
	for _, step := range []string{"put", "retention", "delete", "clock jump", "full disk", "stall", "failed sync", "wrap"} {
		if steps[step] == 0 {
			t.Errorf("no life had the step %q", step)
		}
	}
	synctest.Test(t, func(t *testing.T) { must(t, newSimulation(1).killedTwice()) })
}

// syncSites finds every call in the source that syncs, or calls a helper that only syncs.
func syncSites(t *testing.T) (sites []string) {
	paths, _ := filepath.Glob("*.go")
	keys, _ := filepath.Glob("dupkeys/*.go")
	for _, path := range slices.Concat(paths, keys, []string{"../../internal/vfs/vfs.go"}) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		set := token.NewFileSet()
		file, err := parser.ParseFile(set, path, nil, 0)
		must(t, err)
		ast.Inspect(file, func(n ast.Node) bool {
			if call, ok := n.(*ast.CallExpr); ok {
				name, _ := call.Fun.(*ast.Ident)
				if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
					name = selector.Sel
				}
				if name != nil && slices.Contains([]string{"Sync", "SyncDir", "syncDirs", "MkdirSynced"}, name.Name) {
					sites = append(sites, fmt.Sprint(filepath.Base(path), ":", set.Position(call.Lparen).Line))
				}
			}
			return true
		})
	}
	return sites
}

func calledFrom(site string) bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "footfall/") &&
			fmt.Sprint(filepath.Base(frame.File), ":", frame.Line) == site {
			return true
		}
	}
	return false
}

// The simulation can fail: with any one sync left out, it does.
func TestIntegrationEverySyncIsNeeded(t *testing.T) {
	sites := syncSites(t)
	if len(sites) < 10 {
		t.Fatalf("found only %v", sites)
	}
	for _, site := range sites {
		t.Run(site, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(300) {
				if caught := try(t, seed, site); caught != nil {
					must(t, try(t, seed, "")) // it is the missing sync that fails
					t.Logf("seed %d: %.200s", seed, caught)
					return
				}
			}
			t.Fatal("the simulation passes without this sync")
		})
	}
}

func try(t *testing.T, seed uint64, without string) (err error) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(seed)
		s.skipSync = func() bool { return without != "" && calledFrom(without) }
		err = []func() error{func() error { return s.cutDuringRepair(t) }, s.killedTwice, s.run}[seed%3]()
	})
	return err
}

// killedTwice kills a short life before each of its syncs, and then cuts the
// power at each operation of the recovery. Random lives seldom get that deep.
func (s *simulation) killedTwice() error {
	first, err := s.record(crashfs.New(), func(opts Options) (err error) {
		if s.log, err = Open(simDir, opts); err != nil {
			return err
		}
		return errors.Join(s.create("quiet"), s.send(s.records("quiet", 30)), s.log.Close())
	})
	for _, killed := range first {
		if err != nil || !killed.op.Sync || len(killed.facts) == 0 {
			continue
		}
		s.facts = killed.facts
		var second []image
		second, err = s.record(killed.fs, func(opts Options) error {
			log, err := Open(simDir, opts)
			if err != nil {
				return err
			}
			return log.Close()
		})
		for _, cut := range second {
			if err == nil {
				s.points++
				err = s.checkImage(cut.fs.PowerLoss(s.random), cut.facts)
			}
		}
	}
	return err
}
