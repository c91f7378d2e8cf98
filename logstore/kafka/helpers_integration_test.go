//go:build integration

package kafka

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/internal/kafkatest"
	"footfall/logstore"
	"footfall/logstore/logtest"
)

// shared is the one cluster of all tests, each of which has a prefix of its own.
// Tests that harm a broker are not parallel, and mend it.
var shared struct {
	once    sync.Once
	dir     string
	roots   *x509.CertPool
	cluster *kafkatest.Cluster
	err     error
}

func TestMain(m *testing.M) {
	// The tests mostly wait for Kafka, so more of them fit than there are cores.
	_ = flag.Set("test.parallel", "4")
	m.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	_ = os.RemoveAll(shared.dir)
}

func startCluster() (err error) {
	if shared.dir, err = os.MkdirTemp("", "kafka"); err != nil {
		return err
	}
	// The standard library's test certificate is good for 127.0.0.1.
	server := httptest.NewTLSServer(nil)
	server.Close()
	shared.roots = x509.NewCertPool()
	shared.roots.AddCert(server.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	keystore := filepath.Join(shared.dir, "broker.pem")
	if err = errors.Join(err, os.WriteFile(keystore, slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), 0o600)); err != nil {
		return err
	}
	const login, scram = "listener.name.sasl_ssl.", "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	shared.cluster, err = kafkatest.Start(context.Background(), shared.dir, kafkatest.Options{
		Brokers: 3, Listeners: []string{"SASL_SSL"}, Settings: map[string]string{
			"log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0", "log.cleaner.backoff.ms": "200",
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
			"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore,
			login + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			login + "plain.sasl.jaas.config":         `org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="secret" user_guest="secret";`,
			login + "scram-sha-256.sasl.jaas.config": scram, login + "scram-sha-512.sasl.jaas.config": scram,
		}})
	return err
}

// newFleet returns the options of a log that does not exist yet.
func newFleet(t testing.TB) Options {
	t.Helper()
	opts := Options{Prefix: rand.Text()[:8] + ".", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	shared.once.Do(func() { shared.err = startCluster() })
	logtest.Must(t, shared.err)
	opts.Brokers = shared.cluster.Addrs()
	return opts
}

func withLogin(opts Options, mechanism, user, password string) Options {
	opts.Brokers, opts.TLS = []string{shared.cluster.Brokers[0].Listeners["SASL_SSL"]}, &tls.Config{RootCAs: shared.roots}
	opts.SASL, opts.User, opts.Password = mechanism, user, password
	return opts
}

// join opens a gateway, a new one unless the options have a folder.
func join(t testing.TB, opts Options) *Log {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	l, err := Open(t.Context(), opts)
	logtest.Must(t, err)
	t.Cleanup(func() { logtest.Must(t, l.Close()) })
	return l
}

func tryOpen(t testing.TB, opts Options) error {
	opts.Dir = t.TempDir()
	l, err := Open(t.Context(), opts)
	if err != nil {
		return err
	}
	return l.Close()
}

func create(t testing.TB, l logstore.Log, name string, partitions int) {
	t.Helper()
	logtest.Must(t, l.CreateTopics(t.Context(), logstore.TopicConfig{Partitions: partitions}, name))
}

// appendIDs appends events to topic a, and returns those that were duplicates.
func appendIDs(t testing.TB, l logstore.Log, ids ...string) (duplicates []string) {
	t.Helper()
	var records []logstore.Record
	for _, id := range ids {
		records = append(records, logtest.Record("a", id, id))
	}
	logtest.Must(t, l.Append(t.Context(), records))
	for i, r := range records {
		if r.Duplicate {
			duplicates = append(duplicates, ids[i])
		}
	}
	return duplicates
}

// appendBlind stores events as a gateway would that had judged nothing past seen.
func appendBlind(t testing.TB, l *Log, seen int64, ids ...string) {
	t.Helper()
	topic := l.catalog.Load().topics["a"]
	var records []*kgo.Record
	for _, id := range ids {
		r := logtest.Record("a", id, id)
		records = append(records, &kgo.Record{Topic: topic.partitions[0].topic, Value: r.Value,
			Headers: []kgo.RecordHeader{{Key: stampHeader, Value: stamp{key: scoped(r.DupKey, topic.KeyScope), seen: seen}.append(nil)}}})
	}
	logtest.Must(t, l.producer.ProduceSync(t.Context(), records...).FirstErr())
}

func readIDs(t testing.TB, l logstore.Reader, span logstore.Span) (ids []string) {
	t.Helper()
	lines, _ := logtest.ReadAll(t, l, span)
	for _, line := range lines {
		ids = append(ids, line.ID)
	}
	return ids
}

func want(t testing.TB, got []string, expected ...string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Fatalf("got %v, want %v", got, expected)
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}
