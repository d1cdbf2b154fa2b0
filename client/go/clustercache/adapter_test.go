package clustercache_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	refreshd "refreshd.example/client/go"
	"refreshd.example/client/go/clustercache"
	. "refreshd.example/client/go/internal/fake"
	"refreshd.example/client/go/refreshdv1"
)

func open(t *testing.T, client *refreshd.Client) (*clustercache.Adapter, chan string) {
	calls := make(chan string, 100)
	adapter, err := clustercache.Open(t.Context(), client, refreshd.Cluster{Name: "test"}, clustercache.Hooks{
		Notify:     func(apps map[string]bool, object corev1.ObjectReference) { calls <- fmt.Sprint(apps, object.Name) },
		Rediscover: func(awaited []string) { calls <- fmt.Sprint("rediscover ", awaited) },
	})
	Must(t, err)
	return adapter, calls
}

func version(adapter *clustercache.Adapter, name, app string) *clustercache.Version {
	ref := corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(ref.GroupVersionKind())
	object.SetName(name)
	return &clustercache.Version{
		Ref: ref, ResourceVersion: "7", App: app, Root: app != "", Health: "Healthy", Snapshot: new(adapter.Capture(object)),
	}
}

func TestTheServiceIsToldWhatTheCacheKnows(t *testing.T) {
	service := Start(t)
	adapter, calls := open(t, service.Client(t, refreshd.Options{}))
	call := Next(t, service.Calls)
	describe := func(decision *refreshdv1.Decision) string {
		delta := call.Batch(t).Deltas[0]
		call.Reply(t, decision)
		text := fmt.Sprintf("%v %q %q", delta.Type, delta.PreviousVersion, delta.GetHealth())
		for _, attribution := range []*refreshdv1.Attribution{delta.OldApps, delta.NewApps} {
			switch {
			case attribution == nil:
				text += " unset"
			case len(attribution.Apps) == 0:
				text += " none"
			default:
				text += fmt.Sprint(" ", attribution.Apps[0].Name, "=", attribution.Apps[0].Level)
			}
		}
		return text
	}

	first, second := version(adapter, "web", ""), version(adapter, "web", "team_shop")
	adapter.Listed(first)
	Equal(t, describe(Skip()), `DELTA_TYPE_LISTED "" "Healthy" unset unset`)
	Equal(t, adapter.Changed(first, second, false), true)
	Equal(t, describe(Skip()), `DELTA_TYPE_MODIFIED "7" "Healthy" none team/shop=LEVEL_COMPARE`)
	Equal(t, *second.Snapshot, clustercache.Snapshot{})
	adapter.Changed(second, nil, false)
	Equal(t, describe(Refresh("team/shop", refreshd.Compare, 0)), `DELTA_TYPE_DELETED "7" "" team/shop=LEVEL_COMPARE unset`)
	Equal(t, Next(t, calls), "map[team/shop:true]")
}

func TestWithoutTheServiceOnlyWhatTheCacheWouldRefreshIsRefreshed(t *testing.T) {
	service := Start(t)
	adapter, calls := open(t, service.Client(t, refreshd.Options{}))
	Equal(t, adapter.Deciding(), true)
	adapter.Listed(version(adapter, "listed", "shop"))
	adapter.Changed(version(adapter, "noise", "shop"), version(adapter, "noise", "shop"), true)
	adapter.Changed(version(adapter, "moved", "shop"), version(adapter, "moved", "blog"), false)
	adapter.Changed(nil, version(adapter, "orphan", ""), false)
	Next(t, service.Calls).End(status.Error(codes.PermissionDenied, "no"))
	Equal(t, Next(t, calls), "map[blog:true shop:true]moved")
	Equal(t, Next(t, calls), "map[]orphan")
	Equal(t, adapter.Deciding(), false)
}

func TestDiscoveryAwaitsAGroupThatHasJustBecomeAvailable(t *testing.T) {
	service := Start(t)
	adapter, calls := open(t, service.Client(t, refreshd.Options{}))
	call := Next(t, service.Calls)
	for _, step := range [][2]string{{"False", "[]"}, {"True", "[metrics.k8s.io]"}, {"True", "[]"}} {
		var object unstructured.Unstructured
		Must(t, object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
			"metadata": {"name": "v1.metrics.k8s.io"}, "spec": {"group": "metrics.k8s.io"},
			"status": {"conditions": [{"type": "Available", "status": %q}]}}`, step[0])))
		adapter.Changed(&clustercache.Version{}, &clustercache.Version{Snapshot: new(adapter.Capture(&object))}, false)
		call.Batch(t)
		call.Reply(t, &refreshdv1.Decision{Verdict: refreshdv1.Verdict_VERDICT_SKIP, Rediscover: true})
		Equal(t, Next(t, calls), "rediscover "+step[1])
	}
}

func TestWithNoClientOrInShadowModeTheCacheDoesItsOwnWork(t *testing.T) {
	service := Start(t)
	for _, client := range []*refreshd.Client{nil, service.Client(t, refreshd.Options{Shadow: true})} {
		adapter, calls := open(t, client)
		Equal(t, adapter.Changed(nil, version(adapter, "web", "shop"), false), false)
		Equal(t, adapter.Deciding() || adapter.Rediscovers(), false)
		if client != nil {
			call := Next(t, service.Calls)
			call.Batch(t)
			call.Reply(t, Refresh("argocd/shop", refreshd.Compare, 0))
			call.EndWithClient()
		}
		adapter.Close()
		Equal(t, len(calls), 0)
	}
}

func TestAMissingHookIsRefused(t *testing.T) {
	client := Start(t).Client(t, refreshd.Options{})
	_, err := clustercache.Open(t.Context(), client, refreshd.Cluster{Name: "test"}, clustercache.Hooks{Rediscover: func([]string) {}})
	Equal(t, fmt.Sprint(err), "refreshd: an adapter needs Notify and Rediscover hooks")
}
