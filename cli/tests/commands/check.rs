//! `refreshd check`, and the loading of files and folders.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use crate::scene::{Run, Scene, refreshd};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");
const RULES: &str = "apiVersion: refreshd/v1
kind: Rules
rules:
- {name: ticks, match: {kinds: [ConfigMap]}, ignore: {jsonPointers: [/data/tick]}}
";
const SLIP: &str = "- {name: slip, match: {kinds: [Job]}, ignore: {jsonPointers: [/labels/a.io/b]}}\n";

fn text(folder: impl AsRef<Path>, arguments: &str) -> (i32, String) {
    let run = Run::of(&mut refreshd(&folder, &format!("check {arguments}")));
    (run.code, run.stdout)
}

fn report(folder: impl AsRef<Path>, arguments: &str) -> (i32, Value) {
    let (code, stdout) = text(folder, &format!("{arguments} --format json"));
    (code, serde_json::from_str(&stdout).unwrap())
}

/// One field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn the_examples_have_no_finding_and_their_cases_pass() {
    let (code, report) = report(EXAMPLES, "--strict --config policy lab/config.yaml --cases policy/cases.yaml");
    assert_eq!((code, &report["findings"], &report["cases"]), (0, &json!([]), &json!({"passed": 3, "failed": 0})));
}

#[test]
fn an_error_gives_its_place_cause_and_fix_and_exits_1() {
    let folder = Scene::of(&[("rules.yaml", &format!("{RULES}{SLIP}"))]);
    let (code, report) = report(&folder, "--config rules.yaml");
    assert_eq!((code, &report["loads"]), (1, &json!(true)));
    assert_eq!(
        report["findings"][0],
        json!({
            "file": "rules.yaml", "line": 5, "severity": "error", "code": "pointer-metadata",
            "cause": "the pointer `/labels/a.io/b` lacks `/metadata`, so it removes nothing",
            "fix": "jsonPointers: [\"/metadata/labels/a.io~1b\"]",
        })
    );
    assert!(text(&folder, "--config rules.yaml").1.starts_with("rules.yaml:5: error: the pointer"));
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let folder = Scene::of(&[("rules.yaml", &RULES.replace("/data/tick", "/data").replace("kinds", "names"))]);
    assert_eq!([text(&folder, "--config .").0, text(&folder, "--config . --strict").0], [0, 1]);
}

