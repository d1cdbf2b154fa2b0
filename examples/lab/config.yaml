apiVersion: v1
data:
  resource.customizations.ignoreResourceUpdates.ConfigMap: |
    jqPathExpressions:
    - .metadata.annotations."cluster-autoscaler.kubernetes.io/last-updated"
    - .metadata.annotations."control-plane.alpha.kubernetes.io/leader"
  resource.customizations.ignoreResourceUpdates.Endpoints: |
    jsonPointers:
    - /metadata
    - /subsets
  resource.customizations.ignoreResourceUpdates.all: |
    jsonPointers:
    - /status
  resource.customizations.ignoreResourceUpdates.apps_ReplicaSet: |
    jqPathExpressions:
    - .metadata.annotations."deployment.kubernetes.io/desired-replicas"
    - .metadata.annotations."deployment.kubernetes.io/max-replicas"
    - .metadata.annotations."rollout.argoproj.io/desired-replicas"
  resource.customizations.ignoreResourceUpdates.argoproj.io_Application: |
    jqPathExpressions:
    - .metadata.annotations."notified.notifications.argoproj.io"
    - .metadata.annotations."argocd.argoproj.io/refresh"
    - .metadata.annotations."argocd.argoproj.io/refresh-timestamp"
    - .metadata.annotations."argocd.argoproj.io/hydrate"
    - .metadata.annotations."argocd.argoproj.io/hydrate-timestamp"
    - .operation
  resource.customizations.ignoreResourceUpdates.argoproj.io_Rollout: |
    jqPathExpressions:
    - .metadata.annotations."notified.notifications.argoproj.io"
  resource.customizations.ignoreResourceUpdates.autoscaling_HorizontalPodAutoscaler: |
    jqPathExpressions:
    - .metadata.annotations."autoscaling.alpha.kubernetes.io/behavior"
    - .metadata.annotations."autoscaling.alpha.kubernetes.io/conditions"
    - .metadata.annotations."autoscaling.alpha.kubernetes.io/metrics"
    - .metadata.annotations."autoscaling.alpha.kubernetes.io/current-metrics"
  resource.customizations.ignoreResourceUpdates.discovery.k8s.io_EndpointSlice: |
    jsonPointers:
    - /metadata
    - /endpoints
    - /ports
  resource.exclusions: |
    - apiGroups:
      - ''
      - discovery.k8s.io
      kinds:
      - Endpoints
      - EndpointSlice
    - apiGroups:
      - coordination.k8s.io
      kinds:
      - Lease
    - apiGroups:
      - authentication.k8s.io
      - authorization.k8s.io
      kinds:
      - SelfSubjectReview
      - TokenReview
      - LocalSubjectAccessReview
      - SelfSubjectAccessReview
      - SelfSubjectRulesReview
      - SubjectAccessReview
    - apiGroups:
      - certificates.k8s.io
      kinds:
      - CertificateSigningRequest
    - apiGroups:
      - cert-manager.io
      kinds:
      - CertificateRequest
    - apiGroups:
      - cilium.io
      kinds:
      - CiliumIdentity
      - CiliumEndpoint
      - CiliumEndpointSlice
    - apiGroups:
      - kyverno.io
      - reports.kyverno.io
      - wgpolicyk8s.io
      kinds:
      - PolicyReport
      - ClusterPolicyReport
      - EphemeralReport
      - ClusterEphemeralReport
      - AdmissionReport
      - ClusterAdmissionReport
      - BackgroundScanReport
      - ClusterBackgroundScanReport
      - UpdateRequest
