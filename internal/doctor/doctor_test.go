package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func want(t *testing.T, f Finding, level Level, text string) {
	t.Helper()
	if f.Level != level || !strings.Contains(f.Detail+f.Remedy, text) || (level == Warning || level == Failure) != (f.Remedy != "") {
		t.Errorf("got %+v, want %s with %q", f, level, text)
	}
}

func TestExamineLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	findings := Examine(Patient{
		Dir: filepath.Join(dir, "not", "yet"), MinFreeBytes: 1 << 60, GeoIP: "doctor.go", System: fstest.MapFS{}, MetricsErr: errors.New("none runs"),
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 || !strings.Contains(findings[0].Detail, "median") {
		t.Fatalf("left %v; %+v", left, findings[0])
	}
	want(t, findings[1], Unknown, "Linux")
	want(t, findings[2], Failure, "503")
	want(t, findings[5], Failure, "mmdb")
	want(t, findings[6], Unknown, "none runs")
	if f := geoAge(""); !strings.Contains(f.Detail, "days old") {
		t.Fatal(f)
	}
}

func TestDirtyPages(t *testing.T) {
	check := func(limit, background string) Finding {
		return dirtyPages(fstest.MapFS{
			"proc/sys/vm/dirty_ratio": {Data: []byte(limit + "\n")}, "proc/sys/vm/dirty_background_ratio": {Data: []byte(background + "\n")},
			"proc/sys/vm/dirty_bytes": {Data: []byte("4096\n")},
		})
	}
	want(t, check("20", "10"), OK, "wait at 20%")
	want(t, check("40", "80"), Warning, "half the limit: 20%")
	want(t, check("25", "25"), Warning, "12.5%")
	want(t, check("80", "40"), Warning, "backlog")
	want(t, check("0", "10"), OK, "vm.dirty_bytes (4096)")
}

func TestDiskKind(t *testing.T) {
	system := fstest.MapFS{
		"proc/self/mountinfo": {Data: []byte("1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /run rw shared:1 - tmpfs tmpfs rw\n" +
			"3 1 259:0 / /fast\\040disk rw - xfs /dev/nvme0n1 rw\n4 1 0:9 / /mnt rw - nfs4 host:/ rw\n")},
		"sys/dev/block/259:0/queue/rotational": {Data: []byte("0\n")},
		"sys/dev/block/8:1":                    {Data: []byte("../../devices/sda/sda1"), Mode: fs.ModeSymlink},
		"sys/devices/sda/queue/rotational":     {Data: []byte("1\n")},
	}
	want(t, diskKind(system, "/run/data"), Failure, "memory")
	want(t, diskKind(system, "/running"), Warning, "spins")
	want(t, diskKind(system, "/fast disk"), OK, "xfs on a solid-state")
	want(t, diskKind(system, "/mnt/a"), Warning, "nfs4")
}

func TestServerChecks(t *testing.T) {
	var trusted []netip.Prefix
	check := func(direct, private, relayed int) Finding {
		const sample = "footfall_http_senders_total{address=%q} %d\n"
		text := fmt.Sprintf("# HELP x\n"+sample+sample+sample, "direct", direct, "private", private, "relayed", relayed)
		return proxy(parseMetrics([]byte(text)), nil, trusted)
	}
	want(t, check(90, 5, 5), OK, "90 of 100")
	want(t, check(1, 99, 0), Warning, "X-Forwarded-For")
	want(t, check(1, 0, 99), Warning, "CDN")
	want(t, check(0, 0, 0), Unknown, "No beacon")
	trusted = append(trusted, netip.MustParsePrefix("0.0.0.0/0"))
	want(t, check(90, 5, 5), Warning, "every address")
	want(t, openFiles(map[string]float64{"footfall_process_max_fds": 1024}, 0), Warning, "LimitNOFILE")
	want(t, openFiles(map[string]float64{"footfall_process_max_fds": 65536}, 0), OK, "65536")
}
