{{/* A pod template, up to its containers. Takes (list $ COMPONENT VALUES). */}}
{{- define "refreshd.pod" -}}
{{- $ := index . 0 }}{{ $component := index . 1 }}{{ $values := index . 2 -}}
metadata:
  labels:
    {{- include "refreshd.selector" (list $ $component) | fromYaml | mergeOverwrite (deepCopy $values.podLabels) | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # A Service named refreshd-redis would otherwise set variables that start with REFRESHD_, as flags do.
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- range $key, $value := $.Values.podSecurityContext }}
    {{- if not (kindIs "invalid" $value) }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
  {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* What every container has. Takes its component's values. */}}
{{- define "refreshd.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .resources | nindent 2 }}
{{- end -}}

{{/* What every container of refreshd's own image has. Takes (list $ VALUES). */}}
{{- define "refreshd.container" -}}
{{- $ := first . }}{{ $image := $.Values.image -}}
{{- $repository := required "build and push the image, then set image.repository" $image.repository -}}
{{- $version := ternary (print "@" $image.digest) (print ":" ($image.tag | default $.Chart.AppVersion)) (not (empty $image.digest)) -}}
image: {{ print $repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{ include "refreshd.confinement" (last .) }}
env:
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- with (last .).extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