kind: ConfigMap
metadata:
  creationTimestamp: '2027-01-02T11:20:58Z'
  labels:
    app.kubernetes.io/name: argocd-cm
    app.kubernetes.io/part-of: argocd
  name: argocd-cm
  namespace: argocd
  resourceVersion: '2555'
  uid: fe2b5232-486e-4b4d-a1fe-c955bccf07ba
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: alder
  namespace: argocd
  resourceVersion: '2569'
  uid: 6bbf4651-e594-4ebe-9e85-0c2805480326
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: audit-internal
    server: https://kubernetes.default.svc
  - namespace: stock-prod
    server: https://kubernetes.default.svc
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: cedar
  namespace: argocd
  resourceVersion: '2573'
  uid: 050a7ef0-efb7-4761-9929-773722ac8ce8
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: payroll-internal
    server: https://kubernetes.default.svc
  - namespace: tax-staging
    server: https://kubernetes.default.svc
  namespaceResourceWhitelist:
  - group: ''
    kind: ConfigMap
  - group: ''
    kind: PersistentVolumeClaim
  - group: ''
    kind: Pod
  - group: ''
    kind: Secret
  - group: ''
    kind: Service
  - group: ''
    kind: ServiceAccount
  - group: apps
    kind: DaemonSet
  - group: apps
    kind: Deployment
  - group: apps
    kind: ReplicaSet
  - group: apps
    kind: StatefulSet
  - group: batch
    kind: CronJob
  - group: batch
    kind: Job
  - group: external-secrets.io
    kind: ExternalSecret
  - group: networking.k8s.io
    kind: Ingress
  - group: policy
    kind: PodDisruptionBudget
  - group: rbac.authorization.k8s.io
    kind: Role
  - group: rbac.authorization.k8s.io
    kind: RoleBinding
  orphanedResources: {}
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: default
  namespace: argocd
  resourceVersion: '2574'
  uid: 8e724201-4e3b-4217-b5d6-4e6f209cfe84
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: '*'
    server: https://kubernetes.default.svc
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: larch
  namespace: argocd
  resourceVersion: '2571'
  uid: fff40f7e-4e86-40ff-a3d6-9f84d5e37f79
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: review-us
    server: https://kubernetes.default.svc
  - namespace: search-us
    server: https://kubernetes.default.svc
  namespaceResourceBlacklist:
  - group: autoscaling.k8s.io
    kind: VerticalPodAutoscaler
  orphanedResources:
    warn: false
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: maple
  namespace: argocd
  resourceVersion: '2565'
  uid: 2f58a6aa-1605-4b74-b0a2-57f860552d99
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: basket-us
    server: https://kubernetes.default.svc
  - namespace: identity-us
    server: https://kubernetes.default.svc
  - namespace: kube-system
    server: https://kubernetes.default.svc
  - namespace: search-internal
    server: https://kubernetes.default.svc
  orphanedResources:
    warn: true
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: pine
  namespace: argocd
  resourceVersion: '2570'
  uid: f896d648-5724-4411-968b-ffdb34ca06d6
spec:
  clusterResourceWhitelist:
  - group: '*'
    kind: '*'
  destinations:
  - namespace: catalog-staging
    server: https://kubernetes.default.svc
  - namespace: checkout-internal
    server: https://kubernetes.default.svc
  orphanedResources:
    ignore:
    - kind: ConfigMap
      name: '*-leader'
    - group: autoscaling
      kind: HorizontalPodAutoscaler
      name: legacy-*
    warn: true
  sourceRepos:
  - '*'
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: audit-backend
  namespace: argocd
  resourceVersion: '2664'
  uid: 6a78ff7c-c0f8-4491-b51e-ee6f304a403c
spec:
  destination:
    namespace: search-eu
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: audit-backend
  project: default
  source:
    path: apps/audit-backend
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: audit-gateway
  namespace: argocd
  resourceVersion: '2585'
  uid: cfc007c5-fb71-489b-878a-1288238edac2
spec:
  destination:
    namespace: catalog-staging
    server: https://kubernetes.default.svc
  project: pine
  source:
    path: apps/audit-gateway
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: audit-sync
  namespace: argocd
  resourceVersion: '2719'
  uid: 8a260c22-a78c-4347-a0d0-d7b0e8b77c7f
