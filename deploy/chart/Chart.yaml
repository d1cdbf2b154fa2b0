apiVersion: v2
name: refreshd
description: Tells Argo CD which Kubernetes changes are worth a refresh
type: application
version: 0.1.0
appVersion: 0.1.0
# The first to have the `sleep` action of a preStop hook turned on.
kubeVersion: ">=1.30.0-0"
keywords: [argo-cd, gitops]
annotations:
  artifacthub.io/license: Apache-2.0
