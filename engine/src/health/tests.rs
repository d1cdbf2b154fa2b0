use serde_json::{Value as Json, json};

use super::*;

/// An object of this `apiVersion` and kind at generation 2. `fields` is the inside of a JSON object.
pub(crate) fn body(kind: &str, fields: &str) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let mut body: Json = serde_json::from_str(&format!("{{{}}}", fields.replace('\'', "\""))).unwrap();
    (body["apiVersion"], body["kind"], body["metadata"]["name"]) = (json!(api_version), json!(kind), json!("n"));
    body["metadata"].as_object_mut().unwrap().entry("generation").or_insert(json!(2));
    body.to_string()
}

/// Asserts that the members of each group have one digest, and that no two groups share theirs.
pub(crate) fn assert_groups<T: PartialEq>(kind: &str, digest: impl Fn(&Object<'_>) -> T, groups: &[&[&str]]) {
    let of = |fields: &str| digest(&Object::read(body(kind, fields).as_bytes()).unwrap());
    let all: Vec<_> =
        groups.iter().enumerate().flat_map(|(group, members)| members.iter().map(move |one| (group, one))).collect();
    for (group, one) in &all {
        for (other_group, other) in &all {
            assert_eq!(of(one) == of(other), group == other_group, "{one}\n{other}");
        }
    }
}

fn assess(scripts: &Scripts, object: &Object<'_>) -> Health {
    scripts.check_for(object.group(), &object.kind).assess(object, &Marks::default())
}

fn health(scripts: &Scripts, kind: &str, fields: &str) -> Health {
    assess(scripts, &Object::read(body(kind, fields).as_bytes()).unwrap())
}

#[test]
fn built_in_checks_give_argo_cd_s_status() {
    let mut kind = "";
    for line in include_str!("built-in-cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("  ").and_then(|case| case.split_once(':')) {
            Some((status, fields)) => {
                assert_eq!(health(&Scripts::default(), kind, fields), Health::Status(status), "{kind} {fields}");
            }
            None => kind = line,
        }
    }
}

#[test]
fn any_object_that_is_being_deleted_is_progressing_unless_it_is_a_hook() {
    let of = |metadata| health(&Scripts::default(), "v1 ConfigMap", &format!("'metadata':{{{metadata}}}"));
    assert_eq!(of(""), Health::None);
    assert_eq!(of("'deletionTimestamp':'t','finalizers':['a']"), Health::Status("Progressing"));
    assert_eq!(of("'deletionTimestamp':'t','finalizers':['argocd.argoproj.io/hook-finalizer']"), Health::None);
}

fn stand_in(object: &Object<'_>) -> Health {
    assess(&Scripts::default(), object)
}

#[test]
fn the_stand_in_follows_status_but_not_the_values_of_timestamps() {
    let groups: &[&[&str]] = &[
        &["", "'status':null", "'spec':{'size':1},'metadata':{'generation':9,'labels':{'a':'b'}}"],
        &["'metadata':{'generation':null}"],
        &["'metadata':{'deletionTimestamp':'t','finalizers':['argocd.argoproj.io/hook-finalizer']}"],
        &["'status':{}"],
        &["'status':{'at':['2027-01-01T00:00:00Z']}", "'status':{'at':['2028-02-02T10:00:00.5+01:00']}"],
        &["'status':{'at':['']}"],
        &["'status':{'at':['2027-01-01T00:00:00Z failed']}"],
        &["'status':{'at':['2027-01-01T00:00:01Z failed']}"],
        &["'status':{'list':[1,2]}"],
        &["'status':{'list':[2,1]}"],
        &["'status':{'list':['2',1]}"],
    ];
    assert_groups("s3.aws.upbound.io/v1 Bucket", stand_in, groups);
}

#[test]
fn the_stand_in_compares_generations() {
    let groups: &[&[&str]] = &[
        &["'status':{'c':[{'seenGeneration':2}]}", "'status':{'c':[{'seenGeneration':7}]},'metadata':{'generation':7}"],
        &["'status':{'c':[{'seenGeneration':1}]}", "'status':{'c':[{'seenGeneration':2}]},'metadata':{'generation':7}"],
        &["'status':{'observedGeneration':'2'}"],
        &["'status':{'observedGeneration':'2'},'metadata':{'generation':3}"],
        &["'status':{'observedGeneration':'3'},'metadata':{'generation':3}"],
    ];
    assert_groups("argoproj.io/v1alpha1 Rollout", stand_in, groups);
}

