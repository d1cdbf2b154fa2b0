//! What every SDK must do. Each scenario states its exact output, so SDKs that pass it agree.

use std::{thread, time::Duration};

use refreshd_tests::wait_until;
use serde_json::{Value, json};

use crate::{
    Bench,
    driver::{DECISIONS, Driver, Settings},
};

const HASTY: Settings = Settings { timeout: Duration::from_secs(1), ..DECISIONS };

/// A tracked object. Versions with the same value differ only in noise.
fn tracked(kind: &str, name: &str, version: usize, value: &str) -> Value {
    let annotations = json!({"argocd.argoproj.io/tracking-id": format!("shop:/{kind}:shop/{name}")});
    json!({
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {
            "namespace": "shop", "name": name, "uid": name, "resourceVersion": version.to_string(),
            "annotations": annotations,
        },
        "data": {"key": value},
    })
}

fn map(name: &str, version: usize, value: &str) -> Value {
    tracked("ConfigMap", name, version, value)
}

fn crd() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "crd", "uid": "crd", "resourceVersion": "1"},
    })
}

fn refreshed(name: &str, reason: &str) -> String {
    format!("{name} refresh {reason} argocd/shop compare")
}

/// Sends new objects until the service answers one in time.
fn await_service(driver: &mut Driver, prefix: &str) {
    let mut attempt = 0;
    wait_until("the service to answer", || {
        attempt += 1;
        let name = format!("{prefix}-{attempt}");
        driver.ask("ADDED", &map(&name, 1, "a")) == refreshed(&name, "created")
    });
}

pub fn answers_come_in_order(bench: Bench) {
    let mut driver = bench.driver(DECISIONS);
    let mut expected = Vec::new();
    // Enough for many batches. One event out of order would find no record of its previous version.
    let padding = "x".repeat(1000);
    for version in 1..=30 {
        for name in (0..100).map(|index| format!("map-{index}")) {
            let (change, line) = match version {
                1 => ("LISTED", refreshed(&name, "created")),
                30 => ("DELETED", refreshed(&name, "deleted")),
                _ if version % 3 == 0 => ("MODIFIED", refreshed(&name, "changed")),
                _ => ("MODIFIED", format!("{name} skip unchanged")),
            };
            driver.send(change, &map(&name, version, &format!("{padding}\"é\n{}", version / 3)));
            expected.push(line);
        }
    }
    for line in expected {
        assert_eq!(driver.next(), line);
    }
    assert!(driver.finish().is_empty());
}

pub fn a_new_caller_skips_a_listing_that_has_been_seen(bench: Bench) {
    for expected in [refreshed("a", "created"), "a skip already_seen".into()] {
        let mut driver = bench.driver(DECISIONS);
        driver.send("LISTED", &map("a", 1, "a"));
        assert_eq!(driver.finish(), [expected]);
    }
}

pub fn a_lost_reply_is_resent_and_never_becomes_a_skip(bench: Bench) {
    let mut driver = bench.driver(DECISIONS);
    bench.relay.lose_reply_with("argocd/shop");
    assert_eq!(driver.ask("LISTED", &map("a", 1, "first value")), refreshed("a", "created"));
    assert_eq!(bench.relay.times_sent("first value"), 2);

    bench.relay.lose_reply_with("argocd/shop");
    let answer = driver.ask("MODIFIED", &map("a", 2, "second value"));
    assert!(answer.starts_with("a refresh") && answer.contains("argocd/shop compare"), "{answer}");
    assert_eq!(bench.relay.times_sent("second value"), 2);
    assert_eq!(driver.ask("MODIFIED", &map("a", 3, "second value")), "a skip unchanged");
    assert!(driver.finish().is_empty());
}