spec:
  destination:
    namespace: checkout-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: audit-sync
  project: default
  source:
    path: apps/audit-sync
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:02Z'
  generation: 1
  name: base-addons
  namespace: argocd
  resourceVersion: '2740'
  uid: 26b78fd0-c047-45fa-ba94-2d5594dc57f4
spec:
  destination:
    namespace: kube-system
    server: https://kubernetes.default.svc
  project: maple
  source:
    path: apps/base-addons
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: billing-router
  namespace: argocd
  resourceVersion: '2615'
  uid: 015b6dac-bf6b-401d-932a-842237b6f1d6
spec:
  destination:
    namespace: basket-us
    server: https://kubernetes.default.svc
  project: default
  source:
    path: apps/billing-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: booking-api
  namespace: argocd
  resourceVersion: '2635'
  uid: 69536673-e084-4647-8fce-b6584f8950bb
spec:
  destination:
    namespace: checkout-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    kind: Deployment
    managedFieldsManagers:
    - keda
    name: booking-api
  project: pine
  source:
    path: apps/booking-api
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: booking-portal
  namespace: argocd
  resourceVersion: '2587'
  uid: 12b44df7-4dc9-4864-8f4c-8324cab05e4c
spec:
  destination:
    namespace: review-us
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: booking-portal
  project: larch
  source:
    path: apps/booking-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: catalog-bridge
  namespace: argocd
  resourceVersion: '2653'
  uid: 7533adda-cfae-41ae-8bf5-553dd1fe68f8
spec:
  destination:
    namespace: stock-prod
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: catalog-bridge
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: catalog-bridge
  project: alder
  source:
    path: apps/catalog-bridge
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: catalog-portal
  namespace: argocd
  resourceVersion: '2665'
  uid: b332ae28-85b4-4939-88c5-b2567aa7237f
spec:
  destination:
    namespace: search-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: catalog-portal
  project: maple
  source:
    path: apps/catalog-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: chat-indexer
  namespace: argocd
  resourceVersion: '2599'
  uid: 24549aca-367b-410d-9412-271dec09d90b
spec:
  destination:
    namespace: catalog-staging
    server: https://kubernetes.default.svc
  project: pine
  source:
    path: apps/chat-indexer
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: checkout-router
  namespace: argocd
  resourceVersion: '2738'
  uid: db718d23-2130-494e-ba17-422fb46afd4a
spec:
  destination:
    namespace: catalog-staging
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: checkout-router
  project: pine
  source:
    path: apps/checkout-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: claims-portal
  namespace: argocd
  resourceVersion: '2581'
  uid: ddb91e73-841c-45fa-919f-f9477b62e7f3
spec:
  destination:
    namespace: basket-us
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: claims-portal
  project: maple
  source:
    path: apps/claims-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: content-indexer
  namespace: argocd
  resourceVersion: '2619'
  uid: 88b457d4-d8c5-4634-87e9-3151480ca446
spec:
  destination:
    namespace: payroll-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: content-indexer
  project: cedar
  source:
    path: apps/content-indexer
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: content-router
  namespace: argocd
  resourceVersion: '2607'
  uid: 17fec8d6-2692-4b8a-a867-6c3602bb2376
spec:
  destination:
    namespace: geo-prod
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    kind: Deployment
    managedFieldsManagers:
    - keda
    name: content-router
  project: default
  source:
    path: apps/content-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: content-sync
  namespace: argocd
  resourceVersion: '2597'
  uid: d963102a-fe66-4890-ba2a-5a44f8c1fbef
spec:
  destination:
    namespace: basket-us
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: content-sync
  project: maple
  source:
    path: apps/content-sync
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: coupon-sync
  namespace: argocd
  resourceVersion: '2596'
  uid: 3668304d-7139-4b02-8bf4-cb9f0f15820d
spec:
  destination:
    namespace: review-us
    server: https://kubernetes.default.svc
  project: larch
  source:
    path: apps/coupon-sync
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: fleet-engine
  namespace: argocd
  resourceVersion: '2730'
  uid: 4b7373eb-e7cc-4d78-9deb-de538ae07187
