// Package clustercache feeds a refreshd stream from a cluster cache like Argo CD's: one that keeps a
// summary of each object, knows its app and health, and reports changes while it holds its lock.
// It imports nothing of Argo CD. docs/argocd-sdk.md says where to call it from.
//
// Every method of a nil [*Adapter] leaves the work to the cache, so one binary serves with and
// without refreshd.
package clustercache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	refreshd "refreshd.example/client/go"
)

// Hooks are what the adapter needs from the controller. They are never called under the cache's lock.
type Hooks struct {
	// Notify is the controller's handler of object updates. It refreshes each app, with a comparison
	// if the value is true, or if there are none, the apps that monitor the object's namespace.
	// For a refresh that the service asked for, the reference is empty.
	Notify func(apps map[string]bool, object corev1.ObjectReference)
	// Rediscover runs discovery. Discovery may lag behind the given API groups, whose APIServices
	// have just become available.
	Rediscover func(awaitedGroups []string)
}

// Snapshot carries an object from where the cache reads it to where it reports the change. The
// adapter empties it on use, so the cache keeps no bodies for refreshd's sake.
type Snapshot struct{ captured *captured }

type captured struct {
	object refreshd.Object
	// The group of an APIService that is available.
	servedGroup string
}

// Version is what the cache knows of one version of an object.
type Version struct {
	Ref             corev1.ObjectReference
	ResourceVersion string
	// App is as tracking metadata spells it ("name" or "namespace_name"), and empty for none.
	App string
	// Root says that the object is tracked by App itself, not through an owner.
	Root bool
	// Health is the health status, and empty for none.
	Health   string
	Snapshot *Snapshot
}

// Adapter serves one cluster's cache.
type Adapter struct {
	stream *refreshd.Stream
	shadow bool

	mutex sync.Mutex
	// By the name of the APIService.
	available map[string]bool
	awaited   map[string]bool
}

// Open starts an adapter. If the client is nil, so is the adapter.
func Open(ctx context.Context, client *refreshd.Client, cluster refreshd.Cluster, hooks Hooks) (*Adapter, error) {
	if client == nil {
		return nil, nil
	}
	if hooks.Notify == nil || hooks.Rediscover == nil {
		return nil, errors.New("refreshd: an adapter needs Notify and Rediscover hooks")
	}
	adapter := &Adapter{shadow: client.Shadow(), available: map[string]bool{}, awaited: map[string]bool{}}
	handlers := refreshd.Handlers{
		Refresh: func(app string, level refreshd.Level) {
			hooks.Notify(map[string]bool{app: level == refreshd.Compare}, corev1.ObjectReference{})
		},
		Rediscover: func() { hooks.Rediscover(adapter.takeAwaited()) },
		Fallback:   func(change refreshd.Change) { hooks.Notify(notification(change)) },
	}
	if adapter.shadow {
		// The cache's own code goes on doing both.
		handlers.Rediscover, handlers.Fallback = func() {}, func(refreshd.Change) {}
	}
	var err error
	if adapter.stream, err = client.Open(ctx, cluster, handlers); err != nil {
		return nil, err
	}
	return adapter, nil
}

// Capture encodes an object that the cache has just read. It only reads the object, and keeps no
// reference to it.
func (a *Adapter) Capture(object *unstructured.Unstructured) Snapshot {
	if a == nil {
		return Snapshot{}
	}
	result := &captured{object: refreshd.FromUnstructured(object.Object)}
	if result.object.Ref().IsAPIService() {
		result.servedGroup = servedGroup(object)
	}
	return Snapshot{result}
}

// Listed reports an object that a full sync of the cache has found. Its owners may not have been
// listed yet, so the service works out its app. The cache by itself refreshes nothing for a full
// sync, so neither does the fallback.
func (a *Adapter) Listed(version *Version) {
	if a == nil {
		return
	}
	content := version.take()
	a.noteAvailability(content, false)
	a.stream.Send(refreshd.Event{Type: refreshd.Listed, Object: content.object, Health: &version.Health, NoFallback: true})
}

