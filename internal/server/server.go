// Package server wires Footfall's parts together and runs them. It alone
// chooses the log's backend.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"footfall/api"
	"footfall/api/tokens"
	"footfall/enrich"
	"footfall/ingest"
	"footfall/internal/config"
	"footfall/internal/objstore"
	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/disk"
)

// Options is what the process gives the server besides its settings.
type Options struct {
	Version string
	OpenAPI []byte
	Logger  *slog.Logger
	// Stdout takes the introduction of a first run.
	Stdout io.Writer
	// Reload asks for certificates, the mmdb file and the sources to be read again.
	Reload <-chan os.Signal
	// Serving, if set, is called once both listeners take connections.
	Serving func(config.Running)
}

type server struct {
	Options
	settings      *config.Serve
	metrics       *prometheus.Registry
	logMetrics    *prometheus.Registry // the part of metrics that status reads
	public, admin listener
	enricher      *enrich.Enricher
	log           backend
	gateway       *gateway // the same as log on Kafka, else nil
	// rollupsLogID is the log's ID as it was known when the rollups were made.
	rollupsLogID string
}

type backend interface {
	logstore.Log
	// Failed is closed once the local disk has failed a sync.
	Failed() <-chan struct{}
}

// Run serves until ctx ends, and then shuts down cleanly. It returns an error
// if it cannot start or go on.
func Run(ctx context.Context, settings *config.Serve, options Options) (err error) {
	s := &server{
		Options: options, settings: settings, metrics: newRegistry(options.Version), logMetrics: prometheus.NewRegistry(),
		public: listener{flag: "--listen", address: settings.Listen, certFile: settings.TLSCert, keyFile: settings.TLSKey, beaconsOnly: true},
		admin:  listener{flag: "--admin-listen", address: settings.AdminListen, certFile: settings.AdminTLSCert, keyFile: settings.AdminTLSKey},
	}
	s.metrics.MustRegister(s.logMetrics)
	s.enricher, err = enrich.New(enrich.Options{
		GeoIP: settings.GeoIP, OwnDomains: settings.OwnDomain, SourcesFile: settings.Sources, Logger: s.Logger,
	})
	if err := errors.Join(err, s.public.loadCertificate(), s.admin.loadCertificate()); err != nil {
		return err
	}
	if err := s.openLog(ctx); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, s.log.Close()); err == nil {
			s.Logger.Info("stopped")
		}
	}()
	for _, l := range []*listener{&s.public, &s.admin} {
		if err := l.listen(); err != nil {
			return err
		}
		defer l.socket.Close()
	}
	return s.serve(ctx)
}

func newRegistry(version string) *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "footfall_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build)
	prometheus.WrapRegistererWithPrefix("footfall_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func (s *server) openLog(ctx context.Context) (err error) {
	c := s.settings
	if c.OnKafka() {
		s.gateway, err = s.openGateway(ctx)
		s.log = s.gateway
		return err
	}
	if err := refuseGatewayFolder(c.Dir); err != nil {
		return err
	}
	options := diskOptions(c, s.Logger)
	options.Metrics = s.logMetrics
	s.log, err = openBuiltIn(ctx, c, options)
	return err
}

func diskOptions(c *config.Serve, logger *slog.Logger) disk.Options {
	return disk.Options{
		Defaults: c.TopicDefaults(), FlushInterval: time.Duration(c.FlushInterval), FlushMessages: c.FlushMessages,
		JournalBytes: int64(c.JournalBytes), MinFreeBytes: int64(c.MinFreeBytes),
		TierLocalAge: time.Duration(c.TierLocalAge), TierLocalBytes: int64(c.TierLocalBytes), TierTakeOver: c.TierTakeOver,
		Companions: []string{rollupsFile}, Logger: logger,
	}
}

func openBuiltIn(ctx context.Context, c *config.Serve, options disk.Options) (_ *disk.Log, err error) {
	if c.Tier != "" {
		if options.Tier, err = objstore.Open(ctx, c.Tier); err != nil {
			return nil, fmt.Errorf("--tier: %w", err)
		}
	}
	return disk.Open(c.Dir, options)
}

