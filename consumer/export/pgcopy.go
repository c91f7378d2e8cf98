package export

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"footfall/event"
)

// PostgreSQL's binary COPY format: a header, rows, and a trailer. A row is a
// count of fields, each with its length (-1 for null), all big-endian.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	copyNull    = "\xff\xff\xff\xff"

	// Enough rows wait for the server to keep it busy during a read of the log.
	copyBuffers     = 32
	copyBufferBytes = 256 << 10

	postgresZero = 946_684_800_000 // its timestamps count from 2000, here in Unix milliseconds
	jsonbVersion = 1

	// A number past either bound is stored as a string. PostgreSQL's own are
	// higher, but it would spell 1e100000 out in full at every read.
	maxNumberBytes = 1000
	maxExponent    = 999
)

// appendCopyRows encodes lines until buf is full, and returns the others.
func appendCopyRows(buf []byte, p *parser, lines []byte) (rows, rest []byte) {
	for len(lines) > 0 && len(buf) < copyBufferBytes {
		var line []byte
		line, lines, _ = bytes.Cut(lines, []byte{'\n'})
		p.scratch = p.scratch[:0]
		buf = binary.BigEndian.AppendUint16(buf, uint16(len(p.columns)))
		for i, c := range p.parse(line) {
			if buf = append(buf, copyNull...); !c.set {
				continue
			}
			start := len(buf)
			switch p.columns[i].Kind {
			case event.Text:
				buf = append(buf, withoutNUL(c.text)...)
			case event.Integer:
				buf = binary.BigEndian.AppendUint64(buf, uint64(c.number))
			case event.Timestamp:
				buf = binary.BigEndian.AppendUint64(buf, uint64((c.number-postgresZero)*1000))
			case event.Object:
				buf = appendJSONB(append(buf, jsonbVersion), c.text)
			}
			binary.BigEndian.PutUint32(buf[start-len(copyNull):], uint32(len(buf)-start))
		}
	}
	return buf, lines
}

// appendJSONB appends valid JSON in a form that jsonb takes: \u0000 becomes
// U+FFFD, and a huge number a string of its digits.
func appendJSONB(buf, text []byte) []byte {
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && bytes.HasPrefix(text[i:], []byte(`\u0000`)):
			buf, i = append(buf, `\ufffd`...), i+len(`\u0000`)-1
		case c == '\\':
			buf, i = append(buf, c, text[i+1]), i+1
		case !inString && (c == '-' || '0' <= c && c <= '9'):
			rest := bytes.TrimLeft(text[i:], "0123456789.-+eE")
			number := text[i : len(text)-len(rest)]
			if i += len(number) - 1; isHuge(number) {
				buf = append(append(append(buf, '"'), number...), '"')
			} else {
				buf = append(buf, number...)
			}
		default:
			buf, inString = append(buf, c), inString != (c == '"')
		}
	}
	return buf
}

func isHuge(number []byte) bool {
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		if exponent, err := strconv.Atoi(string(number[e+1:])); err != nil || exponent > maxExponent || exponent < -maxExponent {
			return true
		}
	}
	return len(number) > maxNumberBytes
}
