{{/*
What the service and the proxy have in common: a Deployment and what surrounds it.
Takes a dict of root, component, port (name, number and appProtocol), and the YAML lists args, volumes and clients.
Each volume is mounted at /run/refreshd/NAME.
*/}}
{{- define "refreshd.workload" -}}
{{- $ := .root }}{{ $values := get $.Values .component }}{{ $self := list $ .component -}}
{{- $name := include "refreshd.componentName" $self -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "refreshd.selector" $self | nindent 6 }}
  template:
    {{- include "refreshd.pod" (list $ .component $values) | nindent 4 }}
      serviceAccountName: {{ $name }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints }}
        {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "refreshd.selector" $self | fromYaml)) }}
        {{- list (ternary . (merge $ownPods .) (hasKey . "labelSelector")) | toYaml | nindent 8 }}
        {{- end }}
      containers:
        - name: {{ .component }}
          {{- include "refreshd.container" (list $ $values) | nindent 10 }}
          args:
            {{- .args | trim | nindent 12 }}
            - --listen={{ $.Values.listenAddress }}:{{ .port.number }}
            - --admin-listen={{ $.Values.listenAddress }}:9091
            - {{ print "--argocd-namespace=" ($.Values.argocd.namespace | default "$(POD_NAMESPACE)") }}
            {{- with $.Values.monitoring.otlpEndpoint }}
            - {{ print "--otlp-endpoint=" . | quote }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: {{ .port.name }}, containerPort: {{ .port.number }}}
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
            {{- range fromYamlArray .volumes }}
            - {name: {{ .name }}, mountPath: /run/refreshd/{{ .name }}, readOnly: {{ not (hasKey . "emptyDir") }}}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- concat (fromYamlArray .volumes) $values.extraVolumes | toYaml | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
  {{- with $values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  {{- if eq .component "proxy" }}
  # A watch that moves to another replica passes each object's next event.
  sessionAffinity: ClientIP
  {{- end }}
  selector:
    {{- include "refreshd.selector" $self | nindent 4 }}
  ports:
    - {name: {{ .port.name }}, port: {{ .port.number }}, targetPort: {{ .port.name }}, appProtocol: {{ .port.appProtocol }}}
{{- if $values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: {{ $values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "refreshd.selector" $self | nindent 6 }}
{{- end }}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $values.autoscaling.minReplicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $values.autoscaling.cpuUtilization }}}
  # A new replica gets load only as long-lived streams end, which takes up to half an hour.
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
    scaleDown: {stabilizationWindowSeconds: 1800}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "refreshd.selector" $self | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .port.number }}}]
      from:
        {{- concat (fromYamlArray .clients) $.Values.networkPolicy.extraClients | toYaml | nindent 8 }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with $.Values.networkPolicy.scrapers }}
    - ports: [{port: 9091}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
{{- end -}}

{{/* A network policy's peer for some of Argo CD's pods. Takes (list $ NAMES). */}}
{{- define "refreshd.argocdPeer" -}}
- podSelector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: {{ toJson (last .) }}}]
  {{- with (first .).Values.argocd.namespace }}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
  {{- end }}
{{- end -}}

{{/* A role, and its binding to a component's service account. Takes a dict of root, component, kind and rules. */}}
{{- define "refreshd.grant" -}}
{{- $ := .root }}{{ $self := list $ .component }}{{ $account := include "refreshd.componentName" $self -}}
{{- $metadata := include "refreshd.metadata" $self | fromYaml -}}
{{- if eq .kind "ClusterRole" -}}
  {{- $_ := unset (set $metadata "name" (printf "%s-%s" $account $.Release.Namespace)) "namespace" -}}
{{- else -}}
  {{- $_ := set $metadata "namespace" (.namespace | default $.Release.Namespace) -}}
{{- end -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end -}}
