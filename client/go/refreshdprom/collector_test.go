package refreshdprom_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	refreshd "refreshd.example/client/go"
	. "refreshd.example/client/go/internal/fake"
	"refreshd.example/client/go/refreshdprom"
)

func TestAScrapeShowsWhatTheStreamsDid(t *testing.T) {
	service := Start(t)
	client := service.Client(t, refreshd.Options{})
	stream, err := client.Open(t.Context(), refreshd.Cluster{Name: "test"}, refreshd.Handlers{
		Refresh: func(string, refreshd.Level) {}, Rediscover: func() {}, Fallback: func(refreshd.Change) {},
	})
	Must(t, err)
	stream.Send(refreshd.Event{Type: refreshd.Added})
	stream.Send(refreshd.Event{Type: refreshd.Added, Object: refreshd.FromRef(refreshd.Ref{Kind: "Pod", Name: "a"})})
	call := Next(t, service.Calls)
	call.Batch(t)
	call.Reply(t, Refresh("argocd/shop", refreshd.Tree, 0))
	call.EndWithClient()
	stream.Close()

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(refreshdprom.NewCollector(client))
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	for _, line := range []string{
		`decisions_total{reason="changed",verdict="refresh"} 1`,
		`decisions_total{reason="no_identity",verdict="refresh"} 1`,
		`refreshes_total{level="tree"} 1`,
		`fallbacks_total 1`,
		`shadow 0`,
	} {
		if !strings.Contains(page.Body.String(), "\nrefreshd_client_"+line+"\n") {
			t.Errorf("no %s in\n%s", line, page.Body)
		}
	}
}
