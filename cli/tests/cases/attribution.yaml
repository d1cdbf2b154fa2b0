# Which apps see an object, and in what role.
shapes:
  - &compare {shop: compare}
  - &tree {shop: tree}
  - &monitored {default: {spec: {orphanedResources: {}}}}
  - &settings {is: v1/ConfigMap, app: shop, data: {mode: a}}
  - &edit {data: {mode: b}}
  - &database {is: apps/v1/StatefulSet, app: shop, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}
  - &claim {is: v1/PersistentVolumeClaim, spec: {size: 1}}

cases:
  - name: a claim belongs to the StatefulSet that its name spells, even if it is listed first
    objects: {data-my-db-0: *claim, logs-my-db-0: *claim, my-db: *database}
    steps:
      - {change: data-my-db-0, expect: skip}
      - {change: data-my-db-0, with: {spec: {size: 2}}, expect: *tree}
      - {change: logs-my-db-0, with: {spec: {size: 2}}, expect: skip}
      - {create: old-data-my-db-12, with: *claim, expect: *tree}
      - {delete: my-db, expect: *compare}
      - {delete: data-my-db-0, expect: *tree}

  - name: a tracked claim is no root while its StatefulSet lives
    objects: {db: *database, data-db-0: {<<: *claim, app: shop}}
    steps:
      - {change: data-db-0, with: {spec: {size: 2}}, expect: *tree}
      - {delete: db, expect: *compare}
      - {change: data-db-0, with: {spec: {size: 3}}, expect: *compare}

  - name: Endpoints, token Secrets and ClusterServiceVersions have inferred owners
    argocd-cm: {}
    objects:
      web: {is: v1/Service, app: shop}
      robot: {is: v1/ServiceAccount, app: shop}
      operators: {is: operators.coreos.com/v1/OperatorGroup, app: shop}
    steps:
      - {create: web, with: {is: v1/Endpoints}, expect: *tree}
      - {create: lock, with: {is: v1/Endpoints}, expect: skip}
      - create: robot-token
        with:
          is: v1/Secret
          type: kubernetes.io/service-account-token
          annotations: {kubernetes.io/service-account.name: robot, kubernetes.io/service-account.uid: "1"}
        expect: *tree
      - create: etcd.v1
        with: {is: operators.coreos.com/v1alpha1/ClusterServiceVersion, annotations: {olm.operatorGroup: operators}}
        expect: *tree

  - name: a child that is listed before its owner is unchanged
    objects:
      early: {is: v1/ConfigMap, metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: settings, uid: "1"}]}}
      settings: *settings
    steps:
      - {change: early, expect: skip}
      - {change: early, with: *edit, expect: *tree}

  - name: the child of an excluded kind is an orphan
    argocd-cm: {resource.exclusions: [{kinds: [Job]}]}
    objects: {job: {is: batch/v1/Job, app: shop}, pod: {is: v1/Pod, owner: job}}
    steps:
      - {delete: pod, expect: skip}

  - name: owners in a cycle lead to no app
    objects:
      a: {is: v1/ConfigMap, metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: b, uid: "1"}]}}
      b: {is: v1/ConfigMap, owner: a}
    steps:
      - {change: a, with: *edit, expect: skip}

  - name: a root that gains an owner is compared once more
    objects: {parent: {<<: *settings, app: blog}, settings: *settings}
    apps: {blog: {}}
    steps:
      - change: settings
        with: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: "1"}]}}
        expect: {shop: compare, blog: tree}
      - {change: settings, with: *edit, expect: {blog: tree}}

  - name: a CRD in Git is a root
    apps: {shop: {status: {resources: [{group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: a.example.com}]}}}
    objects: {a.example.com: {is: apiextensions.k8s.io/v1/CustomResourceDefinition, namespace: null, spec: {scope: Cluster}}}
    steps:
      - {change: a.example.com, with: {labels: {a: b}}, expect: *compare}
      - {change: a.example.com, with: {spec: {scope: Namespaced}}, expect: *compare, rediscover: true}

  - name: an app in another namespace, and a malformed tracking id
    steps:
      - {create: a, with: {<<: *settings, app: team_shop}, expect: {team/shop: compare}}
      - {create: b, with: {is: v1/ConfigMap, annotations: {argocd.argoproj.io/tracking-id: "shop:ConfigMap:prod/b"}}, expect: skip}

  - name: another installation's objects are untracked
    argocd-cm: {installationID: ours}
    steps:
      - {create: a, with: {<<: *settings, annotations: {argocd.argoproj.io/installation-id: ours}}, expect: *compare}
      - {create: b, with: {<<: *settings, annotations: {argocd.argoproj.io/installation-id: theirs}}, expect: skip}
      - {create: c, with: *settings, expect: skip}

  - name: annotation+label reads the annotation alone
    argocd-cm: {application.resourceTrackingMethod: annotation+label}
    steps:
      - {create: a, with: *settings, expect: *compare}
      - {create: b, with: {is: v1/ConfigMap, labels: {app.kubernetes.io/instance: shop}}, expect: skip}

  - name: an Application refreshes its parent but not itself
    steps:
      - {create: shop, with: {is: argoproj.io/v1alpha1/Application, namespace: argocd, app: shop}, expect: skip}
      - {create: blog, with: {is: argoproj.io/v1alpha1/Application, namespace: argocd, app: shop}, expect: *compare}

  - name: an app that skips reconciling is left out
    apps: {shop: {annotations: {argocd.argoproj.io/skip-reconcile: "true"}}}
    steps:
      - {create: a, with: *settings, expect: skip}

  - name: a destination by name is another cluster only when that is certain
    projects: *monitored
    apps: {named: {spec: {destination: {server: null, name: eu}}}}
    steps:
      - {create: stray, with: {is: v1/ConfigMap}, expect: {shop: tree, named: tree}}

  - name: a cluster that gives its name tells other names apart
    cluster: in-cluster
    projects: *monitored
    apps: {named: {spec: {destination: {server: null, name: eu}}}}
    steps:
      - {create: stray, with: {is: v1/ConfigMap}, expect: *tree}
      - {create: copy, with: {<<: *settings, app: named}, expect: skip}

  - name: a project that is not known yet forbids nothing and may monitor
    apps: {shop: {spec: {project: new}}}
    steps:
      - {create: role, with: {is: rbac.authorization.k8s.io/v1/ClusterRole, namespace: null, app: shop}, expect: *compare}
      - {create: stray, with: {is: v1/ConfigMap}, expect: *tree}

  - name: a project inherits a global project's lists
    argocd-cm: {globalProjects: [{projectName: base, labelSelector: {matchLabels: {tier: prod}}}]}
    projects:
      base: {spec: {namespaceResourceBlacklist: [{group: "", kind: "Config*"}]}}
      default: {labels: {tier: prod}}
      free: {}
    apps: {blog: {spec: {project: free}}}
    steps:
      - {create: a, with: *settings, expect: skip}
      - {create: b, with: {<<: *settings, app: blog}, expect: {blog: compare}}

  - name: a cluster-scoped kind must be whitelisted, maybe by name
    projects: {default: {spec: {clusterResourceWhitelist: [{group: "", kind: Namespace, name: "shop-*"}]}}}
    steps:
      - {create: shop-eu, with: {is: v1/Namespace, namespace: null, app: shop}, expect: *compare}
      - {create: kube-eu, with: {is: v1/Namespace, namespace: null, app: shop}, expect: skip}

  - name: the orphan ignore list spares an orphan's descendants
    projects: {default: {spec: {orphanedResources: {ignore: [{kind: Pod}]}}}}
    objects: {job: {is: batch/v1/Job}}
    steps:
      - {create: lone, with: {is: v1/Pod}, expect: skip}
      - {create: owned, with: {is: v1/Pod, owner: job}, expect: *tree}

  - name: resource.selectors exclude what they do not select
    argocd-cm: {resource.selectors: [{kinds: [ConfigMap], selector: "tier=web"}]}
    objects: {settings: *settings}
    steps:
      - {change: settings, with: *edit, expect: skip}
      - {change: settings, with: {labels: {tier: web}}, expect: *compare}
      - {change: settings, with: {labels: {tier: db}}, expect: *compare}
      - {delete: settings, expect: skip}

  - name: the child of an excluded object keeps its app
    rules: [{name: old, match: {kinds: [ReplicaSet], names: ["web-*"]}, exclude: true}]
    objects: &family
      web: {is: apps/v1/Deployment, app: shop}
      web-1: {is: apps/v1/ReplicaSet, owner: web}
      web-1-a: {is: v1/Pod, owner: web-1}
    steps:
      - {change: web-1, with: *edit, expect: skip}
      - {change: web-1-a, with: *edit, expect: *tree}

  - name: the child of a kind that is not watched has no app
    rules: [{name: all, match: {kinds: [ReplicaSet]}, exclude: true}]
    objects: *family
    steps:
      - {change: web-1-a, with: *edit, expect: skip}

  - name: an object that one app tracks and another lists refreshes both
    apps: {blog: {status: {resources: [{version: v1, kind: ConfigMap, namespace: prod, name: settings}]}}}
    objects: {settings: *settings}
    steps:
      - {change: settings, with: *edit, expect: {shop: compare, blog: compare}}
