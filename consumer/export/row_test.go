package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"footfall/event"
)

func FuzzAnyLineBecomesARow(f *testing.F) {
	for _, members := range awkward {
		f.Add([]byte("{" + members[:min(len(members), 200)] + "}"))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		p := newParser(tableOf("a"))
		for i, c := range p.parse(line) {
			kind := p.columns[i].Kind
			if c.set && (kind == event.Text || kind == event.Object) && !utf8.Valid(c.text) {
				t.Errorf("%s is not UTF-8: %q", p.columns[i].Name, c.text)
			}
			if c.set && kind == event.Object && (!json.Valid(c.text) || !json.Valid(appendJSONB(nil, c.text))) {
				t.Errorf("props are not JSON: %q", c.text)
			}
		}
	})
}

func TestCSVTextSurvivesAndIsNoFormula(t *testing.T) {
	formula := regexp.MustCompile(`^ *[-=+@\t\n]|[;\t\n]"*[-=+@]`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("=+-@\t \"',;\né1"))).Draw(t, "text")
		record, err := csv.NewReader(bytes.NewReader(appendCSVText(nil, []byte(text)))).Read()
		if err != nil || strings.ReplaceAll(record[0], "'", "") != strings.ReplaceAll(text, "'", "") || formula.MatchString(record[0]) ||
			record[0] != text && !formula.MatchString(text) {
			t.Fatalf("%q came back as %q, %v", text, record, err)
		}
	})
}

func TestJSONBKeepsWhatItCan(t *testing.T) {
	for in, want := range map[string]string{
		`{"a":"\u0000","b":"\\u0000"}`:              `{"a":"\ufffd","b":"\\u0000"}`,
		`{"a":[-1e1000,1e308,true],"b":"\"1e1000"}`: `{"a":["-1e1000",1e308,true],"b":"\"1e1000"}`,
	} {
		if got := string(appendJSONB(nil, []byte(in))); got != want {
			t.Errorf("%s became %s", in, got)
		}
	}
}
