package disk

import (
	"bytes"
	"errors"

	"footfall/logstore"
	"footfall/logstore/codec"
)

const (
	headerMagic = "FFB1"
	headerBytes = 68
	// maxFrameBytes is above any frame that a batch can become.
	maxFrameBytes = 2 * maxBatchBytes
)

var errChecksum = errors.New("the checksum does not match")

// header describes one batch of a segment. It stands before the batch's frame,
// where stock tools pass over it, and again as the batch's entry in the index.
type header struct {
	first, next int64 // the offsets that it covers
	count       int64 // its events: fewer than its offsets where there are gaps
	position    int64 // of the stored batch, header included
	frameBytes  int64
	rawBytes    int64
	frameCRC    uint32
	// These run over the segment up to and including this batch, so that its
	// last header sums it up and times can be bisected.
	rawTotal, maxReceivedMs, sealedMs int64
}

func (h header) append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, headerMagic...)
	for _, v := range [...]int64{h.first, h.position, h.rawTotal, h.maxReceivedMs, h.sealedMs} {
		dst = le.AppendUint64(dst, uint64(v))
	}
	for _, v := range [...]int64{h.next - h.first, h.count, h.frameBytes, h.rawBytes, int64(h.frameCRC)} {
		dst = le.AppendUint32(dst, uint32(v))
	}
	return le.AppendUint32(dst, checksum(dst[start:]))
}

func parseHeader(b []byte) (header, bool) {
	if len(b) < headerBytes || string(b[:4]) != headerMagic || le.Uint32(b[64:]) != checksum(b[:64]) {
		return header{}, false
	}
	long := func(i int) int64 { return int64(le.Uint64(b[4+8*i:])) }
	short := func(i int) int64 { return int64(le.Uint32(b[44+4*i:])) }
	h := header{
		first: long(0), position: long(1), rawTotal: long(2), maxReceivedMs: long(3), sealedMs: long(4),
		next: long(0) + short(0), count: short(1), frameBytes: short(2), rawBytes: short(3), frameCRC: uint32(short(4)),
	}
	return h, h.first >= 0 && h.next > h.first && h.position >= 0 && max(h.frameBytes, h.rawBytes) <= maxFrameBytes
}

// after fills in the running figures of a batch that follows prev in a segment.
func (h header) after(prev header) header {
	h.rawTotal = prev.rawTotal + h.rawBytes
	h.maxReceivedMs, h.sealedMs = max(h.maxReceivedMs, prev.maxReceivedMs), max(h.sealedMs, prev.sealedMs)
	return h
}

// appendLead appends what stands before the frame in a segment of that codec.
func (h header) appendLead(dst []byte, c logstore.Codec) []byte {
	before, after, ok := codec.Aside(c, headerBytes)
	if !ok {
		return dst
	}
	return append(h.append(append(dst, before...)), after...)
}

func leadBytes(c logstore.Codec) int64 {
	before, after, ok := codec.Aside(c, headerBytes)
	if !ok {
		return 0
	}
	return int64(len(before) + headerBytes + len(after))
}

func (h header) storedBytes(c logstore.Codec) int64 { return leadBytes(c) + h.frameBytes }

func (h header) end(c logstore.Codec) int64 { return h.position + h.storedBytes(c) }

// leads reports whether stored starts with this header's lead.
func (h header) leads(stored []byte, c logstore.Codec) bool {
	return bytes.HasPrefix(stored, h.appendLead(make([]byte, 0, 2*headerBytes), c))
}
