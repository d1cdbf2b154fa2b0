{{/* Short enough for the longest suffix that a Service or Job gets. */}}
{{- define "refreshd.name" -}}
{{- $default := ternary .Release.Name (printf "%s-refreshd" .Release.Name) (contains "refreshd" .Release.Name) -}}
{{- .Values.fullnameOverride | default $default | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* This and the next two take (list $ COMPONENT). */}}
{{- define "refreshd.componentName" -}}
{{- include "refreshd.name" (first .) }}{{ if ne (last .) "server" }}-{{ last . }}{{ end -}}
{{- end -}}

{{- define "refreshd.selector" -}}
app.kubernetes.io/name: refreshd
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "refreshd.metadata" -}}
name: {{ include "refreshd.componentName" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "refreshd.selector" . | nindent 2 }}
{{- end -}}

{{- define "refreshd.argocdNamespace" -}}
{{- .Values.argocd.namespace | default .Release.Namespace -}}
{{- end -}}

{{/* The names in the service's certificate, in YAML. Takes (list $ NAMESPACE). `localhost` is for a port-forward. */}}
{{- define "refreshd.dnsNames" -}}
{{- $name := include "refreshd.name" (first .) -}}
{{- $qualified := printf "%s.%s" $name (last .) -}}
{{- toYaml (list $name $qualified (print $qualified ".svc") (print $qualified ".svc." (first .).Values.clusterDomain) "localhost") -}}
{{- end -}}

{{- define "refreshd.tlsSecret" -}}
{{- if eq .Values.tls.source "existing" -}}
{{- required "tls.source is `existing`, so set tls.existingSecret" .Values.tls.existingSecret -}}
{{- else -}}
{{- include "refreshd.name" . }}-tls
{{- end -}}
{{- end -}}

{{- define "refreshd.redisSecret" -}}
{{- if .Values.redis.existingSecret -}}
{{- .Values.redis.existingSecret -}}
{{- else if eq .Values.redis.mode "bundled" -}}
{{- include "refreshd.name" . }}-redis
{{- end -}}
{{- end -}}

{{- define "refreshd.proxyCaSecret" -}}
{{- .Values.proxy.existingCaSecret | default (printf "%s-proxy-ca" (include "refreshd.name" .)) -}}
{{- end -}}

{{- define "refreshd.proxyPasswordSecret" -}}
{{- .Values.proxy.existingPasswordSecret | default (printf "%s-proxy-password" (include "refreshd.name" .)) -}}
{{- end -}}

{{/* The identities, with the proxy's, in YAML. Those with a token get `secret`, and `generated` if it is ours to make. */}}
{{- define "refreshd.identities" -}}
{{- $given := deepCopy .Values.identities -}}
{{- if .Values.proxy.enabled -}}
  {{- $_ := set $given "proxy" (dict "allow" (list "decide") "clusters" (list "*") "existingSecret" .Values.proxy.existingTokenSecret) -}}
{{- end -}}
{{- $identities := dict -}}
{{- range $name, $identity := $given -}}
  {{- if $identity -}}
    {{- if and $identity.certificateNames (or (not $.Values.tls.clientCaSecret) (eq $.Values.tls.source "mesh")) -}}
      {{- fail (printf "identities.%s has certificateNames, which need TLS and tls.clientCaSecret" $name) -}}
    {{- end -}}
    {{- if $identity.existingSecret -}}
      {{- $_ := set $identity "secret" $identity.existingSecret -}}
    {{- else if not $identity.certificateNames -}}
      {{- $_ := set $identity "secret" (printf "%s-token-%s" (include "refreshd.name" $) $name) -}}
      {{- $_ := set $identity "generated" true -}}
    {{- end -}}
    {{- $_ := set $identities $name $identity -}}
  {{- end -}}
{{- end -}}
{{- toYaml $identities -}}
{{- end -}}
