package kafka

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestRangesAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := rapid.MapOf(rapid.Int64Range(0, 40), rapid.Just(true)).Draw(t, "set")
		var rs ranges
		for _, offset := range slices.Sorted(maps.Keys(set)) {
			rs = rs.add(offsetRange{offset, offset + 1})
		}
		unpacked, ok := unpackRanges(rs.pack())
		part := unpacked.within(10, 30)
		for offset := range int64(42) {
			if !ok || unpacked.has(offset) != set[offset] || offset >= 10 && offset < 30 && part.has(offset) != set[offset] {
				t.Fatalf("offset %d in %v", offset, unpacked)
			}
		}
	})
}

func TestHistoryMapsOffsetsOverGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offsets := slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Int64Range(0, 40), 1, 30, rapid.ID).Draw(t, "offsets")))
		h := history{Shifts: []shift{{}}}
		for kafka, offset := range offsets {
			if h.offset(int64(kafka)) != offset {
				h.Shifts = append(h.Shifts, shift{int64(kafka), offset})
			}
		}
		for offset := range slices.Max(offsets) + 2 {
			kafka, stored := slices.BinarySearch(offsets, offset)
			if h.kafka(offset) != int64(kafka) || stored && h.offset(int64(kafka)) != offset {
				t.Fatalf("offset %d is %d in Kafka, not %d: %v", offset, kafka, h.kafka(offset), h.Shifts)
			}
		}
	})
}

func FuzzDecoders(f *testing.F) {
	f.Add(stamp{seen: 7, claimedMs: 9}.append(nil))
	f.Add(ranges{{1, 3}, {900, 901}}.pack())
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(value []byte) (stamp, bool) {
			return stampOf(&kgo.Record{Headers: []kgo.RecordHeader{{Key: stampHeader, Value: value}}})
		}
		if s, ok := read(data); ok {
			if again, _ := read(s.append(nil)); again != s || s.seen < 0 {
				t.Fatalf("%v became %v", s, again)
			}
		}
		if rs, ok := unpackRanges(data); ok {
			if again, _ := unpackRanges(rs.pack()); !slices.Equal(again, rs) {
				t.Fatalf("%v became %v", rs, again)
			}
		}
	})
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	brokers := []string{"127.0.0.1:1"}
	for words, opts := range map[string]Options{
		"--kafka names no broker":  {},
		"--min-insync is 3":        {Brokers: brokers, Replicas: 2, MinInSync: 3},
		`prefix "a b"`:             {Brokers: brokers, Prefix: "a b"},
		"both a SASL mechanism":    {Brokers: brokers, User: "shop"},
		`SASL mechanism "GSSAPI":`: {Brokers: brokers, SASL: "GSSAPI", User: "shop"},
	} {
		opts.Dir = t.TempDir()
		if _, err := Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
