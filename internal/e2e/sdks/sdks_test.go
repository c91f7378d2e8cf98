//go:build integration

package sdks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

const (
	agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	// These are only ever looked up: the caller's is in GB, and the one that the
	// server SDKs give for their visitor is in the US.
	callerAddress, visitorAddress = "81.2.69.142", "8.8.8.8"
	publicKey                     = "shop-key"
)

// fields are wanted values by their path in a stored event. "*" is any, and "" none.
type fields = map[string]string

func with[M ~map[string]V, V any](base, more M) M {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

type sdk struct {
	command    string
	token      bool              // its key is a write token
	noRetries  bool              // it never learns how a request ended
	noOverload bool              // it would lose an event to a lone 503
	topics     map[string]fields // one event in each
	common     fields
}

func cases() []sdk {
	pageview := fields{
		"type": "pageview", "host": "shop.localhost", "path": "/shoes", "title": "Shoes", "referrer_host": "www.google.com",
		"source": "google", "campaign": "spring", "channel": "organic_search", "visitor_id": "*",
	}
	rudderWeb := map[string]fields{
		"pageview":        pageview,
		"identify":        {"props.plan": "pro", "visitor_id": "v1"},
		"order_completed": {"type": "Order Completed", "props.total": "19.9", "path": "/shoes", "props.context.library.name": "*"},
		"group":           {"props.group_id": "g1", "props.seats": "3"},
		"alias":           {"props.previous_id": "old"},
	}
	segment := with(rudderWeb, map[string]fields{"screen": {"props.name": "Cart", "props.items": "2"}})
	snowplowWeb := map[string]fields{
		"pageview":        pageview,
		"engagement":      {"engaged_ms": "10000", "path": "/shoes"},
		"play":            {"type": "Play", "props.category": "video", "props.value": "1.5"},
		"order_completed": {"props.total": "19.9", "props.contexts.0.data.plan": "prö", "props.tracker.tna": "sp"},
	}
	snowplow := with(snowplowWeb, map[string]fields{
		"screen_view":      {"props.name": "Cart"},
		"transaction":      {"props.order_id": "o1", "props.total": "19.9"},
		"transaction_item": {"props.order_id": "o1", "props.name": "Shoe", "props.quantity": "1"},
	})
	browser := fields{
		"id": "*", "site": publicKey, "user_id": "u1", "country": "GB", "language": "de-DE",
		"browser": "Chrome", "os": "Linux", "device": "desktop", "user_agent": agent, "client_time": "",
	}
	withSession := with(browser, fields{"screen": "1280x720", "session_id": "*"})
	withPageview := with(withSession, fields{"pageview_id": "*"})
	public := with(browser, fields{"screen": "1280x720", "country": ""})
	trusted := with(public, fields{"country": "US", "site": "?"})
	return []sdk{
		{command: "node browser.mjs segment", topics: segment, common: browser},
		{command: "node browser.mjs segment batching", topics: segment, common: browser},
		{command: "node browser.mjs segment-snippet", topics: segment, common: browser},
		{command: "node browser.mjs rudderstack", topics: rudderWeb, common: withSession},
		{command: "node browser.mjs rudderstack beacon", topics: rudderWeb, common: withSession, noRetries: true, noOverload: true},
		{command: "node browser.mjs snowplow", topics: snowplowWeb, common: withPageview},
		{command: "node browser.mjs snowplow get", topics: snowplowWeb, common: withPageview},
		{
			command: "node browser.mjs snowplow anonymous", common: with(withPageview, fields{"country": "", "user_id": ""}),
			topics: with(snowplowWeb, map[string]fields{"pageview": with(pageview, fields{"visitor_id": ""})}),
		},
		{command: "node node.mjs segment", topics: segment, common: trusted, token: true},
		{command: "node node.mjs rudderstack", topics: segment, common: trusted, token: true},
		{command: "node node.mjs rudderstack", topics: segment, common: public},
		{command: "node node.mjs snowplow", topics: snowplow, common: trusted, token: true},
		{command: "python3 server.py segment gzip", topics: segment, common: trusted, token: true},
		{command: "python3 server.py segment", topics: segment, common: public},
		{command: "python3 server.py snowplow post", topics: snowplow, common: trusted, token: true},
		// By GET this SDK retries only if the last event of a flush failed.
		{command: "python3 server.py snowplow get", topics: snowplow, common: public, noOverload: true},
	}
}

// TestIntegrationSDKs has each SDK make every kind of call, across a crash of the server.
func TestIntegrationSDKs(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: `make tools` installs it", err)
	}
	if _, err := os.Stat("testdata/node_modules/.package-lock.json"); err != nil {
		npm := exec.CommandContext(t.Context(), "npm", "ci", "--ignore-scripts")
		npm.Dir = "testdata"
		if out, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("npm ci: %v\n%s", err, out)
		}
	}
	for _, c := range cases() {
		t.Run(fmt.Sprintf("%s token=%t", c.command, c.token), func(t *testing.T) {
			t.Parallel()
			s, key := harness.Start(t, "--session-timeout", "1s"), publicKey
			if c.token {
				var made struct{ Token string }
				if err := json.Unmarshal(s.Must(http.MethodPost, "/v1/tokens", `{"name":"sdk","scopes":["write"]}`).Body, &made); err != nil || made.Token == "" {
					t.Fatal("no token: ", err)
				}
				key = made.Token
			}
			c.run(t, s, "KEY="+key, "CHROMIUM="+chromium)
			c.checkEvents(t, s)
		})
	}
}

