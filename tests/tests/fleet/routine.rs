//! Routine events cost no refresh: moving between replicas, a rollout, a shard's restart.

use std::time::{Duration, Instant};

use refreshd_proto::v1::DeltaType;
use refreshd_tests::{PATIENCE, redis::Redis, refreshd, wait_until};
use serde_json::Value;

use crate::{caller::Caller, contract::listed_family, fleet::Fleet, objects::delta, traffic::Shard};

const LAB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/lab");

/// The lab's decisions, without their delays, which start afresh on each replica.
fn replay(flags: &[&str]) -> Vec<Value> {
    let events = format!("{LAB}/events.jsonl.zst");
    let output = refreshd().args(["replay", &events, "--decisions", "-"]).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut decisions: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    for app in decisions.iter_mut().flat_map(|decision| decision["apps"].as_array_mut().unwrap()) {
        app["delayMs"].take();
    }
    decisions
}

#[test]
fn a_recording_gets_the_same_decisions_through_redis_and_the_balancer() {
    let (redis, config) = (Redis::start(""), format!("{LAB}/config.yaml"));
    let fleet =
        Fleet::start(&redis.url(), &["--config", &config, "--stream-age=20ms", "--grace=60s", "--redis-timeout=30s"]);
    let embedded = replay(&["--config", &config]);
    let served = replay(&["--server", &fleet.url(), "--zstd", "--timeout=120"]);
    assert!(embedded.len() > 8_000 && embedded.len() == served.len());
    for (line, (embedded, served)) in embedded.iter().zip(&served).enumerate() {
        assert_eq!(embedded, served, "line {}", line + 1);
    }
    redis.wait_until_says("INFO commandstats", "cmdstat_hmget");
}

#[test]
fn a_rolling_restart_costs_no_extra_refresh() {
    let redis = Redis::start("");
    let mut fleet = Fleet::start(&redis.url(), &["--redis-timeout=30s"]);
    let shard = Shard::busy(fleet.url());
    for number in [0, 1, 2, 0, 1, 2] {
        let before = shard.tally();
        wait_until("answers", || shard.tally().answers > before.answers + 100);
        assert!(fleet.replicas[number].process.terminate().success());
        fleet.replace(number);
    }
    let (_, tally) = shard.finish();
    assert!(tally.sdk.streams >= 3, "{tally:?}");
    assert_eq!((tally.extra, tally.fallbacks, tally.sdk.resent), (0, 0, 0), "{tally:?}");
}

#[test]
fn live_records_outlast_their_expiry_and_others_do_not() {
    const EXPIRY: Duration = Duration::from_secs(10);
    let redis = Redis::start("");
    // A stream lasts longer than the expiry, so that opening one cannot be all that keeps records alive.
    let flags = ["--record-expiry=10s", "--stream-age=14s", "--redis-timeout=30s", "--history-mib=0"];
    let fleet = Fleet::start(&redis.url(), &flags);
    let first = Shard::busy(fleet.url());
    wait_until("answers", || first.tally().answers > 300);
    let (world, _) = first.finish();

    let retired = Caller::new(&fleet.replicas[0], "retired");
    let [root, ..] = listed_family(&retired);
    retired.decide([delta(DeltaType::Deleted, &root)]);
    assert!(redis.run::<usize>("DBSIZE") > 2 * 16);

    let (quiet, started) = (Shard::start(fleet.url(), world, 10 * PATIENCE), Instant::now());
    wait_until("three expiries", || started.elapsed() > 3 * EXPIRY);
    wait_until("three rotations", || quiet.tally().sdk.streams > 3);
    assert_eq!(redis.run::<usize>("DBSIZE"), 16, "only the live cluster's hashes are left");
    let (world, tally) = quiet.finish();
    assert_eq!(tally.listed, 0);

    let (_, tally) = Shard::start(fleet.url(), world, PATIENCE).finish();
    assert_eq!((tally.listed, tally.sdk.skipped), (0, 36));
}
