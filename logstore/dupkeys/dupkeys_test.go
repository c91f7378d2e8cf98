package dupkeys

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
)

func key(n int) (k logstore.DupKey) {
	le.PutUint64(k[:], uint64(n)+1)
	return k
}

// Whatever is written and merged, a key is found exactly while it is in the
// window, and memory holds filters for the recent keys only.
func TestFindsExactlyTheKeysOfTheWindow(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		const recent = 200
		fs, now := crashfs.New(), time.Unix(1.8e9, 0)
		store, err := Open(Options{FS: fs, Dir: "/", Seed: 7, RecentKeys: recent, Logger: slog.New(slog.DiscardHandler)}, nil)
		if err != nil {
			rt.Fatal(err)
		}
		var runs []Run
		var stored []time.Time
		for range rapid.IntRange(1, 40).Draw(rt, "runs") {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, time.Minute, time.Minute, 50 * time.Hour}).Draw(rt, "pause"))
			var keys []logstore.DupKey
			for range rapid.IntRange(1, 100).Draw(rt, "keys") {
				keys, stored = append(keys, key(len(stored))), append(stored, now)
			}
			run, err := store.Write(slices.Values(keys), len(keys), int64(len(stored)), now)
			for change := (&Change{}); err == nil && change != nil; change, err = store.Compact(t.Context(), now, 1<<30) {
				if change.Old == nil {
					runs = append(runs, run)
				} else {
					runs = change.Apply(runs)
				}
				store.Install(runs)
			}
			if err != nil {
				rt.Fatal(err)
			}
		}
		probes := make([]Probe, 2*len(stored))
		for i := range probes {
			probes[i] = Probe{Key: key(i), ClaimedMs: int64(i % 2 * i)}
			if i >= len(stored)-recent { // a recent key is found whatever time the retry claims
				probes[i].ClaimedMs = 1 << 50
			}
		}
		store.Find(probes, func() time.Time { return now })
		for i, p := range probes {
			if want := i < len(stored) && now.Sub(stored[i]) <= logstore.DupWindow; p.Found != want {
				rt.Fatalf("key %d of %d: found %v", i, len(stored), p.Found)
			}
		}
		inMemory := int64(0)
		for _, r := range store.runs {
			if err := r.Verify(fs, "/"); err != nil || now.Unix()-r.LastSec > windowSec {
				rt.Fatalf("%+v: %v", r.Run, err)
			} else if r.filter != nil {
				inMemory += r.Keys
			}
		}
		if files, _ := fs.List("/"); len(files) != len(runs) || inMemory > 2*recent {
			rt.Fatalf("%d files for %d runs; filters for %d keys", len(files), len(runs), inMemory)
		}
	})
}

func TestRunsStayFew(t *testing.T) {
	now := time.Unix(1.8e9, 0)
	store, _ := Open(Options{FS: crashfs.New(), Dir: "/", RecentKeys: 100}, nil)
	var runs []Run
	for i := range 1000 {
		run, _ := store.Write(slices.Values([]logstore.DupKey{key(i)}), 1, 0, now)
		runs = append(runs, run)
		store.Install(runs)
		if change, err := store.Compact(t.Context(), now, 1<<30); err != nil {
			t.Fatal(err)
		} else if change != nil {
			runs = change.Apply(runs)
			store.Install(runs)
		}
	}
	if len(runs) > 15 {
		t.Fatalf("%d runs", len(runs))
	}
}