spec:
  destination:
    namespace: search-us
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: fleet-engine
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: fleet-engine
  project: larch
  source:
    path: apps/fleet-engine
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: fleet-web
  namespace: argocd
  resourceVersion: '2735'
  uid: efea24b1-5611-4461-b9a4-0718f13fa471
spec:
  destination:
    namespace: tax-staging
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: fleet-web
  project: cedar
  source:
    path: apps/fleet-web
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: fraud-backend
  namespace: argocd
  resourceVersion: '2577'
  uid: aa90a269-36cb-42e0-be41-468019beb66c
spec:
  destination:
    namespace: checkout-internal
    server: https://kubernetes.default.svc
  project: pine
  source:
    path: apps/fraud-backend
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: fraud-bridge
  namespace: argocd
  resourceVersion: '2613'
  uid: a15fe0cd-d93e-44a5-9bb0-4e46eb04ea82
spec:
  destination:
    namespace: audit-internal
    server: https://kubernetes.default.svc
  project: alder
  source:
    path: apps/fraud-bridge
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: fraud-gateway
  namespace: argocd
  resourceVersion: '2603'
  uid: d4a9af43-a88e-470c-9b93-ff993907d817
spec:
  destination:
    namespace: tax-staging
    server: https://kubernetes.default.svc
  project: cedar
  source:
    path: apps/fraud-gateway
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: fraud-router
  namespace: argocd
  resourceVersion: '2580'
  uid: 4f6d85cd-85aa-40aa-81c9-151a47bde573
spec:
  destination:
    namespace: geo-prod
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: fraud-router
  project: default
  source:
    path: apps/fraud-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: invoice-portal
  namespace: argocd
  resourceVersion: '2579'
  uid: e823a75f-2c5b-488a-90a8-91fa50213724
spec:
  destination:
    namespace: tax-staging
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: invoice-portal
  project: cedar
  source:
    path: apps/invoice-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: ledger-bridge
  namespace: argocd
  resourceVersion: '2575'
  uid: f3aa401b-cab0-4780-88a8-179f3945f190
spec:
  destination:
    namespace: identity-us
    server: https://kubernetes.default.svc
  project: maple
  source:
    path: apps/ledger-bridge
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: ledger-indexer
  namespace: argocd
  resourceVersion: '2578'
  uid: 5f3cddaf-a3d6-4304-9c4e-4a7bba19eb92
spec:
  destination:
    namespace: search-us
    server: https://kubernetes.default.svc
  project: larch
  source:
    path: apps/ledger-indexer
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: loyalty-bridge
  namespace: argocd
  resourceVersion: '2583'
  uid: f59a6df3-b96f-42e3-a7bf-c3419da56602
spec:
  destination:
    namespace: stock-prod
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: loyalty-bridge
  project: alder
  source:
    path: apps/loyalty-bridge
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: orders-portal
  namespace: argocd
  resourceVersion: '2709'
  uid: 6fbbfc19-a1a7-4f12-97ec-aa1c79d528fa
spec:
  destination:
    namespace: geo-prod
    server: https://kubernetes.default.svc
  project: default
  source:
    path: apps/orders-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: orders-router
  namespace: argocd
  resourceVersion: '2648'
  uid: fffe09c1-2875-45be-9d54-87fbf9e60e91
spec:
  destination:
    namespace: stock-prod
    server: https://kubernetes.default.svc
  project: default
  source:
    path: apps/orders-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: orders-service
  namespace: argocd
  resourceVersion: '2697'
  uid: a4c2fec6-7d28-422d-b3d3-9b8869fd6b0a
spec:
  destination:
    namespace: geo-prod
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: orders-service
  project: default
  source:
    path: apps/orders-service
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: payroll-portal
  namespace: argocd
  resourceVersion: '2695'
  uid: 0fa32fa7-31db-4249-bdae-8d7422b85a75
