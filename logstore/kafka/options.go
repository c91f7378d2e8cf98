package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"footfall/logstore"
)

// DefaultPrefix starts the name of every topic and group in Kafka.
const DefaultPrefix = "footfall."

// Options configure the log. Zero values are the defaults.
type Options struct {
	// Brokers are host:port addresses to bootstrap from.
	Brokers []string
	// Prefix tells this log from others in the same cluster.
	Prefix string
	// A new topic has Replicas copies (3). An append needs MinInSync of them (2,
	// or Replicas if that is less).
	Replicas, MinInSync int
	// TLS, if set, encrypts every connection.
	TLS *tls.Config
	// SASL is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, or empty for no login.
	SASL, User, Password string

	// Defaults apply to every topic that has no setting of its own.
	Defaults logstore.TopicConfig
	// Dir is a folder of this gateway's own, for a copy of the duplicate keys.
	// What it lacks is loaded from Kafka.
	Dir    string
	Logger *slog.Logger
	// Metrics, if set, has the log's metrics for as long as it is open.
	Metrics prometheus.Registerer

	// A checkpoint begins at half of maxFreshKeys, and the follower waits for it at the whole.
	maxFreshKeys int
}

var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

func (o Options) withDefaults() (Options, error) {
	o.Defaults = o.Defaults.Or(logstore.DefaultTopicConfig())
	o.Prefix = cmp.Or(o.Prefix, DefaultPrefix)
	o.Replicas = cmp.Or(o.Replicas, 3)
	o.MinInSync = cmp.Or(o.MinInSync, min(2, o.Replicas))
	o.maxFreshKeys = cmp.Or(o.maxFreshKeys, 400_000)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case len(o.Brokers) == 0:
		return o, errors.New("--kafka names no broker")
	case !prefixPattern.MatchString(o.Prefix):
		return o, fmt.Errorf("the Kafka prefix %.120q must be 1 to 100 letters, digits, dots, dashes and underscores", o.Prefix)
	case o.MinInSync < 1 || o.MinInSync > o.Replicas || o.Replicas > 100:
		return o, fmt.Errorf("--min-insync is %d and --replicas is %d: keep 1 <= --min-insync <= --replicas <= 100", o.MinInSync, o.Replicas)
	case (o.SASL == "") != (o.User == ""):
		return o, errors.New("a Kafka login needs both a SASL mechanism and a user")
	}
	return o, o.Defaults.Validate()
}

// connect returns a client that has not dialled yet. Its waits are short, so
// that a frozen broker is given up as soon as Kafka has replaced it.
func (o Options) connect(more ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(o.Brokers...), kgo.ClientID("footfall"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(2 * time.Second), kgo.RequestTimeoutOverhead(2 * time.Second),
		kgo.ProduceRequestTimeout(3 * time.Second), kgo.MetadataMinAge(retryPause),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 5)) * retryPause }),
	}
	if o.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(o.TLS))
	}
	switch login := (scram.Auth{User: o.User, Pass: o.Password}); strings.ToUpper(o.SASL) {
	case "":
	case "PLAIN":
		opts = append(opts, kgo.SASL(plain.Auth{User: o.User, Pass: o.Password}.AsMechanism()))
	case "SCRAM-SHA-256":
		opts = append(opts, kgo.SASL(login.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		opts = append(opts, kgo.SASL(login.AsSha512Mechanism()))
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %.40q: use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", o.SASL)
	}
	return kgo.NewClient(append(opts, more...)...)
}

// compression is the producer's codec. The broker converts for a topic with another.
func (o Options) compression() kgo.CompressionCodec {
	return map[logstore.Codec]kgo.CompressionCodec{
		logstore.Zstd: kgo.ZstdCompression().WithLevel(int(zstd.SpeedFastest)),
		logstore.LZ4:  kgo.Lz4Compression(), logstore.Snappy: kgo.SnappyCompression(),
		logstore.Gzip: kgo.GzipCompression(), logstore.None: kgo.NoCompression(),
	}[o.Defaults.Compression]
}

// No topic of events has a dash in its name.
func (o Options) stateTopic() string { return o.Prefix + "meta-state" }
func (o Options) keysTopic() string  { return o.Prefix + "meta-keys" }
