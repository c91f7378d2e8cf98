//go:build integration

package fleet

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestIntegrationMovingUp(t *testing.T) {
	flags, lake := withExport(t)
	f := newFleet(t, flags...)
	s := harness.Start(t, flags...)
	footfall := func(command string, code int, flags ...string) string {
		t.Helper()
		result := harness.Run(t, harness.Command(t, slices.Concat(
			[]string{command, "--data", s.Dir, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}, flags)...))
		if result.Code != code {
			t.Fatalf("%s exited with %d:\n%s", command, result.Code, result.Stderr)
		}
		return result.Stderr
	}

	// Readers have had the first events, and not the second.
	first, read := pageviews("first", 200)
	s.Send(first)
	seen(t, s, "before")
	token := newToken(t, s, `{"name":"bi","scopes":["read"]}`)
	cursor := s.Must(get, "/v1/topics/pageview/events", "").Header.Get("Footfall-Cursor")
	read = append(read, "before")
	eachOnce(t, "the group", drain(t, "bi", len(read), s), read)
	awaitLake(t, lake, read)
	second, unread := pageviews("second", 3000)
	s.Send(second)
	contains(t, footfall("migrate", 1, f.flags...), "stop the server")
	s.Kill()
	contains(t, footfall("serve", 1, f.flags...), "footfall migrate")

	interrupted := harness.Command(t, append([]string{"migrate", "--data", s.Dir}, f.flags...)...)
	if err := interrupted.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the move has begun", func() bool { return strings.Contains(f.kcat("-L"), f.prefix+"pageview") })
	_ = interrupted.Process.Kill()
	t.Log("the first attempt:", interrupted.Wait())
	footfall("migrate", 0, f.flags...)
	footfall("migrate", 0, f.flags...)
	contains(t, footfall("serve", 1), "give --kafka")
	contains(t, footfall("serve", 1, append(f.flags, "--kafka-prefix", "other-"+f.prefix)...), "another Kafka cluster or prefix")

	other := f.gateway()
	s.Restart(f.flags...)
	third, later := pageviews("third", 100)
	contains(t, store(t, other, first), `"duplicates":200`)
	store(t, other, third)
	unread = append(unread, later...)
	page := call(t, other, token, get, "/v1/topics/pageview/events?limit=10000&from="+url.QueryEscape(cursor), "", http.StatusOK)
	got := field(t, "id", page.Body)
	for len(got) < len(unread) {
		page = call(t, s, token, get, "/v1/topics/pageview/events?limit=10000&from="+url.QueryEscape(page.Header.Get("Footfall-Cursor")), "", http.StatusOK)
		got = append(got, field(t, "id", page.Body)...)
	}
	eachOnce(t, "the cursor", got, unread)

	seen(t, other, "after")
	oneVisitor(t, s)
	unread = append(unread, "after")
	eachOnce(t, "the group", drain(t, "bi", len(unread), other, s), unread)
	awaitLake(t, lake, append(read, unread...))
}
