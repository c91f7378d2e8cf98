package logstore

import (
	"math"
	"testing"
	"time"
)

// The hashes are those that Kafka's own UtilsTest expects of murmur2.
func TestPartitionForMatchesKafka(t *testing.T) {
	for key, hash := range map[string]int32{
		"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536,
		"a-little-bit-longer-string": -1486304829, "abc": 479470107,
		"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8": -58897971,
	} {
		for _, partitions := range []int{4, 7, math.MaxInt32} {
			if got, want := PartitionFor(key, partitions), int(hash&math.MaxInt32)%partitions; got != want {
				t.Errorf("%q over %d: got %d, want %d", key, partitions, got, want)
			}
		}
	}
}

func TestLineFieldsIgnoreLookalikes(t *testing.T) {
	value := `{"id":"\",\"received_at\":\"2001","received_at":"2027-01-02T03:04:05.678Z","props":{"a":1,"offset":9,"b":2}}`
	line := AppendLine(nil, LinePrefix("offset", 2), 41, []byte(value))
	if want := `{"topic":"offset","partition":2,"offset":41,` + value[1:] + "\n"; string(line) != want {
		t.Fatalf("got %s", line)
	}
	offset, ok1 := LineOffset(line)
	received, ok2 := LineReceived(line)
	if !ok1 || !ok2 || offset != 41 || !received.Equal(time.Date(2027, 1, 2, 3, 4, 5, 678e6, time.UTC)) {
		t.Fatalf("offset %d, received %v", offset, received)
	}
	if _, ok := LineOffset([]byte(`{"offset"`)); ok {
		t.Fatal("found an offset in a cut line")
	}
}
