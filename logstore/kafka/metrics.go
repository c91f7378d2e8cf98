package kafka

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	appendSeconds      prometheus.Histogram
	duplicates, losses prometheus.Counter
	all                []prometheus.Collector
}

func newMetrics(l *Log) metrics {
	const prefix = "footfall_kafka_"
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	m := metrics{
		appendSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + "append_duration_seconds",
			Help: "Time of one append to Kafka, failed or not.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 13)}),
		duplicates: counter("hidden_duplicates_total", "Retries that reached Kafka and are kept from readers."),
		losses:     counter("losses_total", "Times that a partition was found to have lost events."),
	}
	m.all = []prometheus.Collector{m.appendSeconds, m.duplicates, m.losses,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "follower_lag_records", Help: "How far this gateway trails its worst partition."}, func() float64 {
			return float64(l.worstLag())
		}),
	}
	return m
}

// register comes last in Open, which may be tried many times with one registry.
func (m metrics) register(registry prometheus.Registerer) {
	if registry != nil {
		registry.MustRegister(m.all...)
	}
}

func (m metrics) unregister(registry prometheus.Registerer) {
	if registry != nil {
		for _, c := range m.all {
			registry.Unregister(c)
		}
	}
}
