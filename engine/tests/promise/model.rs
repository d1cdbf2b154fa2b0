//! What must refresh, worked out from whole objects with no record, hash or index.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use refreshd_engine::{
    Level, ObjectKey, Policy, Role,
    glob::Glob,
    ignore::{Ignore, Pointer},
    matcher::Matcher,
    policy::{Application, Destination, Project, ResourcePattern, Settings},
    rule::{Action, Origin, Rule},
};
use serde_json::{Value, json};

use crate::world::{Event, OBJECTS, TRACKING_ID, World};

pub const SERVER: &str = "https://here.example.com";

const POINTERS: [&str; 7] = [
    "/status",
    "/spec/a",
    "/spec/nested/b",
    "/spec/items",
    "/spec",
    "/metadata/annotations/tick",
    "/metadata/annotations",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Exclude,
    Mute,
    Remove(&'static str),
    IgnoreOrder,
}

#[derive(Clone, Copy, Debug, Default)]
struct Condition {
    kind: Option<&'static str>,
    name: Option<&'static str>,
    app: Option<&'static str>,
    role: Option<Role>,
    tier: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
struct PlainRule {
    when: Condition,
    except: Option<Condition>,
    effect: Effect,
}

/// `shop` and `blog` deploy here, `remote` does not. Only `blog` is in the project `strict`.
#[derive(Debug)]
pub struct Configuration {
    rules: Vec<PlainRule>,
    shop_monitors: bool,
    blog_monitors: bool,
    blog_forbids: &'static str,
    shop_lists: (&'static str, &'static str),
}

fn maybe<T: Copy>(random: &mut StdRng, options: &[T]) -> Option<T> {
    options.choose(random).copied().filter(|_| random.random_bool(0.3))
}

impl Condition {
    fn random(random: &mut StdRng) -> Self {
        Self {
            kind: maybe(random, &OBJECTS.map(|(kind, _)| kind)),
            name: maybe(random, &OBJECTS.map(|(_, name)| name)),
            app: maybe(random, &["argocd/shop", "argocd/blog"]),
            role: maybe(random, &[Role::Root, Role::Child, Role::Orphan]),
            tier: maybe(random, &["0", "1"]),
        }
    }

    fn holds(&self, object: &Value, app: &str, role: Role) -> bool {
        self.kind.is_none_or(|kind| object["kind"] == kind)
            && self.name.is_none_or(|name| object["metadata"]["name"] == name)
            && self.app.is_none_or(|wanted| wanted == app)
            && self.role.is_none_or(|wanted| wanted == role)
            && self.tier.is_none_or(|tier| object["metadata"]["labels"]["tier"] == tier)
    }

    fn matcher(&self) -> Matcher {
        let globs = |text: Option<&str>| text.map(Glob::literal).into_iter().collect();
        Matcher {
            kinds: globs(self.kind),
            names: globs(self.name),
            apps: globs(self.app),
            roles: self.role.into_iter().collect(),
            labels: self.tier.map(|tier| format!("tier={tier}").parse().unwrap()),
            ..Matcher::default()
        }
    }
}

impl PlainRule {
    fn random(random: &mut StdRng, effect: Effect) -> Self {
        Self {
            when: Condition::random(random),
            except: random.random_bool(0.3).then(|| Condition::random(random)),
            effect,
        }
    }

    fn compile(&self) -> Rule {
        let action = match self.effect {
            Effect::Exclude => Action::Exclude,
            Effect::Mute => Action::Mute,
            Effect::Remove(pointer) => {
                Action::Ignore(Ignore { pointers: vec![Pointer::new(pointer)], ..Ignore::default() })
            }
            Effect::IgnoreOrder => {
                Action::Ignore(Ignore { list_order: vec![Pointer::new("/spec/items")], ..Ignore::default() })
            }
        };
        Rule::new(
            "rule".into(),
            Origin::default(),
            self.when.matcher(),
            self.except.map(|except| except.matcher()),
            action,
        )
    }
}

impl Configuration {
    pub fn random(random: &mut StdRng) -> Self {
        let mut exclusion = PlainRule::random(random, Effect::Exclude);
        // Excluding a whole kind takes its objects away as owners, which is not modelled.
        exclusion.when.tier = exclusion.when.tier.or(exclusion.when.name.is_none().then_some("1"));
        let mut configuration = Self {
            rules: vec![exclusion],
            shop_monitors: random.random_bool(0.7),
            blog_monitors: random.random_bool(0.5),
            blog_forbids: OBJECTS.choose(random).unwrap().0,
            shop_lists: *OBJECTS[3..].choose(random).unwrap(),
        };
        configuration.change_ignore_rules(random);
        configuration
    }

    pub fn exclusion_tests_label_of(&self, object: &Value) -> bool {
        let PlainRule { when, except, .. } = self.rules[0];
        when.tier.is_some_and(|tier| object["metadata"]["labels"]["tier"] == tier)
            || except.is_some_and(|except| except.tier.is_some())
    }

    pub fn change_ignore_rules(&mut self, random: &mut StdRng) {
        self.rules.truncate(1);
        let mut effects = vec![Effect::Mute, Effect::IgnoreOrder];
        effects.extend((0..6).map(|_| Effect::Remove(POINTERS.choose(random).unwrap())));
        self.rules.extend(effects.into_iter().map(|effect| PlainRule::random(random, effect)));
        self.rules.push(PlainRule { when: Condition::default(), except: None, effect: Effect::Remove("/status") });
    }

    pub fn policy(&self) -> Policy {
        let mut policy =
            Policy::new(Settings { rules: self.rules.iter().map(PlainRule::compile).collect(), ..Settings::default() });
        let listed = ObjectKey::new("", self.shop_lists.0, "prod", self.shop_lists.1);
        for (name, project, server, resources) in [
            ("argocd/shop", "default", SERVER, vec![listed]),
            ("argocd/blog", "strict", SERVER, vec![]),
            ("argocd/remote", "default", "https://there.example.com", vec![listed]),
        ] {
            let (name, project, destination) = (name.into(), project.into(), Destination::new(server, ""));
            policy.put_app(Application {
                name,
                project,
                destination,
                namespace: "prod".into(),
                resources,
                ..Application::default()
            });
        }
        let forbidden =
            ResourcePattern { group: Glob::literal(""), kind: Glob::literal(self.blog_forbids), name: None };
        for (name, monitors, namespace_blacklist) in
            [("default", self.shop_monitors, vec![]), ("strict", self.blog_monitors, vec![forbidden])]
        {
            policy.put_project(Project {
                name: name.into(),
                orphans: monitors.then(Vec::new),
                namespace_blacklist,
                ..Project::default()
            });
        }
        policy
    }

    /// `None` for an object with a missing owner: no tree shows it, so nothing is required.
    fn roles(&self, world: &World, object: &Value) -> Option<BTreeMap<String, Role>> {
        let (mut top, mut role) = (object, Role::Root);
        while let Some(owners) = top["metadata"].get("ownerReferences") {
            (top, role) = (world.find(&owners[0]["name"])?, Role::Child);
        }
        let tracked = top["metadata"]["annotations"][TRACKING_ID].as_str().and_then(|id| id.split(':').next());
        let mut roles: BTreeMap<_, _> = tracked.map(|app| (format!("argocd/{app}"), role)).into_iter().collect();
        if object["metadata"]["name"] == self.shop_lists.1 {
            roles.insert("argocd/shop".into(), Role::Root);
        }
        if roles.is_empty() {
            let monitors = [("argocd/shop", self.shop_monitors), ("argocd/blog", self.blog_monitors)];
            roles.extend(
                monitors.iter().filter(|(_, monitors)| *monitors).map(|(app, _)| (app.to_string(), Role::Orphan)),
            );
        }
        roles.retain(|app, _| app != "argocd/remote" && (app != "argocd/blog" || object["kind"] != self.blog_forbids));
        Some(roles)
    }

    fn effects(&self, object: &Value, app: &str, role: Role) -> Vec<Effect> {
        let applies = |rule: &&PlainRule| {
            rule.when.holds(object, app, role) && !rule.except.is_some_and(|except| except.holds(object, app, role))
        };
        self.rules.iter().filter(applies).map(|rule| rule.effect).collect()
    }

    pub fn required(&self, world: &World, event: &Event) -> Option<BTreeMap<String, Level>> {
        let mut versions: BTreeMap<String, [Option<_>; 2]> = BTreeMap::new();
        for (side, object) in [&event.old, &event.new].into_iter().enumerate() {
            let Some(object) = object else { continue };
            for (app, role) in self.roles(world, object)? {
                let effects = self.effects(object, &app, role);
                if !effects.contains(&Effect::Exclude) {
                    versions.entry(app).or_default()[side] = Some((role, seen(object, &effects)));
                }
            }
        }
        let changed = versions.into_iter().filter(|(_, [old, new])| old != new);
        Some(
            changed
                .map(|(app, sides)| (app, sides.iter().flatten().map(|(role, _)| role.level()).max().unwrap()))
                .collect(),
        )
    }
}

/// All of an object that counts.
fn seen(object: &Value, effects: &[Effect]) -> Value {
    let (metadata, annotations) = (&object["metadata"], &object["metadata"]["annotations"]);
    let has_health = object["kind"] == "PersistentVolumeClaim" && metadata["deletionTimestamp"].is_null();
    let always = json!([
        [metadata["uid"], metadata["ownerReferences"], metadata["deletionTimestamp"]],
        [annotations["refreshd/ignore"], annotations["argocd.argoproj.io/sync-options"]],
        has_health.then_some(&object["status"]["phase"]),
    ]);
    if effects.contains(&Effect::Mute) || annotations["refreshd/ignore"] == "true" {
        return always;
    }
    let mut left = object.clone();
    let mut pointers = vec!["/metadata/resourceVersion", "/metadata/labels/none", "/metadata/annotations/none"];
    for effect in effects {
        match (effect, left.pointer_mut("/spec/items")) {
            (Effect::Remove(pointer), _) => pointers.push(pointer),
            (Effect::IgnoreOrder, Some(Value::Array(items))) => items.sort_by_key(Value::as_i64),
            _ => {}
        }
    }
    prune(&mut left, "", &pointers);
    json!([always, left])
}

fn prune(value: &mut Value, path: &str, pointers: &[&str]) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|key, child| {
        let path = format!("{path}/{key}");
        prune(child, &path, pointers);
        let is_parent = pointers.iter().any(|pointer| pointer.starts_with(&format!("{path}/")));
        !(pointers.contains(&path.as_str()) || is_parent && *child == json!({}))
    });
}
