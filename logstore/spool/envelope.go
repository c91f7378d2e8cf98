package spool

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"footfall/logstore"
)

// An envelope is a record's value with one field in front, "spool": the base64
// of the duplicate key, the claimed and the received time (8 bytes each,
// big-endian), the length of the topic's name (1 byte), that name, and the key.
// So a segment of the spool is NDJSON of the events too.
const (
	envelopeField = `"spool":"`
	keyBytes      = len(logstore.DupKey{})
	fixedBytes    = keyBytes + 8 + 8 + 1
)

var errNoEnvelope = errors.New("the line is not a spooled event")

func appendEnvelope(dst []byte, r *logstore.Record) []byte {
	head := append(make([]byte, 0, 256), r.DupKey[:]...)
	head = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(head, uint64(r.ClaimedMs)), uint64(r.ReceivedMs))
	head = append(append(append(head, byte(len(r.Topic))), r.Topic...), r.Key...)
	dst = base64.RawStdEncoding.AppendEncode(append(dst, "{"+envelopeField...), head)
	return append(append(dst, `",`...), r.Value[1:]...)
}

// openEnvelope turns a line of the local log back into its record, whose value
// overwrites and borrows the line.
//
// A record without a duplicate key gets one from the seed and the line, which
// starts with its offset, so forwarding it twice stores it once. The offset
// alone would come again in a folder that was copied or restored.
func openEnvelope(line []byte, seed uint64) (logstore.Record, error) {
	_, rest, _ := bytes.Cut(line, []byte(envelopeField))
	encoded, _, closed := bytes.Cut(rest, []byte(`",`))
	head, err := base64.RawStdEncoding.AppendDecode(make([]byte, 0, 256), encoded)
	if !closed || err != nil || len(head) < fixedBytes || len(head) < fixedBytes+int(head[fixedBytes-1]) {
		return logstore.Record{}, errNoEnvelope
	}
	names, topicBytes := string(head[fixedBytes:]), head[fixedBytes-1]
	r := logstore.Record{
		Topic: names[:topicBytes], Key: names[topicBytes:], DupKey: logstore.DupKey(head),
		ClaimedMs: int64(binary.BigEndian.Uint64(head[keyBytes:])), ReceivedMs: int64(binary.BigEndian.Uint64(head[keyBytes+8:])),
		Value: bytes.TrimSuffix(rest[len(encoded)+1:], []byte("\n")),
	}
	if r.DupKey == (logstore.DupKey{}) {
		sum := xxh3.Hash128Seed(line, seed).Bytes()
		r.DupKey, r.ClaimedMs = logstore.DupKey(sum[:]), r.ReceivedMs
	}
	r.Value[0] = '{'
	return r, nil
}
