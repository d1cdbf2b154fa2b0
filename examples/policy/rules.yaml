# yaml-language-server: $schema=../../docs/rules.schema.json
apiVersion: refreshd/v1
kind: Rules
rules:
  - name: generated-bindings
    match: {kinds: [RoleBinding], labelSelector: maistra.io/owner}
    except: {namespaces: [mesh-system]}
    exclude: true
  - name: flink-locks
    match: {kinds: [ConfigMap], names: ["*-cluster-config-map"]}
    mute: true
  - name: autoscaled-shop
    match: {apps: [shop], apiGroups: [apps]}
    ignore:
      jsonPointers: [/spec/replicas]
      annotations: [deployment.kubernetes.io/*]
