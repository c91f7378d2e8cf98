// Package disktest opens a real built-in log for tests.
package disktest

import (
	"cmp"
	"testing"

	"footfall/logstore/disk"
)

// Open returns a log with a small journal in a temporary folder, closed when the test ends.
func Open(t testing.TB, opts disk.Options) *disk.Log {
	t.Helper()
	opts.JournalBytes = cmp.Or(opts.JournalBytes, 32<<20)
	opts.MinFreeBytes = cmp.Or(opts.MinFreeBytes, 1)
	log, err := disk.Open(t.TempDir(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := log.Close(); err != nil {
			t.Error(err)
		}
	})
	return log
}
