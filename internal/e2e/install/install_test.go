//go:build integration

package install

import (
	"debug/buildinfo"
	"debug/elf"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

// mainJob takes a beacon through the shop's proxy, kills the server, and then
// gets the event, enriched, by a group's poll and by an export.
func mainJob(t *testing.T, binary, deploy string, proxy proxy, flags ...string) {
	home, addresses := t.TempDir(), freeAddresses(2)
	public, admin := addresses[0], "http://"+addresses[1]
	serve := append([]string{binary, "serve", "--listen", public, "--admin-listen", addresses[1]}, flags...)
	kill := start(t, home, admin+"/readyz", serve...)
	shop, _ := proxy(t, deploy, public)

	contains(t, string(must(harness.Request(http.MethodGet, shop+"/stats/footfall.js", "", "")).Body), "v1/events")
	status, reply := beacon(shop, `{"type":"pageview","id":"e1","url":"https://shop.example/","referrer":"https://www.google.com/"}`)
	if status != http.StatusOK {
		t.Fatalf("the beacon got %d %s", status, reply)
	}
	kill()
	start(t, home, admin+"/readyz", serve...)

	enriched := []string{`"id":"e1"`, `"country":"DE"`, `"device":"mobile"`, `"channel":"organic_search"`}
	token := strings.TrimSpace(run(t, home, binary, "tokens", "create", "loader", "--scope", "read"))
	poll := must(harness.Request(http.MethodPost, admin+"/v1/groups/bi/poll?wait=30s", token, ""))
	contains(t, string(poll.Body), enriched...)
	ack := must(harness.Request(http.MethodPost, admin+"/v1/groups/bi/ack?receipt="+poll.Header.Get("Footfall-Receipt"), token, ""))
	if ack.Status != http.StatusNoContent {
		t.Errorf("the ack got %d %s", ack.Status, ack.Body)
	}
	contains(t, run(t, home, binary, "export", "--to", "lake", "--format", "ndjson"), "1 event")
	contains(t, read(must(filepath.Glob(filepath.Join(home, "lake/events/*/*/*.ndjson")))[0]), enriched...)

	if reply := must(harness.Request(http.MethodGet, shop+"/stats/v1/topics", token, "")); reply.Status != http.StatusNotFound {
		t.Errorf("reading through the shop got %d", reply.Status)
	}
}

// checkRelease requires a static, stamped binary, and the licences beside it.
func checkRelease(t *testing.T, binary, share string) {
	program := must(elf.Open(binary))
	defer program.Close()
	if program.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	contains(t, run(t, share, binary, "version"), "footfall v")
	contains(t, read(share, "LICENSE"), "Apache License")
	contains(t, read(share, "NOTICE"), "IP2Location")
	licenses := read(share, "THIRD-PARTY-LICENSES")
	contains(t, licenses, "= Go: LICENSE\n", "/*! uplot", "SIL OPEN FONT LICENSE")
	for _, module := range must(buildinfo.ReadFile(binary)).Deps {
		contains(t, licenses, "= "+module.Path+": ")
	}
}

func TestIntegrationRelease(t *testing.T) {
	dist := t.TempDir()
	run(t, dist, filepath.Join(harness.Root(), "deploy/release"), ".", "linux/"+runtime.GOARCH)
	contains(t, run(t, dist, "sha256sum", "--check", "SHA256SUMS"), ".deb: OK", ".tar.gz: OK")

	t.Run("tarball", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, "tar", "-xzf", must(filepath.Glob(dist + "/*.tar.gz"))[0], "--strip-components=1")
		checkRelease(t, dir+"/footfall", dir)
		mainJob(t, dir+"/footfall", dir+"/deploy", nginx)
		mainJob(t, dir+"/footfall", dir+"/deploy", caddy)
	})

	t.Run("deb", func(t *testing.T) {
		root, deb := t.TempDir(), must(filepath.Glob(dist + "/*.deb"))[0]
		// The scripts run outside the empty root, and find it in DPKG_ROOT.
		dpkg := func(args ...string) string {
			return run(t, root, append([]string{
				"dpkg", "--root", root, "--log", root + "/dpkg.log",
				"--force-script-chrootless,depends,not-root,bad-path",
			}, args...)...)
		}
		contains(t, dpkg("--install", deb), "systemctl enable --now footfall")
		contains(t, read(root, "etc/passwd"), "footfall:x:")
		binary, share, settings := root+"/usr/bin/footfall", root+"/usr/share/footfall", root+"/etc/footfall/footfall.yaml"
		contains(t, read(root, "lib/systemd/system/footfall.service"), "=/usr/bin/footfall serve --config /etc/footfall/footfall.yaml\n")
		checkRelease(t, binary, share)
		mainJob(t, binary, share+"/deploy", nginx, "--config", settings, "--data", "footfall-data")

		write(t, settings, "retention: 90d\n")
		dpkg("--install", deb)
		contains(t, read(settings), "90d")

		if err := os.MkdirAll(root+"/var/lib/footfall", 0o700); err != nil {
			t.Fatal(err)
		}
		events := write(t, root+"/var/lib/footfall/events", "kept")
		contains(t, dpkg("--purge", "footfall"), "were kept")
		contains(t, read(events), "kept")
	})
}

func TestIntegrationGoInstallInAClone(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "--depth=1", "file://"+harness.Root(), ".")
	run(t, clone, "env", "GOBIN="+bin, "go", "install", ".")
	mainJob(t, bin+"/footfall", clone+"/deploy", nginx)
}
