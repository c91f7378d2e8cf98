//go:build integration

package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"footfall/internal/kafkatest"
	"footfall/logstore"
	"footfall/logstore/logtest"
)

func TestIntegrationRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	nobody, err := kafkatest.FreeAddrs(t.Context(), 1)
	logtest.Must(t, err)
	for words, change := range map[string]func(Options) Options{
		"at " + nobody[0] + " is unreachable": func(o Options) Options { o.Brokers = nobody; return o },
		"lower --replicas and --min-insync":   func(o Options) Options { o.Replicas = 4; return o },
		`refused the PLAIN login of "shop"`:   func(o Options) Options { return withLogin(o, "PLAIN", "shop", "wrong") },
		"refused the SCRAM-SHA-512 login":     func(o Options) Options { return withLogin(o, "SCRAM-SHA-512", "nobody", "wrong") },
		`"guest" lacks the right`:             func(o Options) Options { return withLogin(o, "PLAIN", "guest", "secret") },
		"is not trusted": func(o Options) Options {
			o = withLogin(o, "PLAIN", "shop", "secret")
			o.TLS = &tls.Config{}
			return o
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			err := tryOpen(t, change(newFleet(t)))
			if wantError(t, err, words); Refused(err) == (strings.Contains(words, "unreachable") || strings.Contains(words, "trusted")) {
				t.Fatalf("Refused is %v for %v", Refused(err), err)
			}
		})
	}
}

func TestIntegrationLoginsWithTheDocumentedRights(t *testing.T) {
	t.Parallel()
	opts := newFleet(t)
	c, err := newCluster(opts)
	logtest.Must(t, err)
	defer c.client.Close()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		users, err := c.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "shop", Mechanism: mechanism, Iterations: 4096, Password: "secret"}})
		logtest.Must(t, errors.Join(err, users.Error()))
	}
	addRule := func(rule *kadm.ACLBuilder) {
		_, err := c.admin.CreateACLs(t.Context(), rule.ResourcePatternType(kadm.ACLPatternPrefixed))
		logtest.Must(t, err)
	}
	addRule(kadm.NewACLs().Allow("User:shop").Topics(opts.Prefix).Operations(kadm.OpRead, kadm.OpWrite, kadm.OpCreate, kadm.OpDelete, kadm.OpAlter, kadm.OpAlterConfigs))
	addRule(kadm.NewACLs().Allow("User:shop").Groups(opts.Prefix).Operations(kadm.OpRead, kadm.OpDelete))
	logtest.Eventually(t, "the rights are in force", func() bool { return tryOpen(t, withLogin(opts, "SCRAM-SHA-512", "shop", "secret")) == nil })

	var l *Log
	for _, mechanism := range []string{"PLAIN", "scram-sha-256", "SCRAM-SHA-512"} {
		l = join(t, withLogin(opts, mechanism, "shop", "secret"))
		create(t, l, "a", 1)
		appendIDs(t, l, mechanism)
		want(t, readIDs(t, l, logstore.Span{Topic: "a"}), mechanism)
		logtest.Must(t, l.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 2}))
		logtest.Must(t, l.CommitGroup(t.Context(), "bi", map[string][]logstore.Position{"a": {{Offset: 1}}}))
		logtest.Must(t, l.DeleteGroup(t.Context(), "bi"))
		logtest.Must(t, l.DeleteTopic(t.Context(), "a"))
	}

	create(t, l, "a", 1)
	addRule(kadm.NewACLs().Deny("User:shop").Topics(opts.Prefix + "a").Operations(kadm.OpWrite))
	logtest.Eventually(t, "the gateway is not ready", func() bool { return l.Ready(t.Context()) != nil })
	wantError(t, l.Ready(t.Context()), opts.Prefix+"a", "lacks the right", "WRITE")
	logtest.Eventually(t, "appends are refused", func() bool {
		err = l.Append(t.Context(), []logstore.Record{{Topic: "a", Value: []byte(`{"a":1}`), ReceivedMs: 1}})
		return err != nil
	})
	wantError(t, err, opts.Prefix+"a", "lacks the right")
}

// One fleet can spare a broker, and the other insists on all three.
func TestIntegrationFrozenBroker(t *testing.T) {
	usual, strict := newFleet(t), newFleet(t)
	strict.MinInSync = 3
	spare, insist := join(t, usual), join(t, strict)
	create(t, spare, "a", 3)
	create(t, insist, "a", 1)
	appendIDs(t, insist, "before")
	sent := map[string]bool{}
	send := func(round string) bool {
		var records []logstore.Record
		for i := range 30 {
			id := fmt.Sprint(round, i)
			records, sent[id] = append(records, logtest.Record("a", id, id)), true
		}
		return spare.Append(t.Context(), records) == nil
	}
	logtest.Eventually(t, "the first events are stored", func() bool { return send("before") })

	meta, err := spare.cluster.describe(t.Context(), 0, spare.state.address.topic)
	logtest.Must(t, err)
	broker := shared.cluster.Brokers[meta.Topics[0].Partitions[0].Leader] // it also leads a partition of events
	logtest.Must(t, broker.Freeze())
	defer func() { logtest.Must(t, broker.Thaw()) }()
	frozen := time.Now()
	if err := insist.Append(t.Context(), logtest.Records("a", "", "during", 1)); !errors.Is(err, logstore.ErrUnavailable) {
		t.Fatalf("without a quorum: %v", err)
	}
	t.Logf("refused after %v", time.Since(frozen))
	logtest.Eventually(t, "Kafka has replaced the broker", func() bool {
		return send("during") && spare.Put(t.Context(), map[string][]byte{"key": {}}) == nil && spare.Ready(t.Context()) == nil
	})
	t.Logf("the other fleet goes on after %v", time.Since(frozen))
	logtest.Eventually(t, "readiness names the cause", func() bool { return strings.Contains(fmt.Sprint(insist.Ready(t.Context())), "--min-insync") })
	if err := insist.Put(t.Context(), map[string][]byte{"key": []byte("refused")}); !errors.Is(err, logstore.ErrUnavailable) {
		t.Fatalf("a Put without a quorum: %v", err)
	}
	wantError(t, insist.CreateTopics(t.Context(), logstore.TopicConfig{}, "b"), "write to "+insist.state.address.topic)
	if topics, _ := insist.cluster.admin.ListTopics(t.Context(), strict.Prefix+"b"); topics.Has(strict.Prefix + "b") {
		t.Fatal("a creation without a quorum went on to the controller")
	}

	logtest.Must(t, broker.Thaw())
	logtest.Eventually(t, "the broker is back in sync", func() bool {
		return insist.Ready(t.Context()) == nil && insist.Append(t.Context(), logtest.Records("a", "", "during", 1)) == nil
	})
	logtest.Must(t, insist.Put(t.Context(), map[string][]byte{"key": []byte("later")}))
	want(t, []string{value(t, insist, "key")}, "later")
	want(t, readIDs(t, insist, logstore.Span{Topic: "a", Until: 100}), "before", "during0")
	for p := range 3 {
		for _, id := range readIDs(t, spare, logstore.Span{Topic: "a", Partition: p, Until: 1000}) {
			if !sent[id] {
				t.Fatalf("%s came twice", id)
			}
			delete(sent, id)
		}
	}
	if len(sent) > 0 {
		t.Fatalf("lost: %v", sent)
	}
}
