//! Stands in for a kubelet: runs a workload's container as a process, with its own arguments, files and token.
//!
//! Mounts move to a temporary folder, and every address to loopback.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use k8s_openapi::api::core::v1::Secret;
use refreshd_tests::{Process, free_port, http_get, kubernetes::Kubernetes, refreshd, wait_for_port, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use crate::tools::{Tools, items, text};

pub struct Node<'a> {
    cluster: &'a Kubernetes,
    tools: &'a Tools,
    /// From each `HOST:PORT` that cluster DNS would know, to a port on loopback.
    services: BTreeMap<String, u16>,
}

pub struct Pod {
    pub process: Process,
    /// By their names.
    pub ports: BTreeMap<String, u16>,
    _folder: TempDir,
}

impl<'a> Node<'a> {
    pub fn new(cluster: &'a Kubernetes, tools: &'a Tools) -> Self {
        Self { cluster, tools, services: BTreeMap::new() }
    }

    /// An object in the namespace `argocd`, as `KIND/NAME`.
    pub fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.tools.run(&format!("kubectl get --namespace=argocd --output=json {object}")))
            .unwrap()
    }

    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let secret: Secret = serde_json::from_value(self.get(&format!("secret/{name}"))).unwrap();
        secret.data.unwrap().into_iter().map(|(key, bytes)| (key, String::from_utf8(bytes.0).unwrap())).collect()
    }

    /// Runs a pod of a Deployment until its probes pass, and puts it behind the Service of the same name.
    pub fn deploy(&mut self, name: &str) -> Pod {
        let template = &self.get(&format!("deployment/{name}"))["spec"]["template"];
        let pod = self.run(&template["spec"]);
        let probes = ["startupProbe", "livenessProbe", "readinessProbe"];
        for probe in probes.map(|probe| &template["spec"]["containers"][0][probe]) {
            if let Some(socket) = probe.get("tcpSocket") {
                wait_for_port(pod.ports[text(&socket["port"])]);
            } else if let Some(get) = probe.get("httpGet") {
                let (port, path) = (pod.ports[text(&get["port"])], text(&get["path"]));
                wait_for_port(port);
                wait_until(&format!("{name} to pass {path}"), || {
                    http_get(([127, 0, 0, 1], port).into(), path).0 == 200
                });
            }
        }
        let service = &self.get(&format!("service/{name}"))["spec"];
        let mut selector = service["selector"].as_object().unwrap().iter();
        assert!(selector.all(|(key, value)| template["metadata"]["labels"][key] == *value));
        for port in items(&service["ports"]) {
            for host in [name.to_owned(), format!("{name}.argocd.svc")] {
                self.services.insert(format!("{host}:{}", port["port"]), pod.ports[text(&port["targetPort"])]);
            }
        }
        pod
    }

    /// Starts the container of a pod's spec.
    pub fn run(&self, spec: &Value) -> Pod {
        let (container, folder) = (&spec["containers"][0], TempDir::new().unwrap());
        let mut command = container["command"][0].as_str().map_or_else(refreshd, Command::new);
        command.current_dir(&folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        if let Some(account) = spec["serviceAccountName"].as_str() {
            let token = self.tools.run(&format!("kubectl create token --namespace=argocd {account}"));
            command.env("KUBECONFIG", self.cluster.kubeconfig_with_token(account, token.trim()));
        }

        let mut changes = Vec::new();
        for variable in items(&container["env"]) {
            let value = self.variable(&variable["valueFrom"]);
            command.env(text(&variable["name"]), &value);
            changes.push((format!("$({})", text(&variable["name"])), value));
        }
        for mount in items(&container["volumeMounts"]) {
            let place = folder.path().join(text(&mount["name"]));
            self.mount(items(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap(), &place);
            changes.push((format!("={}", text(&mount["mountPath"])), format!("={}", place.display())));
        }
        // Longest first, as one mount's path may start with another's.
        changes.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        changes.extend(self.services.iter().map(|(from, port)| (format!("//{from}"), format!("//localhost:{port}"))));
        changes.push(("0.0.0.0".into(), "127.0.0.1".into()));
        let ports = items(&container["ports"]).iter().map(|port| (port, free_port())).collect::<Vec<_>>();

        for argument in items(&container["args"]) {
            let mut argument = changes.iter().fold(text(argument).to_owned(), |all, (from, to)| all.replace(from, to));
            for (port, local) in &ports {
                if let Some(start) = argument.strip_suffix(&port["containerPort"].to_string())
                    && (start.is_empty() || start.ends_with("127.0.0.1:"))
                {
                    argument = format!("{start}{local}");
                }
            }
            assert!(!argument.contains("::") && argument.contains("://") == argument.contains("://localhost:"));
            command.arg(argument);
        }
        let ports = ports.into_iter().map(|(port, local)| (text(&port["name"]).into(), local)).collect();
        Pod { process: Process::spawn(&mut command), ports, _folder: folder }
    }

    fn variable(&self, source: &Value) -> String {
        if source["fieldRef"]["fieldPath"] == "metadata.namespace" {
            return "argocd".into();
        }
        self.secret(text(&source["secretKeyRef"]["name"]))[text(&source["secretKeyRef"]["key"])].clone()
    }

    fn mount(&self, volume: &Value, place: &Path) {
        fs::create_dir_all(place).unwrap();
        items(&volume["projected"]["sources"]).iter().for_each(|source| self.mount(source, place));
        let (source, files) = if let Some(source) = volume.get("secret") {
            (source, self.secret(text(source.get("secretName").unwrap_or(&source["name"]))))
        } else if let Some(source) = volume.get("configMap") {
            let mut object = self.get(&format!("configmap/{}", text(&source["name"])));
            (source, serde_json::from_value(object["data"].take()).unwrap())
        } else {
            return;
        };
        let mut paths: Vec<_> =
            items(&source["items"]).iter().map(|at| (text(&at["key"]), text(&at["path"]))).collect();
        if paths.is_empty() {
            paths.extend(files.keys().map(|key| (key.as_str(), key.as_str())));
        }
        paths.into_iter().for_each(|(key, path)| fs::write(place.join(path), &files[key]).unwrap());
    }
}
