package event

import (
	"strconv"
	"testing"
	"time"
	"unicode/utf8"
)

func TestPickTellsAllKeysApart(t *testing.T) {
	for _, steps := range [][]pickStep{
		Events.NewPicker(map[string]*string{"props": new("")}).steps, Visits.NewPicker(map[string]*string{"device": new("")}).steps,
	} {
		for i, step := range steps {
			for _, later := range steps[i+1:] {
				for _, value := range []string{`"::::::::::::::::::::"`, "1111111111111111111111"} {
					if step.starts(later.key + value) {
						t.Errorf("%s is taken for %s", later.key, step.key)
					}
				}
			}
		}
	}
}

func FuzzPick(f *testing.F) {
	f.Add(`a\`, `","device":"bot`, int64(7))
	f.Add(`{"topic":"`, `\\"`, int64(-1))
	f.Add(`{"id":1`, "", int64(0))
	f.Fuzz(func(t *testing.T, title, text string, engaged int64) {
		var url, host, device, engagedMs string
		p := Events.NewPicker(map[string]*string{"url": &url, "referrer_host": &host, "device": &device, "engaged_ms": &engagedMs})
		p.Pick(title) // any bytes end, and without a panic
		if !utf8.ValidString(title) || !utf8.ValidString(text) {
			return
		}
		e := Event{URL: text, Title: title, ReferrerHost: text, Device: "tv", EngagedMs: engaged, Props: `{"engaged_ms":1,"url":"x"}`}
		p.Pick(string(Events.Append(nil, &e)))
		if n, _ := strconv.ParseInt(engagedMs, 10, 64); unescaped(url, true) != text || host != url || device != "tv" || n != engaged {
			t.Errorf("got %q, %q, %q, %q", url, host, device, engagedMs)
		}
	})
}

func FuzzTimeReader(f *testing.F) {
	for _, second := range []string{"59.999Z", "60.000Z", "0x.000Z", "07Z", "07.5+01:00"} {
		f.Add("1969-12-31T23:58:31.250Z", "1969-12-31T23:58:"+second)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		var r TimeReader
		for _, text := range []string{first, second} {
			want, err := time.Parse(time.RFC3339, text)
			if ms, ok := r.Millis(text); ok != (err == nil) || ok && ms != want.UnixMilli() {
				t.Errorf("%q is %d, %v", text, ms, ok)
			}
		}
	})
}
