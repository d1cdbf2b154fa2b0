//! No real change is missed while parts of the fleet fail, and skipping resumes by itself.
//!
//! Streams are short-lived here, so that records keep passing through Redis from one replica to the next.

use refreshd_tests::{
    Signal,
    redis::{Cluster, Redis, Sentinel},
    wait_until,
};

use crate::{fleet::Fleet, traffic::Shard};

/// A fleet, and a shard whose noise is being skipped.
fn running(redis_url: &str, flags: &[&str]) -> (Fleet, Shard) {
    let fleet = Fleet::start(redis_url, &[&["--stream-age=300ms", "--redis-timeout=1s"], flags].concat());
    let shard = Shard::busy(fleet.url());
    shard.skips_again();
    (fleet, shard)
}

/// Has a fault last for several streams, checks that it was felt, and mends it.
#[track_caller]
fn endure(fault: impl FnOnce(&mut Redis), mend: impl FnOnce(&mut Redis)) {
    let mut redis = Redis::start("");
    let (_fleet, shard) = running(&redis.url(), &[]);
    let before = shard.tally();
    fault(&mut redis);
    shard.keeps_getting_answers();
    assert!(shard.tally().fallbacks > before.fallbacks, "the fault went unnoticed");
    mend(&mut redis);
    shard.skips_again();
    shard.finish();
}

#[test]
fn redis_is_killed() {
    endure(|redis| redis.process.kill(), Redis::restart);
}

#[test]
fn redis_is_paused() {
    endure(|redis| redis.process.signal(Signal::STOP), |redis| redis.process.signal(Signal::CONT));
}

#[test]
fn redis_is_full() {
    endure(|redis| redis.run("CONFIG SET maxmemory 1"), |redis| redis.run("CONFIG SET maxmemory 0"));
}

/// Repeats a blow that a stream may happen to absorb, until it has been felt.
#[track_caller]
fn strike(shard: &Shard, mut blow: impl FnMut()) {
    let before = shard.tally();
    wait_until("the fault to be felt", || {
        blow();
        shard.keeps_getting_answers();
        shard.tally().fallbacks > before.fallbacks
    });
    shard.skips_again();
}

#[test]
fn redis_is_flushed() {
    let redis = Redis::start("");
    let (_fleet, shard) = running(&redis.url(), &[]);
    strike(&shard, || redis.run("FLUSHALL"));
    shard.finish();
}

#[test]
fn redis_is_restored_from_an_old_snapshot() {
    let mut redis = Redis::start("");
    let (_fleet, shard) = running(&redis.url(), &[]);
    redis.run::<()>("SAVE");
    shard.keeps_getting_answers();
    strike(&shard, || redis.restart());
    shard.finish();
}

#[test]
fn records_are_garbage() {
    let redis = Redis::start("");
    let (_fleet, shard) = running(&redis.url(), &[]);
    let each_hash = |action: &str| {
        let script = format!("for _, key in ipairs(redis.call('KEYS', '*}}')) do {action} end");
        redis.run_with::<()>("EVAL", (script, 0));
    };
    let each_record = |value: &str| {
        each_hash(&format!(
            "local all = redis.call('HGETALL', key)
             for i = 1, #all, 2 do
               if all[i] ~= 'head' then local old = all[i + 1]; redis.call('HSET', key, all[i], {value}) end
             end"
        ));
    };
    strike(&shard, || each_record("'garbage'"));
    // Well formed, but for another app.
    strike(&shard, || each_record("(old:gsub('argocd/', 'argocx/'))"));
    strike(&shard, || each_hash("redis.call('SET', key, 'not a hash')"));
    shard.finish();
}

#[test]
fn replicas_are_killed() {
    let redis = Redis::start("");
    let (mut fleet, shard) = running(&redis.url(), &[]);
    strike(&shard, || {
        fleet.replicas.iter_mut().for_each(|replica| replica.process.kill());
        (0..3).for_each(|number| fleet.replace(number));
    });
    fleet.replicas[0].process.kill();
    shard.skips_again();
    shard.finish();
}

#[test]
fn sentinel_fails_over() {
    let mut sentinel = Sentinel::start();
    let (_fleet, shard) = running(&sentinel.url(), &["--redis-sentinel-password", Sentinel::PASSWORD]);
    sentinel.primary.process.kill();
    sentinel.replica.wait_until_says("INFO replication", "role:master");
    shard.skips_again();
    shard.finish();
}

#[test]
fn slots_move_and_a_cluster_shard_fails_over() {
    let mut cluster = Cluster::start();
    let (_fleet, shard) = running(&cluster.url(), &[]);
    let [first, second, _] = &mut cluster.primaries;
    assert!(Cluster::move_slots(second, first) > 0);
    shard.skips_again();

    first.process.kill();
    cluster.replica.wait_until_says("INFO replication", "role:master");
    shard.skips_again();
    shard.finish();
}

#[test]
fn two_shards_stream_one_cluster() {
    let redis = Redis::start("");
    let (fleet, ahead) = running(&redis.url(), &[]);
    // It sees the same events, later.
    let behind = Shard::busy(fleet.url());
    [&behind, &ahead, &behind].iter().for_each(|shard| shard.keeps_getting_answers());
    assert!(behind.finish().1.fallbacks > 0, "the overlap went unnoticed");
    ahead.skips_again();
    ahead.finish();
}