// Changed reports a change that a watch or a relist has found: before is nil for a creation, and
// after for a deletion. Suppressed says that the cache's own filter would drop it.
//
// If it returns false, the cache must deal with the change as it would without refreshd.
func (a *Adapter) Changed(before, after *Version, suppressed bool) bool {
	if a == nil {
		return false
	}
	event := refreshd.Event{Type: refreshd.Added, NoFallback: suppressed}
	if before != nil {
		event.Type, event.PreviousVersion, event.OldApps = refreshd.Modified, before.ResourceVersion, before.apps()
	}
	var content *captured
	if after != nil {
		content, event.Health, event.NewApps = after.take(), &after.Health, after.apps()
	} else {
		content, event.Type = &captured{object: refreshd.FromRef(before.ref())}, refreshd.Deleted
	}
	event.Object = content.object
	a.noteAvailability(content, true)
	return a.stream.Send(event) && !a.shadow
}

// Deciding reports whether the cache can spare the fingerprint of its own filter. It turns false
// while the service is away, so that an outage costs no more refreshes than running without it.
func (a *Adapter) Deciding() bool { return a != nil && a.stream.Deciding() }

// Rediscovers reports whether [Hooks.Rediscover] stands in for the cache's own reaction to CRD and
// APIService events.
func (a *Adapter) Rediscovers() bool { return a != nil && !a.shadow }

// Close fires the refreshes that are still delayed. Do not call it under a lock that a hook takes.
func (a *Adapter) Close() {
	if a != nil {
		a.stream.Close()
	}
}

func (a *Adapter) noteAvailability(content *captured, await bool) {
	ref := content.object.Ref()
	if !ref.IsAPIService() || a.shadow {
		return
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if content.servedGroup == "" {
		delete(a.available, ref.Name)
		return
	}
	if await && !a.available[ref.Name] {
		a.awaited[content.servedGroup] = true
	}
	a.available[ref.Name] = true
}

func (a *Adapter) takeAwaited() []string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	defer clear(a.awaited)
	return slices.Sorted(maps.Keys(a.awaited))
}

func servedGroup(service *unstructured.Unstructured) string {
	conditions, _, _ := unstructured.NestedFieldNoCopy(service.Object, "status", "conditions")
	list, _ := conditions.([]any)
	for _, condition := range list {
		if fields, _ := condition.(map[string]any); fields["type"] == "Available" && fields["status"] == "True" {
			group, _, _ := unstructured.NestedString(service.Object, "spec", "group")
			return group
		}
	}
	return ""
}

// take empties the snapshot. Without one the change must still refresh, so it goes to the fallback.
func (v *Version) take() *captured {
	if v.Snapshot == nil || v.Snapshot.captured == nil {
		return &captured{object: refreshd.Unreadable(v.ref())}
	}
	content := v.Snapshot.captured
	v.Snapshot.captured = nil
	return content
}

func (v *Version) ref() refreshd.Ref {
	return refreshd.Ref{
		APIVersion: v.Ref.APIVersion, Kind: v.Ref.Kind, Namespace: v.Ref.Namespace, Name: v.Ref.Name, UID: string(v.Ref.UID),
	}
}

func (v *Version) apps() []refreshd.App {
	if v.App == "" {
		return []refreshd.App{}
	}
	app := refreshd.App{Name: v.App, Level: refreshd.Tree}
	if !strings.Contains(app.Name, "/") {
		app.Name = strings.ReplaceAll(app.Name, "_", "/")
	}
	if v.Root {
		app.Level = refreshd.Compare
	}
	return []refreshd.App{app}
}

func notification(change refreshd.Change) (map[string]bool, corev1.ObjectReference) {
	apps := map[string]bool{}
	for _, app := range change.Apps {
		apps[app.Name] = apps[app.Name] || app.Level == refreshd.Compare
	}
	ref := change.Object
	return apps, corev1.ObjectReference{
		APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: types.UID(ref.UID),
	}
}
