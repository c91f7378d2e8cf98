package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Kafka makes the server one gateway of a fleet whose log is a Kafka cluster.
type Kafka struct {
	Brokers       []string `name:"kafka" placeholder:"HOST:PORT" help:"Keep the log in the Kafka cluster of these brokers."`
	Replicas      int      `placeholder:"N" help:"Copies of a new topic (default: 3)."`
	MinInsync     int      `placeholder:"N" help:"Copies that must have an event (default: 2, or --replicas if less)."`
	Ack           Ack      `placeholder:"MODE" help:"Answer 200 once Kafka has the event (replicated, the default) or once this disk has (local)."`
	Advertise     string   `placeholder:"URL" help:"Where other gateways reach this admin listener (default: its own address)."`
	KafkaPrefix   string   `placeholder:"TEXT" help:"Starts the name of each topic and group in Kafka (default: footfall.)."`
	KafkaTLS      bool     `help:"Reach the brokers by TLS."`
	KafkaCA       string   `placeholder:"FILE" help:"PEM certificates to trust in place of the system's. Implies --kafka-tls."`
	KafkaCert     string   `placeholder:"FILE" help:"A PEM client certificate. Implies --kafka-tls."`
	KafkaKey      string   `placeholder:"FILE" help:"Its key."`
	KafkaSASL     SASL     `placeholder:"NAME" help:"Log in by plain, scram-sha-256 or scram-sha-512."`
	KafkaUser     string   `placeholder:"NAME" help:"The user of the login."`
	KafkaPassword string   `placeholder:"TEXT" help:"Its password. Prefer the variable or the settings file."`
}

// OnKafka reports whether the log is in Kafka.
func (k *Kafka) OnKafka() bool { return len(k.Brokers) > 0 }

func (k *Kafka) validateKafka(require requirement) {
	for i, broker := range k.Brokers {
		k.Brokers[i] = strings.TrimSpace(broker)
		// The value is not repeated, since a URL may hold a password.
		require(isAddress(k.Brokers[i]) && !strings.Contains(broker, "@"),
			"broker %d of --kafka is not an address: write them like kafka1:9092,kafka2:9092", i+1)
	}
	if !k.OnKafka() {
		require(k.Replicas == 0 && k.MinInsync == 0 && !k.KafkaTLS &&
			string(k.Ack)+k.Advertise+k.KafkaPrefix+k.KafkaCA+k.KafkaCert+k.KafkaKey+string(k.KafkaSASL)+k.KafkaUser+k.KafkaPassword == "",
			"--replicas, --min-insync, --ack, --advertise and the flags that start with --kafka- need --kafka")
		return
	}
	const defaultReplicas = 3
	if k.Replicas == 0 {
		k.Replicas = defaultReplicas
	}
	require(k.Replicas > 0 && k.MinInsync >= 0 && k.MinInsync <= k.Replicas,
		"--min-insync is %d and --replicas is %d: keep 1 <= --min-insync <= --replicas", k.MinInsync, k.Replicas)
	require((k.KafkaCert == "") == (k.KafkaKey == ""), "--kafka-cert and --kafka-key go together")
	require((k.KafkaSASL == "") == (k.KafkaUser == "") && (k.KafkaUser == "") == (k.KafkaPassword == ""),
		"--kafka-sasl, --kafka-user and --kafka-password go together")
	if k.Advertise != "" {
		u, err := url.Parse(k.Advertise)
		require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
			strings.EqualFold(strings.TrimSuffix(k.Advertise, "/"), u.Scheme+"://"+u.Host),
			"--advertise is not the URL of a listener: write it like http://10.0.0.5:8081")
	}
}

// validateGateway refuses the settings of the built-in log that would do nothing.
func (s *Serve) validateGateway(require requirement) {
	require(s.Tier == "", "--tier belongs to the built-in log: with --kafka, use Kafka's own tiered storage")
	require(s.Ack == AckLocal || s.FlushInterval == 0 && s.FlushMessages == 0 && s.JournalBytes == 0 && s.MinFreeBytes == 0,
		"--flush-interval, --flush-messages, --journal-bytes and --min-free-bytes set up a local journal: with --kafka, only --ack local has one")
}

// BrokerTLS returns nil for plain connections.
func (k *Kafka) BrokerTLS() (*tls.Config, error) {
	if !k.KafkaTLS && k.KafkaCA == "" && k.KafkaCert == "" {
		return nil, nil
	}
	config := new(tls.Config)
	if k.KafkaCA != "" {
		text, err := os.ReadFile(k.KafkaCA)
		if err != nil {
			return nil, fmt.Errorf("--kafka-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--kafka-ca: %s holds no certificate: give a PEM file", k.KafkaCA)
		}
	}
	if k.KafkaCert != "" {
		pair, err := tls.LoadX509KeyPair(k.KafkaCert, k.KafkaKey)
		if err != nil {
			return nil, fmt.Errorf("--kafka-cert %s with key %s: %w", k.KafkaCert, k.KafkaKey, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Ack says what a 200 means on Kafka. Unset is AckReplicated.
type Ack string

// The modes.
const (
	AckReplicated Ack = "replicated"
	AckLocal      Ack = "local"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Ack) UnmarshalText(text []byte) error {
	if *a = Ack(plain(text)); *a != AckReplicated && *a != AckLocal {
		return fmt.Errorf("%.40q is not a mode: use replicated or local", text)
	}
	return nil
}

// SASL is a login's mechanism in any letter case.
type SASL string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *SASL) UnmarshalText(text []byte) error {
	if *m = SASL(strings.ToUpper(plain(text))); !slices.Contains([]SASL{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, *m) {
		return fmt.Errorf("%.40q is not a mechanism: use plain, scram-sha-256 or scram-sha-512", text)
	}
	return nil
}
