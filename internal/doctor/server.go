package doctor

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/oschwald/maxminddb-golang/v2"

	"footfall/api"
	"footfall/enrich"
)

// parseMetrics returns the samples by name with labels.
func parseMetrics(text []byte) map[string]float64 {
	samples := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if v, err := strconv.ParseFloat(value, 64); err == nil {
			samples[name] = v
		}
	}
	return samples
}

func openFiles(metrics map[string]float64, maxConnections int) Finding {
	const logFiles = 4096 // two for each partition of 500 topics
	limit, whose := metrics["footfall_process_max_fds"], "The server"
	if limit == 0 {
		var own syscall.Rlimit
		if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own); err != nil {
			return found(Unknown, "%v", err)
		}
		limit, whose = float64(own.Cur), "A server started from here"
	}
	need := cmp.Or(maxConnections, api.DefaultMaxConnections) + logFiles
	f := found(OK, "%s may open %.0f files; a full public listener and the log take up to %d.", whose, limit, need)
	if limit < float64(need) {
		return f.but(Warning, "Raise the hard limit (LimitNOFILE=65536 in systemd, or ulimit -n), or lower --max-connections.")
	}
	return f
}

func geoAge(path string) Finding {
	const staleFile, staleBuiltIn = 60, 365 // days
	days := func(t time.Time) int { return int(time.Since(t).Hours() / 24) }
	if path == "" {
		built := enrich.BuiltInCountriesDate()
		f := found(OK, "The built-in countries are %d days old; there is no region or city.", days(built))
		if days(built) > staleBuiltIn {
			return f.but(Warning, "Upgrade Footfall, or give --geoip a current mmdb file.")
		}
		return f
	}
	db, err := maxminddb.Open(path)
	if err != nil {
		return found(Failure, "%s: %v", path, err).but(Failure, "Give --geoip an unpacked mmdb file.")
	}
	defer db.Close()
	age := days(db.Metadata.BuildTime())
	f := found(OK, "%s (%s) was built %d days ago.", path, db.Metadata.DatabaseType, age)
	if age > staleFile {
		return f.but(Warning, "Download a current file over it; the server reloads it by itself.")
	}
	return f
}

// proxy looks for visitors that are really the operator's own machines.
func proxy(metrics map[string]float64, metricsErr error, trusted []netip.Prefix) Finding {
	if slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Bits() == 0 }) {
		return found(Warning, "--trusted-proxy trusts every address, so anyone can choose their own location.").
			but(Warning, "List only your proxies and your CDN's ranges.")
	}
	if metricsErr != nil {
		return found(Unknown, "The signs are in a running server's beacons, and %v", metricsErr)
	}
	count := func(kind enrich.Route) float64 {
		return metrics[`footfall_http_senders_total{address="`+kind.String()+`"}`]
	}
	private, relayed := count(enrich.Private), count(enrich.Relayed)
	all := private + relayed + count(enrich.Direct)
	switch {
	case all == 0:
		return found(Unknown, "No beacon without a token has come since the server started.")
	case 2*private > all:
		return found(Warning, "%.0f of %.0f beacons came from a private or loopback address, and have no country.", private, all).
			but(Warning, "Have your proxy set X-Forwarded-For, and name it in --trusted-proxy.")
	case 2*relayed > all:
		return found(Warning, "%.0f of %.0f beacons were forwarded by an address that is not trusted, and got that address's location.", relayed, all).
			but(Warning, "Add your CDN's or load balancer's ranges to --trusted-proxy, or name its header in --address-header.")
	}
	return found(OK, "%.0f of %.0f beacons came from a public address with no untrusted proxy.", all-private-relayed, all)
}
