// Package ingest takes events in. A decoder turns a request into messages, and
// one pipeline validates, times, enriches and appends them, whatever protocol
// they came by. It knows nothing of HTTP.
package ingest

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/enrich"
	"footfall/ingest/message"
	"footfall/logstore"
)

// The limits of a request and of an event in it.
const (
	MaxBodyBytes  = message.MaxBodyBytes
	MaxEvents     = message.MaxEvents
	MaxEventBytes = message.MaxEventBytes
	MaxDepth      = message.MaxDepth
	MaxIDBytes    = 128
	// MaxUserAgentBytes is where a user agent is cut. A header is sent once and
	// stored with every event, so it must not be able to multiply a request.
	MaxUserAgentBytes = 512
)

// Errors that refuse a whole request; nothing of it was stored. Any other error
// is the log's or the salt store's, and wraps logstore.ErrUnavailable where a
// retry may succeed.
var (
	ErrEmptyBody     = message.ErrEmptyBody
	ErrTooManyEvents = fmt.Errorf("the request holds over %d events: send them in several requests", MaxEvents)
	ErrBodyTooLarge  = message.ErrBodyTooLarge
)

// Options configures an Ingester. The zero value works.
type Options struct {
	// Salts keeps the salt of visitor hashes. Without it, a restart replaces the salt.
	Salts SaltStore
	// AllowedSites, unless empty, are the only sites, with their subdomains,
	// that a sender with no token may report.
	AllowedSites []string
	Metrics      prometheus.Registerer
	Now          func() time.Time
}

// Sender is what the transport knows of who sent a request.
type Sender struct {
	Client    enrich.Client
	UserAgent string
	// Origin is the Origin header. It names the site of an event with no site and no URL.
	Origin string
	// Backend is a sender that holds a write token. It may give a visitor's
	// address, and its own Client, UserAgent and Origin are never used.
	Backend bool
	// Backfill ignores sent_at.
	Backfill bool
	// IsToken tells a write token from a public write key. Its error refuses the
	// request. Without it, every key is public.
	IsToken func(key string) (bool, error)
	// Secret is masked in rejected text. It is for a token that lacks TokenPrefix.
	Secret string
}

// Ingester takes events into a log. It is safe for concurrent use.
type Ingester struct {
	enricher *enrich.Enricher
	topics   *topics
	salts    saltCache
	sites    sites
	now      func() time.Time
	batches  sync.Pool

	accepted, duplicates, rejected, failed prometheus.Counter
}

// New returns an Ingester that appends to log.
func New(log logstore.Log, enricher *enrich.Enricher, options Options) (*Ingester, error) {
	allowed, err := newSites(options.AllowedSites)
	if err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Salts == nil {
		options.Salts = memorySalts{}
	}
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "footfall_events_total",
		Help: "Events received, by outcome: accepted, duplicate, rejected, or failed (not stored; the sender got an error).",
	}, []string{"outcome"})
	if options.Metrics != nil {
		if err := options.Metrics.Register(outcomes); err != nil {
			return nil, fmt.Errorf("register the ingest metrics: %w", err)
		}
	}
	return &Ingester{
		enricher:   enricher,
		topics:     newTopics(log, options.Now),
		salts:      saltCache{store: options.Salts},
		sites:      allowed,
		now:        options.Now,
		batches:    sync.Pool{New: func() any { return new(batch) }},
		accepted:   outcomes.WithLabelValues("accepted"),
		duplicates: outcomes.WithLabelValues("duplicate"),
		rejected:   outcomes.WithLabelValues("rejected"),
		failed:     outcomes.WithLabelValues("failed"),
	}, nil
}

// Native takes a decompressed body: one event, an array, {"events": [...]}, or
// any number of those in a row. It returns once the events are durable, and
// keeps no reference to body.
func (in *Ingester) Native(ctx context.Context, body []byte, sender Sender) (Result, error) {
	if len(body) > MaxBodyBytes {
		return Result{}, ErrBodyTooLarge
	}
	return in.Take(ctx, sender, func(b *message.Batch) error { return decodeNative(b, body) })
}

// Query takes one event whose fields are the parameters of a URL.
func (in *Ingester) Query(ctx context.Context, query url.Values, sender Sender) (Result, error) {
	return in.Take(ctx, sender, func(b *message.Batch) error { return decodeQuery(b, query) })
}

// Take runs a decoder, then the pipeline over its messages. It returns once the
// events are durable, and keeps nothing that the messages borrow.
func (in *Ingester) Take(ctx context.Context, sender Sender, decode func(*message.Batch) error) (Result, error) {
	b := in.batches.Get().(*batch)
	defer func() {
		if b.reset() {
			in.batches.Put(b)
		}
	}()
	if err := decode(&b.Batch); err != nil || len(b.Messages) == 0 {
		return Result{}, err
	}
	if b.Full() {
		return Result{}, ErrTooManyEvents
	}
	result, err := in.store(ctx, b, &sender)
	if err != nil {
		in.failed.Add(float64(len(b.Messages)))
		return Result{}, err
	}
	in.accepted.Add(float64(result.Accepted))
	in.duplicates.Add(float64(result.Duplicates))
	in.rejected.Add(float64(len(result.Rejected)))
	return result, nil
}
