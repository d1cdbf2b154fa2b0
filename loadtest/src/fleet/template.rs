//! Objects as text with holes, so that making a version costs little more than copying it.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::Shape;

const LABELS: &str =
    r#"{"app.kubernetes.io/name":"@workload@","app.kubernetes.io/part-of":"@app@","team":"@project@"}"#;

/// One kind of object in a workload.
pub struct Template {
    /// Text and the names of holes, by turns.
    pieces: Vec<String>,
    /// Its objects are replaced by others now and then.
    pub is_pod: bool,
}

impl Template {
    /// The objects of one workload, owners first. A Deployment is number 0, and its ReplicaSet number 1.
    pub fn workload(shape: Shape, size: usize) -> anyhow::Result<Vec<Self>> {
        let lock = include_str!("templates/lock.json");
        let pod = include_str!("templates/pod.json");
        let texts = match shape {
            Shape::Mixed => vec![
                include_str!("templates/deployment.json"),
                include_str!("templates/replica-set.json"),
                pod,
                pod,
                pod,
                pod,
                include_str!("templates/service.json"),
                include_str!("templates/autoscaler.json"),
                include_str!("templates/external-secret.json"),
                lock,
            ],
            Shape::Orphans => vec![lock],
            _ => return Ok(vec![Self::new(&widget(shape, size), false)]),
        };
        texts.into_iter().map(|text| Ok(Self::new(&with_managed_fields(text)?, text == pod))).collect()
    }

    fn new(text: &str, is_pod: bool) -> Self {
        let text: String = text.lines().map(str::trim_start).collect();
        Self { pieces: text.split('@').map(String::from).collect(), is_pod }
    }

    /// The text, with what `fill` appends for each hole.
    pub fn render(&self, mut fill: impl FnMut(&str, &mut String)) -> String {
        let length = self.pieces.iter().map(String::len).sum::<usize>() + 20 * self.pieces.len();
        let mut text = String::with_capacity(length);
        for pair in self.pieces.chunks(2) {
            text.push_str(&pair[0]);
            if let Some(hole) = pair.get(1) {
                fill(hole, &mut text);
            }
        }
        text
    }
}

/// Adds what the API server would: one manager's entry for the status, and another's for the rest.
fn with_managed_fields(text: &str) -> anyhow::Result<String> {
    let text = text.replace("@pod@", include_str!("templates/pod-spec.json")).replace("@labels@", LABELS);
    let mut object: Map<String, Value> = serde_json::from_str(&text)?;
    let (version, _) = (object.remove("apiVersion"), object.remove("kind"));
    let status = object.remove("status");
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| ["annotations", "labels", "ownerReferences"].contains(&key.as_str()));
    }
    let entry = |manager: &str, time: &str, fields: Value| {
        json!({"manager": manager, "operation": "Update", "apiVersion": version, "time": time,
            "fieldsType": "FieldsV1", "fieldsV1": field_set(&fields)})
    };
    let mut entries = vec![entry("argocd-controller", "2026-03-02T09:14:07Z", object.into())];
    if let Some(status) = status {
        let mut entry = entry("kube-controller-manager", "@time@", json!({"status": status}));
        entry["subresource"] = "status".into();
        entries.push(entry);
    }
    Ok(text.replace(r#""@managed@""#, &Value::from(entries).to_string()))
}

fn field_set(value: &Value) -> Value {
    let keyed = |item: &Value| {
        let (key, name) = ["uid", "name", "type"].into_iter().find_map(|key| Some((key, item.get(key)?)))?;
        Some((format!("k:{}", json!({key: name})), field_set(item)))
    };
    let mut set: Map<String, Value> = match value {
        Value::Object(members) => members.iter().map(|(key, value)| (format!("f:{key}"), field_set(value))).collect(),
        Value::Array(items) => items.iter().filter_map(keyed).collect(),
        _ => Map::new(),
    };
    if !set.is_empty() {
        set.insert(".".into(), json!({}));
    }
    set.into()
}

/// A custom resource of one of the extreme shapes.
fn widget(shape: Shape, size: usize) -> String {
    const FRAME_BYTES: usize = 300;
    let keys = || (0..size).map(|number| (format!("key-{number:06}"), json!(format!("value-{number}"))));
    let mut extra = String::new();
    let content = match shape {
        Shape::Keys => Value::Object(keys().collect()),
        Shape::Managed => {
            let content = Value::Object(keys().collect());
            let half = Value::Object(keys().step_by(2).collect());
            let entries = [("argocd-controller", &content), ("operator", &half)].map(|(manager, owned)| {
                json!({"manager": manager, "operation": "Apply", "apiVersion": "example.com/v1",
                    "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:content": field_set(owned)}}})
            });
            let _ = write!(extra, r#""managedFields":{},"#, json!(entries));
            content
        }
        Shape::Text => {
            let line = "  setting: \"a value in a file of settings\"\n";
            line.repeat(size.saturating_sub(FRAME_BYTES) / json!(line).to_string().len()).into()
        }
        _ => {
            let item = |number: usize| {
                json!({"name": format!("route-{number:06}"), "match": {"prefix": "/api/v1", "methods": ["GET", "PUT"]},
                    "backend": {"port": 8080, "weight": 100}, "enabled": true})
            };
            (0..size.saturating_sub(FRAME_BYTES) / (item(0).to_string().len() + 1)).map(item).collect()
        }
    };
    include_str!("templates/widget.json").replace("@extra@", &extra).replace("@content@", &content.to_string())
}