var duplicates = regexp.MustCompile(`footfall_events_total\{outcome="duplicate"\} [1-9]`)

// run waits until every topic has an event, and the one whose reply was lost has
// come again. The SDK stays until its visit has closed, so that late calls are seen.
func (c sdk) run(t *testing.T, s *harness.Server, env ...string) {
	g := newGate(t, s.PublicURL, !c.noOverload)
	args := strings.Fields(c.command)
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = "testdata", slices.Concat(os.Environ(), env, []string{"COLLECTOR=" + g.URL, "AGENT=" + agent, "no_proxy=*"})
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(exited)
	}()
	defer func() {
		stdin.Close()
		if <-exited; err != nil {
			t.Fatalf("%s: %v", c.command, err)
		}
	}()
	restarted := false
	harness.Eventually(t, "every call has arrived", func() bool {
		select {
		case <-exited:
			t.Fatal("the SDK's process ended early")
		case <-g.crash:
			s.Restart()
			close(g.restarted)
			restarted = true
		default:
		}
		return t.Failed() || restarted && len(s.Topics()) >= len(c.topics) && len(s.ReadAll()) >= len(c.topics) &&
			(c.noRetries || duplicates.Match(s.Must(http.MethodGet, "/metrics", "").Body))
	})
	if !t.Failed() {
		c.checkVisits(t, s)
	}
}

func (c sdk) checkEvents(t *testing.T, s *harness.Server) {
	for topic, wanted := range c.topics {
		events := s.ReadAll(topic)
		if len(events) != 1 {
			t.Fatalf("%s has %d events: %v", topic, len(events), events)
		}
		for path, want := range with(c.common, wanted) {
			got := lookUp(events[0], path)
			if want == "?" && events[0]["host"] != nil { // A token names no site.
				want = "shop.localhost"
			} else if want == "?" {
				want = ""
			}
			if got != want && (want != "*" || got == "") {
				t.Errorf("%s: %s is %q, want %q", topic, path, got, want)
			}
		}
	}
	for line := range s.Lines() {
		t.Logf("%s", line)
		for _, secret := range []string{"ffk", callerAddress, visitorAddress} {
			if strings.Contains(string(line), secret) {
				t.Errorf("%s is stored", secret)
			}
		}
	}
	for line := range s.Lines("_rejected") {
		t.Errorf("rejected: %s", line)
	}
}

func (c sdk) checkVisits(t *testing.T, s *harness.Server) {
	sum := func(name string) (total int) {
		for _, visit := range s.ReadAll("_sessions") {
			n, _ := strconv.Atoi(lookUp(visit, name))
			total += n
		}
		return total
	}
	harness.Eventually(t, "every event is in a visit", func() bool { return sum("events") >= len(c.topics) })
	engaged, _ := strconv.Atoi(c.topics["engagement"]["engaged_ms"])
	if got, want := fmt.Sprint(sum("events"), sum("pageviews"), sum("engaged_ms")), fmt.Sprint(len(c.topics), 1, engaged); got != want {
		t.Errorf("events, page views and engaged time of the visits: %s, want %s", got, want)
	}
	if !slices.ContainsFunc(s.ReadAll("_sessions"), func(visit map[string]any) bool { return visit["campaign"] == "spring" }) {
		t.Error("no visit has the campaign")
	}
}

func lookUp(value any, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok && name == "0" && len(list) > 0 {
			value = list[0]
			continue
		}
		object, _ := value.(map[string]any)
		if value = object[name]; value == nil {
			return ""
		}
	}
	return fmt.Sprint(value)
}
