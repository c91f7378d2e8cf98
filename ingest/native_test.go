package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"footfall/ingest/message"
)

// outline decodes a body into each event's type, or its fault's code.
func outline(body string) string {
	var b batch
	if err := decodeNative(&b.Batch, []byte(body)); err != nil {
		return err.Error()
	}
	var parts []string
	for _, m := range b.Messages {
		if m.Fault != nil {
			parts = append(parts, m.Fault.Code)
		} else {
			parts = append(parts, cmp.Or(m.Fields[message.Type], "untyped")+m.Fields[message.SentAt])
		}
	}
	return strings.Join(parts, " ")
}

func nested(levels int) string {
	return `{"type":"n","props":{"a":` + strings.Repeat("[", levels-2) + strings.Repeat("]", levels-2) + "}}"
}

func sized(size int) string {
	return `{"type":"s","title":"` + strings.Repeat("x", size-23) + `"}`
}

func TestBodyShapesAndFaults(t *testing.T) {
	// <a> stands for an event of type a.
	expand := strings.NewReplacer("<", `{"type":"`, ">", `"}`)
	for _, c := range [][2]string{
		{"<a>", "a"},
		{"[<a>, <b>]", "a b"},
		{"<a><b> <c>", "a b c"},
		{"[<a>]\n[<b>]", "a b"},
		{"\uFEFF<a>\r\n\r\n  \r\n\uFEFF<b>\r\n", "a b"},
		{"\xff\xfe{\x00}\x00", "untyped"},
		{"{\n  \"Type\": \"a\",\n  \"props\": {\n    \"type\": \"x\"\n  }\n}\n<b>", "a b"},
		{`{"t\u0079pe":"\u0061"}`, "a"},
		{"[]", ""},
		{`{"events":[]}`, ""},
		{`{"events":[<a>,{"type":"b","sent_at":2}],"sent_at":1}`, "a1 b2"},
		{`{"Sent_At":1,"other":{},"Events":[<a>]}<b>`, "a1 b"},
		{`{"events":[<a>],"sent_at":true}`, "invalid_field"},
		{`{"events":[<x>,1],"type":"a"}`, "a"},
		{`{"type":"a","events":[<x>]}`, "a"},

		{"[<a>,<b>", "a b invalid_json"},
		{`[<a>,{"ty`, "a invalid_json"},
		{`{"sent_at":1,"events":[<a>,{"ty`, "a1 invalid_json"},
		{`{"events":[<a>],"sent_at":"20`, "a invalid_json"},
		{`{"events":[<a>]` + "\n<b>", "a invalid_json b"},
		{"[<a>,{\"ty\n[<b>]\n<c>", "a invalid_json b c"},
		{"<a>\n{\"type\":\"x\",\"props\":\n<b>\n<c>", "a invalid_json b c"},
		{"{\"type\":\"x\\\n  <b>", "invalid_json b"},
		{"{\n<b>", "invalid_json b"},
		{"type,id\n1,2\n<a>", "invalid_json invalid_json a"},
		{`[<a>,{"type":x,"props":<y>},oops,<b>]`, "a invalid_json invalid_json b"},
		{`{"type":x}<b>`, "invalid_json b"},
		{`{"type":"x",}` + "\n<b>", "invalid_json b"},
		{"[\n<a>,\n{\"type\":\"x,\n<b>\n]", "a invalid_json b"},
		{"[\n  {\n    \"type\": x,\n    \"items\": [\n      <y>\n    ]\n  },\n  <b>\n]", "invalid_json b"},
		{"{\n  \"type\": \"x\",\n  \"props\":\n    <y>\n", "invalid_json"},
		{`[1,"x",null,[<y>],<a>]`, "not_an_object not_an_object not_an_object not_an_object a"},
		{"42\n<a>", "not_an_object a"},

		{"[<\xff>,<\\ud800>,<\\ud83d\\ude00>]", "invalid_utf8 invalid_utf8 😀"},
		{`{"type":"a","props":{"\udc00":1}}`, "invalid_utf8"},
		{`[{"type":1},{"type":"a","props":[]},{"type":"a","id":{}},{"type":"a","url":null}]`, "invalid_field invalid_field invalid_field a"},
		{"[" + nested(MaxDepth) + "," + nested(MaxDepth+1) + "," + nested(100_000) + ",<a>]", "n too_deep too_deep a"},
		{sized(MaxEventBytes) + sized(MaxEventBytes+1) + "<a>", "s event_too_large a"},
		{" \r\n\uFEFF", ErrEmptyBody.Error()},
	} {
		equal(t, fmt.Sprintf("%.200q", c[0]), outline(expand.Replace(c[0])), c[1])
	}
}

func TestEventCountLimit(t *testing.T) {
	in := newIngester(t, sink{}, Options{})
	if _, err := in.Native(t.Context(), bytes.Repeat([]byte("{}\n"), MaxEvents), browser); err != nil {
		t.Error(err)
	}
	for _, unit := range []string{"{}\n", "x\n", "[1]", `{"a":` + "\n", `{"events":[` + "\n", "[{\n"} {
		var read int
		_, err := in.Take(t.Context(), browser, func(b *message.Batch) error {
			defer func() { read = len(b.Messages) }()
			return decodeNative(b, bytes.Repeat([]byte(unit), MaxBodyBytes/len(unit)))
		})
		if !errors.Is(err, ErrTooManyEvents) || read > MaxEvents+2 {
			t.Errorf("%q: %d messages, %v", unit, read, err)
		}
	}
}

const sample = `{"type":"x","title":"a \"{b}\" \\ é","props":{"items":[{"type":"inner"},{"n":-1.5e3}],"ok":true}}`

func TestACutLineCostsOnlyItself(t *testing.T) {
	for size := 1; size < len(sample); size++ {
		for _, newline := range []string{"\n", "\r\n"} {
			body := strings.Join([]string{`{"type":"a"}`, sample[:size], `{"type":"b"}`, `{"type":"c"}`}, newline)
			equal(t, body, outline(body), "a invalid_json b c")
		}
	}
}

func TestACutBatchCostsNoLaterLine(t *testing.T) {
	const array = `[{"type":"x"},{"type":"x"}]`
	for line, next := range map[string]string{
		array: `[{"type":"b"}]`,
		`{"events":` + array + `,"sent_at":1798794000}`: `{"type":"b"}`,
	} {
		for size := 1; size < len(line); size++ {
			body := line[:size] + "\n" + next + "\n" + next
			got := strings.Fields(outline(body))
			slices.Sort(got)
			equal(t, body, strings.Join(got, " "), "b b invalid_json"+strings.Repeat(" x", strings.Count(body, `"x"}`)))
		}
	}
}

func TestACutArrayKeepsItsWholeEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var whole bytes.Buffer
		whole.WriteString("[" + strings.Repeat(sample+",", 3) + sample + "]")
		end := "true}}"
		if indent := rapid.SampledFrom([]string{"", "  ", "\t"}).Draw(t, "indent"); indent != "" {
			compact := bytes.Clone(whole.Bytes())
			whole.Reset()
			_ = json.Indent(&whole, compact, "", indent)
			end = "\n" + indent + "}"
		}
		body := whole.String()[:rapid.IntRange(1, whole.Len()-1).Draw(t, "size")]
		want := strings.Repeat("x ", strings.Count(body, end)) + "invalid_json"
		if got := outline(body); got != want {
			t.Fatalf("%s\n got %s\nwant %s", body, got, want)
		}
	})
}
