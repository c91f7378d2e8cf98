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
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"footfall/api"
	"footfall/api/tokens"
	"footfall/consumer"
	"footfall/consumer/export"
	"footfall/consumer/sessions"
	"footfall/enrich"
	"footfall/ingest"
	"footfall/internal/config"
	"footfall/internal/objstore"
	"footfall/internal/vfs"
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
	public, admin listener
	enricher      *enrich.Enricher
	log           *disk.Log
	exports       *export.Supervisor
}

// Run serves until ctx ends, and then shuts down cleanly. It returns an error
// if it cannot start or go on.
func Run(ctx context.Context, settings *config.Serve, options Options) (err error) {
	s := &server{
		Options: options, settings: settings, metrics: newRegistry(options.Version),
		public: listener{flag: "--listen", address: settings.Listen, certFile: settings.TLSCert, keyFile: settings.TLSKey},
		admin:  listener{flag: "--admin-listen", address: settings.AdminListen, certFile: settings.AdminTLSCert, keyFile: settings.AdminTLSKey},
	}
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
	options := disk.Options{
		Defaults: c.TopicDefaults(), FlushInterval: time.Duration(c.FlushInterval), FlushMessages: c.FlushMessages,
		JournalBytes: int64(c.JournalBytes), MinFreeBytes: int64(c.MinFreeBytes),
		TierLocalAge: time.Duration(c.TierLocalAge), TierLocalBytes: int64(c.TierLocalBytes), TierTakeOver: c.TierTakeOver,
		Logger: s.Logger, Metrics: s.metrics,
	}
	if c.Tier != "" {
		if options.Tier, err = objstore.Open(ctx, c.Tier); err != nil {
			return fmt.Errorf("--tier: %w", err)
		}
	}
	s.log, err = disk.Open(c.Dir, options)
	return err
}

func (s *server) serve(ctx context.Context) error {
	topics, err := s.log.Topics(ctx)
	if err != nil {
		return err
	}
	token, made, err := s.adminToken()
	if err != nil {
		return err
	}
	if s.exports, err = export.NewSupervisor(s.log, s.settings.Exports, export.Options{Logger: s.Logger}); err != nil {
		return err
	}
	s.metrics.MustRegister(s.exports)
	routes, err := s.newAPI(ctx, token)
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
	parts.Go(func() error { s.exports.Run(ctx); return nil })
	if s.settings.Analytics {
		parts.Go(func() error { routes.Rollups.Run(ctx); return nil })
		parts.Go(func() error { s.runSessions(ctx); return nil })
	}
	s.Logger.Info("serving", "public", running.PublicURL, "admin", running.AdminURL, "data", s.settings.Dir, "version", s.Version)
	if made || !running.TokenInFile && len(topics) == 0 {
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

func (s *server) newAPI(ctx context.Context, adminToken string) (*api.API, error) {
	c := s.settings
	ingester, err := ingest.New(s.log, s.enricher, ingest.Options{
		Salts: ingest.FileSalts(vfs.OS{}, filepath.Join(c.Dir, "visitor-salt")), AllowedSites: c.AllowedSite, Metrics: s.metrics,
	})
	if err != nil {
		return nil, err
	}
	groups, err := consumer.OpenGroups(ctx, s.log)
	if err != nil {
		return nil, err
	}
	s.metrics.MustRegister(consumer.NewLagCollector(groups))
	return api.New(ctx, api.Options{
		Log: s.log, Ingest: ingester, Groups: groups, AdminToken: adminToken, Proxies: c.Proxies(),
		Limits:  api.Limits{RateLimit: c.RateLimit, MaxBytesInFlight: int64(c.MaxBytesInFlight)},
		Rollups: s.newRollups(), Status: s.status,
		Exports: func() any { return s.exports.Status(ctx) },
		OpenAPI: s.OpenAPI, Metrics: s.metrics, Logger: s.Logger,
		SnowplowHeartbeat: time.Duration(c.SnowplowHeartbeat),
	})
}

// runSessions starts again after a failure and never ends the server: beacons
// matter more than visits, which can be made from the log later.
func (s *server) runSessions(ctx context.Context) {
	options := sessions.Options{Timeout: time.Duration(s.settings.SessionTimeout), Logger: s.Logger, Metrics: s.metrics}
	for ctx.Err() == nil {
		if err := sessions.Run(ctx, s.log, options); err != nil && ctx.Err() == nil {
			s.Logger.Error("visits are not being written; trying again in a minute", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
	}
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
