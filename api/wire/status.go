package wire

// Status is what the console shows of a server, besides its topics, groups and exports.
type Status struct {
	Version string `json:"version"`
	// PublicURL is where a client on the server's own machine reaches the public listener.
	PublicURL string `json:"public_url"`
	Analytics bool   `json:"analytics"`
	// SessionTimeoutSeconds is how long a visit stays open after its last event.
	SessionTimeoutSeconds float64 `json:"session_timeout_seconds"`
	// Problem says why the log takes no events now.
	Problem string `json:"problem,omitempty"`
	// Disk is nil where the log is not on this machine, and Tier where there is none.
	Disk *DiskStatus `json:"disk,omitempty"`
	Tier *TierStatus `json:"tier,omitempty"`
}

// DiskStatus describes the disk of the data folder.
type DiskStatus struct {
	FreeBytes   int64 `json:"free_bytes"`
	StoredBytes int64 `json:"stored_bytes"`
}

// TierStatus describes the tier.
type TierStatus struct {
	Bytes        int64  `json:"bytes"`
	PendingBytes int64  `json:"pending_bytes"`
	Problem      string `json:"problem,omitempty"`
}
