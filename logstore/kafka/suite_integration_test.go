//go:build integration

package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"

	"footfall/internal/kafkatest"
	"footfall/logstore"
	"footfall/logstore/logtest"
)

// shared is the one broker of all tests, each of which has a prefix of its own.
var shared struct {
	once    sync.Once
	dir     string
	cluster *kafkatest.Cluster
	err     error
}

func TestMain(m *testing.M) {
	m.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	_ = os.RemoveAll(shared.dir)
}

func broker(t testing.TB) []string {
	t.Helper()
	if a := os.Getenv("DEVK"); a != "" {
		return []string{a}
	}
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "kafka"); shared.err == nil {
			shared.cluster, shared.err = kafkatest.Start(context.Background(), shared.dir, kafkatest.Options{Settings: map[string]string{
				"log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0", "log.cleaner.backoff.ms": "200",
			}})
		}
	})
	if shared.err != nil {
		t.Fatal(fmt.Errorf("start Kafka: %w", shared.err))
	}
	return shared.cluster.Addrs()
}

// newFleet returns the options of a log that does not exist yet.
func newFleet(t testing.TB) Options {
	t.Helper()
	return Options{Brokers: broker(t), Prefix: rand.Text()[:8] + ".", Replicas: 1, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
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

func TestIntegrationSuite(t *testing.T) {
	logtest.Run(t, func(t *testing.T) func() logstore.Log {
		opts := newFleet(t)
		opts.Dir = t.TempDir()
		return func() logstore.Log { return join(t, opts) }
	})
}
