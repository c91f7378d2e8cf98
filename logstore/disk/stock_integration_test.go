//go:build integration

package disk

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"footfall/logstore"
)

func TestIntegrationStockToolsReadSegments(t *testing.T) {
	for c, tool := range map[logstore.Codec][]string{
		logstore.Zstd: {"zstdcat"}, logstore.LZ4: {"lz4cat"}, logstore.Gzip: {"zcat"}, logstore.None: {"cat"},
		logstore.Snappy: {"python3", "-c", "import snappy, sys; snappy.stream_decompress(sys.stdin.buffer, sys.stdout.buffer)"},
	} {
		dir := t.TempDir()
		log := open(t, dir, Options{JournalBytes: 8 << 20, BatchBytes: 300 << 10, Defaults: logstore.TopicConfig{Partitions: 1, Compression: c}})
		fill(t, log, 0, 0)
		must(t, log.Append(t.Context(), numbered(0, 10_000)))
		must(t, log.Close())
		var want []byte
		for offset := range int64(10_000) {
			want = append(want, storedLine(offset)...)
		}
		file, err := os.Open(filepath.Join(dir, "topics/a/0", segment{codec: c}.name()))
		must(t, err)
		command := exec.Command(tool[0], tool[1:]...)
		command.Stdin, command.Stderr = file, os.Stderr
		if got, err := command.Output(); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v read %d of %d bytes: %v", tool, len(got), len(want), err)
		}
		must(t, file.Close())
	}
}
