// Package jsonscan reads and writes the JSON of the hot path. Unlike general
// decoders it copies nothing, says where it stopped so that a caller can go on
// after a fault, and notices text that is not Unicode in the same pass.
package jsonscan

import (
	"strings"
	"unicode/utf8"
)

// Scanner walks JSON text. What it returns is part of Text. After a method
// reports false, Pos is at the fault, which is len(Text) if the text is cut off.
type Scanner struct {
	Text string
	Pos  int

	// The scanner only ever sets these; the caller clears them.
	Spaced  bool // it passed white space between tokens
	BadText bool // a string held invalid UTF-8 or half a surrogate pair
	TooDeep bool // Skip gave up on nesting
}

// Peek moves to the next token and returns its first byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.Pos < len(s.Text); s.Pos++ {
		c := s.Text[s.Pos]
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
		s.Spaced = true
	}
	return 0
}

// Take passes the next token if it is the byte c.
func (s *Scanner) Take(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.Pos++
	return true
}

// AtEnd reports whether only white space is left.
func (s *Scanner) AtEnd() bool {
	s.Peek()
	return s.Pos >= len(s.Text)
}

// Quoted reads a string and returns what stands between its quotes. If escaped,
// that needs AppendUnescaped.
func (s *Scanner) Quoted() (raw string, escaped, ok bool) {
	if s.Peek() != '"' {
		return "", false, false
	}
	text, start := s.Text, s.Pos+1
	for i := start; ; {
		i = plainUntil(text, i)
		switch {
		case i == len(text) || text[i] < ' ':
			s.Pos = i
			return "", false, false
		case text[i] == '"':
			s.Pos = i + 1
			return text[start:i], escaped, true
		case text[i] == '\\':
			r, size := unescape(text[i:])
			if size == 0 {
				s.Pos = i
				return "", false, false
			}
			s.BadText = s.BadText || !utf8.ValidRune(r)
			escaped = true
			i += size
		default:
			end := wideUntil(text, i)
			s.BadText = s.BadText || !utf8.ValidString(text[i:end])
			i = end
		}
	}
}

// Key reads the name of an object's member, as Quoted does, and its colon.
func (s *Scanner) Key() (raw string, escaped, ok bool) {
	raw, escaped, ok = s.Quoted()
	return raw, escaped, ok && s.Take(':')
}

// Raw is Skip that returns the value's text.
func (s *Scanner) Raw(levels int) (string, bool) {
	s.Peek()
	start := s.Pos
	ok := s.Skip(levels)
	return s.Text[start:s.Pos], ok
}

// Skip checks and passes one value with at most so many levels of objects and arrays.
func (s *Scanner) Skip(levels int) bool {
	switch s.Peek() {
	case '"':
		_, _, ok := s.Quoted()
		return ok
	case '{':
		return s.skipNested('}', levels)
	case '[':
		return s.skipNested(']', levels)
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	default:
		return s.number()
	}
}

func (s *Scanner) skipNested(closer byte, levels int) bool {
	if levels <= 0 {
		s.TooDeep = true
		return false
	}
	s.Pos++
	if s.Take(closer) {
		return true
	}
	for {
		if closer == '}' {
			if _, _, ok := s.Key(); !ok {
				return false
			}
		}
		if !s.Skip(levels - 1) {
			return false
		}
		if !s.Take(',') {
			return s.Take(closer)
		}
	}
}

func (s *Scanner) word(word string) bool {
	if !strings.HasPrefix(s.Text[s.Pos:], word) {
		return false
	}
	s.Pos += len(word)
	return true
}

func (s *Scanner) number() bool {
	s.either('-', '-')
	if !s.either('0', '0') && !s.digits() {
		return false
	}
	if s.either('.', '.') && !s.digits() {
		return false
	}
	if s.either('e', 'E') {
		s.either('+', '-')
		return s.digits()
	}
	return true
}

func (s *Scanner) either(a, b byte) bool {
	if s.Pos == len(s.Text) || s.Text[s.Pos] != a && s.Text[s.Pos] != b {
		return false
	}
	s.Pos++
	return true
}

func (s *Scanner) digits() bool {
	start, i := s.Pos, s.Pos
	for i < len(s.Text) && s.Text[i]-'0' <= 9 {
		i++
	}
	s.Pos = i
	return i > start
}
