package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"footfall/event"
	"footfall/logstore"
)

// Bounds on groups.
const (
	MaxGroups      = 1000
	MaxGroupTopics = 1000 // named by one group over its life
	MaxWorkerBytes = 128
	DefaultLease   = time.Minute
	MaxLease       = 12 * time.Hour
)

// Errors of a GroupService, beside logstore.ErrInvalid, ErrUnknownTopic,
// ErrUnknownPartition, ErrUnavailable and *GapError.
var (
	ErrUnknownGroup  = errors.New("no such group")
	ErrTooManyGroups = errors.New("too many groups")
	// ErrBadReceipt is text that is no receipt of this group. It is also a
	// logstore.ErrInvalid.
	ErrBadReceipt = fmt.Errorf("%w receipt", logstore.ErrInvalid)
	// ErrStaleReceipt is a receipt whose range went to someone else, or from
	// before a seek or a deletion of its group.
	ErrStaleReceipt = errors.New("the receipt is stale")
)

// GroupService is what can be asked of groups. Requests and replies are plain
// data, so that a gateway that does not own a group can forward them.
type GroupService interface {
	// Poll leases one range of one partition, or returns nil when the wait is
	// up. If the request's Ack is refused nothing is leased; after any other
	// error the ack may have been committed, and repeating it is harmless.
	Poll(ctx context.Context, request PollRequest) (*Lease, error)
	// Ack commits a receipt's range, durably. It works on an expired lease too,
	// until the range has gone to someone else, and may be repeated.
	Ack(ctx context.Context, request ReceiptRequest) error
	// Extend makes a lease last for the request's Lease from now.
	Extend(ctx context.Context, request ReceiptRequest) error
	// Release ends a lease at once, so that its range is delivered again.
	Release(ctx context.Context, request ReceiptRequest) error
	// List describes every group, by name.
	List(ctx context.Context) ([]GroupInfo, error)
	// Describe describes one group.
	Describe(ctx context.Context, group string) (GroupInfo, error)
	// Seek moves a group, and makes the receipts of those partitions stale.
	Seek(ctx context.Context, request SeekRequest) error
	// Delete forgets a group.
	Delete(ctx context.Context, group string) error
}

// PollRequest asks for a lease. The first one creates its group.
type PollRequest struct {
	Group string `json:"group"`
	// Topics need not exist yet. None means every activity topic.
	Topics []string `json:"topics,omitempty"`
	// Start applies to existing topics that the group has not asked for before.
	Start Start         `json:"start,omitzero"`
	Wait  time.Duration `json:"wait_ns,omitempty"`
	// Limit bounds a new range (zero for DefaultLimit). A range that is
	// delivered again keeps its size.
	Limit int           `json:"limit,omitempty"`
	Lease time.Duration `json:"lease_ns,omitempty"` // zero for DefaultLease
	// Worker names the caller, who then gets back a lease that it still holds.
	Worker string `json:"worker,omitempty"`
	// Ack is a receipt to commit first.
	Ack string `json:"ack,omitempty"`
	// Buffer, if set, supplies room for the lines before each read, and
	// DropBuffer follows a read that found none. A waiting poll thus holds no room.
	Buffer     func() []byte `json:"-"`
	DropBuffer func()        `json:"-"`
}

// Lease is a range of events that is its holder's to process and ack.
type Lease struct {
	Receipt   string    `json:"receipt"`
	Range     Range     `json:"range"`
	ExpiresAt time.Time `json:"expires_at"`
	// Deliveries is 1 the first time that the range goes out.
	Deliveries int    `json:"deliveries"`
	Count      int    `json:"count"`
	Lines      []byte `json:"lines"` // NDJSON
}

// Range is the offsets from First up to Next in one history of a partition.
type Range struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	First     int64  `json:"first"`
	Next      int64  `json:"next"`
	Epoch     uint64 `json:"epoch,string"`
}

