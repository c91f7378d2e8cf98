package jsonscan

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// The standard library is the judge of what is JSON and of what it means.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -0.5e+3, true, false, null, {}, []], "b c" : "d \" e"}`, `"\ud83d\ude00 \u00e9 \/ گوشی"`,
		`"\ud83d"`, `"\ude00\ud83d"`, "\"\xff\"", "\"a\nb\"", `"\x"`, `"\u12"`, `"\u+123"`, `01`, `1.`, `-`, `1e`, `[1,]`,
		`{"a":1,}`, `{"a"}`, `tru`, "\x00", "", `[1}`, `"0123456789abcdef!#[]"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := Scanner{Text: text}
		valid := s.Skip(10000) && s.AtEnd()
		if want := json.Valid([]byte(text)); valid != want {
			t.Fatalf("valid = %v, want %v", valid, want)
		}
		if !valid {
			return
		}
		if !s.BadText && !utf8.ValidString(text) {
			t.Error("invalid UTF-8 went unnoticed")
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if got := string(AppendCompact(nil, text)); got != compact.String() || s.Spaced != (got != text) {
			t.Errorf("compact = %q, spaced %v; want %q", got, s.Spaced, compact.String())
		}
		var want string
		if raw, _, ok := (&Scanner{Text: text}).Quoted(); ok && !s.BadText && json.Unmarshal([]byte(text), &want) == nil {
			if got := string(AppendUnescaped(nil, raw)); got != want {
				t.Errorf("unescaped = %q, want %q", got, want)
			}
		}
	})
}

func TestBadTextIsNoticed(t *testing.T) {
	for text, want := range map[string]bool{
		`"\ud83d\ude00"`: false, `"\ufffd é"`: false, `"\\ud83d"`: false,
		`"\ud83d"`: true, `"\ud83d\u0041"`: true, `"\ude00"`: true, "\"\xc3\"": true, "\"\xed\xa0\x80\"": true, `{"\udc00":1}`: true,
	} {
		if s := (Scanner{Text: text}); !s.Skip(1) || s.BadText != want {
			t.Errorf("%q: BadText = %v, want %v", text, s.BadText, want)
		}
	}
}

func TestEveryByteInEveryPlaceIsEscapedRightly(t *testing.T) {
	for c := range 256 {
		for at := range 20 {
			for _, tail := range []string{"", "#", "##########"} {
				checkString(t, strings.Repeat("!", at)+string([]byte{byte(c)})+tail)
			}
		}
	}
}

func TestAnyBytesBecomeAJSONString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkString(t, rapid.String().Draw(t, "text")+string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
	})
}

func checkString(t interface{ Fatalf(string, ...any) }, text string) {
	var got string
	quoted := AppendString(nil, text)
	if err := json.Unmarshal(quoted, &got); err != nil || !utf8.Valid(quoted) || got != strings.ToValidUTF8(text, "\uFFFD") {
		t.Fatalf("%q became %q: %v", text, quoted, err)
	}
}
