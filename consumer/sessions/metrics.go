package sessions

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	open, lag            prometheus.Gauge
	written, early, gaps prometheus.Counter
}

func newMetrics() *metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: "footfall_sessions_" + name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: "footfall_sessions_" + name, Help: help})
	}
	return &metrics{
		open:    gauge("open", "Visits that are not written yet."),
		lag:     gauge("lag_seconds", "How far the reading of events is behind."),
		written: counter("written_total", "Records written to _sessions."),
		early:   counter("evicted_total", "Visits written to stay within the memory bound."),
		gaps:    counter("gaps_total", "Times that deleted or damaged events were passed over."),
	}
}

func (m *metrics) all() []prometheus.Collector {
	return []prometheus.Collector{m.open, m.lag, m.written, m.early, m.gaps}
}

func (m *metrics) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, descs) }

func (m *metrics) Collect(metrics chan<- prometheus.Metric) {
	for _, c := range m.all() {
		c.Collect(metrics)
	}
}

// register lasts for one Run, since a gateway may gain and lose the job repeatedly.
func (m *metrics) register(with prometheus.Registerer) (unregister func(), err error) {
	if with == nil {
		return func() {}, nil
	}
	return func() { with.Unregister(m) }, with.Register(m)
}