spec:
  destination:
    namespace: search-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: payroll-portal
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: payroll-portal
  project: maple
  source:
    path: apps/payroll-portal
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: pricing-gateway
  namespace: argocd
  resourceVersion: '2595'
  uid: 9dc957aa-73dd-4d95-a095-597011003b25
spec:
  destination:
    namespace: catalog-staging
    server: https://kubernetes.default.svc
  project: pine
  source:
    path: apps/pricing-gateway
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:00Z'
  generation: 1
  name: quota-router
  namespace: argocd
  resourceVersion: '2626'
  uid: 4bd3cfdd-c017-479e-a4e0-bc9ba2ce4ef1
spec:
  destination:
    namespace: payroll-internal
    server: https://kubernetes.default.svc
  project: cedar
  source:
    path: apps/quota-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: review-api
  namespace: argocd
  resourceVersion: '2590'
  uid: 04c9da54-f16b-4b81-a8a2-5b658b86a7eb
spec:
  destination:
    namespace: search-eu
    server: https://kubernetes.default.svc
  project: default
  source:
    path: apps/review-api
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: review-router
  namespace: argocd
  resourceVersion: '2672'
  uid: 0686b739-5de7-4846-88ca-c5ee75f38a66
spec:
  destination:
    namespace: search-eu
    server: https://kubernetes.default.svc
  project: default
  source:
    path: apps/review-router
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: review-service
  namespace: argocd
  resourceVersion: '2601'
  uid: 3f9ce566-7a23-4082-8b96-27a83092c49c
spec:
  destination:
    namespace: audit-internal
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jsonPointers:
    - /spec/replicas
    kind: Deployment
    name: review-service
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: review-service
  project: default
  source:
    path: apps/review-service
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: review-sync
  namespace: argocd
  resourceVersion: '2731'
  uid: 99b9aa94-6759-45c1-a62f-15cb623a816e
spec:
  destination:
    namespace: tax-staging
    server: https://kubernetes.default.svc
  ignoreDifferences:
  - group: apps
    jqPathExpressions:
    - .spec.template.spec.containers[] | select(.name == "mesh-proxy") | .image
    kind: Deployment
    name: review-sync
  project: cedar
  source:
    path: apps/review-sync
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: shipping-api
  namespace: argocd
  resourceVersion: '2576'
  uid: bddb3645-ffad-46bf-8140-1150479d087a
spec:
  destination:
    namespace: audit-internal
    server: https://kubernetes.default.svc
  project: alder
  source:
    path: apps/shipping-api
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:21:01Z'
  generation: 1
  name: shipping-indexer
  namespace: argocd
  resourceVersion: '2715'
  uid: b5b0ca2d-4685-496e-aae9-f595bf4b74b3
spec:
  destination:
    namespace: search-us
    server: https://kubernetes.default.svc
  project: larch
  source:
    path: apps/shipping-indexer
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: shipping-web
  namespace: argocd
  resourceVersion: '2588'
  uid: 796b6fbb-e16c-40ce-93e6-fb8b39108aca
spec:
  destination:
    namespace: payroll-internal
    server: https://kubernetes.default.svc
  project: cedar
  source:
    path: apps/shipping-web
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  creationTimestamp: '2027-01-02T11:20:59Z'
  generation: 1
  name: tax-sync
  namespace: argocd
  resourceVersion: '2591'
  uid: 835f64ce-7717-4df0-802c-466ad4b1c9b0
spec:
  destination:
    namespace: search-internal
    server: https://kubernetes.default.svc
  project: maple
  source:
    path: apps/tax-sync
    repoURL: https://git.example.com/fleet.git
    targetRevision: HEAD
---
# Gives the recording's cluster the name that its events carry.
apiVersion: v1
kind: Secret
metadata:
  labels:
    argocd.argoproj.io/secret-type: cluster
  name: lab
  namespace: argocd
stringData:
  name: lab
  server: https://kubernetes.default.svc