// String is the range as an idempotency key: topic/partition/first-last/epoch.
func (r Range) String() string {
	return fmt.Sprintf("%s/%d/%d-%d/%x", r.Topic, r.Partition, r.First, r.Next-1, r.Epoch)
}

// ReceiptRequest names a lease.
type ReceiptRequest struct {
	Group   string        `json:"group"`
	Receipt string        `json:"receipt"`
	Lease   time.Duration `json:"lease_ns,omitempty"` // for Extend; zero for as long as last time
}

// SeekRequest moves a group to To, or to Offset if that is set.
type SeekRequest struct {
	Group string `json:"group"`
	// Topics must exist. None means all that the group reads.
	Topics []string `json:"topics,omitempty"`
	// Partition needs exactly one topic; nil means all of its partitions.
	Partition *int  `json:"partition,omitempty"`
	To        Start `json:"to,omitzero"`
	// Offset needs the request to select exactly one partition.
	Offset *int64 `json:"offset,omitempty"`
}

// GroupInfo describes a group at one moment.
type GroupInfo struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	// The group reads Topics, and with AllActivity every activity topic.
	AllActivity bool     `json:"all_activity"`
	Topics      []string `json:"topics"`
	// LagEvents is the sum over the partitions, and LagSeconds the greatest.
	LagEvents  int64           `json:"lag_events"`
	LagSeconds float64         `json:"lag_seconds"`
	Partitions []PartitionInfo `json:"partitions"`
}

// PartitionInfo is a group's place in one partition.
type PartitionInfo struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"` // the first that is not acked
	End       int64  `json:"end"`
	// LagEvents counts the offsets that are kept and not acked, and LagSeconds
	// is the age of the oldest.
	LagEvents  int64      `json:"lag_events"`
	LagSeconds float64    `json:"lag_seconds"`
	Lease      *LeaseInfo `json:"lease,omitempty"`
	// Problem says why the group cannot go on here, and how to get past it.
	Problem string `json:"problem,omitempty"`
}

// LeaseInfo is a range that went out and is not acked. It may have expired.
type LeaseInfo struct {
	Range      string    `json:"range"`
	Worker     string    `json:"worker,omitempty"`
	ExpiresAt  time.Time `json:"expires_at"`
	Deliveries int       `json:"deliveries"`
}

var groupName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// ValidateGroupName returns a logstore.ErrInvalid for a name that no group can have.
func ValidateGroupName(name string) error {
	if !groupName.MatchString(name) {
		return fmt.Errorf("%w group name %.80q: use 1 to 64 letters, digits, _, . and -, with no . or - in front",
			logstore.ErrInvalid, name)
	}
	return nil
}

func validateLease(lease time.Duration) error {
	if lease < 0 || lease > MaxLease {
		return fmt.Errorf("%w lease %v: use a duration of up to %v, and extend it if need be", logstore.ErrInvalid, lease, MaxLease)
	}
	return nil
}

// ValidateTopic is logstore.ValidateTopicName for a reader, who may have given
// an event's type in place of its topic.
func ValidateTopic(name string) error {
	err := logstore.ValidateTopicName(name)
	if err != nil && name != "" && !strings.ContainsAny(name, "%,") {
		return fmt.Errorf("%w; events of that type are in the topic %s", err, event.AppendTopic(nil, name))
	}
	return err
}

func validateTopics(topics []string) error {
	if len(topics) > MaxGroupTopics {
		return fmt.Errorf("%w topics: a group may name %d; name none to read every activity topic",
			logstore.ErrInvalid, MaxGroupTopics)
	}
	for _, topic := range topics {
		if err := ValidateTopic(topic); err != nil {
			return err
		}
	}
	return nil
}

func (r PollRequest) validate() error {
	if len(r.Worker) > MaxWorkerBytes || !utf8.ValidString(r.Worker) {
		return fmt.Errorf("%w worker name: use up to %d bytes of UTF-8", logstore.ErrInvalid, MaxWorkerBytes)
	}
	return cmp.Or(validateLease(r.Lease), validateTopics(r.Topics))
}
