{{- $identities := list -}}
{{- range $name, $identity := include "refreshd.identities" . | fromYaml -}}
  {{- $entry := set (pick $identity "allow" "clusters" "certificateNames") "name" $name -}}
  {{- if $identity.secret }}{{ $_ := set $entry "tokenFiles" (list (print $name ".token")) }}{{ end -}}
  {{- $identities = append $identities $entry -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "refreshd.metadata" (list . "identities") | nindent 2 }}
data:
  identities.yaml: |
    {{- dict "identities" $identities | toYaml | nindent 4 }}
{{- with .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "refreshd.componentName" (list $ "rules") }}
  namespace: {{ include "refreshd.argocdNamespace" $ | quote }}
  labels:
    {{- include "refreshd.selector" (list $ "rules") | nindent 4 }}
    refreshd/rules: "true"
data:
  rules.yaml: |
    {{- dict "apiVersion" "refreshd/v1" "kind" "Rules" "rules" . | toYaml | nindent 4 }}
{{- end }}
