package logstore

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"time"
)

// MaxRecordBytes bounds Record.Value.
const MaxRecordBytes = 1 << 20

// DupWindow is how long a DupKey is remembered.
const DupWindow = 7 * 24 * time.Hour

// DupKey is a uniform hash of what makes two records the same. A record with
// the zero key is never a duplicate.
type DupKey [12]byte

// Record is one event on its way into the log.
type Record struct {
	Topic string
	// Key picks the partition.
	Key    string
	DupKey DupKey
	// ClaimedMs is the event's time exactly as its sender gave it, in Unix
	// milliseconds, or zero. A retry repeats it, which spares the log a look at
	// old keys that were all stored with earlier times.
	ClaimedMs int64
	// ReceivedMs is the received_at of Value in Unix milliseconds.
	ReceivedMs int64
	// Value is a JSON object on one line, without topic, partition and offset.
	// It has a received_at, ahead of any nested object.
	Value []byte

	// Duplicate is set by Append.
	Duplicate bool
}

// PartitionFor places a key as Kafka's default partitioner does (murmur2).
func PartitionFor(key string, partitions int) int {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32([]byte(key[:4])) * m
		h = h*m ^ (k^k>>24)*m
	}
	if key != "" {
		for i := range len(key) {
			h ^= uint32(key[i]) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return int((h^h>>15)&0x7fffffff) % partitions
}

// LinePrefix is what every line of a partition starts with, up to its offset.
func LinePrefix(topic string, partition int) string {
	return `{"topic":"` + topic + `","partition":` + strconv.Itoa(partition) + `,"offset":`
}

// AppendLine appends a record's value as readers see it.
func AppendLine(dst []byte, prefix string, offset int64, value []byte) []byte {
	dst = strconv.AppendInt(append(dst, prefix...), offset, 10)
	return append(append(append(dst, ','), value[1:]...), '\n')
}

// LineOffset reads the offset of a line.
func LineOffset(line []byte) (int64, bool) {
	offset, err := strconv.ParseInt(string(between(line, `,"offset":`, ',')), 10, 64)
	return offset, err == nil
}

// LineReceived reads the received_at of a line. Quotes inside JSON strings are
// escaped, so the first match is the field itself.
func LineReceived(line []byte) (time.Time, bool) {
	var t time.Time
	err := t.UnmarshalText(between(line, `"received_at":"`, '"'))
	return t, err == nil
}

func between(line []byte, open string, end byte) []byte {
	_, rest, _ := bytes.Cut(line, []byte(open))
	return rest[:max(0, bytes.IndexByte(rest, end))]
}
