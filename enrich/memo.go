package enrich

import (
	"strings"

	"github.com/maypok86/otter/v2"
)

const (
	// maxKeyBytes is how much of a user agent is read. Real ones are under 600.
	maxKeyBytes = 1024
	// entryBytes is an entry's cost beside its key.
	entryBytes = 280
)

// memo remembers a function of senders' text in bounded memory. The cache admits
// by frequency, so a flood of one-off keys does not push the common ones out.
type memo[V any] struct {
	cache   *otter.Cache[string, V]
	compute func(string) V
}

func newMemo[V any](maxBytes uint64, compute func(string) V) memo[V] {
	return memo[V]{compute: compute, cache: otter.Must(&otter.Options[string, V]{
		MaximumWeight: maxBytes,
		Weigher: func(key string, _ V) uint32 {
			return uint32(len(key) + entryBytes) //nolint:gosec // keys are cut to maxKeyBytes
		},
		// The default starts a goroutine for each round of upkeep.
		Executor: func(upkeep func()) { upkeep() },
	})}
}

// get returns the zero value for an empty key.
func (m memo[V]) get(key string) (value V) {
	if key == "" {
		return value
	}
	key = key[:min(len(key), maxKeyBytes)]
	value, ok := m.cache.GetIfPresent(key)
	if !ok {
		key = strings.Clone(key) // the caller's may borrow a request's buffer
		value = m.compute(key)
		m.cache.Set(key, value)
	}
	return value
}
