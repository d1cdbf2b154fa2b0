//! A whole policy from the text of files.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use smol_str::{SmolStr, format_smolstr};

use super::{
    ARGOCD_CM, SECRET_TYPE_LABEL, application, argocd_cm, cases,
    finding::{Finding, Report, shown},
    holds_rules, label,
    node::Node,
    project, rules, secret, settings_of, unread, yaml,
};
use crate::{
    Policy, digest,
    policy::{Application, ClusterSecret, Project},
    rule::{Origin, Rule},
};

const KINDS: [&str; 5] = ["Application", "AppProject", "ConfigMap", "Secret", rules::KIND];

/// How to read manifests.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where Argo CD is installed. By default argocd-cm's own namespace, else `argocd`.
    pub control_namespace: Option<String>,
    /// Also look for faults that take time to find, and that change nothing about the policy.
    pub thorough: bool,
}

/// A policy, and what is wrong with its configuration.
#[derive(Debug)]
pub struct Loaded {
    /// Not to be used if any finding is [`super::Severity::Fatal`].
    pub policy: Policy,
    /// In order of file and line.
    pub findings: Vec<Finding>,
}

/// Gathers files, in any order.
pub struct Manifests {
    control_namespace: Option<String>,
    report: Report,
    objects: Vec<Found>,
    /// Those of each document.
    rules: Vec<Vec<Rule>>,
    /// Each with its file, group and kind.
    scripts: Vec<[String; 4]>,
}

struct Found {
    origin: Origin,
    /// Empty for the control namespace.
    namespace: SmolStr,
    name: SmolStr,
    part: Part,
}

enum Part {
    Project(Project),
    Application(Application),
    Secret(ClusterSecret),
    /// Compiled only once the control namespace is known.
    ConfigMap(Node),
}

impl Part {
    fn kind(&self) -> &'static str {
        match self {
            Self::Project(_) => "AppProject",
            Self::Application(_) => "Application",
            Self::Secret(_) => "Secret",
            Self::ConfigMap(_) => "ConfigMap",
        }
    }

    /// Of what a policy takes from it.
    fn digest(&self) -> u64 {
        match self {
            Self::Project(project) => digest::of(project),
            Self::Application(app) => digest::of(app),
            Self::Secret(secret) => digest::of(secret),
            Self::ConfigMap(object) => {
                let data = object.field("data").map_or(&[][..], Node::entries).iter();
                digest::of(&data.map(|(key, value)| (&key.value, value.as_str())).collect::<BTreeMap<_, _>>())
            }
        }
    }
}

impl Manifests {
    /// With no file yet.
    pub fn new(options: &Options) -> Self {
        let report = Report { thorough: options.thorough, ..Report::default() };
        let (objects, rules, scripts) = Default::default();
        Self { control_namespace: options.control_namespace.clone(), report, objects, rules, scripts }
    }

    /// Reads YAML or JSON. A file that is `named` by the user must hold manifests; one found in a folder need not.
    pub fn add_file(&mut self, file: &str, text: &str, named: bool) {
        self.report.file = file.into();
        let outcome = yaml::file(text.trim_start_matches('\u{feff}'), |document| {
            self.add_document(&document, "", named);
        });
        match outcome {
            Err(error) => _ = self.report.fatal(error.line, "syntax", error.cause),
            // As a failed `kubectl get` or a write under way leaves it. The stock rules would take its place.
            Ok(()) if named && text.trim().is_empty() => {
                self.report.fatal(0, "unusable-file", "the file is empty");
            }
            Ok(()) => {}
        }
    }

    /// Adds `<group>/<kind>/health.lua` of a folder laid out like Argo CD's `resource_customizations`.
    pub fn add_script(&mut self, file: &str, group: &str, kind: &str, source: &str) {
        self.scripts.push([file, group, kind, source].map(str::to_owned));
    }

    /// Adds a finding of the caller's, such as a file that it could not read.
    pub fn add_finding(&mut self, finding: Finding) {
        self.report.findings.push(finding);
    }

