package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"footfall/internal/e2e/harness"
)

const iPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// waitingPoll returns once the server holds a long-poll, which it proves by
// creating the poll's group.
func waitingPoll(t *testing.T, s *harness.Server) <-chan harness.Reply {
	replies := make(chan harness.Reply, 1)
	go func() {
		reply, _ := s.Do(http.MethodPost, "/v1/groups/waiting/poll?wait=60s", "")
		replies <- reply
	}()
	harness.Eventually(t, "the poll waits", func() bool {
		return strings.Contains(string(s.Must(http.MethodGet, "/v1/groups", "").Body), "waiting")
	})
	return replies
}

func TestABeaconIsEnrichedDurableAndLongPolled(t *testing.T) {
	s := harness.Start(t)
	replies := waitingPoll(t, s)
	beacon := must(http.NewRequest(http.MethodPost, s.PublicURL+"/v1/events",
		strings.NewReader(`{"type":"pageview","url":"https://shop.example/","referrer":"https://www.google.com/"}`)))
	beacon.Header.Set("User-Agent", iPhone)
	beacon.Header.Set("X-Forwarded-For", "81.2.69.142")
	resp := must(http.DefaultClient.Do(beacon))
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		t.Fatal(resp.Status)
	}
	line := string((<-replies).Body)
	contains(t, line, `"device":"mobile"`, `"country":"GB"`, `"channel":"organic_search"`)

	s.Restart()
	if again := string(s.Must(http.MethodGet, "/v1/topics/pageview/events", "").Body); again != line {
		t.Errorf("after kill -9: %s", again)
	}
	for _, url := range []string{s.PublicURL, s.AdminURL} {
		for _, path := range []string{"/v1/topics/pageview/events", "/metrics"} {
			if reply := must(harness.Request(http.MethodGet, url+path, "", "")); reply.Status < 400 {
				t.Errorf("%s%s is open without a token", url, path)
			}
		}
	}
	contains(t, string(s.Must(http.MethodGet, "/metrics", "").Body), "footfall_log_", "footfall_build_info")
}

func TestTheFirstRunExplainsItselfAndKeepsTheTokenPrivate(t *testing.T) {
	s := harness.Start(t)
	s.Stop()
	first := s.Stdout()
	contains(t, first, s.PublicURL+"/footfall.js", "curl ")
	if mode := must(os.Stat(filepath.Join(s.Dir, "admin-token"))).Mode(); mode != 0o600 {
		t.Errorf("the token file has mode %v", mode)
	}
	s.Restart()
	s.Must(http.MethodGet, "/v1/topics", "")
	s.Stop()
	if s.Stdout() != first {
		t.Error("the second run printed the introduction again")
	}
	if strings.Contains(s.Stdout()+s.Log(), s.Token) {
		t.Error("the token was printed")
	}
}

func TestShutdownAnswersLongPolls(t *testing.T) {
	s := harness.Start(t)
	replies := waitingPoll(t, s)
	if code := s.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if status := (<-replies).Status; status != http.StatusNoContent && status != http.StatusServiceUnavailable {
		t.Errorf("the poll ended with %d", status)
	}
}

func TestASecondServerIsRefusedAndHarmsNothing(t *testing.T) {
	s := harness.Start(t)
	s.Send(`{"type":"a"}`)
	second := harness.Run(t, harness.Command(t, "serve", "--data", s.Dir, "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"))
	contains(t, second.Stderr, s.Dir, "in use")
	busy := harness.Run(t, harness.Command(t, "serve", "--data", t.TempDir(), "--listen=127.0.0.1:0",
		"--admin-listen", strings.TrimPrefix(s.AdminURL, "http://")))
	contains(t, busy.Stderr, "--admin-listen", "in use")
	if second.Code != 1 || busy.Code != 1 {
		t.Errorf("exit codes %d and %d", second.Code, busy.Code)
	}
	contains(t, harness.Run(t, harness.Command(t, "topics", "--data", s.Dir)).Stdout, "a ")
}

func TestSettingsReachTheLog(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "footfall.yaml"), "partitions: 2\ncompression: gzip\n")
	s := harness.Start(t, "--config", file, "--admin-token", "a-token-of-my-own-choosing")
	s.Token = "a-token-of-my-own-choosing"
	s.Send(`{"type":"a"}`)
	var topic struct{ Partitions []any }
	if err := json.Unmarshal(s.Must(http.MethodGet, "/v1/topics/a", "").Body, &topic); err != nil || len(topic.Partitions) != 2 {
		t.Errorf("%d partitions, %v", len(topic.Partitions), err)
	}
	s.Stop()
	if len(must(filepath.Glob(filepath.Join(s.Dir, "topics/a/*/*.gz")))) == 0 {
		t.Error("no gzip segment")
	}
}

func writeCertificate(t *testing.T, dir string, serial int64) (certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), DNSNames: []string{"events.example"}, NotAfter: time.Now().Add(time.Hour)}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return write(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
}

func TestTLSOnBothListenersReloadsOnSIGHUP(t *testing.T) {
	dir := t.TempDir()
	cert, key := writeCertificate(t, dir, 1)
	s := harness.Start(t, "--tls-cert", cert, "--tls-key", key, "--admin-tls-cert", cert, "--admin-tls-key", key)
	serves := func(serial int64) bool {
		for _, url := range []string{s.PublicURL, s.AdminURL} {
			conn := must(tls.Dial("tcp", strings.TrimPrefix(url, "https://"), &tls.Config{InsecureSkipVerify: true}))
			got := conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64()
			if conn.Close(); got != serial {
				return false
			}
		}
		return true
	}

	write(t, key, "half a renewal")
	s.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the fault is logged", func() bool { return strings.Contains(s.Log(), "key.pem") })
	if !serves(1) {
		t.Error("the last good certificate was dropped")
	}
	writeCertificate(t, dir, 2)
	s.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the new certificate is served", func() bool { return serves(2) })
}

func TestLongURLsArriveOverTLS(t *testing.T) {
	t.Parallel()
	cert, key := writeCertificate(t, t.TempDir(), 1)
	s := harness.Start(t, "--tls-cert", cert, "--tls-key", key)
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	for range 2 {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.PublicURL+"/v1/pixel.gif?type=a&title="+strings.Repeat("%C3%B6", 32_000), nil))
		resp := must(transport.RoundTrip(request))
		if resp.Body.Close(); resp.StatusCode != http.StatusOK || resp.ProtoMajor != 1 {
			t.Errorf("%s %s", resp.Proto, resp.Status)
		}
	}
}
