package disk

import (
	"flag"
	"testing"
	"testing/synctest"
)

var (
	crashPoints = flag.Int("crash.points", 500, "crash points for TestCrashes to check")
	crashSeed   = flag.Uint64("crash.seed", 1, "first seed of TestCrashes")
)

// simulate runs seeds until it has checked enough crash points.
func simulate(t *testing.T, seed uint64, points int) (steps map[string]int) {
	steps = map[string]int{}
	checked := 0
	for ; checked < points && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(seed)
			s.seen = steps
			if err := s.run(); err != nil {
				t.Errorf("-crash.seed %d: %v", seed, err)
			}
			checked += s.points
		})
	}
	t.Logf("%d crash points, up to seed %d; steps: %v", checked, seed-1, steps)
	return steps
}

func TestCrashes(t *testing.T) { simulate(t, *crashSeed, *crashPoints) }
