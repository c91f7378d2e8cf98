package api_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/api/wire"
	"footfall/internal/e2e/harness"
	"footfall/logstore"
	"footfall/logstore/disk"
)

// lines undoes whatever compression a reply declares.
func (r reply) lines() []byte {
	return inflate(r.t, logstore.Codec(cmp.Or(r.header.Get(wire.HeaderCodec), r.header.Get("Content-Encoding"), "none")), r.body)
}

func TestSmallReplyHoldsEveryPartition(t *testing.T) {
	f := start(t)
	total := f.fill("a", logstore.Gzip, 4, 20)
	r := f.call("GET /v1/topics/a/events", "", "Accept-Encoding: gzip")
	wantIDs(t, r.events(), 0, total)
	cursor := f.call("GET /v1/topics/a/events?from="+r.header.Get(wire.HeaderCursor), "").is(http.StatusNoContent).header.Get(wire.HeaderCursor)
	f.send("a", total, total+3)
	wantIDs(t, f.call("GET /v1/topics/a/events?from="+cursor, "").events(), total, total+3)
	f.call("GET /v1/topics/b/events?from="+cursor, "").fails(http.StatusBadRequest, "bad_cursor")
}

func TestAnyMixOfLimitsAndFormatsYieldsEachEventOnce(t *testing.T) {
	t.Parallel()
	f := start(t)
	const batch = 40
	for _, c := range logstore.Codecs() {
		f.fill(string(c), c, 1, batch)
	}
	rapid.Check(t, func(rt *rapid.T) {
		topic := rapid.SampledFrom(logstore.Codecs()).Draw(rt, "codec")
		first := rapid.IntRange(0, 3*batch).Draw(rt, "offset")
		var events []stored
		for offset := fmt.Sprint(first); ; {
			limit := rapid.IntRange(batch/2, 3*batch).Draw(rt, "limit")
			accept := rapid.SampledFrom([]string{"Accept: */*", "Accept: " + wire.TypeFrames, "Accept-Encoding: gzip, zstd"}).Draw(rt, "accept")
			r := f.call(fmt.Sprintf("GET /v1/topics/%s/partitions/0/events?offset=%s&limit=%d", topic, offset, limit), "", accept)
			if r.status == http.StatusNoContent {
				break
			}
			got := parse(t, r.is(http.StatusOK).lines())
			if len(got) > limit || fmt.Sprint(len(got)) != r.header.Get(wire.HeaderCount) {
				rt.Fatalf("%d events under the headers %v", len(got), r.header)
			}
			events, offset = append(events, got...), r.header.Get(wire.HeaderNextOffset)
		}
		wantIDs(t, events, first, 3*batch+1)
	})
}

func TestStoredFramesGoOutAsAsked(t *testing.T) {
	f := start(t)
	const batch = 1000
	f.fill("a", logstore.Zstd, 1, batch)
	for _, route := range []string{"GET /v1/topics/a/events", "GET /v1/topics/a/partitions/0/events"} {
		one := f.call(route, "", "Accept-Encoding: gzip, zstd")
		if one.header.Get("Content-Encoding") != "zstd" || one.header.Get("Content-Length") == "" {
			t.Fatalf("%s has the headers %v", route, one.header)
		}
		wantIDs(t, parse(t, one.lines()), 0, batch)
		many := f.call(route, "", "Accept: "+wire.TypeFrames, "Accept-Encoding: zstd")
		if many.header.Get("Content-Encoding") != "" || many.header.Get("Content-Type") != wire.TypeFrames {
			t.Fatalf("%s has the headers %v", route, many.header)
		}
		wantIDs(t, parse(t, many.lines()), 0, 3*batch)
		for _, refusal := range []string{"gzip", "*", "zstd;q=0"} {
			wantIDs(t, f.call(route, "", "Accept-Encoding: "+refusal).events(), 0, 3*batch+1)
		}
	}
}

func TestLongPollsWakeOnCommitEvenForANewTopic(t *testing.T) {
	f := start(t)
	version := decode[wire.TopicList](f.call("GET /v1/topics?topics=a", "")).Version
	f.call("GET /v1/topics?topics=a&wait=1ms&version="+version, "").is(http.StatusNoContent)
	f.call("GET /v1/topics/a/events?wait=1ms", "").is(http.StatusNoContent)
	f.call("GET /v1/topics/a/partitions/0/events?wait=1ms", "").is(http.StatusNoContent)
	list := f.later("GET /v1/topics?topics=a&wait=1m&version=" + version)
	// There are more of them than read buffers, so none may hold one while it waits.
	var waiters []<-chan reply
	for range 12 {
		waiters = append(waiters,
			f.later("GET /v1/topics/a/events?from=latest&wait=1m"),
			f.later("GET /v1/topics/a/partitions/0/events?wait=1m"),
			f.later("GET /v1/topics/a/partitions/0/events?offset=0&wait=1m"),
			f.later(fmt.Sprintf("POST /v1/groups/g%d/poll?wait=1m", len(waiters))))
	}
	f.call("POST /v1/topics", `{"name":"a","partitions":1}`).is(http.StatusCreated)
	(<-list).is(http.StatusOK)
	f.send("a", 0, 1)
	for _, waiter := range waiters {
		wantIDs(t, (<-waiter).events(), 0, 1)
	}
}

