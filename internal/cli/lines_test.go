package cli

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func scan(text string) (events []string, faults []int, err error) {
	err = readLines("f", strings.NewReader(text), lineCounts{}, func(l line) bool {
		if l.fault != "" {
			faults = append(faults, l.number)
		} else {
			events = append(events, string(l.event))
		}
		return true
	})
	return events, faults, err
}

func gzipped(text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return buf.String()
}

func TestTheWayAFileIsSavedChangesNoID(t *testing.T) {
	const clean = "{\"type\":\"é\"}\n{\"type\":\"é\"}\n{\"ID\":7,\"type\":\"b\"}\n"
	want, _, _ := scan(clean)
	if len(want) != 3 || want[0] == want[1] || want[2] != `{"ID":7,"type":"b"}` {
		t.Fatalf("%q", want)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean), utf16, gzipped(clean),
	} {
		if got, faults, err := scan(text); !slices.Equal(got, want) || faults != nil || err != nil {
			t.Errorf("%q gave %q, %v, %v", text, got, faults, err)
		}
	}
}

func TestEditingAFileKeepsTheIDsOfItsOtherLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{`{"type":"a"}`, `{"type":"b","id":null}`, `{"type":"c","id":""}`, `{"ty`, ``}), 1, 20).Draw(t, "lines")
		all, _, _ := scan(strings.Join(lines, "\n"))
		if len(slices.Compact(slices.Sorted(slices.Values(all)))) != len(all) {
			t.Fatalf("two lines became one event: %q", all)
		}
		i := rapid.IntRange(0, len(lines)-1).Draw(t, "deleted")
		rest, _, _ := scan(strings.Join(slices.Delete(lines, i, i+1), "\n"))
		for _, event := range rest {
			if !slices.Contains(all, event) {
				t.Fatalf("%s is new", event)
			}
		}
	})
}

func TestABadLineCostsNoOther(t *testing.T) {
	bad := []string{`{"type":`, `[1]`, `{"type":"a"} x`, `{"type":"a",}`, strings.Repeat("x", 3*maxLineBytes), `{"a":` + strings.Repeat("[", 40)}
	events, faults, err := scan(`{"type":"a"}` + "\n" + strings.Join(bad, "\n") + "\n" + `{"type":"b"}`)
	if len(events) != 2 || !slices.Equal(faults, []int{2, 3, 4, 5, 6, 7}) || err != nil {
		t.Errorf("%q, %v, %v", events, faults, err)
	}
}

func TestASyntaxFaultNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{"{}\r{}": "carriage return", `{"a":`: "ends before", `{"a":NaN}`: `byte 6, at "NaN}"`} {
		if _, fault := (lineIDs{}).prepare([]byte(text)); !strings.Contains(fault, want) {
			t.Errorf("%q: %s", text, fault)
		}
	}
}

func TestWhatIsNoNDJSONIsRefused(t *testing.T) {
	whole := gzipped(strings.Repeat("{\"type\":\"a\"}\n", 9))
	for text, want := range map[string]string{"\n[{}]": "jq -c", "{\n\"type\":\"a\"\n}": "jq -c", whole[:len(whole)-9]: "unexpected EOF"} {
		if _, _, err := scan(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzReadLines(f *testing.F) {
	f.Add("{\"type\":\"a\"}\r\n{ }\n{\"id\":1 }")
	f.Fuzz(func(t *testing.T, text string) {
		events, _, _ := scan(text)
		for _, event := range events {
			if event[0] != '{' || !json.Valid([]byte(event)) {
				t.Errorf("%q would break its neighbours", event)
			}
		}
	})
}
