package disk

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/internal/objstore"
	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/codec"
)

// Options configure the log. Zero values are the defaults.
type Options struct {
	// Defaults apply to every topic that has no setting of its own.
	Defaults logstore.TopicConfig

	// With either set, Append returns once the journal is written, and the sync
	// follows after that time or that many events. A count alone implies one second.
	FlushInterval time.Duration
	FlushMessages int

	// JournalBytes is the size of the journal: 256 MiB, or a quarter of the
	// free space if that is less.
	JournalBytes int64
	// MinFreeBytes is the free space below which appends are refused: 512 MiB,
	// or an eighth of the disk if that is less.
	MinFreeBytes int64

	// An open batch is sealed at BatchBytes (4 MiB) or BatchAge (5 minutes).
	BatchBytes int64
	BatchAge   time.Duration
	// OpenBytes is the memory for all open batches (64 MiB). Above it the
	// largest are sealed early, and at half as much again appends wait.
	OpenBytes int64
	// RecentKeys is how many of the newest duplicate keys every event is checked
	// against, whatever time it claims (4 million).
	RecentKeys int64

	// Tier, if set, gets every closed segment. The local copy is dropped once it
	// is older than TierLocalAge (24 hours), or while the local segments total
	// more than TierLocalBytes (no bound).
	Tier           objstore.Store
	TierLocalAge   time.Duration
	TierLocalBytes int64
	// TierTakeOver makes a restored log the one that writes to its tier.
	TierTakeOver bool

	// Consumed, if set, returns the offset before which a partition's events are
	// no longer needed, whatever its retention. It must not call the log.
	Consumed func(topic string, partition int) int64

	// Companions name files of the data folder that go into a backup. Each must be
	// replaced whole, and describe only events that are already durable.
	Companions []string

	Logger  *slog.Logger
	Metrics prometheus.Registerer
	FS      vfs.FS
	// Now is the wall clock.
	Now func() time.Time

	// coder can be shared by tests that open many logs.
	coder *codec.Coder
}

const (
	defaultJournalBytes = 256 << 20
	minJournalBytes     = 4 << 20
	maxBatchBytes       = 64 << 20
)

func (o Options) withDefaults() (Options, error) {
	o.Defaults = o.Defaults.Or(logstore.DefaultTopicConfig())
	if o.FlushMessages > 0 {
		o.FlushInterval = cmp.Or(o.FlushInterval, time.Second)
	}
	o.BatchBytes = min(cmp.Or(o.BatchBytes, 4<<20), maxBatchBytes)
	o.BatchAge = cmp.Or(o.BatchAge, 5*time.Minute)
	o.OpenBytes = cmp.Or(o.OpenBytes, 64<<20)
	o.RecentKeys = cmp.Or(o.RecentKeys, 4_000_000)
	o.TierLocalAge = cmp.Or(o.TierLocalAge, 24*time.Hour)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.coder = cmp.Or(o.coder, &codec.Coder{})
	o.FS = cmp.Or[vfs.FS](o.FS, vfs.OS{})
	if o.Now == nil {
		o.Now = time.Now
	}
	if min(int64(o.FlushInterval), int64(o.FlushMessages), o.JournalBytes, o.MinFreeBytes,
		o.BatchBytes, int64(o.BatchAge), o.OpenBytes, o.RecentKeys, int64(o.TierLocalAge), o.TierLocalBytes) < 0 {
		return o, errors.New("a size, count or duration of the log is negative")
	}
	return o, o.Defaults.Validate()
}
