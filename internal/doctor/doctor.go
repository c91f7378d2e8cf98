// Package doctor looks at the machine and at a running server, and says what
// to change. It changes nothing itself.
package doctor

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Unknown Level = "unknown"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func found(level Level, format string, args ...any) Finding {
	return Finding{Level: level, Detail: fmt.Sprintf(format, args...)}
}

// but raises a finding to a level, with what to do about it.
func (f Finding) but(level Level, remedy string) Finding {
	f.Level, f.Remedy = level, remedy
	return f
}

// Patient is what the checks look at.
type Patient struct {
	// These are the settings of the server.
	Dir, GeoIP     string
	MinFreeBytes   int64
	MaxConnections int
	TrustedProxies []netip.Prefix
	// System holds proc/ and sys/.
	System fs.FS
	// Metrics is the running server's, in Prometheus's text format, or why there are none.
	Metrics    []byte
	MetricsErr error
}

// Examine runs every check.
func Examine(p Patient) []Finding {
	dir := nearestFolder(p.Dir)
	metrics := parseMetrics(p.Metrics)
	var findings []Finding
	add := func(check string, f Finding) {
		f.Check = check
		findings = append(findings, f)
	}
	add("sync latency", syncLatency(dir))
	add("disk kind", diskKind(p.System, dir))
	add("free space", freeSpace(dir, p.MinFreeBytes))
	add("open files", openFiles(metrics, p.MaxConnections))
	add("dirty pages", dirtyPages(p.System))
	add("geo data", geoAge(p.GeoIP))
	add("proxy", proxy(metrics, p.MetricsErr, p.TrustedProxies))
	return findings
}

// nearestFolder is the data folder or, before a first run, the one that it will be made in.
func nearestFolder(dir string) string {
	dir, _ = filepath.Abs(dir)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return resolved
		} else if !os.IsNotExist(err) {
			break
		}
	}
	return dir
}
