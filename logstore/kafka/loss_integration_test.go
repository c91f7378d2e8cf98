//go:build integration

package kafka

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"footfall/logstore"
	"footfall/logstore/logtest"
)

// A partition's only replica loses its unsynced tail, and new events take those
// offsets. One gateway sees it happen, one is down meanwhile, and two are new.
func TestIntegrationLostEventsMakePositionsStale(t *testing.T) {
	opts := newFleet(t)
	opts.Replicas = 1
	home := opts
	home.Dir = t.TempDir()
	running, stopped := join(t, opts), join(t, home)
	create(t, running, "a", 1)
	end := func(l *Log) logstore.Position {
		_, at := logtest.ReadAll(t, l, logstore.Span{Topic: "a"})
		return at
	}
	meta, err := running.cluster.describe(t.Context(), 0, opts.Prefix+"a")
	logtest.Must(t, err)
	broker := shared.cluster.Brokers[meta.Topics[0].Partitions[0].Leader]
	segment := filepath.Join(broker.Dir, opts.Prefix+"a-0", fmt.Sprintf("%020d.log", 0))

	appendIDs(t, running, "kept")
	atCut := end(running)
	synced, err := os.Stat(segment)
	logtest.Must(t, err)
	appendIDs(t, running, "lost", "resent")
	appendBlind(t, running, 0, "lost") // the verdict on this offset must not hide its next event
	pastCut := end(stopped)
	logtest.Must(t, stopped.Close())
	ownCopy := t.TempDir()
	logtest.Must(t, os.CopyFS(ownCopy, os.DirFS(home.Dir)))

	broker.Kill()
	logtest.Must(t, errors.Join(os.Truncate(segment, synced.Size()), broker.Restart(t.Context())))
	stale := func(l *Log) bool {
		_, err := l.Read(t.Context(), logstore.Span{Topic: "a", From: pastCut}, nil)
		return errors.Is(err, logstore.ErrStalePosition)
	}
	logtest.Eventually(t, "Kafka takes events again", func() bool {
		return running.Append(t.Context(), logtest.Records("a", "", "new", 4)) == nil && running.Ready(t.Context()) == nil
	})
	check := func(name string, l *Log, more ...string) {
		t.Helper()
		logtest.Eventually(t, "the position is stale on the "+name+" gateway", func() bool {
			chunk, _ := l.Read(t.Context(), logstore.Span{Topic: "a", From: pastCut}, nil)
			if chunk.Count > 0 {
				t.Fatalf("the %s gateway skipped to %s", name, chunk.Lines)
			}
			return stale(l)
		})
		want(t, readIDs(t, l, logstore.Span{Topic: "a", From: atCut, Until: 100}), append([]string{"new0", "new1", "new2", "new3"}, more...)...)
		if got, want := end(l), end(running); got != want {
			t.Fatalf("the %s gateway ends at %v, and the running one at %v", name, got, want)
		}
	}
	check("running", running)
	check("restarted", join(t, home))
	early := join(t, opts)
	check("new", early)

	want(t, appendIDs(t, running, "resent", "new0"), "new0")
	check("running", running, "resent")
	logtest.Must(t, errors.Join(early.Close(), running.Close()))
	running = join(t, opts) // from a checkpoint of the new history
	check("later", running, "resent")
	home.Dir = ownCopy
	late := join(t, home)
	check("late", late, "resent")
	want(t, appendIDs(t, late, "new0"), "new0")
}
