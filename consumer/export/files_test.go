package export

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"footfall/event"
	"footfall/internal/objstore"
	"footfall/logstore"
)

func TestFilesHoldEachEventOnceByDay(t *testing.T) {
	for _, format := range []string{"parquet", "csv", "ndjson"} {
		t.Run(format, func(t *testing.T) {
			log, dir := newLog(t), t.TempDir()
			log.add("pageview", 700)
			log.put(event.OtherTopic, time.Second, awkward...)
			log.put(event.SessionsTopic, 0, `"session_id":"s","events":2`)
			log.put(event.RejectedTopic, 0, `"code":"x"`)
			var done, total int64
			for range 2 {
				check(t, Run(t.Context(), log, Config{To: dir, Format: format}, Options{Progress: func(d, n int64) {
					done, total = max(done, d), max(total, n)
				}}))
			}
			wantIDs(t, idsIn(t, dir), log.ids)
			if done != 711 || total != 711 {
				t.Errorf("progress ended at %d of %d", done, total)
			}
			m := manifests(t, dir)[0]
			var listed []string
			for _, file := range m.Files {
				listed = append(listed, strings.TrimSuffix(file.Path, "/part-0000000001."+format))
				info, err := os.Stat(filepath.Join(dir, file.Path))
				check(t, err)
				if rows := readFile(t, filepath.Join(dir, file.Path)); int64(len(rows)) != file.Rows || info.Size() != file.Bytes {
					t.Errorf("%+v has %d rows in %d bytes", file, len(rows), info.Size())
				}
			}
			wantIDs(t, listed, []string{
				"events/topic=_other/date=2026-03-02", "sessions/date=2026-03-02",
				"events/topic=pageview/date=2026-03-01", "events/topic=pageview/date=2026-03-02",
			})
			if age := time.Since(m.CompleteThrough); age < settle || age > time.Hour {
				t.Errorf("complete through %v", m.CompleteThrough)
			}
			rows := exported(t, dir)[700:]
			formula := map[string]string{"csv": "'"}[format] + "=1+1"
			if rows[8]["title"] != formula || rows[8]["url"] != "line\nbreak, \"quote\"" || rows[2]["engaged_ms"] != "9223372036854775807" ||
				rows[6]["props"] != `{"half":"\ufffd","whole":"\ud83d\ude00"}` || rows[7]["title"] != "bad \uFFFD byte" {
				t.Errorf("awkward values came out as %q", []any{rows[2], rows[6], rows[7], rows[8]})
			}
		})
	}
}

// hookedStore lets a test act around each conditional create.
type hookedStore struct {
	objstore.Store
	around func(key string, put func() error) error
}

func (s hookedStore) PutIfAbsent(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return s.around(key, func() error { return s.Store.PutIfAbsent(ctx, key, body, size) })
}

// runHooked exports in jobs of 20 events.
func runHooked(t *testing.T, log logstore.Reader, config Config, around func(key string, put func() error) error) error {
	e := newExporter(log, config, Options{})
	e.open = func(ctx context.Context, l listing) (sink, error) {
		store, err := objstore.Open(ctx, config.To)
		check(t, err)
		s := &fileSink{exporter: e, store: hookedStore{store, around}, format: formatNamed(config.format())}
		s.format.size.events = 20
		return s, s.load(ctx, l)
	}
	return e.run(t.Context())
}

var errCrash = errors.New("crash")

// At each write in turn, the exporter dies before it, dies after it, or pauses
// while the log grows and another exporter, with other job sizes, does all the work.
func TestNoStepDoublesOrDropsARow(t *testing.T) {
	for _, fault := range []string{"dies before", "dies after", "pauses"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			for step := int64(1); ; step++ {
				log, config := newLog(t), Config{To: t.TempDir(), Format: "ndjson"}
				log.add("a", 30)
				log.add("b", 5)
				rescue := func() error {
					if ids := idsIn(t, config.To); len(slices.Compact(slices.Clone(ids))) != len(ids) {
						t.Errorf("step %d left a doubled row", step)
					}
					log.add("a", 3)
					return Run(t.Context(), log, config, Options{})
				}
				var writes atomic.Int64
				err := runHooked(t, log, config, func(_ string, put func() error) error {
					switch n := writes.Add(1); {
					case n == step && fault == "pauses":
						if err := rescue(); err != nil {
							return err
						}
					case n == step && fault == "dies after":
						_ = put()
						return errCrash
					case n >= step && fault != "pauses":
						return errCrash
					}
					return put()
				})
				if errors.Is(err, errCrash) {
					err = rescue()
				}
				check(t, err)
				wantIDs(t, idsIn(t, config.To), log.ids)
				var listed int64
				for _, m := range manifests(t, config.To) {
					for _, file := range m.Files {
						listed += file.Rows
					}
				}
				if listed != int64(len(log.ids)) {
					t.Fatalf("step %d: the manifests list %d of %d rows", step, listed, len(log.ids))
				}
				if writes.Load() < step {
					if step < 10 {
						t.Fatalf("only %d steps", step)
					}
					return
				}
			}
		})
	}
}

