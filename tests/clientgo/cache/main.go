// Command cache mirrors a cluster's ConfigMaps with a paged list and a RetryWatcher, as Argo CD's cluster cache does,
// and keeps what it has in a file.
//
//	cache KUBECONFIG FILE
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"
)

type mirror struct {
	// By namespace/name.
	Objects map[string]map[string]any `json:"objects"`
	Lists   int                       `json:"lists"`
	Events  int                       `json:"events"`
	file    string
	client  dynamic.ResourceInterface
}

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	check(err)
	config.QPS = -1
	maps := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	m := mirror{file: os.Args[2], client: dynamic.NewForConfigOrDie(config).Resource(maps)}
	for {
		version, err := m.list()
		if err != nil {
			log.Print(err)
			time.Sleep(200 * time.Millisecond)
			continue
		}
		m.watch(version)
	}
}

func (m *mirror) list() (string, error) {
	objects, options := map[string]map[string]any{}, metav1.ListOptions{Limit: 7}
	for {
		page, err := m.client.List(context.Background(), options)
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			objects[key(&item)] = item.Object
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			m.Objects = objects
			m.Lists++
			m.save()
			return page.GetResourceVersion(), nil
		}
	}
}

// watch returns when the watcher gives up, as it does on an expired version.
func (m *mirror) watch(version string) {
	source := &cache.ListWatch{WatchFuncWithContext: m.client.Watch}
	watcher, err := watchtools.NewRetryWatcherWithContext(context.Background(), version, source)
	check(err)
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return
		}
		if event.Type == watch.Deleted {
			delete(m.Objects, key(object))
		} else {
			m.Objects[key(object)] = object.Object
		}
		m.Events++
		m.save()
	}
}

func (m *mirror) save() {
	text, err := json.Marshal(m)
	check(err)
	check(os.WriteFile(m.file+".new", text, 0o600))
	check(os.Rename(m.file+".new", m.file))
}

func key(object *unstructured.Unstructured) string {
	return object.GetNamespace() + "/" + object.GetName()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
