package export

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/logstore"
)

// Status describes a configured sink.
type Status struct {
	Name        string `json:"name"`
	Destination string `json:"destination"` // without credentials
	Format      string `json:"format,omitempty"`
	// Lag counts the events that the destination lacks. Until it has been
	// reached once, that is taken to be all of them.
	Lag           int64     `json:"lag"`
	LastSuccessAt time.Time `json:"last_success_at,omitzero"`
	// LastError is why the sink is failing now. A success clears it.
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
	Errors      int64     `json:"errors"`
}

// Supervisor keeps a server's sinks following the log. It is a prometheus.Collector.
type Supervisor struct {
	exporters                         []*exporter
	lag, failing, errors, lastSuccess *prometheus.Desc
}

// ValidateAll checks the sinks of one server.
func ValidateAll(configs []Config) error {
	names := map[string]bool{}
	for i, config := range configs {
		if err := config.Validate(); err != nil {
			return fmt.Errorf("export %d: %w", i+1, err)
		}
		if config.Name == "" || names[config.Name] {
			return fmt.Errorf("export %d: give it a name of its own", i+1)
		}
		names[config.Name] = true
	}
	return nil
}

// NewSupervisor checks the sinks and contacts none, so that a warehouse that is
// down never keeps a server from starting. Of options it takes TempDir and Logger.
func NewSupervisor(reader logstore.Reader, configs []Config, options Options) (*Supervisor, error) {
	if err := ValidateAll(configs); err != nil {
		return nil, err
	}
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("footfall_export_"+name, help, []string{"sink"}, nil)
	}
	s := &Supervisor{
		lag:         describe("lag_events", "Events that the sink's destination lacks."),
		failing:     describe("failing", "1 while the sink's last attempt failed."),
		errors:      describe("errors_total", "Attempts that failed."),
		lastSuccess: describe("last_success_timestamp_seconds", "When the sink last wrote, or found nothing to write; 0 if never."),
	}
	for _, config := range configs {
		logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("sink", config.Name)
		s.exporters = append(s.exporters, newExporter(reader, config, Options{Follow: true, TempDir: options.TempDir, Logger: logger}))
	}
	return s, nil
}

// Run returns once the context has ended and every sink has stopped. A sink
// retries even a refusal, so it resumes when an operator has mended the cause.
func (s *Supervisor) Run(ctx context.Context) {
	var sinks sync.WaitGroup
	for _, e := range s.exporters {
		sinks.Go(func() { _ = e.keepUp(ctx, func(error) bool { return false }) }) // only the context ends it
	}
	sinks.Wait()
	<-ctx.Done()
}

// Status describes the sinks in the order of their configuration.
func (s *Supervisor) Status(ctx context.Context) []Status {
	statuses := make([]Status, len(s.exporters))
	for i, e := range s.exporters {
		statuses[i] = e.status(ctx)
	}
	return statuses
}

func (e *exporter) status(ctx context.Context) Status {
	log, err := e.list(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	status := Status{
		Name: e.config.Name, Destination: e.config.Destination(), Lag: log.lag(e.reached),
		LastSuccessAt: e.succeededAt.UTC(), LastErrorAt: e.failedAt.UTC(), Errors: e.failures,
	}
	if !e.config.isPostgres() {
		status.Format = e.config.format()
	}
	if err = cmp.Or(e.failure, err); err != nil {
		status.LastError = err.Error()
	}
	return status
}

// Describe implements prometheus.Collector.
func (s *Supervisor) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{s.lag, s.failing, s.errors, s.lastSuccess} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (s *Supervisor) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for _, status := range s.Status(ctx) {
		out <- prometheus.MustNewConstMetric(s.lag, prometheus.GaugeValue, float64(status.Lag), status.Name)
		out <- prometheus.MustNewConstMetric(s.failing, prometheus.GaugeValue, float64(min(1, len(status.LastError))), status.Name)
		out <- prometheus.MustNewConstMetric(s.errors, prometheus.CounterValue, float64(status.Errors), status.Name)
		out <- prometheus.MustNewConstMetric(s.lastSuccess, prometheus.GaugeValue, float64(max(0, status.LastSuccessAt.Unix())), status.Name)
	}
}
