//go:build integration

package install

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

// A proxy starts a shop's web server with the files that deploy holds, changed
// only in Footfall's address. It returns the shop's URL and its access log.
type proxy func(t *testing.T, deploy, footfall string) (shop, accessLog string)

func pointAt(t *testing.T, footfall, shipped string) string {
	text := strings.ReplaceAll(read(shipped), "127.0.0.1:8080", footfall)
	return write(t, filepath.Join(t.TempDir(), filepath.Base(shipped)), text)
}

// This shop has the rules that get in a tracker's way: one for scripts, and an
// error page that claims success.
const nginxShop = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include %s;
    server {
        listen %s;
        proxy_intercept_errors on;
        error_page 502 503 =200 /;
        location / { return 200 shop; }
        location ~ \.js$ { return 404; }
        include %s;
    }
}`

func nginx(t *testing.T, deploy, footfall string) (shop, accessLog string) {
	dir, address := t.TempDir(), freeAddresses(1)[0]
	upstream := pointAt(t, footfall, filepath.Join(deploy, "nginx/upstream.conf"))
	settings := write(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(nginxShop, upstream, address, filepath.Join(deploy, "nginx/location.conf")))
	start(t, dir, "http://"+address, "nginx", "-p", dir, "-e", "stderr", "-c", settings)
	return "http://" + address, filepath.Join(dir, "access.log")
}

const caddyShop = `{
	admin off
	auto_https off
}
http://%s {
	bind 127.0.0.1
	log {
		output file access.log
	}
	import %s
	respond shop
}`

func caddy(t *testing.T, deploy, footfall string) (shop, accessLog string) {
	dir, address := t.TempDir(), freeAddresses(1)[0]
	write(t, filepath.Join(dir, "Caddyfile"), fmt.Sprintf(caddyShop, address, pointAt(t, footfall, filepath.Join(deploy, "caddy/footfall.caddy"))))
	start(t, dir, "http://"+address, "caddy", "run")
	return "http://" + address, filepath.Join(dir, "access.log")
}

// beacon posts as a browser behind a load balancer would. Its address is German.
func beacon(shop, body string) (status int, reply string) {
	req := must(http.NewRequest(http.MethodPost, shop+"/stats/v1/events", strings.NewReader(body)))
	req.Header.Set("X-Forwarded-For", "129.187.1.1")
	req.Header.Set("Cookie", "session=secret")
	req.Header.Set("User-Agent", "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1")
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func TestIntegrationProxiesKeepSecretsAndNeverClaimSuccess(t *testing.T) {
	for name, proxy := range map[string]proxy{"nginx": nginx, "caddy": caddy} {
		t.Run(name, func(t *testing.T) {
			busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				size, _ := io.Copy(io.Discard, r.Body)
				w.WriteHeader(http.StatusServiceUnavailable)
				fmt.Fprintf(w, "%s %d cookies=%d", r.URL, size, len(r.Cookies()))
			}))
			defer busy.Close()
			shop, accessLog := proxy(t, filepath.Join(harness.Root(), "deploy"), busy.Listener.Addr().String())

			status, reply := beacon(shop, strings.Repeat(" ", 8<<20))
			if want := "/v1/events 8388608 cookies=0"; status != http.StatusServiceUnavailable || reply != want {
				t.Errorf("got %d %q, want 503 %q", status, reply, want)
			}
			busy.Close()
			if status, _ := beacon(shop, "{}"); status < http.StatusInternalServerError {
				t.Errorf("got %d while Footfall is down", status)
			}

			must(harness.Request(http.MethodGet, shop+"/last", "", ""))
			harness.Eventually(t, "the shop's page is logged", func() bool { return strings.Contains(read(accessLog), "/last") })
			if log := read(accessLog); strings.Contains(log, "/v1/events") {
				t.Errorf("a beacon was logged:\n%s", log)
			}
		})
	}
}
