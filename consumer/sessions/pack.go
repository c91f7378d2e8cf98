package sessions

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/google/uuid"
)

// An open visit is packed into about 100 bytes, since millions are open in a
// sale. Numbers are varints, most of them differences from a like number. The
// form never leaves memory.

func (v *visit) pack(dst []byte) []byte {
	dst = appendText(dst, v.owner)
	for _, n := range [...]int64{v.startMs, v.endMs - v.startMs, v.heardMs - v.endMs, v.firstCut} {
		dst = binary.AppendVarint(dst, n)
	}
	for _, n := range [...]int64{v.engagedMs, v.events, v.pageviews} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	var place uint64 // a visitor's events mostly share a partition
	for _, c := range v.choices() {
		if dst = append(dst, c.grade); c.grade != 0 {
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.timeMs-v.startMs)), c.place^place)
			place = v.landing.place
		}
	}
	for _, r := range v.pooled() {
		dst = binary.AppendUvarint(dst, uint64(*r))
	}
	return appendText(appendText(dst, v.landingID), v.user)
}

// unpackHead reads no more than a search through the visits needs.
func (v *visit) unpackHead(blob []byte) (rest unpacker) {
	v.owner, rest.blob = cutText(blob)
	v.startMs = rest.signed()
	v.endMs = v.startMs + rest.signed()
	v.heardMs, v.firstCut = v.endMs+rest.signed(), rest.signed()
	return rest
}

// unpack borrows the visit's ids from the blob.
func (v *visit) unpack(blob []byte) {
	u := v.unpackHead(blob)
	v.engagedMs, v.events, v.pageviews = int64(u.number()), int64(u.number()), int64(u.number())
	var place uint64
	for _, c := range v.choices() {
		if *c = (choice{grade: uint8(u.number())}); c.grade != 0 {
			c.timeMs, c.place = v.startMs+int64(u.number()), u.number()^place
			place = v.landing.place
		}
	}
	for _, r := range v.pooled() {
		*r = ref(u.number())
	}
	v.landingID, blob = cutText(u.blob[u.at:])
	v.user, _ = cutText(blob)
}

// unpacker reads varints that pack wrote, so unlike encoding/binary it checks nothing.
type unpacker struct {
	blob []byte
	at   int
}

func (u *unpacker) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := u.blob[u.at]
		u.at++
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

func (u *unpacker) signed() int64 {
	n := u.number()
	return int64(n>>1) ^ -int64(n&1)
}

// The forms of a packed id. Lower-case hex, as in the tracker's ids and in
// UUIDs, takes half its length.
const (
	formText = iota
	formHex
	formUUID
)

// packID appends nothing for an empty id.
func packID(dst []byte, id string) []byte {
	if id == "" {
		return dst
	}
	form, digits := byte(formHex), make([]byte, 0, 32)
	if len(id) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' && id[23] == '-' {
		form = formUUID
		digits = append(append(append(append(append(digits, id[:8]...), id[9:13]...), id[14:18]...), id[19:23]...), id[24:]...)
	} else {
		digits = append(digits, id[:min(len(id), cap(digits))]...)
	}
	lower := byte('a' - 'A') // digits have this bit too
	for _, c := range digits {
		lower &= c
	}
	if lower != 0 && (form == formUUID || len(digits) == len(id)) {
		if packed, err := hex.AppendDecode(append(dst, form), digits); err == nil {
			return packed
		}
	}
	return append(append(dst, formText), id...)
}

func unpackID(packed []byte) string {
	switch {
	case len(packed) == 0:
		return ""
	case packed[0] == formHex:
		return hex.EncodeToString(packed[1:])
	case packed[0] == formUUID:
		return uuid.UUID(packed[1:]).String()
	}
	return string(packed[1:])
}
