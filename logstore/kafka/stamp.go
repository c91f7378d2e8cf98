package kafka

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

const (
	stampHeader = "footfall"
	stampBytes  = 1 + len(logstore.DupKey{}) + 8 + 8
)

// stamp is the header of an event. Its writer had judged the partition up to
// seen and did not know the key. So the event is a duplicate exactly if a record
// between seen and itself has the key: a rule that depends on nothing but the
// partition, and so gives one verdict on every gateway and at any time.
type stamp struct {
	key       logstore.DupKey
	seen      int64
	claimedMs int64
}

func (s stamp) append(dst []byte) []byte {
	dst = append(append(dst, formatVersion), s.key[:]...)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(s.seen)), uint64(s.claimedMs))
}

// stampOf returns false for a record that Footfall did not write.
func stampOf(r *kgo.Record) (s stamp, ok bool) {
	for _, h := range r.Headers {
		if h.Key == stampHeader && len(h.Value) == stampBytes && h.Value[0] == formatVersion {
			numbers := h.Value[1+copy(s.key[:], h.Value[1:]):]
			s.seen, s.claimedMs = max(0, int64(binary.BigEndian.Uint64(numbers))), int64(binary.BigEndian.Uint64(numbers[8:]))
			return s, true
		}
	}
	return s, false
}

func keyless(key logstore.DupKey) bool { return key == logstore.DupKey{} }

// scoped ties a key to one life of a topic as the built-in log does, whose keys
// therefore stay good after a move.
func scoped(key logstore.DupKey, scope uint32) logstore.DupKey {
	if !keyless(key) {
		binary.LittleEndian.PutUint32(key[:], binary.LittleEndian.Uint32(key[:])^scope)
		key[len(key)-1] |= 0x80
	}
	return key
}