#[test]
fn the_stand_in_follows_flags_and_the_spec_that_scripts_read() {
    let groups: &[&[&str]] = &[
        &["", "'spec':{'image':'pause'}"],
        &["'spec':{'suspend':true}"],
        &["'spec':{'suspend':false}"],
        &["'spec':{'strategy':{'rolling':{'isPaused':true}}}"],
        &["'metadata':{'annotations':{'example.io/paused':'true'}}"],
        &["'metadata':{'annotations':{'cnpg.io/reconciliationLoop':'disabled'}}"],
        &["'metadata':{'labels':{'example.io/suspended':'true'}}"],
        &["'spec':{'nodeSets':[{'count':3}]}", "'spec':{'nodeSets':[{'count':3,'name':'hot'}]}"],
        &["'spec':{'nodeSets':[{'count':4}]}"],
    ];
    assert_groups("elasticsearch.k8s.elastic.co/v1 Elasticsearch", stand_in, groups);
}

#[test]
fn the_stand_in_heeds_list_order() {
    let unordered = |object: &Object<'_>| {
        let mut marks = Marks::new(object.root());
        marks.unorder(object.root().get("status").get("refs"));
        Scripts::default().check_for(object.group(), &object.kind).assess(object, &marks)
    };
    let groups: &[&[&str]] = &[&["'status':{'refs':[1,2]}", "'status':{'refs':[2,1]}"], &["'status':{'refs':[1,1]}"]];
    assert_groups("pkg.crossplane.io/v1 ProviderRevision", unordered, groups);
}

fn giving(status: &str) -> String {
    format!("return {{status = '{status}'}}")
}

#[test]
fn the_most_particular_script_wins() {
    let mut scripts = Scripts::default();
    scripts.add_override("a.io/Exact", &giving("Healthy"), false).unwrap();
    scripts.add_override("a.io/E*", &giving("Suspended"), false).unwrap();
    scripts.add_override("a.io/*", &giving("Missing"), false).unwrap();
    scripts.add_override("b.io/Kind", "", false).unwrap();
    scripts.add_override("Pod", "", false).unwrap();
    scripts.add_override("Service", "return nil", false).unwrap();
    scripts.add_bundled("b.io", "Kind", &giving("Degraded")).unwrap();
    scripts.add_bundled("_.io", "_", &giving("Progressing")).unwrap();
    for (kind, status) in [
        ("a.io/v1 Exact", "Healthy"),
        ("a.io/v1 Else", "Suspended"),
        ("a.io/v1 Kind", "Missing"),
        ("b.io/v1 Kind", "Degraded"),
        ("c.b.io/v1 Kind", "Progressing"),
        ("v1 Pod", "Unknown"),
        ("v1 Service", ""),
    ] {
        assert_eq!(health(&scripts, kind, ""), Health::Status(status), "{kind}");
    }
    assert_eq!(health(&scripts, "a.com/v1 Kind", ""), Health::None);
}

#[test]
fn digests_follow_the_script_and_its_libraries() {
    let digests = |source: &str, open_libs| {
        let mut scripts = Scripts::default();
        scripts.add_override("Pod", source, open_libs).unwrap();
        (scripts.digest(), scripts.check_for("", "Pod").digest())
    };
    assert_eq!(digests("", false), (Scripts::default().digest(), 0));
    let first = digests("return 1", false);
    assert_eq!(first, digests("return 1", false));
    for other in [digests("return 2", false), digests("return 1", true), digests("", false)] {
        assert!(first.0 != other.0 && first.1 != other.1);
    }
}

#[test]
fn a_broken_or_runaway_script_gives_the_stand_in_and_spoils_no_other() {
    let mut scripts = Scripts::default();
    scripts.add_override("Pod", "if", false).unwrap_err();
    scripts.add_override("Service", "while true do end", false).unwrap();
    scripts.add_override("Node", &giving("Healthy"), false).unwrap();
    for kind in ["Pod", "Service"] {
        assert!(matches!(health(&scripts, &format!("v1 {kind}"), ""), Health::StandIn(_)));
        assert!(scripts.check_for("", kind).is_stand_in());
    }
    assert_eq!(health(&scripts, "v1 Node", ""), Health::Status("Healthy"));
    assert_eq!(scripts.over_budget().map(|(key, _)| key).collect::<Vec<_>>(), ["Service"]);
}
