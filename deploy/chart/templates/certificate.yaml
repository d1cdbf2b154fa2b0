{{- if eq .Values.tls.source "certManager" -}}
{{- $_ := required "tls.source is `certManager`, so set tls.certManager.issuerRef.name" .Values.tls.certManager.issuerRef.name -}}
{{- $names := include "refreshd.dnsNames" (list . .Release.Namespace) | fromYamlArray -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "refreshd.metadata" (list . "server") | nindent 2 }}
spec:
  secretName: {{ include "refreshd.tlsSecret" . }}
  issuerRef:
    {{- toYaml .Values.tls.certManager.issuerRef | nindent 4 }}
  dnsNames:
    {{- concat $names .Values.tls.certManager.extraDnsNames | toYaml | nindent 4 }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
{{- end }}