func TestCompleteThroughNeverPassesAMissingEvent(t *testing.T) {
	log, dir := newLog(t), t.TempDir()
	start := log.now
	log.put("a", time.Minute, slices.Repeat([]string{`"type":"a"`}, 70)...)
	check(t, runHooked(t, log, Config{To: dir}, func(key string, put func() error) error {
		if all := manifests(t, dir); len(all) > 0 && strings.HasPrefix(key, claimsPrefix) {
			due := min(70, int(all[len(all)-1].CompleteThrough.Sub(start)/time.Minute))
			if due <= 0 {
				t.Errorf("%s: nothing is complete", key)
			}
			wantIDs(t, idsIn(t, dir)[:due], log.ids[:due])
		}
		return put()
	}))
	if n := len(manifests(t, dir)); n != 4 {
		t.Errorf("%d rounds, want 4", n)
	}
}

func TestHistoryOfMoreDaysThanOpenFiles(t *testing.T) {
	log, dir := newLog(t), t.TempDir()
	log.put("quiet", 12*time.Hour, slices.Repeat([]string{`"type":"q"`}, 5*maxOpenDays)...)
	check(t, Run(t.Context(), log, Config{To: dir, Format: "csv"}, Options{}))
	wantIDs(t, idsIn(t, dir), log.ids)
}

func TestWorkersShareAFile(t *testing.T) {
	log, dir := newLog(t), t.TempDir()
	log.put("busy", time.Millisecond, slices.Repeat([]string{`"type":"b"`}, 2*minWorkerEvents)...)
	check(t, Run(t.Context(), log, Config{To: dir}, Options{}))
	wantIDs(t, idsIn(t, dir), log.ids)
	if files := dataFiles(t, filepath.Join(dir, "events")); len(files) != 2 {
		t.Errorf("two days gave the files %q", files)
	}
}

func TestChangedTopicsGoOnWhereEachStopped(t *testing.T) {
	log, dir := newLog(t), t.TempDir()
	log.add("a", 5)
	log.add("b", 5)
	check(t, Run(t.Context(), log, Config{To: dir, Topics: []string{" A", ""}}, Options{}))
	wantIDs(t, idsIn(t, dir), log.ids[:5])
	log.add("a", 5)
	check(t, Run(t.Context(), log, Config{To: dir, Topics: []string{"b"}}, Options{}))
	wantIDs(t, idsIn(t, dir), log.ids[:10])
	check(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 5}))
	log.add("a", 20)
	check(t, Run(t.Context(), log, Config{To: dir}, Options{}))
	wantIDs(t, idsIn(t, dir), log.ids)
	wantError(t, Run(t.Context(), log, Config{To: dir, Topics: []string{"typo"}}, Options{}), "no such topic typo")
}

func TestForeignDestinationsAreRefused(t *testing.T) {
	log, other, dir := newLog(t), newLog(t), t.TempDir()
	log.add("a", 5)
	other.add("a", 9)
	check(t, Run(t.Context(), log, Config{To: dir}, Options{}))
	follow := Options{Follow: true}
	wantError(t, Run(t.Context(), other, Config{To: dir}, follow), "another log")
	wantError(t, Run(t.Context(), log, Config{To: dir, Format: "csv"}, follow), "--format parquet")
	wantError(t, runHooked(t, log, Config{To: dir}, func(string, func() error) error { return nil }), "ignores conditional writes")
	for text, want := range map[string]string{`{"version":2,"round":1}`: "newer Footfall", `{"vers`: "damaged"} {
		check(t, os.WriteFile(filepath.Join(dir, roundKey(manifestsPrefix, 1)), []byte(text), 0o600))
		wantError(t, Run(t.Context(), log, Config{To: dir}, follow), want)
	}
	check(t, errors.Join(os.RemoveAll(filepath.Join(dir, claimsPrefix)), os.RemoveAll(filepath.Join(dir, manifestsPrefix))))
	wantError(t, Run(t.Context(), log, Config{To: dir}, follow), "no record of what was exported")
	wantIDs(t, idsIn(t, dir), log.ids)
}

