package disk

import (
	"testing"
	"time"

	"footfall/logstore"
	"footfall/logstore/logtest"
)

func TestSuite(t *testing.T) {
	for name, opts := range map[string]Options{
		"defaults": {JournalBytes: 8 << 20},
		"tiny": {JournalBytes: 256 << 10, BatchBytes: 2 << 10, OpenBytes: 64 << 10, RecentKeys: 1000,
			BatchAge: 50 * time.Millisecond, Defaults: logstore.TopicConfig{SegmentBytes: 2 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logtest.Run(t, func(t *testing.T) func() logstore.Log {
				dir := t.TempDir()
				return func() logstore.Log {
					log, err := Open(dir, opts)
					logtest.Must(t, err)
					return log
				}
			})
		})
	}
}
