{{- if eq .Values.redis.mode "bundled" -}}
{{- $self := list . "redis" }}{{ $values := .Values.redis.bundled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each hold some of the records.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "refreshd.selector" $self | nindent 6 }}
  template:
    {{- include "refreshd.pod" (list . "redis" $values) | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote $values.image }}
          {{- include "refreshd.confinement" $values | nindent 10 }}
          env:
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: {{ include "refreshd.redisSecret" . | quote }}, key: password}}
          command: [sh]
          args:
            - -c
            # A Secret that was made from a file ends in a newline, which refreshd drops too.
            - exec "$0" --requirepass "$(printf %s "$PASSWORD" | tr -d '\r\n')" "$@"
            - redis-server
            - --bind
            - "0.0.0.0"
            {{- /* Redis takes only IPv6 on `::`, and a dual-stack cluster's Services and probes may use either. */}}
            {{- if eq .Values.listenAddress "[::]" }}
            - "::"
            {{- end }}
            - --port
            - "6379"
            - --maxmemory
            - {{ quote $values.maxMemory }}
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
apiVersion: v1
kind: Service
metadata:
  {{- include "refreshd.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "refreshd.selector" $self | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis, appProtocol: tcp}
{{- if .Values.networkPolicy.enabled }}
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
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              {{- include "refreshd.selector" (list . "server") | nindent 14 }}
{{- end }}
{{- end }}
