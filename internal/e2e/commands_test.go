package e2e

import (
	"bufio"
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

// fails requires exit code 1 and returns all output.
func fails(t *testing.T, s *harness.Server, args ...string) string {
	t.Helper()
	result := harness.Run(t, s.Command(args...))
	if result.Code != 1 {
		t.Errorf("footfall %s exited with %d", strings.Join(args, " "), result.Code)
	}
	return result.Stdout + result.Stderr
}

func TestSendNamesRejectsAndARerunDoublesNothing(t *testing.T) {
	s := harness.Start(t)
	const old = `{"type":"a","time":"2020-01-01T00:00:00Z","sent_at":"2020-01-01T00:00:05Z"}` + "\n"
	file := write(t, filepath.Join(t.TempDir(), "old.ndjson"), old+"{\"type\":\n\n{\"url\":\"/\"}\n"+old+`{"type":"a","id":"x"}`)
	contains(t, fails(t, s, "send", file), "3 accepted, 0 duplicates, 2 rejected", file+":2: ", file+":4: ")

	s.Restart()
	mended := s.Command("send")
	mended.Stdin = strings.NewReader(old + `{"type":"a","url":"/"}` + "\n" + old + `{"type":"a","id":"x"}`)
	contains(t, harness.Run(t, mended).Stdout, "1 accepted, 3 duplicates, 0 rejected")
	if all := s.Run("tail", "a", "--no-follow"); strings.Count(all, "\n") != 4 || strings.Count(all, `"time":"2020-01-01T00:00:00.000Z"`) != 2 {
		t.Errorf("stored:\n%s", all)
	}
	contains(t, fails(t, s, "send", file, "missing.ndjson"), "missing.ndjson")
	contains(t, fails(t, s, "send", file, "--token", "wrong"), "token")
}

func TestSendRetriesWhenRepliesAreLost(t *testing.T) {
	s := harness.Start(t)
	var requests atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.AdminURL)))
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := requests.Add(1); n == 2 || n == 4 {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer flaky.Close()
	events, sent := traffic.New(traffic.Options{Seed: 1}).Lines(5000), ledger{}
	sent.add(t, bytes.Lines(events))
	s.Run("send", "--server", flaky.URL, write(t, filepath.Join(t.TempDir(), "events"), string(events)))
	sent.check(t, s.Lines())
}

func TestTailPrintsEventsAsTheyCome(t *testing.T) {
	s := harness.Start(t)
	s.Send(`{"type":"a","id":"before"}`)
	tail := s.Command("tail", "a", "-n", "1")
	lines := bufio.NewScanner(must(tail.StdoutPipe()))
	if err := tail.Start(); err != nil {
		t.Fatal(err)
	}
	var printed atomic.Pointer[string]
	go func() {
		lines.Scan()
		printed.Store(new(lines.Text()))
	}()
	harness.Eventually(t, "tail prints", func() bool {
		s.Send(`{"type":"a","title":"after"}`)
		return printed.Load() != nil
	})
	contains(t, *printed.Load(), "after")
	if err := tail.Wait(); err != nil {
		t.Error(err)
	}
	contains(t, s.Run("tail", "--no-follow"), "before")
	contains(t, fails(t, s, "tail", "b", "--no-follow"), "no such topic")
}

func TestAFoundTokenGoesOnlyToItsOwnServer(t *testing.T) {
	s := harness.Start(t)
	beside := func(args ...string) harness.Result {
		cmd := harness.Command(t, args...)
		cmd.Dir = filepath.Dir(s.Dir)
		return harness.Run(t, cmd)
	}
	contains(t, beside("topics").Stdout, "TOPIC")
	contains(t, beside("topics", "--server", strings.Replace(s.AdminURL, "127.0.0.1", "localhost", 1)).Stdout, "TOPIC")

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was called") }))
	defer other.Close()
	contains(t, beside("topics", "--server", other.URL).Stderr, "--token")
	s.Kill()
	contains(t, beside("topics").Stderr, "no server is running")
}

func TestManagingTopicsGroupsAndTokens(t *testing.T) {
	s := harness.Start(t)
	words := func(args ...string) string { return strings.Join(strings.Fields(s.Run(args...)), " ") }
	s.Run("topics", "create", "orders", "--partitions", "1", "--retention", "90d")
	contains(t, words("topics", "configure", "orders", "--compression", "LZ4"), "Compression lz4", "Retention 90d")
	s.Send(`{"type":"orders"}`, `{"type":"orders"}`, `{"type":"orders"}`)
	contains(t, words("topics"), "orders 1 3 ")
	contains(t, words("topics", "--json"), `"name": "orders"`)

	s.Must(http.MethodPost, "/v1/groups/bi/poll?topics=orders&worker=w1", "")
	contains(t, words("groups"), "bi 3 ")
	contains(t, words("groups", "describe", "bi"), "w1")
	contains(t, words("groups", "seek", "bi", "--to", "latest"), "orders 0 3 3 0 ")
	contains(t, words("groups", "seek", "bi", "--topic", "orders", "--partition", "0", "--offset", "1"), "orders 0 1 3 2 ")
	s.Run("groups", "delete", "bi")
	contains(t, fails(t, s, "groups", "describe", "bi"), "bi")

	token := words("tokens", "create", "loader", "--scope", "read", "--topics", "orders")
	contains(t, words("tokens"), "loader read orders")
	contains(t, s.Run("tail", "orders", "--no-follow", "--token", token), `"offset":2`)
	fails(t, s, "topics", "delete", "orders", "--yes", "--token", token)
	s.Run("tokens", "revoke", "loader")
	fails(t, s, "topics", "--token", token)

	contains(t, fails(t, s, "topics", "delete", "orders"), "--yes")
	s.Run("topics", "delete", "orders", "--yes")
	contains(t, fails(t, s, "topics", "describe", "orders"), "no such topic")
}

func TestVerifyNamesDamageAndRepairMendsIt(t *testing.T) {
	s := harness.Start(t, "--partitions", "1")
	s.Send(string(traffic.New(traffic.Options{Seed: 1}).Lines(500)))
	s.Stop()
	s.Run("verify", "--data", s.Dir)
	segment := must(filepath.Glob(filepath.Join(s.Dir, "topics/pageview/0/*.zst")))[0]
	data := must(os.ReadFile(segment))
	data[len(data)/2] ^= 1
	write(t, segment, string(data))
	contains(t, fails(t, s, "verify", "--data", s.Dir), filepath.Base(segment), "footfall repair")
	s.Run("repair", "--data", s.Dir)
	s.Run("verify", "--data", s.Dir)
	fails(t, s, "verify", "--data", filepath.Join(s.Dir, "mistyped"))
}
