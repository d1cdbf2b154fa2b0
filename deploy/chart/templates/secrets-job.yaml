{{- /*
Argo CD renders a chart with no access to the cluster, and again and again. So no template looks anything up or draws
a random value: this Job creates the Secrets that are missing, before each install, upgrade or sync.
*/ -}}
{{- $flags := list -}}
{{- if eq .Values.tls.source "generated" -}}
  {{- $flags = append $flags (print "--tls=" (include "refreshd.tlsSecret" .)) -}}
  {{- range include "refreshd.dnsNames" (list . "$(POD_NAMESPACE)") | fromYamlArray -}}
    {{- $flags = append $flags (print "--dns-name=" .) -}}
  {{- end -}}
{{- end -}}
{{- range include "refreshd.identities" . | fromYaml -}}
  {{- if .generated }}{{ $flags = append $flags (print "--token=" .secret) }}{{ end -}}
{{- end -}}
{{- if and (eq .Values.redis.mode "bundled") (not .Values.redis.existingSecret) -}}
  {{- $flags = append $flags (print "--password=" (include "refreshd.redisSecret" .)) -}}
{{- end -}}
{{- if and .Values.proxy.enabled (not .Values.proxy.existingCaSecret) -}}
  {{- $flags = append $flags (print "--authority=" (include "refreshd.proxyCaSecret" .)) -}}
{{- end -}}
{{- if and .Values.proxy.enabled (not .Values.proxy.existingPasswordSecret) -}}
  {{- $flags = append $flags (print "--password=" (include "refreshd.proxyPasswordSecret" .)) -}}
{{- end -}}

{{- if $flags -}}
{{- $self := list . "secrets" -}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- $earlier := merge (dict "helm.sh/hook-weight" "-1") $hook -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
  annotations:
    {{- toYaml $earlier | nindent 4 }}
---
{{ include "refreshd.grant" (dict
  "root" .
  "component" "secrets"
  "kind" "Role"
  "annotations" $earlier
  "rules" `- {apiGroups: [""], resources: [secrets], verbs: [create]}`) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
spec:
  # kubectl knows no hooks, and cannot change a Job that is still there.
  ttlSecondsAfterFinished: 120
  template:
    {{- include "refreshd.pod" (list . "secrets" .Values.secretsJob) | nindent 4 }}
      serviceAccountName: {{ include "refreshd.componentName" $self }}
      restartPolicy: Never
      containers:
        - name: create-secrets
          {{- include "refreshd.container" (list . .Values.secretsJob) | nindent 10 }}
          args:
            - create-secrets
            - --namespace=$(POD_NAMESPACE)
            {{- toYaml $flags | nindent 12 }}
{{- end }}
