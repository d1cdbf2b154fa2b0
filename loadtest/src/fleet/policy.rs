//! A fleet's configuration, as `kubectl get -o yaml` would give it. With no argocd-cm, the stock rules apply.

use serde_json::{Value, json};

use super::{Fleet, Shape, server};

impl Fleet {
    /// The cluster Secrets, AppProjects, Applications and rules, as YAML documents.
    pub fn policy(&self) -> String {
        let secrets = self.cluster_list().into_iter().map(|cluster| {
            json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"name": cluster.name, "server": cluster.server},
                "metadata": {"name": cluster.name, "namespace": "argocd",
                    "labels": {"argocd.argoproj.io/secret-type": "cluster"}}})
        });
        let projects = (0..self.projects).map(|number| {
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
                "metadata": {"name": format!("team-{number:03}"), "namespace": "argocd"},
                "spec": {"namespaceResourceBlacklist": [{"group": "", "kind": "ResourceQuota"}],
                    "orphanedResources": {"ignore": [{"kind": "ConfigMap", "name": "*-ca-bundle"}]}}})
        });
        let mut rules: Vec<_> = (0..self.rules).map(|number| self.rule(number)).collect();
        if self.shape == Shape::Managed {
            let ignore = json!({"managedFieldsManagers": ["operator"]});
            rules.push(json!({"name": "operator", "match": {"kinds": ["Widget"]}, "ignore": ignore}));
        }
        let rules = json!({"apiVersion": "refreshd/v1", "kind": "Rules", "rules": rules});
        let documents = secrets.chain(projects).chain([rules]).map(|document| format!("---\n{document}\n"));
        documents.chain((0..self.apps).map(|number| self.application(number))).collect()
    }

    fn application(&self, number: usize) -> String {
        let app = self.app(number);
        let replicas = "[{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]";
        include_str!("templates/application.yaml")
            .replace("@app@", &app.name)
            .replace("@namespace@", &app.namespace)
            .replace("@project@", &app.project)
            .replace("@server@", &server(app.cluster))
            .replace("@number@", &format!("{number:012}"))
            .replace("@ignored@", if number.is_multiple_of(5) { replicas } else { "[]" })
    }

    /// Rules pick their objects in seven ways and ignore fields in three. None hides a real change.
    fn rule(&self, number: usize) -> Value {
        let app = self.app(number * 7919 % self.apps);
        let matcher = match number % 7 {
            0 => json!({"apps": [app.name]}),
            1 => json!({"projects": [app.project], "kinds": ["Deployment"]}),
            2 => json!({"namespaces": [app.namespace]}),
            3 => json!({"apiGroups": [format!("operator-{number}.example.com")]}),
            4 => json!({"clusters": [server(app.cluster)], "kinds": ["Pod"]}),
            5 => json!({"kinds": ["ConfigMap", "Service"], "names": [format!("{}-*", app.name)]}),
            _ => json!({"labelSelector": format!("app.kubernetes.io/part-of={}", app.name)}),
        };
        let ignore = match number % 3 {
            0 => json!({"jsonPointers": [format!("/metadata/labels/build-{number}")]}),
            1 => json!({"annotations": [format!("operator-{number}.example.com/*")]}),
            _ => json!({"jqPathExpressions": [r#".spec.template.spec.containers[]? | select(.name == "agent")"#]}),
        };
        json!({"name": format!("rule-{number}"), "match": matcher, "ignore": ignore})
    }
}
