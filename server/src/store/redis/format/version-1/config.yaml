apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.ignoreResourceUpdates.all: |
    jsonPointers: [/status]
---
apiVersion: refreshd/v1
kind: Rules
rules:
  - name: generated
    match: {kinds: [StatefulSet], labelSelector: generated}
    mute: true