    /// Whether the files have given nothing at all, not even a finding.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.rules.is_empty() && self.scripts.is_empty() && self.report.findings.is_empty()
    }

    /// The items of a `ConfigMapList` have no kind of their own, but the `implied` one.
    fn add_document(&mut self, document: &Node, implied: &str, named: bool) {
        // Only the last would be read, and without its argocd-cm the stock rules would apply in silence.
        if let Some((again, _)) = document.entries().iter().filter(|(key, _)| key.value == "kind").nth(1) {
            self.report.fatal(
                again.line,
                "duplicate-key",
                "`kind` is given twice in one document; is a `---` missing?",
            );
            return;
        }
        let kind = Some(document.str_at(&["kind"])).filter(|kind| !kind.is_empty()).unwrap_or(implied);
        // Kubernetes would refuse `configmap`, but to pass it over would bring the stock rules in silence.
        let kind = KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(kind)).unwrap_or(kind);
        let group = document.str_at(&["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        let [namespace, name] = ["namespace", "name"].map(|key| document.str_at(&["metadata", key]));
        let report = &mut self.report;
        let part = match (group, kind) {
            ("argoproj.io" | "", "Application") => Part::Application(application::read(document, report)),
            ("argoproj.io", "ApplicationSet") if report.thorough => return application::check_set(document, report),
            ("argoproj.io" | "", "AppProject") => Part::Project(project::read(document, report)),
            ("", "ConfigMap") if name == ARGOCD_CM || holds_rules(document) => Part::ConfigMap(document.clone()),
            ("", "ConfigMap") => return unread::config_map(document, report),
            ("", "Secret") if label(document, SECRET_TYPE_LABEL).and_then(Node::as_str) == Some("cluster") => {
                let Some(secret) = secret::read(document, report) else { return };
                Part::Secret(secret)
            }
            ("", rules::KIND) => return self.rules.push(rules::read(document, report)),
            (_, cases::KIND) => return,
            _ if group.starts_with("refreshd") => return self.rules.push(rules::read(document, report)),
            ("", "") if document.items().first().is_some_and(|item| item.field("kind").is_some()) => {
                return document.items().iter().for_each(|item| self.add_document(item, "", named));
            }
            (_, "") => return unread::without_kind(document, named, report),
            _ if name == ARGOCD_CM && kind != "Secret" && document.field("data").is_some() => {
                report.fatal(
                    document.line,
                    "not-a-manifest",
                    "argocd-cm must have `apiVersion: v1` and `kind: ConfigMap`",
                );
                return;
            }
            _ => {
                if let (Some(implied), Some(items)) = (kind.strip_suffix("List"), document.field("items")) {
                    items.items().iter().for_each(|item| self.add_document(item, implied, named));
                }
                return;
            }
        };
        let destination = ["server", "name", "namespace"].map(|key| document.str_at(&["spec", "destination", key]));
        // Taken as written, these would leave every object without an app.
        let tracking = argocd_cm::TRACKING_KEYS.map(|key| document.str_at(&["data", key]));
        if [name, namespace]
            .iter()
            .chain(&destination)
            .chain(&tracking)
            .any(|text| text.contains("{{") || text.contains("${"))
        {
            report.fatal(document.line, "template", yaml::TEMPLATE);
        } else if name.is_empty() {
            report.error(document.line, "no-effect", format!("the {kind} has no `metadata.name`, and is not used"));
        } else {
            let origin = report.origin(document.line);
            self.objects.push(Found { origin, namespace: namespace.into(), name: name.into(), part });
        }
    }

    /// Builds the policy.
    pub fn finish(mut self) -> Loaded {
        let control = self.control_namespace();
        let objects = self.distinct_objects(&control);
        let (mut projects, mut apps, mut secrets, mut config_maps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for Found { origin, part, .. } in objects {
            match part {
                Part::Project(project) => projects.push(project),
                Part::Application(app) => apps.push(app),
                Part::Secret(secret) => secrets.push(secret),
                Part::ConfigMap(object) => config_maps.push((origin.file, object)),
            }
        }
        let Self { mut report, rules, scripts, .. } = self;
        let mut settings = settings_of(&control, config_maps, rules.into_iter().flatten().collect(), &mut report);
        let mut sources = BTreeMap::new();
        for [file, group, kind, source] in &scripts {
            report.file = file.into();
            if let Some((other, _)) = sources.insert((group, kind), (file, source)).filter(|twin| twin.1 != source) {
                report.fatal(0, "ambiguous", format!("{other} is another health script for the same kind"));
            }
            if let Err(error) = settings.scripts.add_bundled(group, kind, source) {
                report.script(error.line.unwrap_or_default() as u32, &error.cause);
            }
        }
        let mut policy = Policy::new(settings);
        policy.set_clusters(secrets);
        projects.into_iter().for_each(|project| policy.put_project(project));
        apps.into_iter().for_each(|app| policy.put_app(app));
        report.findings.sort();
        report.findings.dedup();
        Loaded { policy, findings: report.findings }
    }

    fn control_namespace(&mut self) -> SmolStr {
        if let Some(given) = &self.control_namespace {
            return given.into();
        }
        let is_argocd_cm = |found: &&Found| matches!(found.part, Part::ConfigMap(_)) && found.name == ARGOCD_CM;
        let mut placed = self.objects.iter().filter(is_argocd_cm).filter(|found| !found.namespace.is_empty());
        let Some(first) = placed.next() else { return "argocd".into() };
        if let Some(other) = placed.find(|other| other.namespace != first.namespace) {
            self.report.file = other.origin.file.clone();
            let cause =
                format!("{} has the argocd-cm of another namespace: choose with --argocd-namespace", first.origin);
            self.report.fatal(other.origin.line, "ambiguous", cause);
        }
        first.namespace.clone()
    }

    /// Each object once, in order of name, less those that Argo CD would not see.
    fn distinct_objects(&mut self, control: &SmolStr) -> impl Iterator<Item = Found> + use<> {
        let (mut distinct, mut foreign) = (BTreeMap::<_, Found>::new(), BTreeSet::new());
        for mut found in std::mem::take(&mut self.objects) {
            let (kind, line) = (found.part.kind(), found.origin.line);
            self.report.file = found.origin.file.clone();
            if found.namespace.is_empty() {
                found.namespace = control.clone();
            }
            let name = format_smolstr!("{}/{}", found.namespace, found.name);
            if let Part::Application(app) = &mut found.part {
                app.name = name.clone();
            } else if found.namespace != *control {
                if foreign.insert((kind, found.namespace.clone())) {
                    let cause = format!(
                        "{kind} {} is not used, nor others there: Argo CD's namespace is `{control}` (see --argocd-namespace)",
                        shown(&name)
                    );
                    self.report.warn(line, "other-namespace", cause);
                }
                continue;
            }
            match distinct.entry((kind, name.clone())) {
                Entry::Vacant(place) => drop(place.insert(found)),
                Entry::Occupied(twin) if twin.get().part.digest() != found.part.digest() => {
                    let cause = format!("{kind} {} is also at {}, with other content", shown(&name), twin.get().origin);
                    self.report.fatal(line, "ambiguous", cause);
                }
                Entry::Occupied(_) => {}
            }
        }
        distinct.into_values()
    }
}
