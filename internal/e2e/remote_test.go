package e2e

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestSendKeepsTheSameUntimedLineOfEachFile(t *testing.T) {
	s := harness.Start(t)
	const lines = `{"type":"a"}` + "\n" + `{"type":"a","Time":"2020-01-01"}`
	a, b := write(t, filepath.Join(t.TempDir(), "a"), lines), write(t, filepath.Join(t.TempDir(), "b"), lines)
	contains(t, s.Run("send", a, b, a), "3 accepted, 1 duplicates")
	contains(t, s.Run("send", b, a), "0 accepted, 4 duplicates")
	alone := harness.Run(t, s.Command("send", b))
	contains(t, alone.Stdout+alone.Stderr, "0 accepted, 2 duplicates", "neither id nor time")
}

func TestCommandsTrustAPrivateCAOnlyWhenTold(t *testing.T) {
	s := harness.Start(t)
	s.Send(`{"type":"signup"}`)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(must(url.Parse(s.AdminURL))))
	defer proxy.Close()
	dir := t.TempDir()
	ca := write(t, filepath.Join(dir, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	topics := func(more ...string) []string {
		return append([]string{"topics", "--server", proxy.URL, "--token", s.Token}, more...)
	}
	contains(t, fails(t, s, topics()...), "--ca-file")
	contains(t, fails(t, s, topics("--ca-file", write(t, filepath.Join(dir, "key.pem"), "a key"))...), "no PEM certificate")
	contains(t, s.Run(topics("--ca-file", ca)...), "signup")
}
