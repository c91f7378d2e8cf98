// Package config holds the settings of footfall serve. Each is a flag, an
// environment variable and a key of the settings file, in that order of rank.
package config

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"footfall/consumer/export"
	"footfall/enrich"
	"footfall/internal/objstore"
	"footfall/internal/units"
	"footfall/logstore"
)

// Data is the flag that names the data folder.
type Data struct {
	Dir string `name:"data" env:"FOOTFALL_DATA" default:"./footfall-data" placeholder:"DIR" help:"The folder of the log and all state (default: ${default})."`
}

// Serve is every setting. docs/configuration.md describes them.
type Serve struct {
	Config string `placeholder:"FILE" help:"A YAML file whose keys are these flags."`
	Data
	Listen      string     `default:":8080" help:"The public listener: tracker and beacons."`
	AdminListen string     `default:"127.0.0.1:8081" help:"The admin listener: reading, managing and metrics."`
	AdminToken  string     `placeholder:"TOKEN" help:"The token with every scope (default: made on the first run, in the data folder)."`
	LogLevel    slog.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat   LogFormat  `default:"text" help:"text or json."`

	Analytics      bool           `default:"true" negatable:"" help:"Write finished visits to the topic _sessions, and keep the console's figures (default: on)."`
	SessionTimeout units.Duration `default:"30m" help:"The idle time that ends a visit."`

	Storage    `group:"Storage"`
	Kafka      `group:"Kafka"`
	Enrichment `group:"Enrichment"`
	Edge       `group:"Edge"`

	Exports []export.Config `kong:"-"`
}

// Storage sets up the built-in log.
type Storage struct {
	Partitions     int            `default:"4" help:"Partitions of a new topic."`
	Compression    Codec          `default:"zstd" help:"zstd, lz4, snappy, gzip or none."`
	FlushInterval  units.Duration `placeholder:"DURATION" help:"Reply before the sync, and sync this often. A power cut can lose that much."`
	FlushMessages  int            `placeholder:"N" help:"Reply before the sync, and sync after this many events."`
	Retention      units.Duration `placeholder:"DURATION" help:"Delete events older than this, such as 90d (default: never)."`
	RetentionBytes units.Size     `placeholder:"SIZE" help:"Delete a topic's oldest events beyond this size (default: never)."`
	SegmentBytes   units.Size     `placeholder:"SIZE" help:"Close a segment at this size (default: 256MiB)."`
	SegmentAge     units.Duration `placeholder:"DURATION" help:"Close a segment at this age (default: 24h)."`
	MinFreeBytes   units.Size     `placeholder:"SIZE" help:"Answer 503 while the disk has less free space than this (default: 512MiB, or an eighth of a small disk)."`
	JournalBytes   units.Size     `placeholder:"SIZE" help:"Size of the journal (default: 256MiB, or a quarter of the free space)."`
	Tier           string         `placeholder:"URL" help:"Keep closed segments in s3://bucket/prefix or a folder."`
	TierLocalAge   units.Duration `placeholder:"DURATION" help:"Drop the local copy of a tiered segment at this age (default: 24h)."`
	TierLocalBytes units.Size     `placeholder:"SIZE" help:"Drop local copies of tiered segments beyond this total."`
	TierTakeOver   bool           `help:"Make this restored data folder the one that writes to the tier."`
}

// Enrichment says where location and traffic source come from.
type Enrichment struct {
	TrustedProxy  []Proxy  `default:"private" placeholder:"CIDR" help:"Whose X-Forwarded-For counts: ranges, addresses, private (the default; includes loopback) or none."`
	AddressHeader string   `placeholder:"NAME" help:"A CDN's header with the client's address, such as CF-Connecting-IP."`
	CountryHeader string   `placeholder:"NAME" help:"A CDN's header with the client's country, such as CF-IPCountry."`
	GeoIP         string   `name:"geoip" placeholder:"FILE" help:"An mmdb file, which adds region and city."`
	OwnDomain     []string `placeholder:"DOMAIN" help:"Your other domains. A referrer there is internal."`
	Sources       string   `placeholder:"FILE" help:"A YAML file of additions to the table of traffic sources."`
}

// Edge bounds and protects the listeners.
type Edge struct {
	AllowedSite       []string       `placeholder:"DOMAIN" help:"The only sites, with subdomains, that a sender without a token may report (default: any)."`
	SnowplowHeartbeat units.Duration `default:"10s" help:"The engaged time that one of Snowplow's page pings stands for: your trackers' heartbeatDelay."`
	RateLimit         float64        `placeholder:"N" help:"Beacons a second from one client without a token (default: limited only under overload)."`
	MaxConnections    int            `placeholder:"N" help:"Open connections on each listener (default: 16384)."`
	MaxBytesInFlight  units.Size     `placeholder:"SIZE" help:"Memory for beacons that wait for the log (default and least: 64MiB)."`
	TLSCert           string         `placeholder:"FILE" help:"A PEM certificate chain for the public listener. SIGHUP reloads it."`
	TLSKey            string         `placeholder:"FILE" help:"Its key."`
	AdminTLSCert      string         `placeholder:"FILE" help:"A PEM certificate chain for the admin listener."`
	AdminTLSKey       string         `placeholder:"FILE" help:"Its key."`
}

