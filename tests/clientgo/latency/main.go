// Command latency measures what the proxy adds to an event that it passes. It creates ConfigMaps of 5 KB in the
// namespace default of a test cluster, and times each one's arrival on a direct watch and on a watch through the proxy.
//
//	latency DIRECT_KUBECONFIG PROXIED_KUBECONFIG
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const events = 3000

func main() {
	direct, proxied := must(clientcmd.BuildConfigFromFlags("", os.Args[1])), must(clientcmd.BuildConfigFromFlags("", os.Args[2]))
	direct.QPS = -1
	kind := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	maps := dynamic.NewForConfigOrDie(direct).Resource(kind).Namespace("default")
	version := must(maps.List(context.Background(), metav1.ListOptions{Limit: 1})).GetResourceVersion()
	// A second direct watch shows how far apart two watches are anyway.
	base, control, through := arrivals(direct, version), arrivals(direct, version), arrivals(proxied, version)

	var controls, added []time.Duration
	for range events {
		object := map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"generateName": "latency-"},
			"data": map[string]any{"bulk": strings.Repeat("x", 4600)},
		}
		must(maps.Create(context.Background(), &unstructured.Unstructured{Object: object}, metav1.CreateOptions{}))
		first := <-base
		controls, added = append(controls, (<-control).Sub(first)), append(added, (<-through).Sub(first))
		time.Sleep(2 * time.Millisecond)
	}
	report("another direct watch", controls)
	report("through the proxy", added)
}

// arrivals yields the time at which each event has come in full.
func arrivals(config *rest.Config, version string) <-chan time.Time {
	config = dynamic.ConfigFor(config)
	url := config.Host + "/api/v1/namespaces/default/configmaps?watch=true&resourceVersion=" + version
	response, times := must(must(rest.HTTPClientFor(config)).Get(url)), make(chan time.Time, events)
	go func() {
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			times <- time.Now()
		}
		log.Fatal("a watch ended")
	}()
	return times
}

func report(name string, delays []time.Duration) {
	slices.Sort(delays)
	fmt.Printf("%s: median %v, p90 %v, p99 %v\n", name, delays[events/2], delays[events*9/10], delays[events*99/100])
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
