use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    ignore::{Ignore, Pointer},
    json::Document,
    matcher::Matcher,
    rule::{Action, Origin},
};

fn rule(name: &str, pointers: &[&str], list_order: &[&str]) -> Rule {
    let compiled = |pointers: &[&str]| pointers.iter().map(|pointer| Pointer::new(pointer)).collect();
    let ignore = Ignore { pointers: compiled(pointers), list_order: compiled(list_order), ..Ignore::default() };
    Rule::new(name.into(), Origin::default(), Matcher::default(), None, Action::Ignore(ignore))
}

fn diff(old: &Json, new: &Json, rules: &[&Rule]) -> Diff {
    let texts = [old, new].map(Json::to_string);
    let [old, new] = texts.each_ref().map(|text| Document::parse(text.as_bytes()).unwrap());
    Diff::between(old.root(), new.root(), rules)
}

fn counted(old: Json, new: Json) -> Vec<String> {
    diff(&old, &new, &[]).counted.iter().map(|change| format!("{} {:?}", change.field, change.how)).collect()
}

#[test]
fn a_change_is_named_as_narrowly_as_it_can_be() {
    assert_eq!(counted(json!({"a": [{"b": 1}, {"b": 2}]}), json!({"a": [{"b": 1}, {"b": 3}]})), ["a[1].b Value"]);
    assert_eq!(counted(json!({"a": [1]}), json!({"a": [1, 2]})), ["a Items"]);
    assert_eq!(counted(json!({"a": [1, 2, 2]}), json!({"a": [2, 2, 1]})), ["a Order"]);
    assert_eq!(counted(json!({"a": [1, 1, 2]}), json!({"a": [1, 2, 2]})), ["a[1] Value"]);
    assert_eq!(counted(json!({"z": 1}), json!({"m": {"a/b": 1}})), [r#"m["a/b"] Value"#, "z Value"]);
    assert_eq!(counted(json!({}), json!({"emptyDir": {}})), ["emptyDir Whole"]);
}

#[test]
fn bookkeeping_and_empty_metadata_are_no_change() {
    let old = json!({"metadata": {"resourceVersion": "1", "generation": 1}});
    let new = json!({"metadata": {"resourceVersion": "2", "generation": 2, "managedFields": [], "labels": {}}});
    assert_eq!(diff(&old, &new, &[]), Diff::default());
}

#[test]
fn an_ignored_change_names_its_rule() {
    let (status, order) = (rule("status", &["/status"], &[]), rule("order", &[], &["/spec/refs"]));
    let old = json!({"spec": {"refs": [1, 2], "size": 1}, "status": {"time": 1}});
    let new = json!({"spec": {"refs": [2, 1], "size": 2}, "status": {"time": 2}});
    let diff = diff(&old, &new, &[&status, &order]);
    let ignored: Vec<_> = diff.ignored.iter().map(|each| format!("{} by {}", each.change.field, each.rule)).collect();
    assert_eq!(ignored, ["spec.refs by order", "status.time by status"]);
    assert_eq!(diff.causes().map(|change| change.field.to_string()).collect::<Vec<_>>(), ["spec.size"]);
}

#[test]
fn images_and_lists_with_several_owners_are_delicate() {
    let delicate = |old: Json, new: Json| diff(&old, &new, &[]).counted[0].delicate;
    assert!(delicate(json!({"image": {"tag": 1}}), json!({"image": {"tag": 2}})));
    assert!(delicate(json!({"a": []}), json!({"a": [{"initImage": "x"}]})));
    let owned_by = |managers: &[&str]| {
        let entry = |manager| json!({"manager": manager, "fieldsV1": {"f:a": {}}});
        json!({"a": [1], "metadata": {"managedFields": managers.iter().map(entry).collect::<Json>()}})
    };
    assert!(delicate(json!({"a": []}), owned_by(&["git", "operator"])));
    assert!(!delicate(json!({"a": []}), owned_by(&["operator"])));
}

#[test]
fn the_writer_is_the_owner_of_the_field_even_if_another_wrote_later() {
    let version = |replicas: u8| {
        json!({"spec": {"replicas": replicas}, "metadata": {"managedFields": [
            {"manager": "autoscaler", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
            {"manager": "git", "time": "2030-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:template": {}}}},
        ]}})
    };
    assert_eq!(diff(&version(1), &version(2), &[]).manager, "autoscaler");
}

#[test]
fn a_huge_map_gives_a_bounded_diff_with_no_values() {
    let map = |prefix: &str| (0..10_000).map(|key| (format!("{prefix}{key}"), "hunter2")).collect::<Json>();
    let diff = diff(&json!({"data": map("a")}), &json!({"data": map(&"b".repeat(400))}), &[]);
    assert!(diff.more_counted && diff.counted.len() == MAX_FIELDS);
    assert_eq!(diff.counted[0].field.pointer(), None);
    assert!(!format!("{diff:?}").contains("hunter2"));
}

fn random(rng: &mut StdRng, depth: u8) -> Json {
    match rng.random_range(0..if depth == 0 { 1 } else { 4 }) {
        0 => json!(rng.random_range(0..2)),
        1 => (0..rng.random_range(0..3)).map(|_| random(rng, depth - 1)).collect(),
        _ => [&[][..], &["a"], &["b"], &["a", "b"]][rng.random_range(0..4)]
            .iter()
            .map(|key| (*key, random(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn a_field_counts_only_if_the_fingerprints_differ_and_none_is_missed() {
    let rules = [
        rule("none", &[], &[]),
        rule("key", &["/x/a"], &[]),
        rule("item", &["/x/0"], &[]),
        rule("order", &[], &["/x"]),
    ];
    let mut rng = StdRng::seed_from_u64(6);
    for round in 0..20_000 {
        let rule = &rules[round % rules.len()];
        let versions = [(); 2].map(|()| json!({"x": random(&mut rng, 2)}));
        let [before, after] = versions.each_ref().map(|version| {
            let text = version.to_string();
            let document = Document::parse(text.as_bytes()).unwrap();
            fingerprint::of(document.root(), &ignore::mark(document.root(), rule.ignore()))
        });
        let [old, new] = &versions;
        assert_eq!(diff(old, new, &[rule]).counted.is_empty(), before == after, "{old} to {new} under {}", rule.name);
    }
}
