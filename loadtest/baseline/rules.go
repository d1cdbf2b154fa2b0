package main

import "github.com/gobwas/glob"

type rule struct {
	group, kind           glob.Glob
	pointers, expressions []string
}

// stockRules are the update rules in force in a stock install of Argo CD 3.6.
var stockRules = []rule{
	// argocd-cm names /status, and the default of ignoreResourceStatusField adds it again.
	pointers("*", "*", "/status", "/status", "/metadata/resourceVersion", "/metadata/generation", "/metadata/managedFields"),
	pointers("discovery.k8s.io", "EndpointSlice", "/metadata", "/endpoints", "/ports"),
	pointers("", "Endpoints", "/metadata", "/subsets"),
	{group: glob.MustCompile("argoproj.io"), kind: glob.MustCompile("Application"), expressions: []string{".operation"}},
	annotations("argoproj.io", "Application", "notified.notifications.argoproj.io",
		"argocd.argoproj.io/refresh", "argocd.argoproj.io/refresh-timestamp",
		"argocd.argoproj.io/hydrate", "argocd.argoproj.io/hydrate-timestamp"),
	annotations("argoproj.io", "Rollout", "notified.notifications.argoproj.io"),
	annotations("autoscaling", "HorizontalPodAutoscaler",
		"autoscaling.alpha.kubernetes.io/behavior", "autoscaling.alpha.kubernetes.io/conditions",
		"autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/current-metrics"),
	annotations("", "ConfigMap", "cluster-autoscaler.kubernetes.io/last-updated", "control-plane.alpha.kubernetes.io/leader"),
	annotations("apps", "ReplicaSet", "deployment.kubernetes.io/desired-replicas",
		"deployment.kubernetes.io/max-replicas", "rollout.argoproj.io/desired-replicas"),
}

func pointers(group, kind string, pointers ...string) rule {
	return rule{group: glob.MustCompile(group), kind: glob.MustCompile(kind), pointers: pointers}
}

func annotations(group, kind string, keys ...string) rule {
	made := pointers(group, kind)
	for _, key := range keys {
		made.expressions = append(made.expressions, `.metadata.annotations."`+key+`"`)
	}
	return made
}
