package ingest

import (
	"runtime"
	"strings"
	"testing"

	"footfall/logstore"
)

func TestRejectedRecordsOfARequestAreBounded(t *testing.T) {
	for _, lineBytes := range []int{MaxBodyBytes / MaxEvents, MaxEventBytes} {
		var records, stored int
		in := newIngester(t, sink{check: func(r logstore.Record) error {
			records, stored = records+1, stored+len(r.Value)
			return nil
		}}, Options{})
		lines := min(MaxBodyBytes/lineBytes, MaxEvents)
		body := []byte(strings.Repeat(strings.Repeat("\x01", lineBytes-1)+"\n", lines))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result, err := in.Native(t.Context(), body, browser)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		t.Logf("%d bytes stored, %d allocated", stored, allocated)
		if err != nil || len(result.Rejected) != lines || records != lines || stored > 4<<20 || allocated > 64<<20 {
			t.Errorf("%d of %d records, %v", records, lines, err)
		}
	}
}
