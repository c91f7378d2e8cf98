package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// View returns b as a string without a copy. The string is good for as long as
// those bytes stay as they are; appending to b does not change them.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// special sets the top bit of the first of eight bytes that is a quote, a
// backslash, a control character or not ASCII. Later bytes may be marked wrongly.
func special(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// Flipping bit 1 turns a quote into 0x20 and keeps controls below it, so one
	// subtraction finds both.
	return (((word ^ ones*2) - ones*0x21) | ((word ^ ones*'\\') - ones) | word) & tops
}

// wordAt returns eight bytes from i on, which the caller has checked are there.
func wordAt(text string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))[:])
}

// plainUntil finds the first special byte from i on, else the end.
func plainUntil(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if marks := special(wordAt(text, i)); marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(text) && byte(special(uint64(text[i]))) == 0 {
		i++
	}
	return i
}

// wideUntil finds the first ASCII byte from i on, else the end.
func wideUntil(text string, i int) int {
	for i < len(text) && text[i] >= utf8.RuneSelf {
		i++
	}
	return i
}

// The escapes of one letter, and what each stands for.
const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// unescape reads the escape that text starts with. Its size is 0 if it is
// malformed. Half a surrogate pair comes back as it is.
func unescape(text string) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
			return rune(escapedBytes[i]), 2
		}
	}
	r, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(text[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// AppendUnescaped appends the text that the inside of a JSON string stands for.
func AppendUnescaped(dst []byte, raw string) []byte {
	return AppendUnescapedIf(dst, raw, func(rune) bool { return true })
}

// AppendUnescapedIf appends any text, with the escapes of the wanted characters
// replaced by those characters.
func AppendUnescapedIf(dst []byte, text string, wanted func(rune) bool) []byte {
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		r, size := unescape(text[i:])
		end := i + max(size, 1)
		if size > 0 && wanted(r) {
			dst = utf8.AppendRune(append(dst, text[:i]...), r)
		} else {
			dst = append(dst, text[:end]...)
		}
		text = text[end:]
	}
}

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, text string) []byte {
	if isPlain(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

// isPlain reports whether text has no special byte. Most has none, and not
// asking where saves a branch for each word.
func isPlain(text string) bool {
	if len(text) < 8 {
		word := uint64(0x6161616161616161)
		for i := range len(text) {
			word = word<<8 | uint64(text[i])
		}
		return special(word) == 0
	}
	marks := special(wordAt(text, len(text)-8))
	for i := 0; i < len(text)-8; i += 8 {
		marks |= special(wordAt(text, i))
	}
	return marks == 0
}

// AppendEscaped is AppendString without the quotes.
func AppendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	for {
		i := plainUntil(text, 0)
		dst = append(dst, text[:i]...)
		if i == len(text) {
			return dst
		}
		end := i + 1
		if c := text[i]; c >= utf8.RuneSelf {
			end = wideUntil(text, i)
			dst = append(dst, strings.ToValidUTF8(text[i:end], "\uFFFD")...)
		} else if short := strings.IndexByte(escapedBytes, c); short >= 0 {
			dst = append(dst, '\\', escapeLetters[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[end:]
	}
}

// AppendCompact appends valid JSON without the white space between its tokens.
func AppendCompact(dst []byte, value string) []byte {
	for s := (Scanner{Text: value}); !s.AtEnd(); {
		start := s.Pos
		if _, _, ok := s.Quoted(); !ok {
			s.Pos = start + 1
		}
		dst = append(dst, value[start:s.Pos]...)
	}
	return dst
}