// EnvName is the environment variable of a flag.
func EnvName(flag string) string {
	return "FOOTFALL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Env gives each flag of the named commands its environment variable. An empty
// variable counts as unset, since Compose and Helm pass such ones on.
func Env(commands ...string) kong.Option {
	return kong.PostBuild(func(k *kong.Kong) error {
		for _, node := range k.Model.Children {
			for _, flag := range node.Flags {
				if slices.Contains(commands, node.Name) {
					flag.Envs = []string{EnvName(flag.Name)}
					flag.Tag.Envs = flag.Envs
				}
				for _, name := range flag.Envs {
					if os.Getenv(name) == "" {
						os.Unsetenv(name)
					}
				}
			}
		}
		return nil
	})
}

// requirement records a fault unless something holds.
type requirement func(holds bool, format string, args ...any)

// Validate is kong's hook. It reports every fault at once.
func (s *Serve) Validate() error {
	return s.check(func(require requirement) {
		if s.OnKafka() {
			s.validateGateway(require)
		}
	})
}

// ValidateMove is Validate for footfall migrate, which uses both logs.
func (s *Serve) ValidateMove() error {
	return s.check(func(require requirement) { require(s.OnKafka(), "name the brokers to move to with --kafka") })
}

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	return err == nil && port != "" && !strings.Contains(address, "/")
}

func (s *Serve) check(more func(requirement)) error {
	var faults []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	require(s.Dir != "", "--data is empty: name a folder")
	require(isAddress(s.Listen), "--listen %q is not an address: write it like :8080 or 10.0.0.5:8080", s.Listen)
	require(isAddress(s.AdminListen), "--admin-listen %q is not an address: write it like 127.0.0.1:8081", s.AdminListen)
	s.AdminToken = strings.TrimSpace(s.AdminToken)
	require(!strings.ContainsFunc(s.AdminToken, func(r rune) bool { return r <= ' ' || r > '~' }),
		"--admin-token must fit in a header: use printable ASCII without spaces")
	require(s.Partitions >= 1 && s.Partitions <= logstore.MaxPartitions, "--partitions must be 1 to %d", logstore.MaxPartitions)
	require(s.SessionTimeout > 0, "--session-timeout must be above zero; --analytics=false switches visits off")
	if s.Tier != "" {
		err := objstore.Validate(s.Tier)
		require(err == nil, "--tier: %w", err)
	}
	require(s.Tier != "" || s.TierLocalAge == 0 && s.TierLocalBytes == 0 && !s.TierTakeOver, "--tier-local-age, --tier-local-bytes and --tier-take-over need --tier")
	require(s.FlushMessages >= 0, "--flush-messages cannot be negative")
	require(s.SnowplowHeartbeat > 0 && time.Duration(s.SnowplowHeartbeat) <= 24*time.Hour, "--snowplow-heartbeat must be above zero and at most 24h")
	require(s.RateLimit >= 0, "--rate-limit cannot be negative")
	require(s.MaxConnections >= 0, "--max-connections cannot be negative")
	require((s.TLSCert == "") == (s.TLSKey == ""), "--tls-cert and --tls-key go together")
	require((s.AdminTLSCert == "") == (s.AdminTLSKey == ""), "--admin-tls-cert and --admin-tls-key go together")
	s.validateKafka(require)
	more(require)
	return errors.Join(faults...)
}

// Logger writes as the settings say.
func (s *Serve) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// TopicDefaults is what a topic has unless it says otherwise.
func (s *Storage) TopicDefaults() logstore.TopicConfig {
	return logstore.TopicConfig{
		Partitions: s.Partitions, Compression: logstore.Codec(s.Compression),
		Retention: time.Duration(s.Retention), RetentionBytes: int64(s.RetentionBytes),
		SegmentBytes: int64(s.SegmentBytes), SegmentAge: time.Duration(s.SegmentAge),
	}
}

// Proxies is whose word on a client counts.
func (e *Enrichment) Proxies() enrich.Proxies {
	p := enrich.Proxies{AddressHeader: e.AddressHeader, CountryHeader: e.CountryHeader}
	for _, proxy := range e.TrustedProxy {
		p.Trusted = append(p.Trusted, proxy.ranges...)
	}
	return p
}

// Proxy is a range, an address, "private" or "none".
type Proxy struct{ ranges []netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Proxy) UnmarshalText(text []byte) error {
	word := plain(text)
	if prefix, err := netip.ParsePrefix(word); err == nil {
		p.ranges = []netip.Prefix{prefix.Masked()}
	} else if addr, err := netip.ParseAddr(word); err == nil {
		p.ranges = []netip.Prefix{netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())}
	} else if word == "private" {
		p.ranges = enrich.DefaultTrustedProxies()
	} else if word != "none" {
		return fmt.Errorf("%.60q is not a range: write 10.0.0.0/8, an address, private or none", text)
	}
	return nil
}

// Codec is a logstore.Codec in any letter case.
type Codec logstore.Codec

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Codec) UnmarshalText(text []byte) error {
	*c = Codec(plain(text))
	return logstore.TopicConfig{Compression: logstore.Codec(*c)}.Validate()
}

// LogFormat is text or json.
type LogFormat string

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *LogFormat) UnmarshalText(text []byte) error {
	if *f = LogFormat(plain(text)); *f != "text" && *f != "json" {
		return fmt.Errorf("%.40q is not a log format: use text or json", text)
	}
	return nil
}

func plain(text []byte) string { return strings.ToLower(strings.TrimSpace(string(text))) }
