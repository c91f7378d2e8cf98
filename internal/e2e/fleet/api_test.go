//go:build integration

package fleet

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

const get, post = http.MethodGet, http.MethodPost

func TestIntegrationEveryGatewayAnswersAlike(t *testing.T) {
	flags, _ := withExport(t)
	f := newFleet(t, flags...)
	leader, follower := leaderFirst(t, f.gateway(), f.gateway())
	body, ids := pageviews("a", 50)
	store(t, leader, body)

	// A retry is a duplicate, and a poll is acked on the other gateway.
	eachOnce(t, "a read", field(t, "id", follower.Must(get, "/v1/topics/pageview/events", "").Body), ids)
	contains(t, string(follower.Must(post, "/v1/events", body).Body), `"duplicates":50`)
	eachOnce(t, "the group", drain(t, "bi", len(ids), follower, leader), ids)

	// Each takes the other's admin token, and a token's limits hold through the leader.
	call(t, leader, follower.Token, get, "/v1/topics", "", http.StatusOK)
	orders := newToken(t, leader, `{"name":"orders","scopes":["read"],"topics":["order"]}`)
	call(t, follower, orders, post, "/v1/groups/o/poll?topics=pageview", "", http.StatusForbidden)
	call(t, follower, orders, http.MethodDelete, "/v1/groups/bi", "", http.StatusForbidden)
	call(t, follower, orders, post, "/v1/groups/o/poll", "", http.StatusNoContent)
	call(t, follower, "", get, "/v1/groups", "", http.StatusUnauthorized)
	call(t, follower, follower.Token, post, "/v1/tokens", `{"name":"orders","scopes":["read"]}`, http.StatusConflict)
	waiting := make(chan harness.Reply)
	go func() {
		reply, _ := harness.Request(post, follower.AdminURL+"/v1/groups/o/poll?wait=60s", orders, "")
		waiting <- reply
	}()
	harness.Eventually(t, "the poll waits", func() bool { return metric(leader, "footfall_http_waiting_readers") == 1 })
	follower.Must(http.MethodDelete, "/v1/tokens/orders", "")
	call(t, leader, orders, get, "/v1/topics", "", http.StatusUnauthorized)
	if reply := <-waiting; reply.Status != http.StatusUnauthorized {
		t.Fatalf("the revoked token's poll: %d %s", reply.Status, reply.Body)
	}

	// One browser is one visitor.
	for _, s := range []*harness.Server{leader, follower} {
		seen(t, s, s.PublicURL)
	}
	oneVisitor(t, leader)
	for _, s := range []*harness.Server{leader, follower} {
		contains(t, string(s.Must(get, "/v1/exports", "").Body), `"name":"lake"`)
		contains(t, string(s.Must(get, "/metrics", "").Body), `footfall_group_lag_events{group="bi",topic="seen"} 2`, `footfall_export_errors_total{sink="lake"} 0`)
		harness.Eventually(t, "the figures count every gateway's events", func() bool {
			return strings.Contains(string(s.Must(get, "/v1/stats", "").Body), `"events":52`)
		})
	}

	// Kafka's own tools read the events and show the lag.
	eachOnce(t, "kcat", field(t, "id", []byte(f.kcat("-C", "-e", "-t", f.prefix+"pageview"))), ids)
	contains(t, f.kcat("-C", "-e", "-t", f.prefix+"pageview", "-f", "%k\n"), "v6\n")
	console := output(t, f.Command(t.Context(), "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", f.Addrs()[0],
		"--topic", f.prefix+"pageview", "--from-beginning", "--max-messages", "50", "--timeout-ms", "60000"))
	events := slices.DeleteFunc(slices.Collect(strings.Lines(console)), func(line string) bool { return !json.Valid([]byte(line)) })
	eachOnce(t, "the console consumer", field(t, "id", []byte(strings.Join(events, ""))), ids)
	harness.Eventually(t, "Kafka shows the group's lag", func() bool {
		lag := map[string]string{}
		for line := range strings.Lines(output(t, f.Command(t.Context(), "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
			"--bootstrap-server", f.Addrs()[0], "--describe", "--group", f.prefix+"bi"))) {
			if columns := strings.Fields(line); len(columns) > 5 && columns[5] != "0" {
				lag[columns[1]] += columns[5]
			}
		}
		return lag[f.prefix+"pageview"] == "" && slices.Contains([]string{"2", "11"}, lag[f.prefix+"seen"])
	})

	// A lease outlives its leader.
	receipt := follower.Must(post, "/v1/groups/bi/poll", "").Header.Get("Footfall-Receipt")
	if code := leader.Stop(); code != 0 {
		t.Fatalf("the leader exited with %d", code)
	}
	call(t, follower, follower.Token, post, "/v1/groups/bi/ack?receipt="+receipt, "", http.StatusNoContent)
}

func TestIntegrationWrongSettingsOfAFleetAreNamed(t *testing.T) {
	f := newFleet(t, "--analytics=false")
	a := harness.Start(t, append(f.flags, "--admin-token", "one")...)
	b := harness.Start(t, append(f.flags, "--admin-token", "another")...)
	a.Token, b.Token = "one", "another"
	leader, follower := leaderFirst(t, a, b)
	refused := func(s *harness.Server, cause string) {
		t.Helper()
		harness.Eventually(t, "a refusal names "+cause, func() bool {
			reply, _ := s.Do(get, "/v1/groups", "")
			return reply.Status == http.StatusServiceUnavailable && strings.Contains(string(reply.Body), cause)
		})
	}
	refused(follower, "the same --admin-token")

	// The new leader advertises a third gateway, as it would a load balancer.
	leader.Stop()
	follower.Stop()
	third, fourth := f.gateway(), f.gateway()
	third.Stop()
	fourth.Stop()
	leader.Restart(append(f.flags, "--advertise", third.AdminURL, "--admin-token", leader.Token)...)
	leaderFirst(t, leader, leader)
	fourth.Restart()
	refused(fourth, "does not answer")
	third.Restart()
	refused(fourth, "a load balancer")
	refused(third, "a load balancer")
}
