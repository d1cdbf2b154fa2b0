# refreshd check --config examples/policy --cases examples/policy/cases.yaml
apiVersion: refreshd/v1
kind: Cases
cases:
  - name: the shop may scale, but a new image counts
    objects:
      web:
        is: apps/v1/Deployment
        app: shop
        spec: {replicas: 3, template: {spec: {containers: [{name: web, image: "web:1"}]}}}
    steps:
      - {change: web, with: {spec: {replicas: 5}}, expect: skip}
      - change: web
        with: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}
        expect: {shop: compare}

  - name: a lock is muted until it is deleted
    objects:
      flink: {is: apps/v1/Deployment, app: etl}
      etl-cluster-config-map: {is: v1/ConfigMap, owner: flink}
    steps:
      - {change: etl-cluster-config-map, with: {data: {leader: b}}, expect: skip, reason: muted}
      - {delete: etl-cluster-config-map, expect: {etl: tree}}

  - name: generated bindings count only in the mesh's own namespace
    steps:
      - create: copy
        with: &binding {is: rbac.authorization.k8s.io/v1/RoleBinding, app: mesh, labels: {maistra.io/owner: mesh}}
        expect: skip
      - {create: original, with: {<<: *binding, namespace: mesh-system}, expect: refresh}
