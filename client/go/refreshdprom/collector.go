// Package refreshdprom exports a refreshd client's counters to Prometheus.
package refreshdprom

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	refreshd "refreshd.example/client/go"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("refreshd_client_"+name, help, labels, nil)
}

var (
	decisions     = describe("decisions_total", "Events, by their answer.", "verdict", "reason")
	refreshes     = describe("refreshes_total", "Refreshes that the service asked for, after merging.", "level")
	fallbacks     = describe("fallbacks_total", "Events left to the caller's own attribution.")
	rediscoveries = describe("rediscoveries_total", "Batches that asked for API discovery.")
	resent        = describe("resent_total", "Events queued again because their stream ended.")
	brokenStreams = describe("broken_streams_total", "Streams that failed or could not be opened.")
	queuedBytes   = describe("queued_bytes", "Size of the events that wait for an answer.")
	failing       = describe("failing_streams", "Streams that are answering by themselves.")
	shadow        = describe("shadow", "1 in shadow mode, where answers are counted but not acted on.")
)

type collector struct{ client *refreshd.Client }

// NewCollector returns a collector to register. It reads [refreshd.Client.Stats] at each scrape.
func NewCollector(client *refreshd.Client) prometheus.Collector { return collector{client} }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		decisions, refreshes, fallbacks, rediscoveries, resent, brokenStreams, queuedBytes, failing, shadow,
	} {
		out <- description
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counter := func(description *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(description *prometheus.Desc, value int) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value))
	}

	stats := c.client.Stats()
	for outcome, count := range stats.Decisions {
		verdict := "refresh"
		if outcome.Skipped {
			verdict = "skip"
		}
		counter(decisions, count, verdict, label(outcome.Reason.String(), "REASON_"))
	}
	for level, count := range stats.Refreshes {
		counter(refreshes, count, label(level.String(), "LEVEL_"))
	}
	counter(fallbacks, stats.Fallbacks)
	counter(rediscoveries, stats.Rediscoveries)
	counter(resent, stats.Resent)
	counter(brokenStreams, stats.BrokenStreams)
	gauge(queuedBytes, stats.QueuedBytes)
	gauge(failing, stats.FailingStreams)
	if c.client.Shadow() {
		gauge(shadow, 1)
	} else {
		gauge(shadow, 0)
	}
}

func label(name, prefix string) string { return strings.ToLower(strings.TrimPrefix(name, prefix)) }
