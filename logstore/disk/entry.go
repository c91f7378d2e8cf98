package disk

import (
	"errors"

	"footfall/logstore"
)

// The payload of a journal frame is a sequence of entries, each a kind, the
// length of its body, and the body.
const (
	// kindEvent: partition id, offset, received ms, claimed ms, duplicate key, line.
	kindEvent = 1
	// kindEnd: partition id and its next offset after the frame before this one,
	// or after this one. It names the offsets that are lost in damaged frames.
	kindEnd = 2
	// kindPut and kindDelete: length of the key, key, value.
	kindPut    = 3
	kindDelete = 4

	entryHeaderBytes = 5
	placeBytes       = 12
	eventFieldBytes  = placeBytes + 8 + 8 + len(logstore.DupKey{})
	endEntryBytes    = entryHeaderBytes + placeBytes
)

// entry is a decoded entry. Its slices borrow the frame.
type entry struct {
	kind                  byte
	partitionID           uint32
	offset                int64
	receivedMs, claimedMs int64
	dupKey                logstore.DupKey
	key, value            []byte // value is the line of an event
}

func beginEntry(buf []byte, kind byte) (_ []byte, body int) {
	buf = append(buf, kind, 0, 0, 0, 0)
	return buf, len(buf)
}

func endEntry(buf []byte, body int) []byte {
	le.PutUint32(buf[body-4:], uint32(len(buf)-body))
	return buf
}

func appendPlace(buf []byte, partitionID uint32, offset int64) []byte {
	return le.AppendUint64(le.AppendUint32(buf, partitionID), uint64(offset))
}

func appendEvent(buf []byte, p *partition, offset int64, r *logstore.Record, key logstore.DupKey) []byte {
	buf, body := beginEntry(buf, kindEvent)
	buf = le.AppendUint64(le.AppendUint64(appendPlace(buf, p.id, offset), uint64(r.ReceivedMs)), uint64(r.ClaimedMs))
	return endEntry(logstore.AppendLine(append(buf, key[:]...), p.prefix, offset, r.Value), body)
}

func appendEnd(buf []byte, partitionID uint32, next int64) []byte {
	buf, body := beginEntry(buf, kindEnd)
	return endEntry(appendPlace(buf, partitionID, next), body)
}

func appendChange(buf []byte, key string, value []byte) []byte {
	kind := byte(kindPut)
	if value == nil {
		kind = kindDelete
	}
	buf, body := beginEntry(buf, kind)
	return endEntry(append(append(le.AppendUint32(buf, uint32(len(key))), key...), value...), body)
}

var errBadEntry = errors.New("a journal frame holds a malformed entry")

// eachEntry decodes a payload. The entry is valid during the call only.
func eachEntry(payload []byte, visit func(*entry)) error {
	var e entry
	for len(payload) > 0 {
		if len(payload) < entryHeaderBytes || int(le.Uint32(payload[1:])) > len(payload)-entryHeaderBytes {
			return errBadEntry
		}
		body := payload[entryHeaderBytes:][:le.Uint32(payload[1:])]
		e.kind, payload = payload[0], payload[entryHeaderBytes+len(body):]
		switch {
		case e.kind == kindEvent && len(body) > eventFieldBytes:
			e.receivedMs, e.claimedMs = int64(le.Uint64(body[12:])), int64(le.Uint64(body[20:]))
			e.dupKey, e.value = logstore.DupKey(body[28:]), body[eventFieldBytes:]
			fallthrough
		case e.kind == kindEnd && len(body) == placeBytes:
			e.partitionID, e.offset = le.Uint32(body), int64(le.Uint64(body[4:]))
		case (e.kind == kindPut || e.kind == kindDelete) && len(body) >= 4 && int(le.Uint32(body)) <= len(body)-4:
			e.key, e.value = body[4:][:le.Uint32(body)], body[4+le.Uint32(body):]
		default:
			return errBadEntry
		}
		visit(&e)
	}
	return nil
}