func TestShutdownEndsWaits(t *testing.T) {
	f := start(t)
	f.send("a", 0, 1)
	receipt := f.call("POST /v1/groups/g/poll", "").header.Get(wire.HeaderReceipt)
	waiters := []<-chan reply{f.later("GET /v1/topics/b/events?wait=5m"), f.later("POST /v1/groups/g/poll?topics=b&wait=5m")}
	acking := f.later("POST /v1/groups/g/poll?wait=5m&ack=" + receipt)
	events := f.stream("b")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	check(t, f.adminServer.Shutdown(ctx))
	for _, waiter := range waiters {
		(<-waiter).is(http.StatusNoContent)
	}
	(<-acking).fails(http.StatusServiceUnavailable, "unavailable")
	if m := events(); m != nil {
		t.Errorf("the stream goes on with %v", m)
	}
	f.request(f.public, "GET /readyz", "").fails(http.StatusServiceUnavailable, "not_ready")
}

func TestRevokeEndsWaitsAndStreams(t *testing.T) {
	f := start(t)
	token := f.token("r", `"scopes":["read"]`)
	waiters := []<-chan reply{f.later("GET /v1/topics/a/events?wait=5m", token), f.later("POST /v1/groups/g/poll?wait=5m", token)}
	events := f.stream("a", token)
	f.call("DELETE /v1/tokens/r", "").is(http.StatusNoContent)
	for _, waiter := range waiters {
		(<-waiter).fails(http.StatusUnauthorized, "token_revoked")
	}
	if m := events(); m["event"] != "problem" || !strings.Contains(m["data"], "token_revoked") || events() != nil {
		t.Errorf("the stream ends with %v", m)
	}
	f.call("GET /v1/topics", "", token).fails(http.StatusUnauthorized, "invalid_token")
	f.call("DELETE /v1/tokens/r", "").fails(http.StatusNotFound, "unknown_token")
}

// stream returns a function that yields each message with data, and nil at the end.
func (f *fixture) stream(topic string, headers ...string) func() map[string]string {
	resp, err := f.open(f.admin, "GET /v1/topics/"+topic+"/stream", "", append([]string{bearer(adminToken)}, headers...)...)
	check(f.t, err)
	f.t.Cleanup(func() { resp.Body.Close() })
	check(f.t, f.conforms(f.admin, resp.Request, reply{status: resp.StatusCode, header: resp.Header}))
	lines := bufio.NewScanner(resp.Body)
	return func() map[string]string {
		for message := map[string]string{}; lines.Scan(); {
			if name, value, ok := strings.Cut(lines.Text(), ": "); ok {
				message[name] = value
			} else if message["data"] != "" {
				return message
			}
		}
		check(f.t, lines.Err())
		return nil
	}
}

func TestStreamResumesAfterAnyEvent(t *testing.T) {
	f := start(t)
	total := f.fill("a", logstore.Zstd, 4, 10)
	var events []stored
	var next func() map[string]string
	for id := ""; len(events) < total; {
		next = f.stream("a", "Last-Event-ID: "+id)
		for range min(4, total-len(events)) {
			m := next()
			events, id = append(events, parse(t, []byte(m["data"]))...), m["id"]
		}
	}
	f.send("a", total, total+1)
	wantIDs(t, append(events, parse(t, []byte(next()["data"]))...), 0, total+1)
	f.call("GET /v1/topics/a/stream", "", "Last-Event-ID: 17x").fails(http.StatusBadRequest, "bad_cursor")
}

func TestSeekByTime(t *testing.T) {
	f := start(t)
	f.fill("a", logstore.Zstd, 1, 5)
	middle := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	harness.Eventually(t, "the clock has moved", func() bool { return time.Now().After(middle) })
	f.send("a", 16, 18)
	at := middle.UTC().Format(time.RFC3339Nano)
	for start, want := range map[string]int64{"earliest": 0, at: 16, "latest": 18} {
		if got := decode[wire.Position](f.call("GET /v1/topics/a/partitions/0/position?at="+start, "").is(http.StatusOK)); got.Offset != want {
			t.Errorf("%s is at %+v, want %d", start, got, want)
		}
	}
	wantIDs(t, f.call("GET /v1/topics/a/events?from="+at, "").events(), 16, 18)
}

