package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"footfall/api"
)

// peer is what a gateway tells the fleet of itself when it leads.
type peer struct {
	url     *url.URL // of its admin listener
	machine string
	duties  string // a digest of the settings that only a leader acts on
	run     string // tells it from every other process
}

func (p peer) String() string {
	return p.url.String() + "?" + url.Values{"machine": {p.machine}, "duties": {p.duties}, "run": {p.run}}.Encode()
}

func parsePeer(text string) (peer, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return peer{}, errors.New("not a gateway")
	}
	q := u.Query()
	return peer{&url.URL{Scheme: u.Scheme, Host: u.Host}, q.Get("machine"), q.Get("duties"), q.Get("run")}, nil
}

func (p peer) onLoopback() bool {
	return p.url.Hostname() == "localhost" || net.ParseIP(p.url.Hostname()).IsLoopback()
}

func (s *server) describeSelf() (peer, error) {
	c := s.settings
	me, err := parsePeer(cmp.Or(c.Advertise, s.admin.url()))
	if err != nil {
		return peer{}, err
	}
	if me.machine, err = os.Hostname(); err != nil {
		return peer{}, err
	}
	if addr := s.admin.socket.Addr().(*net.TCPAddr); c.Advertise == "" && addr.IP.IsUnspecified() {
		me.url.Host = net.JoinHostPort(cmp.Or(addressToward(c.Brokers), me.machine), strconv.Itoa(addr.Port))
	}
	digest := sha256.New()
	fmt.Fprintln(digest, c.Analytics, c.SessionTimeout)
	for _, sink := range c.Exports {
		fmt.Fprintln(digest, sink.Name, sink.Destination(), sink.Format, sink.Topics)
	}
	me.duties, me.run = fmt.Sprintf("%.6x", digest.Sum(nil)), rand.Text()
	return me, nil
}

// addressToward is this machine's address on the way to the brokers, which
// gateways that share them can usually reach. Dialling UDP sends nothing.
func addressToward(brokers []string) string {
	for _, broker := range brokers {
		if conn, err := net.DialTimeout("udp", broker, time.Second); err == nil {
			ip := conn.LocalAddr().(*net.UDPAddr).IP
			if conn.Close(); !ip.IsLoopback() {
				return ip.String()
			}
		}
	}
	return ""
}

// peerTransport takes no proxy from the environment, since calls carry tokens.
// Besides the system's authorities it trusts the admin listener's own chain, so
// a fleet can share one certificate.
func (s *server) peerTransport() *http.Transport {
	const connectPatience = 2 * time.Second
	t := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectPatience}).DialContext, TLSHandshakeTimeout: connectPatience,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	if own := s.admin.certificate.Load(); own != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		for _, der := range own.Certificate {
			if certificate, err := x509.ParseCertificate(der); err == nil {
				roots.AddCert(certificate)
			}
		}
		t.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return t
}

// leaderMetrics repeats the leader's series on groups and exports, so that any
// gateway's /metrics has them. While no leader answers they are absent.
type leaderMetrics struct{ *fleet }

// Describe names nothing, which lets a term register the same series.
func (leaderMetrics) Describe(chan<- *prometheus.Desc) {}

func (m leaderMetrics) Collect(out chan<- prometheus.Metric) {
	leader, err := m.currentLeader()
	if err != nil || leader.Self {
		return
	}
	ctx, cancel := context.WithTimeout(leader.Term, 6*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, leader.URL.String()+"/metrics", nil)
	if err != nil {
		return
	}
	request.Header.Set("Authorization", "Bearer "+m.adminToken)
	request.Header.Set(api.HeaderForwarded, "1")
	reply, err := m.RoundTrip(request)
	if err != nil {
		return
	}
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(reply.Body) // a refusal has none
	for name, family := range families {
		if !strings.HasPrefix(name, "footfall_group_") && !strings.HasPrefix(name, "footfall_export_") {
			continue
		}
		for _, series := range family.GetMetric() {
			labels := prometheus.Labels{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			kind, value := prometheus.GaugeValue, series.GetGauge().GetValue()
			if series.Counter != nil {
				kind, value = prometheus.CounterValue, series.GetCounter().GetValue()
			}
			if metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, family.GetHelp(), nil, labels), kind, value); err == nil {
				out <- metric
			}
		}
	}
}
