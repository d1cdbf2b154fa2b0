# The rules in force when there is no argocd-cm: those that a stock install of Argo CD 3 sets.
resource.customizations.ignoreResourceUpdates.all: |
  jsonPointers: [/status]
resource.customizations.ignoreResourceUpdates.argoproj.io_Application: |
  jsonPointers:
    - /operation
    - /metadata/annotations/notified.notifications.argoproj.io
    - /metadata/annotations/argocd.argoproj.io~1refresh
    - /metadata/annotations/argocd.argoproj.io~1refresh-timestamp
    - /metadata/annotations/argocd.argoproj.io~1hydrate
    - /metadata/annotations/argocd.argoproj.io~1hydrate-timestamp
resource.customizations.ignoreResourceUpdates.argoproj.io_Rollout: |
  jsonPointers: [/metadata/annotations/notified.notifications.argoproj.io]
resource.customizations.ignoreResourceUpdates.autoscaling_HorizontalPodAutoscaler: |
  jsonPointers:
    - /metadata/annotations/autoscaling.alpha.kubernetes.io~1behavior
    - /metadata/annotations/autoscaling.alpha.kubernetes.io~1conditions
    - /metadata/annotations/autoscaling.alpha.kubernetes.io~1metrics
    - /metadata/annotations/autoscaling.alpha.kubernetes.io~1current-metrics
resource.customizations.ignoreResourceUpdates.ConfigMap: |
  jsonPointers:
    - /metadata/annotations/cluster-autoscaler.kubernetes.io~1last-updated
    - /metadata/annotations/control-plane.alpha.kubernetes.io~1leader
resource.customizations.ignoreResourceUpdates.apps_ReplicaSet: |
  jsonPointers:
    - /metadata/annotations/deployment.kubernetes.io~1desired-replicas
    - /metadata/annotations/deployment.kubernetes.io~1max-replicas
    - /metadata/annotations/rollout.argoproj.io~1desired-replicas
resource.customizations.ignoreResourceUpdates.discovery.k8s.io_EndpointSlice: |
  jsonPointers: [/metadata, /endpoints, /ports]
resource.customizations.ignoreResourceUpdates.Endpoints: |
  jsonPointers: [/metadata, /subsets]
resource.exclusions: |
  - {apiGroups: ["", discovery.k8s.io], kinds: [Endpoints, EndpointSlice]}
  - {apiGroups: [coordination.k8s.io], kinds: [Lease]}
  - apiGroups: [authentication.k8s.io, authorization.k8s.io]
    kinds: [SelfSubjectReview, TokenReview, LocalSubjectAccessReview, SelfSubjectAccessReview, SelfSubjectRulesReview,
      SubjectAccessReview]
  - {apiGroups: [certificates.k8s.io], kinds: [CertificateSigningRequest]}
  - {apiGroups: [cert-manager.io], kinds: [CertificateRequest]}
  - {apiGroups: [cilium.io], kinds: [CiliumIdentity, CiliumEndpoint, CiliumEndpointSlice]}
  - apiGroups: [kyverno.io, reports.kyverno.io, wgpolicyk8s.io]
    kinds: [PolicyReport, ClusterPolicyReport, EphemeralReport, ClusterEphemeralReport, AdmissionReport,
      ClusterAdmissionReport, BackgroundScanReport, ClusterBackgroundScanReport, UpdateRequest]
