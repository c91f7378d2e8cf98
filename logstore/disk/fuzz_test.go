package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"footfall/logstore"
)

func FuzzDecoders(f *testing.F) {
	paths, _ := filepath.Glob("testdata/format1/topics/a/0/*")
	for _, path := range append(paths, "testdata/format1/manifest.0") {
		data, err := os.ReadFile(path)
		must(f, err)
		f.Add(bytes.TrimRight(data, "\n"))
	}
	f.Add(appendChange(appendEnd(appendEvent(nil, &partition{}, 1, &numbered(0, 1)[0], logstore.DupKey{}), 1, 2), "k", []byte("v")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeManifest(data)
		(&journal{}).parseFrame(data)
		_ = eachEntry(data, func(e *entry) {
			if len(e.key)+len(e.value) > 2*len(data) {
				t.Fatal("an entry is larger than its frame")
			}
		})
		for _, c := range logstore.Codecs() {
			sc := scanner{segment: segment{codec: c, bytes: int64(len(data))}, data: bytes.NewReader(data), prefix: logstore.LinePrefix("a", 0)}
			headers, err := sc.scan()
			must(t, err)
			var prev header
			for i, h := range headers {
				if h.first < prev.next || i > 0 && h.position < prev.end(c) || h.end(c) > sc.bytes {
					t.Fatalf("%+v follows %+v", h, prev)
				}
				prev = h
			}
		}
	})
}
