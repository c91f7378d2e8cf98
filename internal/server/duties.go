package server

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/consumer"
	"footfall/consumer/export"
	"footfall/consumer/sessions"
	"footfall/logstore"
)

// duties are the work that one server alone may do on a log: groups, exports
// and sessions. In a fleet they are the leader's, for one term.
type duties struct {
	log     logstore.Log
	groups  *consumer.Groups
	exports *export.Supervisor
	metrics []prometheus.Collector
}

// takeDuties is followed by runDuties, which gives them up again.
func (s *server) takeDuties(ctx context.Context, log logstore.Log) (d *duties, err error) {
	d = &duties{log: log}
	if d.exports, err = export.NewSupervisor(log, s.settings.Exports, export.Options{Logger: s.Logger}); err != nil {
		return nil, err
	}
	if d.groups, err = consumer.OpenGroups(ctx, log); err != nil {
		return nil, err
	}
	d.metrics = []prometheus.Collector{d.exports, consumer.NewLagCollector(d.groups)}
	s.metrics.MustRegister(d.metrics...)
	return d, nil
}

func (s *server) runDuties(ctx context.Context, d *duties) {
	var work sync.WaitGroup
	if s.settings.Analytics {
		work.Go(func() { s.runSessions(ctx, d.log) })
	}
	d.exports.Run(ctx)
	work.Wait()
	for _, collector := range d.metrics {
		s.metrics.Unregister(collector)
	}
}

// runSessions starts again after a failure and never ends the server: beacons
// matter more than visits, which can be made from the log later.
func (s *server) runSessions(ctx context.Context, log logstore.Log) {
	options := sessions.Options{Timeout: time.Duration(s.settings.SessionTimeout), Logger: s.Logger, Metrics: s.metrics}
	for more := true; more; more = wait(ctx, time.After(time.Minute)) {
		if err := sessions.Run(ctx, log, options); err != nil && ctx.Err() == nil {
			s.Logger.Error("visits are not being written; trying again in a minute", "error", err)
		}
	}
}
