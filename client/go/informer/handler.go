// Package informer feeds a refreshd stream from a client-go informer.
package informer

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	refreshd "refreshd.example/client/go"
)

// Sender takes events. A [*refreshd.Stream] is one.
type Sender interface {
	Send(refreshd.Event) bool
}

type handler struct {
	sender Sender
	kind   schema.GroupVersionKind
}

// NewHandler returns a handler for an informer of one kind, which must be named because typed objects
// lose theirs when they are decoded. Unstructured objects are several times cheaper to send.
//
// The informer must hold whole objects: a change to a field that a transform strips would be skipped.
func NewHandler(sender Sender, kind schema.GroupVersionKind) cache.ResourceEventHandler {
	return handler{sender: sender, kind: kind}
}

func (h handler) OnAdd(object any, isInInitialList bool) {
	event := refreshd.Event{Type: refreshd.Added, Object: h.encode(object)}
	if isInInitialList {
		event.Type = refreshd.Listed
	}
	h.sender.Send(event)
}

func (h handler) OnUpdate(oldObject, newObject any) {
	before, after := metadata(oldObject), metadata(newObject)
	version := before.GetResourceVersion()
	// Resyncs and relists repeat objects that have not changed.
	if version != "" && version == after.GetResourceVersion() && before.GetUID() == after.GetUID() {
		return
	}
	h.sender.Send(refreshd.Event{Type: refreshd.Modified, Object: h.encode(newObject), PreviousVersion: version})
}

func (h handler) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		// The informer may have lost the object too, and then has only its key.
		if object = missed.Obj; object == nil {
			name, _ := cache.ParseObjectName(missed.Key)
			known := &metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}
			h.sender.Send(refreshd.Event{Type: refreshd.Deleted, Object: h.unreadable(known)})
			return
		}
	}
	// The whole object, so that the service can attribute it even without a record.
	h.sender.Send(refreshd.Event{
		Type:            refreshd.Deleted,
		Object:          h.encode(object),
		PreviousVersion: metadata(object).GetResourceVersion(),
	})
}

func (h handler) encode(object any) refreshd.Object {
	if object, ok := object.(runtime.Unstructured); ok {
		return refreshd.FromUnstructured(object.UnstructuredContent())
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return h.unreadable(metadata(object))
	}
	content["apiVersion"], content["kind"] = h.kind.ToAPIVersionAndKind()
	return refreshd.FromUnstructured(content)
}

func (h handler) unreadable(known metav1.Object) refreshd.Object {
	apiVersion, kind := h.kind.ToAPIVersionAndKind()
	return refreshd.Unreadable(refreshd.Ref{
		APIVersion: apiVersion, Kind: kind, Namespace: known.GetNamespace(), Name: known.GetName(), UID: string(known.GetUID()),
	})
}

func metadata(object any) metav1.Object {
	if accessor, err := meta.Accessor(object); err == nil {
		return accessor
	}
	return &unstructured.Unstructured{}
}
