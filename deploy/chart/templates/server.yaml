{{- define "refreshd.server.args" -}}
- serve
- --kube
- --identities=/run/refreshd/identities/identities.yaml
{{- if eq .Values.tls.source "mesh" }}
- --insecure-behind-mesh
{{- else }}
- --tls-cert=/run/refreshd/tls/tls.crt
- --tls-key=/run/refreshd/tls/tls.key
{{- if .Values.tls.clientCaSecret }}
- --client-ca=/run/refreshd/client-ca/ca.crt
{{- end }}
{{- end }}
{{- if eq .Values.redis.mode "bundled" }}
- --redis=redis://{{ include "refreshd.componentName" (list . "redis") }}:6379
{{- else if eq .Values.redis.mode "external" }}
{{- with .Values.redis.external }}
- {{ print "--redis=" (required "redis.mode is `external`, so set redis.external.url" .url) | quote }}
{{- with .username }}
- {{ print "--redis-username=" . | quote }}
{{- end }}
{{- if .caSecret }}
- --redis-ca=/run/refreshd/redis-ca/ca.crt
{{- end }}
{{- end }}
{{- end }}
{{- if include "refreshd.redisSecret" . }}
- --redis-password-file=/run/refreshd/redis/password
{{- end }}
{{- end -}}

{{- define "refreshd.server.volumes" -}}
- name: identities
  projected:
    sources:
      - configMap: {name: {{ include "refreshd.componentName" (list . "identities") }}}
      {{- range $name, $identity := include "refreshd.identities" . | fromYaml }}
      {{- with $identity.secret }}
      - secret: {name: {{ quote . }}, items: [{key: token, path: {{ $name }}.token}]}
      {{- end }}
      {{- end }}
{{- if ne .Values.tls.source "mesh" }}
- {name: tls, secret: {secretName: {{ include "refreshd.tlsSecret" . | quote }}}}
{{- with .Values.tls.clientCaSecret }}
- {name: client-ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- end }}
{{- with include "refreshd.redisSecret" . }}
- {name: redis, secret: {secretName: {{ quote . }}, items: [{key: password, path: password}]}}
{{- end }}
{{- with .Values.redis.external.caSecret }}
- {name: redis-ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- end -}}

{{- define "refreshd.server.clients" -}}
{{ include "refreshd.argocdPeer" (list . (list "argocd-application-controller")) }}
{{- if .Values.proxy.enabled }}
- podSelector:
    matchLabels:
      {{- include "refreshd.selector" (list . "proxy") | nindent 6 }}
{{- end }}
{{- end -}}

{{- define "refreshd.server.rules" -}}
- {apiGroups: [""], resources: [configmaps{{ if .Values.argocd.readClusterSecrets }}, secrets{{ end }}], verbs: [list, watch]}
- {apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: [list, watch]}
{{- end -}}

{{- if and (ne .Values.redis.mode "external") .Values.redis.external.url -}}
{{- fail "redis.external.url is set, so set redis.mode to `external`" -}}
{{- end -}}
{{- if contains "@" .Values.redis.external.url -}}
{{- fail "redis.external.url would show its password to all; use redis.external.username and redis.existingSecret" -}}
{{- end -}}
{{- if and (eq .Values.redis.mode "none") .Values.redis.existingSecret -}}
{{- fail "redis.existingSecret is set, but redis.mode is `none`" -}}
{{- end -}}
{{- if and (eq .Values.redis.mode "none") (or .Values.server.autoscaling.enabled (gt (int .Values.server.replicas) 1)) -}}
{{- fail "replicas need a Redis to share, so with redis.mode `none` set server.replicas to 1, without autoscaling" -}}
{{- end -}}
{{- if and (ne .Values.tls.source "existing") .Values.tls.existingSecret -}}
{{- fail "tls.existingSecret is set, so set tls.source to `existing`" -}}
{{- end -}}
{{- if and (ne .Values.tls.source "certManager") (or .Values.tls.certManager.issuerRef .Values.tls.certManager.extraDnsNames) -}}
{{- fail "tls.certManager is set, so set tls.source to `certManager`" -}}
{{- end -}}

{{ include "refreshd.workload" (dict
  "root" .
  "component" "server"
  "port" (dict "name" "grpc" "number" 9090 "appProtocol" (ternary "grpc" "tls" (eq .Values.tls.source "mesh")))
  "args" (include "refreshd.server.args" .)
  "volumes" (include "refreshd.server.volumes" .)
  "clients" (include "refreshd.server.clients" .)) }}
---
{{ include "refreshd.grant" (dict
  "root" .
  "component" "server"
  "kind" "Role"
  "namespace" .Values.argocd.namespace
  "rules" (include "refreshd.server.rules" .)) }}
{{- if .Values.argocd.applicationsInAnyNamespace }}
---
{{ include "refreshd.grant" (dict
  "root" .
  "component" "server"
  "kind" "ClusterRole"
  "rules" "- {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}") }}
{{- end }}
