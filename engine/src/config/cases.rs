//! A team's own tests of its policy: objects, changes to them, and the answers that it expects.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{
    fields::Fields,
    finding::{Finding, Report, Severity::Error, shown},
    node::{Node, Text},
    yaml,
};
use crate::{
    Change, Level, Policy,
    object::group_of,
    policy::Destination,
    rule::Origin,
    tracking::{INSTALLATION_ID, TRACKING_ID, Tracking, qualify},
};

pub(super) const KIND: &str = "Cases";

/// One test, which starts with no records.
#[derive(Debug)]
pub struct Case {
    /// What its author calls it.
    pub name: SmolStr,
    /// A URL or a name.
    pub cluster: SmolStr,
    /// The listing of its objects, then its steps.
    pub events: Vec<Event>,
}

/// A watch event.
#[derive(Debug)]
pub struct Event {
    /// Its type.
    pub change: Change,
    /// The object after it, or its last version if it is deleted.
    pub object: Value,
    /// Empty if there is none.
    pub previous_version: String,
    /// `None` in the listing.
    pub expected: Option<Expected>,
}

/// The answer that a step expects.
#[derive(Debug)]
pub struct Expected {
    /// Where the step is.
    pub origin: Origin,
    /// Exactly these apps, as `namespace/name`: none for a skip. `None` for a refresh of any.
    pub apps: Option<BTreeMap<SmolStr, Level>>,
    /// The reason's name, if it is to be tested.
    pub reason: Option<SmolStr>,
    /// Whether discovery is asked for.
    pub rediscover: bool,
}

/// Reads a file of cases. The policy says how objects name their app. A case with a finding is left out.
pub fn read(file: &str, text: &str, policy: &Policy) -> (Vec<Case>, Vec<Finding>) {
    let (mut cases, mut report) = (Vec::new(), Report { file: file.into(), ..Report::default() });
    let outcome = yaml::file(text, |document| {
        let mut fields = Fields::new(&document, &mut report, Error);
        for unread in ["apiVersion", "kind", "shapes"] {
            fields.node(unread);
        }
        let nodes = fields.list("cases").unwrap_or_default();
        fields.finish();
        cases.extend(nodes.iter().filter_map(|node| case(node, policy, &mut report)));
    });
    if let Err(error) = outcome {
        report.error(error.line, "syntax", error.cause);
    } else if cases.is_empty() && report.findings.is_empty() {
        report.error(0, "schema", "the file has no `cases`");
    }
    (cases, report.findings)
}

fn case(node: &Node, policy: &Policy, report: &mut Report) -> Option<Case> {
    let mut fields = Fields::new(node, report, Error);
    let [name, cluster] = ["name", "cluster"].map(|key| fields.text(key).map(|text| text.value));
    let (objects, steps) = (fields.node("objects"), fields.list("steps").unwrap_or_default());
    if steps.is_empty() || objects.is_some_and(|objects| !objects.is_map()) {
        let cause = "a case needs a list of `steps`, and its `objects` must be a map from names to objects";
        fields.reject(node.line, "schema", cause.into(), None);
    }
    fields.finish().then_some(())?;
    let mut world = World { policy, report, cluster, live: BTreeMap::new(), events: Vec::new() };
    for (name, written) in objects.map_or(&[][..], Node::entries) {
        let object = world.build(name, written)?;
        world.emit(Change::Listed, name, object, None);
    }
    steps.iter().try_for_each(|step| world.step(step))?;
    Some(Case {
        name: name.unwrap_or_default(),
        cluster: world.cluster.unwrap_or("in-cluster".into()),
        events: world.events,
    })
}

struct World<'a> {
    policy: &'a Policy,
    report: &'a mut Report,
    cluster: Option<SmolStr>,
    live: BTreeMap<SmolStr, Value>,
    events: Vec<Event>,
}