func TestRecreatedTopic(t *testing.T) {
	for name, claimed := range map[string]bool{"between rounds": false, "after a claim": true} {
		t.Run(name, func(t *testing.T) {
			log, config := newLog(t), Config{To: t.TempDir()}
			log.add("a", 6)
			err := runHooked(t, log, config, func(key string, put func() error) error {
				if claimed && strings.HasPrefix(key, manifestsPrefix) {
					return errCrash
				}
				return put()
			})
			if errors.Is(err, errCrash) != claimed {
				t.Fatal(err)
			}
			check(t, log.DeleteTopic(t.Context(), "a"))
			log.now = time.Now().UTC()
			log.add("a", 30)
			wantError(t, Run(t.Context(), log, config, Options{}), "does not fit", "--skip-gaps")
			config.SkipGaps = true
			var rows int64
			check(t, Run(t.Context(), log, config, Options{Committed: func(n int64) { rows += n }}))
			wantIDs(t, idsIn(t, config.To), log.ids)
			if rows != 30 {
				t.Errorf("told of %d rows", rows)
			}
		})
	}
}

// holed is a log that has lost offsets 0 to 24 of a/0.
type holed struct {
	logstore.Reader
	err error
}

func (h holed) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	if span.Partition == 0 && span.From.Offset < 25 {
		return logstore.Chunk{}, h.err
	}
	return h.Reader.Read(ctx, span, buf)
}

func TestGapsStopTheSinkOrAreRecorded(t *testing.T) {
	after := logstore.Position{Offset: 25}
	for _, cause := range []error{&logstore.ExpiredError{Earliest: after}, &logstore.DamageError{Next: after}} {
		log, config := newLog(t), Config{To: t.TempDir()}
		log.add("a", 80)
		plain := func(_ string, put func() error) error { return put() }
		wantError(t, runHooked(t, holed{log, cause}, config, plain), cause.Error(), "--skip-gaps")
		config.SkipGaps = true
		check(t, runHooked(t, holed{log, cause}, config, plain))
		var skipped int64
		for _, m := range manifests(t, config.To) {
			for _, g := range m.Gaps {
				skipped += g.Until - g.From
			}
		}
		if ids := idsIn(t, config.To); skipped != 25 || len(ids) != 55 || len(slices.Compact(ids)) != 55 {
			t.Errorf("%d rows, and %d offsets in gaps", len(ids), skipped)
		}
	}
}

// A token for some topics sees only those, so "all" would claim too much.
func TestManifestNamesTheTopicsThatItVouchesFor(t *testing.T) {
	log, dir := newLog(t), t.TempDir()
	log.add("a", 5)
	log.add("b", 5)
	check(t, Run(t.Context(), log, Config{To: dir}, Options{}))
	wantIDs(t, manifests(t, dir)[0].Topics, []string{"a", "b"})
}

func TestAPlacePastTheEndVouchesForNothingNewer(t *testing.T) {
	exported := time.Now().Add(-time.Hour)
	restored := listing{at: time.Now(), topics: []logstore.Topic{{Name: "a", Partitions: []logstore.Partition{{End: logstore.Position{Offset: 3}}}}}}
	if through := restored.completeThrough(places{"a": {{logstore.Position{Offset: 9}, exported}}}); through.After(exported) {
		t.Errorf("complete through %v", through)
	}
}

// interrupted calls a function before its first read.
type interrupted struct {
	logstore.Reader
	first func()
}

func (r *interrupted) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	if first := r.first; first != nil {
		r.first = nil
		first()
	}
	return r.Reader.Read(ctx, span, buf)
}

func TestSlowExporterDoesNotPutBackAFileThatWasLoaded(t *testing.T) {
	log, config := newLog(t), Config{To: t.TempDir()}
	log.add("a", 5)
	check(t, Run(t.Context(), &interrupted{log, func() {
		if err := errors.Join(Run(t.Context(), log, config, Options{}), os.RemoveAll(filepath.Join(config.To, "events"))); err != nil {
			t.Error(err)
		}
	}}, config, Options{}))
	wantIDs(t, idsIn(t, config.To), nil)
}
