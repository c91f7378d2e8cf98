package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"footfall/enrich"
)

type metrics struct {
	latency            *prometheus.HistogramVec
	problems           *prometheus.CounterVec
	received           prometheus.Counter
	sentLines, sentRaw prometheus.Counter
	waiting, stalled   prometheus.Gauge
	senders            [enrich.Routes]prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, e *edge) metrics {
	with := promauto.With(prometheus.WrapRegistererWithPrefix("footfall_http_", registry))
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "beacons_in_flight", Help: "Beacons that have arrived and wait for their reply."},
		func() float64 { return float64(e.beacons.Load()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "in_flight_bytes", Help: "Memory held by request bodies over 4 KiB."},
		func() float64 { return float64(e.bytes.Load()) })
	sent := with.NewCounterVec(prometheus.CounterOpts{Name: "sent_bytes_total", Help: "Bytes of events sent to readers, as plain lines or as stored frames."}, []string{"format"})
	var senders [enrich.Routes]prometheus.Counter
	byRoute := with.NewCounterVec(prometheus.CounterOpts{Name: "senders_total", Help: "Beacons without a token, by how their address was found."}, []string{"address"})
	for route := range enrich.Routes {
		senders[route] = byRoute.WithLabelValues(route.String())
	}
	return metrics{
		senders: senders,
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_duration_seconds", Help: "Time from a request's headers to its reply, the wait of a long-poll included.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30},
		}, []string{"listener", "method", "route"}),
		problems:  with.NewCounterVec(prometheus.CounterOpts{Name: "problems_total", Help: "Error replies by code."}, []string{"code"}),
		received:  with.NewCounter(prometheus.CounterOpts{Name: "received_bytes_total", Help: "Bytes of beacons after decompression."}),
		sentLines: sent.WithLabelValues("lines"),
		sentRaw:   sent.WithLabelValues("frames"),
		stalled:   with.NewGauge(prometheus.GaugeOpts{Name: "stalled_replies", Help: "Replies of events that their clients have stopped taking."}),
		waiting:   with.NewGauge(prometheus.GaugeOpts{Name: "waiting_readers", Help: "Open long-polls and streams."}),
	}
}
