package web_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	"footfall/web"
)

func TestTrackerIsSmall(t *testing.T) {
	const limitBytes = 4000
	for _, name := range []string{"footfall.js", "footfall.mjs"} {
		script := web.Tracker(name)
		if !bytes.Contains(script, []byte("v1/events")) {
			t.Fatalf("%s is not the tracker: %.80q", name, script)
		}
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(script); err != nil {
			t.Fatal(err)
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %d bytes gzipped", name, packed.Len())
		if packed.Len() > limitBytes {
			t.Errorf("%s is over the limit of %d bytes", name, limitBytes)
		}
	}
}

func TestTrackerNames(t *testing.T) {
	if !bytes.Contains(web.Tracker("footfall.d.ts"), []byte("export function init")) {
		t.Error("the types do not declare init")
	}
	for _, name := range []string{"", "other.js", "../web.go"} {
		if web.Tracker(name) != nil {
			t.Errorf("%q has content", name)
		}
	}
}
