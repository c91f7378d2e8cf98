package cli

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"footfall/event/jsonscan"
	"footfall/ingest"
)

// maxLineBytes leaves room for white space around the largest event.
const maxLineBytes = ingest.MaxEventBytes + 1024

// line is one event of a file, or the reason why a line is none.
type line struct {
	file   string
	number int
	event  []byte
	fault  string
}

// readLines yields each line that is not blank, until yield returns false.
func readLines(name string, in io.Reader, untimed lineCounts, yield func(line) bool) error {
	lines, err := openText(in)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	ids := lineIDs{timed: lineCounts{}, untimed: untimed}
	for number, first := 1, true; err == nil; number++ {
		var text []byte
		l := line{file: name, number: number}
		for text, err = lines.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull); _, err = lines.ReadSlice('\n') {
			l.fault = fmt.Sprintf("the line is over the %d KiB of an event: shorten it, or put each event on a line of its own", ingest.MaxEventBytes>>10)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		// Files that were joined keep a byte-order mark each.
		text = bytes.Trim(text, " \t\r\n\x1a\ufeff")
		if l.fault == "" {
			if len(text) == 0 {
				continue
			}
			if first && (text[0] == '[' || string(text) == "{") {
				return fmt.Errorf("%s does not hold one event a line: convert an array with jq -c '.[]', or indented events with jq -c", name)
			}
			l.event, l.fault = ids.prepare(text)
		}
		if first = false; !yield(l) {
			break
		}
	}
	return nil
}

func openText(in io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(in, maxLineBytes)
	in = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if in, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxLineBytes), nil
}

// lineCounts says how often each line without an id has occurred. Such a line's
// id is a hash of its text and that count. A line number in its place would
// double every later event once a rejected line is deleted.
type lineCounts map[uint64]uint32

// lineIDs counts lines with a time in one file, since the same line in two files
// is then one event in exports that overlap. Nothing says so of a line without a
// time, so those are counted through all files.
type lineIDs struct{ timed, untimed lineCounts }

func (counts lineCounts) nextID(text []byte) string {
	sum := sha256.Sum256(text)
	key := binary.BigEndian.Uint64(sum[:])
	counts[key]++
	sum = sha256.Sum256(binary.BigEndian.AppendUint32(sum[:], counts[key]))
	return hex.EncodeToString(sum[:16])
}

// prepare returns a copy of an event, with an id so that a retry is harmless.
func (ids lineIDs) prepare(text []byte) (event []byte, fault string) {
	s := jsonscan.Scanner{Text: jsonscan.View(text)}
	ok, hasID, members, counts := s.Take('{'), false, 0, ids.untimed
	for more := ok && s.Peek() != '}'; more; more = ok && s.Take(',') {
		var name, value string
		if name, _, ok = s.Key(); ok {
			value, ok = s.Raw(ingest.MaxDepth - 1)
		}
		if value != "null" && value != `""` {
			hasID = hasID || strings.EqualFold(name, "id")
			if strings.EqualFold(name, "time") {
				counts = ids.timed
			}
		}
		members++
	}
	switch {
	case s.TooDeep:
		return nil, fmt.Sprintf("the event is nested over %d levels deep: flatten its props", ingest.MaxDepth)
	case !ok || !s.Take('}') || !s.AtEnd():
		return nil, syntaxFault(text, s.Pos)
	case hasID || members == 0:
		return bytes.Clone(text), ""
	}
	// The id goes last, where it overrides an empty one.
	return fmt.Appendf(nil, `%s,"id":"%s"}`, text[:len(text)-1], counts.nextID(text)), ""
}

func syntaxFault(text []byte, at int) string {
	switch {
	case bytes.Contains(text, []byte("}\r{")):
		return "lines end in a lone carriage return: convert them with tr '\\r' '\\n'"
	case at >= len(text):
		return "the line ends before its JSON object does: put each event on one line"
	}
	return fmt.Sprintf("the line is not one JSON object: mend byte %d, at %.12q", at+1, text[at:])
}