pub fn a_full_queue_answers_at_once_and_tells_the_service(bench: Bench) {
    let mut driver = bench.driver(Settings { queue_events: 2, ..DECISIONS });
    let child = |version| {
        let mut child = map("child", version, &version.to_string());
        child["metadata"]["annotations"] = json!({});
        child["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "a"}]);
        child
    };
    assert_eq!(driver.ask("ADDED", &map("a", 1, "a")), refreshed("a", "created"));
    assert_eq!(driver.ask("ADDED", &child(1)), "child refresh created argocd/shop tree");

    bench.relay.hold_replies(true);
    driver.send("ADDED", &map("b", 1, "a"));
    driver.send("ADDED", &map("c", 1, "a"));
    assert_eq!(driver.ask("MODIFIED", &map("a", 2, "changed")), "a refresh queue_full incomplete");
    assert_eq!(driver.ask("ADDED", &crd()), "crd refresh queue_full incomplete rediscover");
    bench.relay.hold_replies(false);
    assert_eq!([driver.next(), driver.next()], [refreshed("b", "created"), refreshed("c", "created")]);

    // Its owner might have moved to another app in the gap.
    assert_eq!(driver.ask("MODIFIED", &child(2)), "child refresh changed argocd/shop tree incomplete");
    assert!(driver.ask("MODIFIED", &map("a", 3, "changed")).starts_with("a refresh no_record"));
    assert!(driver.finish().is_empty());
}

pub fn a_dead_server_leaves_everything_to_the_fallback(mut bench: Bench) {
    bench.kill_server();
    let mut driver = bench.driver(Settings { mode: "active", ..HASTY });
    assert_eq!(driver.ask("MODIFIED", &map("a", 2, "a")), "fallback a unavailable");
    driver.send("ADDED", &crd());
    let rest = driver.finish();
    assert!(
        matches!(&rest[..], [first, second] if first.starts_with("fallback crd") && second == "rediscover"),
        "{rest:?}"
    );
}

pub fn a_slow_server_is_answered_for_and_its_late_skip_ignored(bench: Bench) {
    let mut driver = bench.driver(HASTY);
    await_service(&mut driver, "before");
    driver.ask("ADDED", &map("a", 1, "a"));
    bench.relay.hold_replies(true);
    assert_eq!(driver.ask("MODIFIED", &map("a", 2, "a")), "a refresh timeout incomplete");
    driver.send("MODIFIED", &map("a", 3, "changed"));
    bench.relay.hold_replies(false);
    let answer = driver.next();
    assert!(answer.starts_with("a refresh"), "{answer}");
    await_service(&mut driver, "after");
    assert!(driver.finish().is_empty());
}

pub fn a_restarted_server_costs_one_refresh(mut bench: Bench) {
    let mut driver = bench.driver(DECISIONS);
    assert_eq!(driver.ask("ADDED", &map("a", 1, "a")), refreshed("a", "created"));
    bench.kill_server();
    driver.send("MODIFIED", &map("a", 2, "a"));
    bench.start_server();
    assert!(driver.next().starts_with(&refreshed("a", "no_record")));
    assert_eq!(driver.ask("MODIFIED", &map("a", 3, "a")), "a skip unchanged");
    assert!(driver.finish().is_empty());
}

pub fn a_draining_server_hands_over_without_a_resend(mut bench: Bench) {
    let mut driver = bench.driver(DECISIONS);
    assert_eq!(driver.ask("ADDED", &map("a", 1, "a")), refreshed("a", "created"));
    let mut old = bench.start_server().expect("one was running");
    let stopping = thread::spawn(move || old.process.terminate());
    let mut sent = 0;
    while !stopping.is_finished() {
        sent += 1;
        let name = format!("during-{sent}");
        assert_eq!(driver.ask("LISTED", &map(&name, 1, "sent once")), refreshed(&name, "created"));
    }
    assert!(stopping.join().is_ok_and(|status| status.success()));
    assert_eq!(driver.ask("LISTED", &map("after", 1, "sent once")), refreshed("after", "created"));
    assert_eq!(bench.relay.times_sent("sent once"), sent + 1);
    assert!(driver.finish().is_empty());
}

pub fn an_oversized_or_broken_object_spoils_only_itself(bench: Bench) {
    let mut driver = bench.driver(DECISIONS);
    driver.send("ADDED", &map("before", 1, "a"));
    driver.send("ADDED", &map("huge", 1, &"x".repeat(8 << 20)));
    driver.send("MODIFIED", &map("huge", 2, &"x".repeat(8 << 20)));
    // Above gRPC's default limit, but within the service's.
    driver.send("ADDED", &map("large", 1, &"x".repeat(5 << 20)));
    driver.send_line(r#"ADDED  {"kind": "#);
    driver.send("ADDED", &map("next", 1, "a"));
    let huge = "huge refresh too_large incomplete";
    let [before, large, next] = ["before", "large", "next"].map(|name| refreshed(name, "created"));
    assert_eq!(driver.finish(), [" refresh not_json incomplete", &before, huge, huge, &large, &next]);
}

/// Those that the manual lists, since each SDK has a list of its own.
fn masked_annotations() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/security.md").lines();
    let table = manual.skip_while(|line| !line.contains("| Masked annotation |")).take_while(|line| !line.is_empty());
    let annotations: Vec<_> = table.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    assert!(annotations.contains(&"kubectl.kubernetes.io/last-applied-configuration"));
    annotations
}

pub fn a_secrets_values_stay_in_the_process_yet_their_changes_count(bench: Bench) {
    let secret = |version, value: &str| {
        let mut secret = tracked("Secret", "db", version, value);
        secret["stringData"] = json!({"token": "hunter2"});
        for annotation in masked_annotations() {
            secret["metadata"]["annotations"][annotation] = "hunter2".into();
        }
        secret
    };
    let mut driver = bench.driver(DECISIONS);
    assert_eq!(driver.ask("ADDED", &secret(1, "hunter2")), refreshed("db", "created"));
    assert_eq!(driver.ask("MODIFIED", &secret(2, "hunter2")), "db skip unchanged");
    assert_eq!(driver.ask("MODIFIED", &secret(3, "hunter22")), refreshed("db", "changed"));
    assert_eq!(driver.ask("DELETED", &secret(4, "hunter22")), refreshed("db", "deleted"));
    let kindless = json!({"metadata": {"name": "db"}, "data": {"key": "hunter2"}});
    assert_eq!(driver.ask("ADDED", &kindless), "db refresh no_identity incomplete");
    assert!(driver.finish().is_empty());
    assert_eq!((bench.relay.times_sent("stringData"), bench.relay.times_sent("hunter2")), (4, 0));
}

pub fn delayed_refreshes_are_merged_and_fired_at_shutdown(bench: Bench) {
    let mut driver = bench.driver(Settings { mode: "active", ..DECISIONS });
    assert_eq!(driver.ask("ADDED", &map("a", 1, "a")), "refresh argocd/shop compare");
    // Each batch ends with a CRD, whose rediscovery shows that the changes before it have been answered.
    let mut burst = |versions: std::ops::Range<usize>| {
        versions.for_each(|version| driver.send("MODIFIED", &map("a", version, &version.to_string())));
        driver.send("ADDED", &crd());
        std::iter::repeat_with(|| driver.next()).take_while(|line| line != "rediscover").count()
    };
    let early = burst(2..50) + burst(50..51) + burst(51..100);
    let rest = driver.finish();
    assert!(early + rest.len() < 20, "{early} refreshes were not delayed");
    assert_eq!(rest.last().map(String::as_str), Some("refresh argocd/shop compare"));
}

pub fn shadow_mode_asks_but_refreshes_as_the_caller_would(bench: Bench) {
    let mut driver = bench.driver(Settings { mode: "shadow", ..DECISIONS });
    assert_eq!(driver.ask("LISTED", &crd()), "fallback crd unspecified");
    assert_eq!(driver.ask("ADDED", &map("a", 1, "asked")), "fallback a unspecified");
    assert_eq!(driver.ask("MODIFIED", &map("a", 2, "asked")), "fallback a unspecified");
    driver.send("ADDED", &crd());
    assert_eq!(driver.finish(), ["fallback crd unspecified", "rediscover"]);
    assert_eq!(bench.relay.times_sent("asked"), 2);
}
