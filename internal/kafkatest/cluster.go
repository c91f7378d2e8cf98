// Package kafkatest runs a real Apache Kafka cluster on loopback, for
// integration tests and benchmarks.
package kafkatest

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// clusterID is any 16 bytes in base64: the clusters never meet.
const clusterID = "Zm9vdGZhbGwta2Fma2EtMQ"

// Options configure a Cluster. Zero values suit tests.
type Options struct {
	// Brokers defaults to one. Each is also a controller, so the cluster's
	// metadata can change only while most of them are up.
	Brokers int
	// Settings are added to every broker's server.properties.
	Settings map[string]string
	// Listeners names security protocols, such as SASL_SSL, that each broker
	// speaks on a further port. Settings must configure them.
	Listeners []string
	// Java is the command that runs a JVM, with its flags. The default has a
	// small heap and starts quickly.
	Java []string
}

// Cluster is a set of brokers in KRaft mode.
type Cluster struct {
	// Brokers are listed by node id, from zero.
	Brokers []*Broker

	java []string
}

// New starts a cluster that ends with the test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), t.TempDir(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

// Start installs Kafka if need be, starts a new cluster in dir and returns once
// every broker serves. The context bounds only the start.
func Start(ctx context.Context, dir string, options Options) (*Cluster, error) {
	classPath, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	if options.Java == nil {
		options.Java = []string{"java", "-Xmx320m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	}
	c := &Cluster{java: slices.Concat(options.Java, []string{"-cp", classPath})}
	count := max(options.Brokers, 1)
	addrs, err := FreeAddrs(ctx, (2+len(options.Listeners))*count)
	if err != nil {
		return nil, err
	}
	controllers := addrs[count : 2*count]
	group, ctx := errgroup.WithContext(ctx)
	for id := range count {
		b := &Broker{Addr: addrs[id], Dir: filepath.Join(dir, "broker-"+strconv.Itoa(id)), cluster: c}
		c.Brokers = append(c.Brokers, b)
		settings := b.settings(id, controllers)
		b.Listeners = map[string]string{}
		for i, protocol := range options.Listeners {
			b.Listeners[protocol] = addrs[(2+i)*count+id]
			settings["listeners"] += "," + protocol + "://" + b.Listeners[protocol]
		}
		maps.Copy(settings, options.Settings)
		group.Go(func() error {
			if err := b.format(ctx, settings); err != nil {
				return err
			}
			return b.Restart(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Addrs lists the brokers' addresses, to bootstrap a client.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Brokers))
	for i, b := range c.Brokers {
		addrs[i] = b.Addr
	}
	return addrs
}

// Command prepares one of Kafka's programs by its class, such as
// org.apache.kafka.tools.TopicCommand. It logs to standard error.
func (c *Cluster) Command(ctx context.Context, class string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.java[0], slices.Concat(c.java[1:], []string{class}, args)...)
}

// Close kills every broker.
func (c *Cluster) Close() {
	for _, b := range c.Brokers {
		b.Kill()
	}
}

// FreeAddrs returns n distinct loopback addresses that were free a moment ago,
// for programs that cannot be given port 0.
func FreeAddrs(ctx context.Context, n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addrs[i] = listener.Addr().String()
	}
	return addrs, nil
}

// settings leave the data path at Kafka's defaults. They fit internal topics to
// the cluster, and shorten the waits for a group to form and a broker to be
// given up.
func (b *Broker) settings(id int, controllers []string) map[string]string {
	voters := make([]string, len(controllers))
	for i, addr := range controllers {
		voters[i] = fmt.Sprintf("%d@%s", i, addr)
	}
	replicas := min(len(controllers), 3)
	return map[string]string{
		"node.id":                        strconv.Itoa(id),
		"process.roles":                  "broker,controller",
		"listeners":                      "PLAINTEXT://" + b.Addr + ",CONTROLLER://" + controllers[id],
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),
		"log.dirs":                       b.Dir,

		"offsets.topic.num.partitions":             "4",
		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.num.partitions":     "4",
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"transaction.state.log.min.isr":            strconv.Itoa(min(replicas, 2)),
		"log.cleaner.dedupe.buffer.size":           "8388608",
		"group.initial.rebalance.delay.ms":         "0",
		"broker.heartbeat.interval.ms":             "500",
		"broker.session.timeout.ms":                "4000",
	}
}

func (b *Broker) format(ctx context.Context, settings map[string]string) error {
	var text []byte
	for key, value := range settings {
		text = fmt.Appendf(text, "%s=%s\n", key, value)
	}
	if err := os.WriteFile(b.configFile(), text, 0o600); err != nil {
		return err
	}
	tool := b.cluster.Command(ctx, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", b.configFile())
	if output, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("format %s: %w\n%s", b.Dir, err, output)
	}
	return nil
}
