package informer_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	refreshd "refreshd.example/client/go"
	"refreshd.example/client/go/informer"
	. "refreshd.example/client/go/internal/fake"
)

type recorder []string

func (r *recorder) Send(event refreshd.Event) bool {
	ref := event.Object.Ref()
	*r = append(*r, fmt.Sprintf("%v %s %s %s after %q", event.Type, ref.APIVersion, ref.Kind, ref.Name, event.PreviousVersion))
	return true
}

func TestTypedObjectsGetTheirKindAndResyncsAreDropped(t *testing.T) {
	secret := func(version string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db", ResourceVersion: version}}
	}
	var sent recorder
	handler := informer.NewHandler(&sent, corev1.SchemeGroupVersion.WithKind("Secret"))
	first := secret("1")
	handler.OnAdd(first, true)
	handler.OnUpdate(first, first)
	handler.OnUpdate(first, secret("2"))
	handler.OnDelete(cache.DeletedFinalStateUnknown{Key: "db", Obj: secret("2")})
	handler.OnAdd(secret("3"), false)
	handler.OnDelete(secret("4"))

	Equal(t, fmt.Sprint(sent), fmt.Sprint([]string{
		`DELTA_TYPE_LISTED v1 Secret db after ""`,
		`DELTA_TYPE_MODIFIED v1 Secret db after "1"`,
		`DELTA_TYPE_DELETED v1 Secret db after "2"`,
		`DELTA_TYPE_ADDED v1 Secret db after ""`,
		`DELTA_TYPE_DELETED v1 Secret db after "4"`,
	}))
	Equal(t, first.Kind, "")
}

func TestATombstoneWithoutItsObjectIsNamedByItsKey(t *testing.T) {
	var sent recorder
	handler := informer.NewHandler(&sent, corev1.SchemeGroupVersion.WithKind("Pod"))
	handler.OnDelete(cache.DeletedFinalStateUnknown{Key: "shop/web"})
	Equal(t, fmt.Sprint(sent), `[DELTA_TYPE_DELETED v1 Pod web after ""]`)
}
