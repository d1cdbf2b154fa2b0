// Command sharded-controller is one shard of a controller that asks refreshd what to refresh.
//
// Each context of the kubeconfig is a cluster, and each cluster belongs to one shard. Where a real
// controller would reconcile, this one prints a line.
package main

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	refreshd "refreshd.example/client/go"
	"refreshd.example/client/go/informer"
)

var watched = map[string]schema.GroupVersionResource{
	"ConfigMap":                {Version: "v1", Resource: "configmaps"},
	"Pod":                      {Version: "v1", Resource: "pods"},
	"Service":                  {Version: "v1", Resource: "services"},
	"Deployment":               {Group: "apps", Version: "v1", Resource: "deployments"},
	"ReplicaSet":               {Group: "apps", Version: "v1", Resource: "replicasets"},
	"CustomResourceDefinition": {Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
}

func main() {
	shard := flag.Uint("shard", 0, "this shard's number, from 0")
	shards := flag.Uint("shards", 1, "the number of shards")
	flag.Parse()
	if *shard >= *shards {
		log.Fatal("-shard must be less than -shards")
	}

	client, err := refreshd.FromEnvironment(refreshd.Options{})
	if err != nil {
		log.Fatal(err)
	} else if client == nil {
		log.Fatal("set REFRESHD_SERVER to the service's URL")
	}
	kubeconfig, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		log.Fatal(err)
	} else if len(kubeconfig.Contexts) == 0 {
		log.Fatal("the kubeconfig has no contexts: set KUBECONFIG")
	}

	work := workqueue.NewTyped[string]()
	var worker sync.WaitGroup
	worker.Go(func() {
		for item, done := work.Get(); !done; item, done = work.Get() {
			fmt.Println(item)
			work.Done(item)
		}
	})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for name := range kubeconfig.Contexts {
		if uint(crc32.ChecksumIEEE([]byte(name)))%*shards != *shard {
			slog.Info("leaving the cluster to another shard", "cluster", name)
			continue
		}
		config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
		if err == nil {
			err = watch(ctx, client, name, config, work)
		}
		if err != nil {
			slog.Error("cannot watch the cluster", "cluster", name, "cause", err)
		}
	}

	<-ctx.Done()
	// This fires the refreshes that are still delayed, so the queue must outlive it.
	client.Close()
	work.ShutDown()
	worker.Wait()
}

// watch sends a cluster's events to refreshd, and queues the work that comes of them.
func watch(ctx context.Context, client *refreshd.Client, name string, config *rest.Config, work workqueue.TypedInterface[string]) error {
	cluster, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	stream, err := client.Open(ctx, refreshd.Cluster{Server: config.Host, Name: name}, refreshd.Handlers{
		Refresh: func(app string, level refreshd.Level) {
			work.Add(fmt.Sprintf("%s: refresh %q at %s", name, app, strings.ToLower(strings.TrimPrefix(level.String(), "LEVEL_"))))
		},
		Rediscover: func() { work.Add(name + ": rediscover") },
		// The bluntest attribution that misses nothing. A controller with a cache can do better.
		Fallback: func(refreshd.Change) { work.Add(name + ": refresh every app") },
	})
	if err != nil {
		return err
	}

	informers := dynamicinformer.NewDynamicSharedInformerFactory(cluster, 0)
	for kind, resource := range watched {
		handler := informer.NewHandler(stream, resource.GroupVersion().WithKind(kind))
		if _, err := informers.ForResource(resource).Informer().AddEventHandler(handler); err != nil {
			return err
		}
	}
	informers.Start(ctx.Done())
	return nil
}
