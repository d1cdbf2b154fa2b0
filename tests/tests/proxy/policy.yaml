apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec: {orphanedResources: {}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec: {project: default, destination: {name: in-cluster, namespace: shop}}
---
apiVersion: refreshd/v1
kind: Rules
rules:
  - {name: copies, match: {labelSelector: copy}, exclude: true}
  - {name: ticks, match: {kinds: [ConfigMap]}, ignore: {jsonPointers: [/data/tick]}}
