//! refreshd's own rules, and their schema.

use super::*;
use crate::config::{rules_schema, settings};

#[test]
fn the_reader_takes_exactly_the_keys_of_the_schema() {
    let schema = rules_schema();
    for (definition, rule) in [
        ("Rule", "{bogus: 1}"),
        ("Conditions", "{name: a, mute: true, match: {bogus: 1}}"),
        ("Ignore", "{name: a, match: {kinds: [A]}, ignore: {bogus: 1}}"),
    ] {
        let cause = finding(&own_rule(rule)).cause;
        let mut read: Vec<_> = cause.rsplit_once("are ").unwrap().1.split(", ").collect();
        let mut described: Vec<_> =
            schema["definitions"][definition]["properties"].as_object().unwrap().keys().collect();
        read.sort();
        described.sort();
        assert_eq!(read, described);
    }
}

#[test]
fn a_rule_that_breaks_the_schema_stops_the_load() {
    for (rule, cause) in [
        ("{name: a, match: {kind: [Job]}, mute: true}", "unknown key `kind`"),
        ("{name: a, match: {kinds: Job}, mute: true}", "write kinds: [\"Job\"]"),
        ("{name: a, match: {}, mute: true}", "`match` is empty"),
        ("{name: a, match: {kinds: [Job], names: []}, mute: true}", "`names` is empty"),
        ("{name: a, match: {kinds: [Job], labelSelector: ''}, mute: true}", "`labelSelector` is empty"),
        ("{name: a, match: {kinds: [Job]}, except: null, mute: true}", "`except` is empty"),
        ("{name: a, match: {roles: [orphans]}, mute: true}", "write roles: [orphan]"),
        ("{name: a, match: {kinds: [Job], kinds: [Pod]}, mute: true}", "given twice"),
        ("{name: a, match: {kinds: [Job]}, mute: true, exclude: true}", "exactly one of"),
        ("{name: a, match: {kinds: [Job]}, ignore: {}}", "names no field"),
        ("{name: a, mute: true}", "needs a `match`"),
        ("{match: {kinds: [Job]}, mute: true}", "needs a `name`"),
    ] {
        let refusal = refusal(&own_rule(rule));
        assert!(refusal.starts_with("config.yaml:4: ") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_rule_with_a_broken_condition_is_left_out_whole() {
    for conditions in [
        "match: {names: [a, '[']}",
        "match: {names: [a]}, except: {kinds: [secrets]}",
        "match: {kinds: [Job]}, except: {labelSelector: 'a b'}",
        "match: {kinds: [Job]}, except: {namespaces: ['a,b']}",
        "match: {kinds: [Job]}, except: {projects: [a b]}",
        "match: {kinds: [Job]}, except: {apps: [a,\u{a0}b]}",
        "match: {kinds: [Job]}, except: {names: [“a”]}",
        "match: {kinds: [Job]}, except: {annotations: {a: '['}}",
    ] {
        let text = own_rule(&format!(
            "{{name: broken, mute: true, {conditions}}}\n- {{name: sound, match: {{kinds: [Job]}}, mute: yes}}"
        ));
        assert_eq!(finding(&text).severity, Severity::Error);
        assert_eq!(
            load(&text)
                .policy
                .rules()
                .filter(|rule| rule.origin.file == "config.yaml")
                .map(|rule| &rule.name)
                .collect::<Vec<_>>(),
            ["sound"]
        );
    }
}

#[test]
fn a_word_that_yaml_takes_for_a_boolean_stays_a_name() {
    let policy = clean(&own_rule("{name: a, match: {kinds: [Job]}, except: {namespaces: [no]}, mute: on}"));
    assert!(policy.rules().find_map(|rule| rule.except()).unwrap().namespaces[0].matches("no"));
}

#[test]
fn in_a_cluster_a_bad_key_of_a_config_map_spoils_only_itself() {
    let rule = |name| own_rule(&format!("{{name: {name}, match: {{kinds: [Job]}}, mute: true}}"));
    let config_map = |name, labelled, data| json!({"metadata": {"namespace": "gitops", "name": name, "labels": {"refreshd/rules": labelled}}, "data": data});
    let config_maps = [
        config_map("one", "true", json!({"a": "[", "b": rule("kept") + "- {name: half}"})),
        config_map("two", "false", json!({"a": rule("unlabelled")})),
    ];
    let (settings, findings) = settings("gitops", &config_maps);
    assert_eq!(
        settings
            .rules
            .iter()
            .filter(|rule| !rule.name.starts_with("resource."))
            .map(|rule| &rule.name)
            .collect::<Vec<_>>(),
        ["kept"]
    );
    assert_eq!(
        findings.iter().map(|finding| finding.origin.to_string()).collect::<Vec<_>>(),
        ["ConfigMap gitops/one"; 2]
    );
}

#[test]
fn alternatives_and_names_with_spaces_are_sound_conditions() {
    clean(&own_rule("{name: a, match: {namespaces: ['{a,b}'], names: ['a, é'], clusters: [EU west]}, mute: true}"));
}