func TestBadReadsAreRefused(t *testing.T) {
	f := start(t)
	f.send("a", 0, 1)
	for _, path := range []string{
		"a/events?limit=0", "a/events?limit=ten", "a/events?wait=30", "a/events?wait=-1s", "a/events?cursor=x",
		"a/events?from=latest&from=earliest", "a/events?from=%zz", "A/events", "..%2Fx/events",
		"a/partitions/-1/events", "a/partitions/0/events?offset=-1", "a/partitions/0/events?epoch=x", "a/partitions/0/position?at=soon",
	} {
		f.call("GET /v1/topics/"+path, "").fails(http.StatusBadRequest, "invalid")
	}
	for _, path := range []string{"events", "events?offset=0", "position"} {
		f.call("GET /v1/topics/a/partitions/4/"+path, "").fails(http.StatusNotFound, "unknown_partition")
	}
	f.call("GET /v1/topics/a/partitions/0/events?offset=2", "").fails(http.StatusConflict, "stale_position")
}

func TestRecreatedTopicIsStale(t *testing.T) {
	f := start(t)
	f.fill("a", logstore.Zstd, 1, 2)
	cursor := f.call("GET /v1/topics/a/events?limit=2", "").header.Get(wire.HeaderCursor)
	epoch := f.call("GET /v1/topics/a/partitions/0/events?limit=2", "").header.Get(wire.HeaderNextEpoch)
	f.call("DELETE /v1/topics/a", "").is(http.StatusNoContent)
	f.call("POST /v1/topics", `{"name":"a","partitions":1}`).is(http.StatusCreated)
	f.send("a", 100, 110)
	f.call("GET /v1/topics/a/partitions/0/events?offset=2&epoch="+epoch, "").fails(http.StatusConflict, "stale_position")
	f.call("GET /v1/topics/a/stream?from="+cursor, "").fails(http.StatusConflict, "stale_position")
	stale := f.call("GET /v1/topics/a/events?from="+cursor, "").fails(http.StatusConflict, "stale_position")
	wantIDs(t, f.call("GET /v1/topics/a/events?from="+stale.Cursor, "").events(), 100, 110)
}

func TestExpiredOffsetsAreGoneWithTheEarliest(t *testing.T) {
	f := start(t)
	f.call("POST /v1/topics", `{"name":"a","partitions":1,"segment_bytes":1}`).is(http.StatusCreated)
	cursor := f.call("GET /v1/topics/a/events", "").header.Get(wire.HeaderCursor)
	f.call("POST /v1/groups/g/poll", "").is(http.StatusNoContent)
	f.send("a", 0, 10)
	check(t, f.log.Checkpoint(t.Context()))
	f.send("a", 10, 20)
	f.call("PATCH /v1/topics/a", `{"retention_bytes":1}`).is(http.StatusOK)
	harness.Eventually(t, "retention has run", func() bool {
		check(t, f.log.Checkpoint(t.Context()))
		return decode[wire.Topic](f.call("GET /v1/topics/a", "")).Partitions[0].Start > 0
	})
	f.call("PATCH /v1/topics/a", `{"retention_bytes":"forever"}`).is(http.StatusOK)
	f.send("a", 20, 21)
	earliest := decode[wire.Topic](f.call("GET /v1/topics/a", "")).Partitions[0].Start
	var gone *wire.Gap
	for _, route := range []string{"GET /v1/topics/a/partitions/0/events?offset=0", "POST /v1/groups/g/poll", "GET /v1/topics/a/events?from=" + cursor} {
		if gone = f.call(route, "").fails(http.StatusGone, "offset_expired"); *gone.Earliest != earliest || gone.NextOffset != earliest {
			t.Errorf("%s: %+v, want the earliest %d", route, gone, earliest)
		}
	}
	wantIDs(t, f.call("GET /v1/topics/a/events?from="+gone.Cursor, "").events(), int(earliest), 21)
}

func TestDamageIsNamedAndCanBePassed(t *testing.T) {
	dir := t.TempDir()
	log, err := disk.Open(dir, disk.Options{JournalBytes: 8 << 20})
	check(t, err)
	t.Cleanup(func() { log.Close() })
	f := startOn(t, log)
	total := f.fill("a", logstore.Zstd, 1, 100)
	segments, _ := filepath.Glob(filepath.Join(dir, "topics/a/0/*.ndjson.zst"))
	file, err := os.OpenFile(segments[0], os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	_, err = file.WriteAt([]byte("damage"), size/2)
	check(t, err)

	for _, accept := range []string{"Accept: */*", "Accept-Encoding: zstd", "Accept: " + wire.TypeFrames} {
		before := f.call("GET /v1/topics/a/events", "", accept).is(http.StatusOK)
		wantIDs(t, parse(t, before.lines()), 0, 100)
		var gone *wire.Gap
		for _, path := range []string{"partitions/0/events?offset=100", "events?from=" + before.header.Get(wire.HeaderCursor)} {
			if gone = f.call("GET /v1/topics/a/"+path, "", accept).fails(http.StatusGone, "offsets_damaged"); gone.Offset != 100 || gone.NextOffset != 200 {
				t.Errorf("%s: %+v", path, gone)
			}
		}
		wantIDs(t, f.call("GET /v1/topics/a/events?from="+gone.Cursor, "").events(), 200, total)
	}
}