impl World<'_> {
    fn fail<T>(&mut self, line: u32, cause: impl Into<String>) -> Option<T> {
        self.report.error(line, "schema", cause);
        None
    }

    fn existing(&mut self, name: &Text) -> Option<Value> {
        let found = self.live.get(&name.value).cloned();
        found.or_else(|| self.fail(name.line, format!("the case has no object {} at this point", shown(&name.value))))
    }

    fn qualified(&self, app: &str) -> SmolStr {
        qualify(app, &self.policy.settings().control_namespace).unwrap_or_default()
    }

    fn step(&mut self, node: &Node) -> Option<()> {
        let mut fields = Fields::new(node, self.report, Error);
        let [create, change, delete, reason] = ["create", "change", "delete", "reason"].map(|key| fields.text(key));
        let [with, expect] = ["with", "expect"].map(|key| fields.node(key).cloned().unwrap_or_default());
        let rediscover = fields.flag("rediscover").unwrap_or_default();
        fields.finish().then_some(())?;
        let level = |(app, level): &(Text, Node)| {
            Some((self.qualified(&app.value), serde_json::from_value(level.to_json()).ok()?))
        };
        let apps = match (expect.as_str(), expect.entries().iter().map(level).collect::<Option<_>>()) {
            (Some("refresh"), _) => None,
            (word, Some(apps)) if word == Some("skip") || expect.is_map() => Some(apps),
            _ => return self.fail(node.line, "`expect` must be skip, refresh, or a map from apps to compare or tree"),
        };
        let (change, object, name) = match (create, change, delete) {
            (Some(name), None, None) => (Change::Added, self.build(&name, &with)?, name),
            (None, Some(name), None) if with.is_map() || with.is_null() => {
                (Change::Modified, merged(self.existing(&name)?, longhand(&with, &[])), name)
            }
            (None, None, Some(name)) => (Change::Deleted, self.existing(&name)?, name),
            _ => return self.fail(node.line, "a step needs one of `create`, `change` and `delete`; `with` is a map"),
        };
        let (origin, reason) = (self.report.origin(node.line), reason.map(|text| text.value));
        self.emit(change, &name, object, Some(Expected { origin, apps, reason, rediscover }));
        Some(())
    }

    fn emit(&mut self, change: Change, name: &Text, object: Value, expected: Option<Expected>) {
        let object = merged(object, json!({"metadata": {"resourceVersion": (self.events.len() + 1).to_string()}}));
        let old = self.live.remove(&name.value).filter(|_| change != Change::Added).unwrap_or_default();
        if change != Change::Deleted {
            self.live.insert(name.value.clone(), object.clone());
        }
        let previous_version = old["metadata"]["resourceVersion"].as_str().unwrap_or_default().into();
        self.events.push(Event { change, object, previous_version, expected });
    }

    /// A whole object from a manifest, or from the short form with `is`, `app`, `owner` and `namespace`.
    fn build(&mut self, name: &Text, written: &Node) -> Option<Value> {
        let mut object = json!({"metadata": {"name": name.value, "uid": self.events.len().to_string()}});
        let mut namespace = json!("default");
        if let Some((api_version, kind)) = written.str_at(&["is"]).rsplit_once('/') {
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        }
        let app = written.at(&["app"]).and_then(Node::as_str).map(|app| self.qualified(app));
        if let Some(known) = app.as_ref().and_then(|app| self.policy.app(app)) {
            namespace = if known.namespace.is_empty() { namespace } else { known.namespace.as_str().into() };
            if let Destination::Server(cluster) | Destination::Name(cluster) = &known.destination {
                self.cluster.get_or_insert(cluster.clone());
            }
        }
        if let Some(owner) = written.at(&["owner"]).and_then(Node::as_text) {
            let owner = self.existing(&owner)?;
            let metadata = &owner["metadata"];
            object["metadata"]["ownerReferences"] = json!([{
                "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]
            }]);
            namespace = metadata.get("namespace").cloned().unwrap_or(namespace);
        }
        object["metadata"]["namespace"] = namespace;
        let object = merged(object, longhand(written, &["is", "app", "owner"]));
        if !object["apiVersion"].is_string() || !object["kind"].is_string() {
            return self
                .fail(written.line, "an object needs `apiVersion` and `kind`, or `is` as in `apps/v1/Deployment`");
        }
        let stamp = app.map_or(json!({}), |app| json!({"metadata": self.tracking(&app, &object)}));
        Some(merged(stamp, object))
    }

    /// The metadata that Argo CD would put on the object.
    fn tracking(&self, app: &str, object: &Value) -> Value {
        let settings = self.policy.settings();
        let short = app.split_once('/').filter(|(namespace, _)| settings.control_namespace == *namespace);
        let app = short.map_or(app, |(_, name)| name).replace('/', "_");
        let [api_version, kind, namespace, name] = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
            .map(|pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
        let id = format!("{app}:{}/{kind}:{namespace}/{name}", group_of(api_version));
        match &settings.tracking {
            Tracking::Label { key } => json!({"labels": {key: app}}),
            Tracking::Annotation { installation_id } if installation_id.is_empty() => {
                json!({"annotations": {TRACKING_ID: id}})
            }
            Tracking::Annotation { installation_id } => {
                json!({"annotations": {TRACKING_ID: id, INSTALLATION_ID: installation_id}})
            }
        }
    }
}

/// A patch from fields as written, with `namespace`, `labels` and `annotations` moved under `metadata`.
fn longhand(written: &Node, left_out: &[&str]) -> Value {
    let mut patch =
        json!({"metadata": written.key("metadata").filter(|node| node.is_map()).map_or(json!({}), Node::to_json)});
    for (key, value) in written.entries() {
        match key.value.as_str() {
            key @ ("namespace" | "labels" | "annotations") => patch["metadata"][key] = value.to_json(),
            key if key == "metadata" || left_out.contains(&key) => {}
            key => patch[key] = value.to_json(),
        }
    }
    patch
}

/// A JSON merge patch (RFC 7386).
fn merged(target: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut members = if let Value::Object(members) = target { members } else { Default::default() };
    for (key, value) in patch {
        let old = members.remove(&key).unwrap_or_default();
        if !value.is_null() {
            members.insert(key, merged(old, value));
        }
    }
    members.into()
}
