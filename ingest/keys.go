package ingest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"

	"github.com/zeebo/xxh3"

	"footfall/event"
	"footfall/ingest/message"
	"footfall/logstore"
)

// dupKey hashes what makes two events the same, as it was sent. The log stores
// these keys: any change here lets a week of retries in twice.
func (b *batch) dupKey(m *message.Message) logstore.DupKey {
	input := b.scratch[:0]
	for _, f := range [...]message.Field{message.ID, message.Site, message.Type, message.URL, message.VisitorID, message.UserID} {
		input = appendPrefixed(input, m.Fields[f])
	}
	b.scratch = input
	sum := xxh3.Hash128(input).Bytes()
	return logstore.DupKey(sum[:])
}

// visitorHash names a browser for as long as the salt lives. The hash must be a
// cryptographic one: addresses are few enough to try them all.
func (b *batch) visitorHash(salt []byte, e *event.Event, addr netip.Addr) string {
	address := addr.As16() // the same for IPv4 and IPv4-mapped
	b.scratch = append(append(b.scratch[:0], salt...), address[:]...)
	b.scratch = appendPrefixed(appendPrefixed(b.scratch, e.Site), e.UserAgent)
	sum := sha256.Sum256(b.scratch)
	return b.Keep(hex.AppendEncode(b.Made, sum[:16]))
}

func appendPrefixed(dst []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// appendUUIDv7 appends a new id as RFC 9562 lays it out. The uuid package would
// take a lock and allocate for each; an id must be unique, not secret.
func appendUUIDv7(dst []byte, nowMs int64) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], uint64(nowMs)<<16|0x7000|rand.Uint64()>>52)
	binary.BigEndian.PutUint64(id[8:], 1<<63|rand.Uint64()>>2)
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}
