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

func TestUsualMistakesAreNamed(t *testing.T) {
	in := newIngester(t, sink{}, Options{})
	for body, want := range map[string]string{
		`{"type":"a","props":{"n":NaN}}`: "NaN", `{"type":"a","n":-Infinity}`: "Infinity", "{\n  \"type\":\"a\",\n}": "comma",
		`{"events":[{"type":"a"}],}`: "comma", "// today\n{\"type\":\"a\"}": "comment", "```json\n{\"type\":\"a\"}": "fence", `{'type':'a'}`: "double quotes",
	} {
		if result, err := in.Native(t.Context(), []byte(body), browser); err != nil || len(result.Rejected) != 1 || !strings.Contains(result.Rejected[0].Message, want) {
			t.Errorf("%s: %+v, %v", body, result, err)
		}
	}
}
