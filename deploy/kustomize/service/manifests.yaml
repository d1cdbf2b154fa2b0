# Generated from the chart by deploy/render. Change it with patches in a kustomization of your own.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: refreshd-redis
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: refreshd
      app.kubernetes.io/instance: "refreshd"
      app.kubernetes.io/component: redis
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: refreshd
              app.kubernetes.io/instance: "refreshd"
              app.kubernetes.io/component: server
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: refreshd
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: refreshd
      app.kubernetes.io/instance: "refreshd"
      app.kubernetes.io/component: server
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
      from:
        - podSelector:
            matchExpressions:
            - key: app.kubernetes.io/name
              operator: In
              values:
              - argocd-application-controller
    - ports: [{port: 9091}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: refreshd
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: refreshd
      app.kubernetes.io/instance: "refreshd"
      app.kubernetes.io/component: server
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refreshd
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: refreshd-identities
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: identities
data:
  identities.yaml: |
    identities:
    - allow:
      - read
      clusters:
      - '*'
      name: reader
      tokenFiles:
      - reader.token
    - allow:
      - decide
      clusters:
      - '*'
      name: shard
      tokenFiles:
      - shard.token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: refreshd
    app.kubernetes.io/name: refreshd
  name: refreshd
  namespace: argocd
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: server
    app.kubernetes.io/instance: refreshd
    app.kubernetes.io/name: refreshd
  name: refreshd
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refreshd}
subjects:
  - {kind: ServiceAccount, name: refreshd, namespace: "argocd"}
---
apiVersion: v1
kind: Service
metadata:
  name: refreshd-redis
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  name: refreshd
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
  ports:
    - {name: grpc, port: 9090, targetPort: grpc, appProtocol: tls}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: refreshd-redis
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  # Two at once would each hold some of the records.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: refreshd
      app.kubernetes.io/instance: "refreshd"
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/component: redis
        app.kubernetes.io/instance: refreshd
        app.kubernetes.io/name: refreshd
    spec:
      # A Service named refreshd-redis would otherwise set variables that start with REFRESHD_, as flags do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: "docker.io/library/redis:8.2-alpine"
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 256Mi
          env:
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: "refreshd-redis", key: password}}
          command: [sh]
          args:
            - -c
            # A Secret that was made from a file ends in a newline, which refreshd drops too.
            - exec "$0" --requirepass "$(printf %s "$PASSWORD" | tr -d '\r\n')" "$@"
            - redis-server
            - --bind
            - "0.0.0.0"
            - --port
            - "6379"
            - --maxmemory
            - "512mb"
            - --maxmemory-policy
            - allkeys-lru
            - --save
            - ""
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: refreshd
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: server
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: refreshd
      app.kubernetes.io/instance: "refreshd"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: refreshd
        app.kubernetes.io/name: refreshd
    spec:
      # A Service named refreshd-redis would otherwise set variables that start with REFRESHD_, as flags do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      serviceAccountName: refreshd
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: server
              app.kubernetes.io/instance: refreshd
              app.kubernetes.io/name: refreshd
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: server
              app.kubernetes.io/instance: refreshd
              app.kubernetes.io/name: refreshd
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: server
          image: "refreshd:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 1280Mi
            requests:
              cpu: 250m
              memory: 256Mi
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          args:
            - serve
            - --kube
            - --identities=/run/refreshd/identities/identities.yaml
            - --tls-cert=/run/refreshd/tls/tls.crt
            - --tls-key=/run/refreshd/tls/tls.key
            - --redis=redis://refreshd-redis:6379
            - --redis-password-file=/run/refreshd/redis/password
            - --listen=0.0.0.0:9090
            - --admin-listen=0.0.0.0:9091
            - --argocd-namespace=$(POD_NAMESPACE)
          ports:
            - {name: grpc, containerPort: 9090}
            - {name: admin, containerPort: 9091}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          # New connections arrive until every node has seen that the pod is going.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: identities, mountPath: /run/refreshd/identities, readOnly: true}
            - {name: tls, mountPath: /run/refreshd/tls, readOnly: true}
            - {name: redis, mountPath: /run/refreshd/redis, readOnly: true}
      volumes:
        - name: identities
          projected:
            sources:
            - configMap:
                name: refreshd-identities
            - secret:
                items:
                - key: token
                  path: reader.token
                name: refreshd-token-reader
            - secret:
                items:
                - key: token
                  path: shard.token
                name: refreshd-token-shard
        - name: tls
          secret:
            secretName: refreshd-tls
        - name: redis
          secret:
            items:
            - key: password
              path: password
            secretName: refreshd-redis
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refreshd-secrets
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: secrets
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "-1"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "-1"
  labels:
    app.kubernetes.io/component: secrets
    app.kubernetes.io/instance: refreshd
    app.kubernetes.io/name: refreshd
  name: refreshd-secrets
  namespace: argocd
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "-1"
  labels:
    app.kubernetes.io/component: secrets
    app.kubernetes.io/instance: refreshd
    app.kubernetes.io/name: refreshd
  name: refreshd-secrets
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refreshd-secrets}
subjects:
  - {kind: ServiceAccount, name: refreshd-secrets, namespace: "argocd"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: refreshd-secrets
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: refreshd
    app.kubernetes.io/instance: "refreshd"
    app.kubernetes.io/component: secrets
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  # kubectl knows no hooks, and cannot change a Job that is still there.
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      labels:
        app.kubernetes.io/component: secrets
        app.kubernetes.io/instance: refreshd
        app.kubernetes.io/name: refreshd
    spec:
      # A Service named refreshd-redis would otherwise set variables that start with REFRESHD_, as flags do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      serviceAccountName: refreshd-secrets
      restartPolicy: Never
      containers:
        - name: create-secrets
          image: "refreshd:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          args:
            - create-secrets
            - --namespace=$(POD_NAMESPACE)
            - --tls=refreshd-tls
            - --dns-name=refreshd
            - --dns-name=refreshd.$(POD_NAMESPACE)
            - --dns-name=refreshd.$(POD_NAMESPACE).svc
            - --dns-name=refreshd.$(POD_NAMESPACE).svc.cluster.local
            - --dns-name=localhost
            - --token=refreshd-token-reader
            - --token=refreshd-token-shard
            - --password=refreshd-redis
