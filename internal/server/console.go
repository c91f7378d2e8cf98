package server

import (
	"path/filepath"
	"time"

	"footfall/api/wire"
	"footfall/consumer/rollup"
)

// rollupsFile keeps the console's figures in the data folder.
const rollupsFile = "rollups"

// newRollups returns nil with analytics off.
func (s *server) newRollups() *rollup.Rollups {
	if !s.settings.Analytics {
		return nil
	}
	return rollup.New(s.log, rollup.Options{Path: filepath.Join(s.settings.Dir, rollupsFile), Logger: s.Logger})
}

// status reads the log's own gauges, so the console and an alert never disagree.
func (s *server) status() wire.Status {
	gauges := map[string]int64{}
	families, _ := s.logMetrics.Gather() // after an error it still returns the rest
	for _, family := range families {
		gauges[family.GetName()] = int64(family.GetMetric()[0].GetGauge().GetValue())
	}
	status := wire.Status{
		Version: s.Version, PublicURL: s.public.url(), SessionTimeoutSeconds: time.Duration(s.settings.SessionTimeout).Seconds(),
	}
	if free, onDisk := gauges["footfall_log_disk_free_bytes"]; onDisk {
		status.Disk = &wire.DiskStatus{FreeBytes: free, StoredBytes: gauges["footfall_log_stored_bytes"]}
	}
	if tiered, ok := any(s.log).(interface{ TierError() error }); ok && s.settings.Tier != "" {
		status.Tier = &wire.TierStatus{Bytes: gauges["footfall_log_tier_bytes"], PendingBytes: gauges["footfall_log_tier_pending_bytes"]}
		if err := tiered.TierError(); err != nil {
			status.Tier.Problem = err.Error()
		}
	}
	return status
}
