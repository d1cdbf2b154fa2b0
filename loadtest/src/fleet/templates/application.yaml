---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: "2026-03-02T09:14:00Z"
  finalizers:
  - resources-finalizer.argocd.argoproj.io
  generation: 1482
  labels:
    team: @project@
  name: @app@
  namespace: argocd
  resourceVersion: "88213407"
  uid: 835f64ce-7717-4df0-802c-@number@
spec:
  destination:
    namespace: @namespace@
    server: @server@
  ignoreDifferences: @ignored@
  project: @project@
  source:
    path: apps/@app@
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
status:
  controllerNamespace: argocd
  health:
    lastTransitionTime: "2026-03-02T09:14:31Z"
    status: Healthy
  history:
  - deployStartedAt: "2026-03-02T09:14:05Z"
    deployedAt: "2026-03-02T09:14:08Z"
    id: 0
    revision: 4f1c9d2ab7e05863c1d4a9f07be2356d8c01e9fa
    source:
      path: apps/@app@
      repoURL: https://git.example.com/fleet.git
      targetRevision: HEAD
  operationState:
    finishedAt: "2026-03-02T09:14:08Z"
    message: successfully synced (all tasks run)
    phase: Succeeded
    startedAt: "2026-03-02T09:14:05Z"
  reconciledAt: "2026-03-03T10:00:00Z"
  resources:
  - kind: Service
    name: @app@-0
    namespace: @namespace@
    status: Synced
    version: v1
  - group: apps
    kind: Deployment
    name: @app@-0
    namespace: @namespace@
    status: Synced
    version: v1
  - group: autoscaling
    kind: HorizontalPodAutoscaler
    name: @app@-0
    namespace: @namespace@
    status: Synced
    version: v2
  - group: external-secrets.io
    kind: ExternalSecret
    name: @app@-0
    namespace: @namespace@
    status: Synced
    version: v1
  sourceType: Kustomize
  summary:
    images:
    - registry.example.com/agent:2.4.1
    - registry.example.com/@app@:1.8.0
  sync:
    revision: 4f1c9d2ab7e05863c1d4a9f07be2356d8c01e9fa
    status: Synced
