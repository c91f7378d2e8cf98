// Package api is Footfall's HTTP surface: a public router that only takes
// events, and an admin router behind bearer tokens. openapi.yaml describes both.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/consumer/rollup"
	"footfall/enrich"
	"footfall/ingest"
	"footfall/logstore"
)

// Options is what the API serves. Log, Ingest, Groups and AdminToken are required.
type Options struct {
	Log    logstore.Log
	Ingest *ingest.Ingester
	Groups consumer.GroupService
	// AdminToken has every scope. Other tokens are kept in Log's state.
	AdminToken string

	// Proxies is whose word on a client's address counts.
	Proxies enrich.Proxies
	Limits  Limits
	// SnowplowHeartbeat is the engaged time that a page ping stands for.
	SnowplowHeartbeat time.Duration
	// OpenAPI is served as /openapi.yaml.
	OpenAPI []byte
	// Exports returns a slice with the status of each export, which is sent as JSON.
	Exports func() any
	// Rollups is nil with analytics off. Status gives what only the wiring knows.
	Rollups *rollup.Rollups
	Status  func() wire.Status
	// Metrics takes the API's own metrics, and is served as /metrics.
	Metrics *prometheus.Registry
	Logger  *slog.Logger
}

// API holds both routers.
type API struct {
	Options
	public, admin http.Handler

	frames  logstore.FrameReader // nil if Log is none
	tokens  *tokens.Store
	edge    *edge
	bodies  *bodies
	metrics metrics
	headers sharedHeaders

	longHeads   chan struct{} // a slot for each request whose head is over freeHeadBytes
	reading     chan struct{} // a slot for each borrowed read buffer
	makeWay     chan struct{} // receiving from it cuts off one stalled reply
	readBuffers sync.Pool
	smallPages  sync.Pool
	// configuring makes each change to a topic's settings start from the last.
	configuring sync.Mutex

	serving context.Context // ends with Drain
	drain   context.CancelFunc
}

// New loads the tokens and builds the routers. It starts no goroutine.
func New(ctx context.Context, o Options) (*API, error) {
	store, err := tokens.Open(ctx, o.Log, o.AdminToken)
	if err != nil {
		return nil, err
	}
	o.Limits = o.Limits.withDefaults()
	if err := o.Limits.validate(); err != nil {
		return nil, err
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Metrics = cmp.Or(o.Metrics, prometheus.NewRegistry())

	a := &API{Options: o, tokens: store, edge: newEdge(o.Limits), headers: newSharedHeaders()}
	a.longHeads, a.reading, a.makeWay = make(chan struct{}, maxLongHeads), make(chan struct{}, maxReadBuffers), make(chan struct{})
	a.frames, _ = o.Log.(logstore.FrameReader)
	a.bodies = newBodies(a.edge)
	a.metrics = newMetrics(o.Metrics, a.edge)
	a.readBuffers.New = func() any { return new([]byte) }
	a.smallPages.New = func() any { return new([smallPageBytes]byte) }
	a.serving, a.drain = context.WithCancel(context.Background())
	a.public, a.admin = a.publicRoutes(), a.adminRoutes()
	return a, nil
}

// Public handles the tracker and beacons. Nothing can be read through it.
func (a *API) Public() http.Handler { return a.public }

// Admin handles reading, managing and metrics.
func (a *API) Admin() http.Handler { return a.admin }

// Drain ends long-polls and streams, now and from now on, and fails /readyz.
// Beacons are still taken.
func (a *API) Drain() { a.drain() }
