{{- define "refreshd.proxy.args" -}}
- proxy
- --cluster-secrets
- --ca=/run/refreshd/ca
- --password-file=/run/refreshd/password/password
- --state=/run/refreshd/state
- --token-file=/run/refreshd/token/token
{{- if eq .Values.tls.source "mesh" }}
- --server=http://{{ include "refreshd.name" . }}.$(POD_NAMESPACE).svc:9090
- --insecure-token-over-http
{{- else }}
- --server=https://{{ include "refreshd.name" . }}.$(POD_NAMESPACE).svc:9090
- --server-ca=/run/refreshd/server-ca/ca.crt
{{- end }}
{{- if .Values.proxy.observeOnly }}
- --observe-only
{{- end }}
{{- end -}}

{{- define "refreshd.proxy.volumes" -}}
- name: ca
  secret:
    secretName: {{ include "refreshd.proxyCaSecret" . | quote }}
    items: [{key: tls.crt, path: ca.crt}, {key: tls.key, path: ca.key}]
- name: password
  secret:
    secretName: {{ include "refreshd.proxyPasswordSecret" . | quote }}
    items: [{key: password, path: password}]
- name: state
  emptyDir: {}
- name: token
  secret:
    secretName: {{ (include "refreshd.identities" . | fromYaml).proxy.secret | quote }}
    items: [{key: token, path: token}]
{{- if ne .Values.tls.source "mesh" }}
- name: server-ca
  secret:
    secretName: {{ include "refreshd.tlsSecret" . | quote }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- end -}}

{{- if .Values.proxy.enabled -}}
{{- /* Each of these talks to clusters, and so follows a cluster Secret's proxyUrl. */ -}}
{{- $clients := list "argocd-application-controller" "argocd-server" -}}
{{ include "refreshd.workload" (dict
  "root" .
  "component" "proxy"
  "port" (dict "name" "proxy" "number" 9443 "appProtocol" "tcp")
  "args" (include "refreshd.proxy.args" .)
  "volumes" (include "refreshd.proxy.volumes" .)
  "clients" (include "refreshd.argocdPeer" (list . $clients))) }}
---
{{ include "refreshd.grant" (dict
  "root" .
  "component" "proxy"
  "kind" "Role"
  "namespace" .Values.argocd.namespace
  "rules" `- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}`) }}
{{- end }}