#[test]
fn every_unusable_file_is_listed() {
    let folder = Scene::of(&[("broken.yaml", "a: [")]);
    folder.write("binary.yaml", b"kind: \xff");
    let (code, report) = report(&folder, "--config broken.yaml missing.yaml --config binary.yaml");
    assert_eq!((code, &report["loads"]), (1, &json!(false)));
    assert_eq!(each(&report["findings"], "file"), json!(["binary.yaml", "broken.yaml", "missing.yaml"]));
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let folder = Scene::of(&[("rules.yaml", &RULES.replace("/data/tick", "\"\\e[2J\\nforged\""))]);
    let (_, stdout) = text(&folder, "--config .");
    assert!(stdout.contains(r"\u{1b}[2J\nforged") && !stdout.contains("\nforged"), "{stdout}");
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal_through_json() {
    let rules = RULES.replace("ticks", "\"a\\u009b2J\\u202e\"");
    let (_, stdout) = text(Scene::of(&[("rules.yaml", &rules)]), "--config . --events /dev/null --format json");
    assert!(stdout.contains(r"a\u009b2J\u202e"), "{stdout}");
}

#[test]
fn a_folder_gives_each_manifest_once_and_nothing_else() {
    let folder = Scene::of(&[
        ("mount/..2027_01/rules", &RULES.replace("ticks", "stale")),
        ("mount/..2027_02/rules", RULES),
        ("README.md", "{{"),
        (".git/config.json", "{{"),
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart"),
    ]);
    let links = [("..2027_02", "mount/..data"), ("..data/rules", "mount/rules"), (".", "loop"), ("mount", "twin")];
    links.into_iter().for_each(|(target, link)| symlink(target, folder.path().join(link)).unwrap());
    let utf16 = format!("\u{feff}{}", RULES.replace("ticks", "windows"));
    folder.write("chart/Saved.YML", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let (_, with) = report(&folder, "--config . --events /dev/null");
    let own: Vec<_> =
        with["usage"].as_array().unwrap().iter().filter(|rule| rule["file"] != "stock argocd-cm").collect();
    assert_eq!(with["findings"], json!([]));
    assert_eq!(each(&json!(own), "file"), json!(["./chart/Saved.YML", "./mount/rules"]));
    assert_eq!(each(&json!(own), "name"), json!(["windows", "ticks"]));
}

#[test]
fn a_folder_of_scripts_decides_health() {
    let script = "return {status = obj.status.depth > 9 and 'Degraded' or 'Healthy'}";
    let case = |kind| {
        format!(
            "- objects: {{a: {{is: {kind}, app: shop, status: {{depth: 1}}}}}}\n  steps:\n  \
             - {{change: a, with: {{status: {{depth: 2}}}}, expect: skip}}\n  \
             - {{change: a, with: {{status: {{depth: 10}}}}, expect: refresh, reason: health}}\n"
        )
    };
    let folder = Scene::of(&[
        ("scripts/_.example.com/Queue/health.lua", script),
        ("scripts/_.example.com/Queue/testdata/broken.yaml", "["),
        ("scripts/Namespace/health.lua", script),
        ("cases.yaml", &format!("cases:\n{}{}", case("a.example.com/v1/Queue"), case("v1/Namespace"))),
    ]);
    let (code, report) = report(&folder, "--config scripts --cases cases.yaml");
    assert_eq!((code, &report["cases"]["passed"]), (0, &json!(2)), "{report}");
}

#[test]
fn a_wrong_answer_fails_its_case_and_a_vacuous_one_is_pointed_out() {
    let cases = "cases:
- name: wrong
  objects: {a: {is: v1/ConfigMap, app: shop}}
  steps:
  - {change: a, with: {data: {tick: x}}, expect: {shop: compare}}
  - {change: a, with: {data: {mode: x}}, expect: {shop: tree}}
  - {change: a, with: {data: {mode: z}}, expect: skip}
- name: vacuous
  steps: [{create: a, with: {apiVersion: v1, kind: Secret}, expect: skip}]
- name: broken
  steps: [{change: nobody, expect: skip}]
";
    let (code, report) =
        report(Scene::of(&[("rules.yaml", RULES), ("cases.yaml", cases)]), "--config rules.yaml --cases cases.yaml");
    assert_eq!((code, &report["cases"]), (1, &json!({"passed": 1, "failed": 1})));
    assert_eq!(each(&report["findings"], "line"), json!([11, 5, 6, 7, 9]));
    let cause = report["findings"][1]["cause"].as_str().unwrap();
    assert!(cause.contains("but got a skip (unchanged)") && cause.contains("ticks at rules.yaml:4"), "{cause}");
}

#[test]
fn a_recording_shows_what_each_rule_did() {
    let rules = format!(
        "{RULES}- {{name: idle, match: {{kinds: [ConfigMap]}}, ignore: {{jqPathExpressions: ['.containers[].a']}}}}\n\
         - {{name: absent, match: {{kinds: [Job]}}, mute: true}}\n"
    );
    let event = |change, version: &str, data| {
        let annotations = json!({"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:prod/a"});
        let metadata =
            json!({"name": "a", "namespace": "prod", "resourceVersion": version, "annotations": annotations});
        json!({"type": change, "object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}})
    };
    let events = format!("{}\n{}\n", event("ADDED", "1", json!({})), event("MODIFIED", "2", json!({"tick": "1"})));
    let (code, report) =
        report(Scene::of(&[("rules.yaml", &rules), ("events", &events)]), "--config rules.yaml --events events");
    let own = report["usage"].as_array().unwrap().iter().filter(|rule| rule["file"] == "rules.yaml");
    let counts: Value = own.map(|rule| json!([rule["name"], rule["matched"], rule["removed"]])).collect();
    assert_eq!((code, counts), (0, json!([["ticks", 2, 1], ["idle", 2, 0], ["absent", 0, 0]])));
    assert_eq!(each(&report["findings"], "code"), json!(["jq-failed"]));
}

#[test]
fn the_committed_schema_is_current() {
    let printed = refreshd(EXAMPLES, "schema").output().unwrap().stdout;
    let parse = |json| serde_json::from_slice::<Value>(json).unwrap();
    let committed = include_bytes!("../../../docs/rules.schema.json");
    assert_eq!(parse(committed), parse(&printed), "run `cargo run -- schema > docs/rules.schema.json`");
}

#[test]
fn a_recording_that_is_cut_short_keeps_the_other_findings() {
    let event = json!({"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}});
    let script = "while true do end";
    let events = format!("{event}\n{{\"type\":");
    let folder =
        Scene::of(&[("rules.yaml", &format!("{RULES}{SLIP}")), ("Pod/health.lua", script), ("events", &events)]);
    let (code, report) = report(&folder, "--config rules.yaml Pod --events events");
    let codes = json!(["pointer-metadata", "pointer-slash", "lua-budget", "unusable-file"]);
    assert_eq!((code, each(&report["findings"], "code")), (1, codes));
    assert_eq!(report["findings"][3]["cause"], "the recording is cut short, in the event that starts on line 2");
}

#[test]
fn a_dash_is_standard_input() {
    let input = fs::File::open(Scene::of(&[("rules", &format!("{RULES}{SLIP}"))]).path().join("rules")).unwrap();
    let output = refreshd(EXAMPLES, "check --config -").stdin(input).output().unwrap();
    assert!(output.stdout.starts_with(b"/dev/stdin:5: error: the pointer"), "{output:?}");
}
