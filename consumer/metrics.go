package consumer

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// collectTimeout keeps a scrape within Prometheus's default of ten seconds.
const collectTimeout = 5 * time.Second

type lagCollector struct {
	groups                 GroupService
	events, seconds, stuck *prometheus.Desc
}

// NewLagCollector reports the lag of every group in each of its topics.
func NewLagCollector(groups GroupService) prometheus.Collector {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("footfall_group_"+name, help, []string{"group", "topic"}, nil)
	}
	return lagCollector{
		groups:  groups,
		events:  desc("lag_events", "Events that a group has not acked."),
		seconds: desc("lag_seconds", "Age of the oldest event that a group has not acked."),
		stuck:   desc("stuck_partitions", "Partitions where a group needs a seek: overtaken by retention, damaged or re-created."),
	}
}

func (c lagCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- c.events
	descs <- c.seconds
	descs <- c.stuck
}

func (c lagCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	// An invalid metric would fail the whole scrape just when the log's own
	// metrics are needed, so after an error these series are only absent.
	groups, _ := c.groups.List(ctx)
	for _, group := range groups {
		type lag struct{ events, seconds, stuck float64 }
		byTopic := map[string]lag{}
		for _, p := range group.Partitions {
			l := byTopic[p.Topic]
			l.events, l.seconds = l.events+float64(p.LagEvents), max(l.seconds, p.LagSeconds)
			if p.Problem != "" {
				l.stuck++
			}
			byTopic[p.Topic] = l
		}
		for topic, l := range byTopic {
			metrics <- prometheus.MustNewConstMetric(c.events, prometheus.GaugeValue, l.events, group.Name, topic)
			metrics <- prometheus.MustNewConstMetric(c.seconds, prometheus.GaugeValue, l.seconds, group.Name, topic)
			metrics <- prometheus.MustNewConstMetric(c.stuck, prometheus.GaugeValue, l.stuck, group.Name, topic)
		}
	}
}
