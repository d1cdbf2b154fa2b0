//! `refreshd replay`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
};

use serde_json::{Value, json};

use crate::scene::{Run, Scene, refreshd};

fn event(change: &str, name: &str, version: u32, data: Value) -> Value {
    let annotations = json!({"argocd.argoproj.io/tracking-id": format!("shop:/ConfigMap:prod/{name}")});
    let metadata = json!({
        "name": name, "namespace": "prod", "uid": name, "resourceVersion": version.to_string(), "annotations": annotations,
    });
    json!({"type": change, "object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}})
}

/// Answered as in [`STORY`].
fn story() -> Vec<Value> {
    vec![
        event("ADDED", "theme", 1, json!({"colour": "red", "known": "1"})),
        event("MODIFIED", "theme", 2, json!({"colour": "red", "known": "2"})),
        event("MODIFIED", "theme", 3, json!({"colour": "blue", "known": "2"})),
        event("DELETED", "theme", 4, json!({"colour": "blue", "known": "2"})),
    ]
}

const STORY: [&str; 4] = ["created", "unchanged", "changed", "deleted"];

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

impl Scene {
    fn replay(&self, arguments: &str) -> Run {
        Run::of(&mut refreshd(self, &format!("replay {arguments}")))
    }

    fn decide(&self) -> Run {
        self.replay("events --config config.yaml --decisions -")
    }
}

impl Run {
    fn decisions(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    fn expect(&self, code: i32, reasons: &[&str]) {
        let found: Vec<_> = self.decisions().iter().map(|decision| decision["reason"].clone()).collect();
        assert_eq!((self.code, json!(found)), (code, json!(reasons)), "{}", self.stderr);
    }

    #[track_caller]
    fn says(&self, message: &str) {
        assert!(self.stderr.contains(message), "{}", self.stderr);
    }
}

#[test]
fn each_event_gets_a_line() {
    let run = Scene::new(lines(&story())).decide();
    run.expect(0, &STORY);
    assert_eq!(run.stderr, "");
    let changed = json!({
        "verdict": "refresh", "reason": "changed", "apps": [{"name": "argocd/shop", "level": "compare", "delayMs": 0}],
        "rediscover": false, "incomplete": false, "role": "root", "health": null,
    });
    assert_eq!(run.decisions()[2], changed);
    assert_eq!((&run.decisions()[1]["verdict"], &run.decisions()[1]["apps"]), (&json!("skip"), &json!([])));
}

fn compressed(text: &str) -> [Vec<u8>; 2] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    [gzip.finish().unwrap(), zstd::encode_all(text.as_bytes(), 1).unwrap()]
}

#[test]
fn indented_and_compressed_recordings_give_the_same_decisions() {
    let indented: String = story().iter().map(|event| format!("{event:#}\n")).collect();
    Scene::new(format!("\u{feff}{}", indented.replace('\n', "\r\n"))).decide().expect(0, &STORY);
    for (start, end) in compressed(&lines(&story()[..2])).into_iter().zip(compressed(&lines(&story()[2..]))) {
        Scene::new([start, end].concat()).decide().expect(0, &STORY);
    }
}

#[test]
fn clusters_are_kept_apart_and_answered_in_the_recordings_order() {
    let (mut events, mut expected) = (Vec::new(), Vec::new());
    for version in 0..40 {
        for cluster in 1..=150 {
            let data = json!({"colour": (version / cluster).to_string(), "padding": "x".repeat(1000)});
            let mut event = event(if version == 0 { "ADDED" } else { "MODIFIED" }, "theme", version + 1, data);
            event["cluster"] = format!("cluster-{cluster}").into();
            events.push(event);
            expected.push(match (version, version % cluster) {
                (0, _) => "created",
                (_, 0) => "changed",
                _ => "unchanged",
            });
        }
    }
    Scene::new(lines(&events)).decide().expect(0, &expected);
}

#[test]
fn recorded_times_drive_delays() {
    let longest_delay = |seconds_apart: i64| {
        let mut events: Vec<_> =
            (1..30).map(|step| event("MODIFIED", "theme", step, json!({"colour": step}))).collect();
        for (step, event) in (0..).zip(&mut events) {
            event["time"] =
                jiff::Timestamp::from_second(1_800_000_000 + step * seconds_apart).unwrap().to_string().into();
        }
        let decisions = Scene::new(lines(&events)).decide().decisions();
        decisions.iter().map(|decision| decision["apps"][0]["delayMs"].as_u64().unwrap()).max().unwrap()
    };
    assert_eq!(longest_delay(600), 0);
    assert!(longest_delay(1) > 0);
}

#[test]
fn a_bad_event_spoils_only_itself() {
    let other = |data| event("ADDED", "other", 9, data).to_string();
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let bad = [
        (other(json!({"big": "x".repeat(9 << 20)})), "too-large"),
        (other(json!("deep")).replace("\"deep\"", &deep), "too-deep"),
        (other(json!("word")).replace("\"word\"", "[word]"), "not-json"),
        (other(json!({}))[..50].to_owned(), "not-json"),
        (r#"{"type":"ADDED","object":{word}}"#.into(), "not-json"),
        (r#"{"type":"ADDED","object":{"kind":"Pod"}}"#.into(), "no-identity"),
        (other(json!({})).replace("ADDED", "PATCHED"), "unknown-type"),
        (r#"{"type":"ERROR","object":{"kind":"Status","code":410}}"#.into(), "watch-error"),
    ];
    for (line, reason) in bad {
        let run = Scene::new(format!("{}{line}\n{}", lines(&story()[..1]), lines(&story()[1..]))).decide();
        run.expect(0, &["created", reason, "unchanged", "changed", "deleted"]);
        assert_eq!(run.decisions()[1]["verdict"], "refresh");
        run.says("warning: line 2: ");
    }
}

#[test]
fn a_bookmark_is_skipped_in_silence() {
    let run = Scene::new(r#"{"type":"BOOKMARK","object":{"kind":"Pod","metadata":{"resourceVersion":"9"}}}"#).decide();
    run.expect(0, &["bookmark"]);
    assert_eq!((&run.decisions()[0]["verdict"], &*run.stderr), (&json!("skip"), ""));
}

#[test]
fn a_recording_that_is_cut_short_keeps_its_decisions_and_fails() {
    let text = lines(&story());
    let run = Scene::new(&text[..text.len() - 20]).decide();
    run.expect(1, &STORY[..3]);
    run.says("events: the recording is cut short, in the event that starts on line 4");

    for (start, end) in compressed(&lines(&story()[..3])).into_iter().zip(compressed(&lines(&story()[3..]))) {
        let run = Scene::new([&start, &end[..20]].concat()).decide();
        run.expect(1, &STORY[..3]);
        run.says("breaks off on line 4");
    }
}

#[test]
fn a_live_recording_is_answered_as_it_comes() {
    let scene = Scene::new("");
    let mut child = refreshd(&scene, "replay - --config config.yaml --decisions -").spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (event, reason) in story().iter().zip(STORY) {
        writeln!(input, "{event:#}").unwrap();
        assert!(output.next().unwrap().unwrap().contains(&format!("\"reason\":\"{reason}\"")));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_report_counts_by_reason_kind_and_object() {
    let mut events = story();
    events[0]["initial"] = true.into();
    events.push(event("ADDED", "red\x1b[31m", 5, json!({})));
    events[4]["cluster"] = "elsewhere".into();
    let scene = Scene::new(lines(&events));
    let run = scene.replay("--config config.yaml events --decisions out");
    assert_eq!(fs::read_to_string(scene.path().join("out")).unwrap().lines().count(), 5);
    let expected = r"5 events from 2 clusters: 1 skipped (20.0%), 4 refreshed
4 events after the first listing: 1 skipped (25.0%), 3 refreshed
Their requests: 3 compare, 0 tree (0 delayed in all), 0 rediscover

VERDICT  REASON     EVENTS  SHARE
skip     unchanged       1  20.0%
refresh  created         2  40.0%
refresh  changed         1  20.0%
refresh  deleted         1  20.0%

KIND       EVENTS  SKIPPED  REFRESHED
ConfigMap       5        1          4

NOISIEST OBJECTS                           EVENTS  REFRESHED
ConfigMap prod/theme in in-cluster              3          2
ConfigMap prod/red\u{1b}[31m in elsewhere       1          1
";
    assert_eq!(run.stdout, expected);
    run.says("no Application deploys to cluster elsewhere,");
}

#[test]
fn a_second_replay_finds_the_listing_in_a_running_server() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let policy = refreshd::flags::config::ConfigArgs::default().load().unwrap().policy;
    let server = runtime.block_on(refreshd_server::Embedded::start(policy)).unwrap();
    let mut listed = story().remove(0);
    listed["initial"] = true.into();
    let scene = Scene::new(listed.to_string());
    for reason in ["created", "already-seen"] {
        let run = scene.replay(&format!("events --decisions - --zstd --timeout 60 --server {}", server.url()));
        run.expect(0, &[reason]);
        run.says("no Application deploys to cluster in-cluster,");
    }
}

#[test]
fn an_absent_server_gives_refreshes_and_a_failure() {
    // Bound and not listening, so it refuses connections and nobody else can take it.
    let port = tokio::net::TcpSocket::new_v4().unwrap();
    port.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let arguments = format!("events --decisions - --timeout 1 --server http://{}", port.local_addr().unwrap());
    let run = Scene::new(lines(&story())).replay(&arguments);
    run.expect(1, &["unavailable"; 4]);
    run.says("the server did not answer 4 of the events");
}

#[test]
fn mistakes_on_the_command_line_are_named_and_destroy_nothing() {
    let scene = Scene::new(lines(&story()));
    for (arguments, message) in [
        ("missing", "cannot read missing"),
        ("events --config missing.yaml", "missing.yaml"),
        ("events --decisions ./events", "would overwrite"),
        ("events --config config.yaml --decisions config.yaml", "would overwrite"),
        ("events --config config.yaml --server http://127.0.0.1:1", "cannot be used with"),
        ("config.yaml", "is not JSON"),
    ] {
        let run = scene.replay(arguments);
        assert!(run.code != 0 && run.stdout.is_empty(), "{arguments}");
        run.says(message);
    }
    scene.decide().expect(0, &STORY);
}

#[test]
fn a_crd_that_is_too_deep_to_read_rediscovers() {
    let spec = (0..300).fold(json!(1), |inner, _| json!([inner]));
    let events = [("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ("v1", "Pod")].map(|(version, kind)| {
        json!({"type": "ADDED", "object": {"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}})
    });
    let run = Scene::new(lines(&events)).replay("events --decisions -");
    run.expect(0, &["too-deep", "too-deep"]);
    assert!(run.stdout.lines().map(|line| line.contains(r#""rediscover":true"#)).eq([true, false]), "{}", run.stdout);
}

#[test]
fn an_apps_name_in_a_decision_cannot_steer_the_terminal() {
    let run = Scene::new(lines(&story()[..1]).replace("shop:", "\u{9b}2J:")).replay("events --decisions -");
    assert!(run.stdout.contains(r"argocd/\u009b2J"), "{}", run.stdout);
}

#[test]
fn paths_may_follow_the_recording_as_lists_or_precede_it_one_to_a_flag() {
    let scene = Scene::new(lines(&story()));
    let rules = "{apiVersion: refreshd/v1, kind: Rules, rules: [{name: a, match: {names: [theme]}, mute: true}]}";
    scene.write("rules.yaml", rules);
    for arguments in ["events --config config.yaml rules.yaml", "--config config.yaml --config rules.yaml events"] {
        scene.replay(&format!("{arguments} --decisions -")).expect(0, &["created", "muted", "muted", "deleted"]);
    }
    for arguments in [
        "events --config config.yaml --against config.yaml rules.yaml",
        "--config config.yaml --against config.yaml,rules.yaml events",
    ] {
        let run = scene.replay(arguments);
        assert!(run.stdout.contains("Newly skipped: 1"), "{arguments}: {}{}", run.stdout, run.stderr);
    }
}

#[test]
fn what_passes_its_budget_is_reported() {
    let scene = Scene::new(lines(&story()));
    let data = json!({
        "resource.customizations.ignoreResourceUpdates.ConfigMap": "jqPathExpressions: ['.data.colour | select(range(1e9) < 0)']",
        "resource.customizations.health.ConfigMap": "while true do end",
    });
    let argocd_cm = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": data});
    scene.write("cm.json", argocd_cm.to_string());
    let run = scene.replay("events --config config.yaml cm.json --decisions -");
    run.expect(0, &STORY);
    assert!(run.stderr.contains("range(1e9)") && run.stderr.contains("stand-in: ConfigMap"), "{}", run.stderr);
}