func (s *server) serve(ctx context.Context) error {
	topics, err := s.log.Topics(ctx)
	empty := err == nil && len(topics) == 0
	token, made, err := s.adminToken()
	if err != nil {
		return err
	}
	assemble := s.assembleAlone
	if s.gateway != nil {
		assemble = s.assembleInFleet
	}
	routes, work, err := assemble(ctx, token)
	if err != nil {
		return err
	}
	running := config.Running{PublicURL: s.public.url(), AdminURL: s.admin.url(), TokenInFile: s.settings.AdminToken == ""}
	announcement, err := running.Announce(s.settings.Dir)
	if err != nil {
		return err
	}
	defer announcement.Close()

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return s.public.serve(ctx, routes.PublicServer(), s.settings.MaxConnections) })
	parts.Go(func() error { return s.admin.serve(ctx, routes.AdminServer(), s.settings.MaxConnections) })
	parts.Go(func() error { s.enricher.Run(ctx); return nil })
	parts.Go(func() error { routes.Ingest.Run(ctx); return nil })
	parts.Go(func() error { return s.supervise(ctx) })
	parts.Go(func() error { work(ctx); return nil })
	s.Logger.Info("serving", "public", running.PublicURL, "admin", running.AdminURL, "data", s.settings.Dir, "version", s.Version)
	if made || !running.TokenInFile && empty {
		introduce(s.Stdout, running, s.settings.Dir)
	}
	if s.Serving != nil {
		s.Serving(running)
	}
	return parts.Wait()
}

// adminToken may only be called under the data folder's lock.
func (s *server) adminToken() (token string, made bool, err error) {
	if s.settings.AdminToken != "" {
		return s.settings.AdminToken, false, nil
	}
	if token, err = config.ReadAdminToken(s.settings.Dir); !errors.Is(err, os.ErrNotExist) {
		return token, false, err
	}
	token = tokens.NewSecret()
	return token, true, vfs.WriteFile(vfs.OS{}, filepath.Join(s.settings.Dir, config.AdminTokenFile), []byte(token+"\n"))
}

// assembleAlone returns the routes, and the work that goes on beside them.
func (s *server) assembleAlone(ctx context.Context, adminToken string) (*api.API, func(context.Context), error) {
	d, err := s.takeDuties(ctx, s.log)
	if err != nil {
		return nil, nil, err
	}
	routes, err := s.newAPI(ctx, s.log, ingest.FileSalts(vfs.OS{}, filepath.Join(s.settings.Dir, saltFile)),
		api.Options{AdminToken: adminToken, Groups: d.groups, Exports: func() any { return d.exports.Status(ctx) }})
	return routes, func(ctx context.Context) {
		var work sync.WaitGroup
		if routes.Rollups != nil {
			work.Go(func() { routes.Rollups.Run(ctx) })
		}
		s.runDuties(ctx, d)
		work.Wait()
	}, err
}

// assembleInFleet is assembleAlone for a gateway, which has duties only while it leads.
func (s *server) assembleInFleet(ctx context.Context, adminToken string) (*api.API, func(context.Context), error) {
	f, err := s.newFleet(adminToken)
	if err != nil {
		return nil, nil, err
	}
	s.rollupsLogID = s.log.ID()
	routes, err := s.newAPI(ctx, s.gateway.intake(), fleetSalts{s.gateway.remote},
		api.Options{AdminToken: adminToken, Groups: &f.office, Exports: func() any { return f.office.exports(ctx) }})
	if err != nil {
		return nil, nil, err
	}
	f.join(ctx, routes)
	return routes, func(ctx context.Context) { f.run(ctx, routes) }, nil
}

// newAPI fills in the options that do not depend on the backend.
func (s *server) newAPI(ctx context.Context, intake logstore.Log, salts ingest.SaltStore, o api.Options) (_ *api.API, err error) {
	c := s.settings
	o.Ingest, err = ingest.New(intake, s.enricher, ingest.Options{Salts: salts, AllowedSites: c.AllowedSite, Metrics: s.metrics})
	if err != nil {
		return nil, err
	}
	o.Log, o.Proxies = s.log, c.Proxies()
	o.Limits = api.Limits{RateLimit: c.RateLimit, MaxBytesInFlight: int64(c.MaxBytesInFlight)}
	o.Rollups, o.Status, o.SnowplowHeartbeat = s.newRollups(), s.status, time.Duration(c.SnowplowHeartbeat)
	o.OpenAPI, o.Metrics, o.Logger = s.OpenAPI, s.metrics, s.Logger
	return api.New(ctx, o)
}

// supervise reloads on request, and ends the server once the log has failed:
// after a failed sync, only recovery from the disk can tell what is on it.
func (s *server) supervise(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			s.Logger.Info("shutting down")
			return nil
		case <-s.log.Failed():
			return fmt.Errorf("the log has failed; check the disk and start again: %w", s.log.Ready(ctx))
		case <-s.Reload:
			if err := errors.Join(s.public.loadCertificate(), s.admin.loadCertificate(), s.enricher.Reload()); err != nil {
				s.Logger.Error("a file did not reload, and its last good contents stay in use", "error", err)
			} else {
				s.Logger.Info("reloaded")
			}
		}
	}
}
