package refreshd

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"refreshd.example/client/go/refreshdv1"
)

// The service's limits. An object past them is answered here, so that it costs the others nothing.
const (
	maxObjectBytes = 8 << 20
	maxDepth       = 256
)

// Ref names a Kubernetes object.
type Ref struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
	UID        string
}

// IsAPIService reports whether the object is an APIService.
func (r Ref) IsAPIService() bool {
	return r.Kind == "APIService" && strings.HasPrefix(r.APIVersion, "apiregistration.k8s.io/")
}

// isSecret errs towards yes, but a custom kind of that name has a dot in its group.
func (r Ref) isSecret() bool {
	return strings.EqualFold(r.Kind, "Secret") && !strings.Contains(r.APIVersion, ".")
}

// definesAPIs reports whether a change to the object can change what its cluster serves.
func (r Ref) definesAPIs() bool {
	return r.IsAPIService() ||
		r.Kind == "CustomResourceDefinition" && strings.HasPrefix(r.APIVersion, "apiextensions.k8s.io/")
}

// Object is one version of a Kubernetes object, encoded and with a Secret's values masked. It is a
// copy, so its source may be changed afterwards.
//
// Making one cannot fail. An event whose object cannot be sent goes to the fallback.
type Object struct {
	ref  Ref
	json []byte
	// Why json is nil.
	fault refreshdv1.Reason
}

// Ref returns the object's identity, as far as it could be read.
func (o Object) Ref() Ref { return o.ref }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// FromUnstructured encodes the Object field of an unstructured.Unstructured, and only reads it.
func FromUnstructured(content map[string]any) Object {
	ref := identify(content)
	// Without a kind it could be a Secret, so it must not leave the process.
	if ref.Kind == "" || ref.Name == "" {
		return Object{ref: ref, fault: refreshdv1.Reason_REASON_NO_IDENTITY}
	}
	if ref.isSecret() {
		if content = maskSecret(ref, content); content == nil {
			return Unreadable(ref)
		}
	}

	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	text, err := appendObject((*buffer)[:0], content)
	*buffer = text
	switch {
	case errors.Is(err, errTooDeep):
		return Object{ref: ref, fault: refreshdv1.Reason_REASON_TOO_DEEP}
	case err != nil:
		return Unreadable(ref)
	}
	return copied(ref, text)
}

// FromJSON copies an object's JSON.
func FromJSON(text []byte) Object {
	// A map, since a struct would also take "Kind" for "kind".
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil {
		return Unreadable(Ref{})
	}
	var metadata map[string]json.RawMessage
	_ = json.Unmarshal(members["metadata"], &metadata)
	field := func(from map[string]json.RawMessage, key string) (value string) {
		_ = json.Unmarshal(from[key], &value)
		return value
	}
	ref := Ref{
		APIVersion: field(members, "apiVersion"),
		Kind:       field(members, "kind"),
		Namespace:  field(metadata, "namespace"),
		Name:       field(metadata, "name"),
		UID:        field(metadata, "uid"),
	}
	if ref.Kind == "" || ref.Name == "" {
		return Object{ref: ref, fault: refreshdv1.Reason_REASON_NO_IDENTITY}
	}
	if !ref.isSecret() {
		return copied(ref, text)
	}

	var content map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&content) != nil {
		return Unreadable(ref)
	}
	return FromUnstructured(content)
}

// FromRef makes an object that is only an identity, which is enough for a Deleted event.
func FromRef(ref Ref) Object {
	return FromUnstructured(map[string]any{
		"apiVersion": ref.APIVersion,
		"kind":       ref.Kind,
		"metadata":   map[string]any{"namespace": ref.Namespace, "name": ref.Name, "uid": ref.UID},
	})
}

// Unreadable stands for an object whose content is not at hand. Its event goes to the fallback.
func Unreadable(ref Ref) Object {
	return Object{ref: ref, fault: refreshdv1.Reason_REASON_NOT_JSON}
}

func copied(ref Ref, text []byte) Object {
	if len(text) > maxObjectBytes {
		return Object{ref: ref, fault: refreshdv1.Reason_REASON_TOO_LARGE}
	}
	return Object{ref: ref, json: bytes.Clone(text)}
}

func identify(content map[string]any) (ref Ref) {
	metadata, _ := content["metadata"].(map[string]any)
	ref.APIVersion, _ = content["apiVersion"].(string)
	ref.Kind, _ = content["kind"].(string)
	ref.Namespace, _ = metadata["namespace"].(string)
	ref.Name, _ = metadata["name"].(string)
	ref.UID, _ = metadata["uid"].(string)
	return ref
}
