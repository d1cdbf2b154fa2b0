//! What is particular to the Redis store: logging in, noticing each kind of fault, and what it asks of Redis.

use std::{collections::HashMap, fs};

use rcgen::generate_simple_self_signed;
use refreshd_proto::v1::{Batch, Delta, DeltaType, Filter, Reason};
use refreshd_tests::{Replica, Signal, free_port, redis::Redis, refreshd, wait_until};
use tempfile::TempDir;

use crate::{
    caller::{Caller, Stream, batch, told},
    contract::listed_family,
    objects::{delta, edit, family, hand_over, listing, object, touch},
};

/// History has keys, commands and a connection of its own, which these tests must not count.
const RECORDS_ONLY: &str = "--history-mib=0";

fn replica(redis: &Redis) -> Replica {
    Replica::start(["--redis", &redis.url(), "--redis-timeout=30s", RECORDS_ONLY])
}

/// How often each command has run.
fn calls(redis: &Redis) -> HashMap<String, usize> {
    let statistics: String = redis.run("INFO commandstats");
    let count = |line: &str| {
        let (command, rest) = line.strip_prefix("cmdstat_")?.split_once(":calls=")?;
        Some((command.into(), rest.split_once(',')?.0.parse().ok()?))
    };
    statistics.lines().filter_map(count).collect()
}

/// How many records and heads there are.
fn stored(redis: &Redis) -> usize {
    redis.run::<Vec<String>>("KEYS *").iter().map(|key| redis.run_with::<usize>("HLEN", key)).sum()
}

fn file(folder: &TempDir, name: &str, text: &str) -> String {
    fs::write(folder.path().join(name), text).unwrap();
    folder.path().join(name).display().to_string()
}

/// The files of a certificate for both ends and of its key, and the lines that give them to Redis.
fn tls(folder: &TempDir) -> (String, String, String) {
    let identity = generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate = file(folder, "cert", &identity.cert.pem());
    let key = file(folder, "key", &identity.signing_key.serialize_pem());
    let lines = format!("tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}\n");
    (certificate, key, lines)
}

#[test]
fn an_acl_user_with_the_documented_rights_logs_in_over_tls() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let (certificate, key, tls) = tls(&folder);
    let password = file(&folder, "password", "\u{feff}open:sesame\r\n");
    let manual = include_str!("../../../docs/operations.md");
    let rights = manual.lines().find_map(|line| line.strip_prefix("user refreshd on >PASSWORD")).unwrap();
    let redis = Redis::start(&format!("{tls}tls-port {port}\nuser refreshd on >open:sesame{rights}"));
    let url = format!("rediss://refreshd@127.0.0.1:{port}/2");
    let command = || {
        let mut command = refreshd();
        command.args(["serve", "--listen=127.0.0.1:0", "--redis-timeout=30s", "--redis", &url]);
        command.args(["--redis-ca", &certificate, "--redis-cert", &certificate, "--redis-key", &key]);
        command
    };
    let by_file = Replica::spawn(command().args(["--redis-password-file", &password]));
    let by_variable = Replica::spawn(command().env("REFRESHD_REDIS_PASSWORD", "open:sesame"));
    let [root, _, mut pod] = listed_family(&Caller::new(&by_file, "lab"));
    let deleted = delta(DeltaType::Deleted, &root);
    assert_eq!(told(Caller::new(&by_variable, "lab").decide([deleted, edit(&mut pod)])), "Changed argocd/shop");
    assert_eq!(redis.run::<Vec<redis::Value>>("ACL LOG"), []);

    let mut wrong = Replica::spawn(command().env("REFRESHD_REDIS_PASSWORD", "hunter2"));
    assert!(wrong.process.wait_for_line("Redis failed").contains("WRONGPASS"));
    assert!(!wrong.process.output().contains("hunter2"));
    assert_eq!(Caller::new(&wrong, "lab").decide([touch(&mut pod)]).reason(), Reason::NoRecord);
}

#[test]
fn a_sentinel_and_its_primary_are_reached_over_tls_each_with_its_own_password() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let (certificate, key, tls) = tls(&folder);
    let _primary = Redis::start(&format!("{tls}tls-port {port}\nrequirepass open/sesame"));
    let sentinel = Redis::start_sentinel(&format!(
        "{tls}port 0\ntls-port PORT\ntls-replication yes\nrequirepass hunter2\n\
         sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main open/sesame"
    ));
    let command = || {
        let mut command = refreshd();
        command.env("REFRESHD_REDIS", format!("rediss+sentinel://:open%2Fsesame@127.0.0.1:{}/main", sentinel.port));
        command.args(["serve", "--listen=127.0.0.1:0", "--redis-timeout=30s", "--log-level=trace"]);
        command.args(["--redis-ca", &certificate, "--redis-cert", &certificate, "--redis-key", &key]);
        command
    };
    let [mut first, mut second] =
        [(); 2].map(|()| Replica::spawn(command().env("REFRESHD_REDIS_SENTINEL_PASSWORD", "hunter2")));
    first.process.wait_for_line("connected to Redis");
    second.process.wait_for_line("connected to Redis");
    let [_, _, mut pod] = listed_family(&Caller::new(&first, "lab"));
    assert_eq!(told(Caller::new(&second, "lab").decide([edit(&mut pod)])), "Changed argocd/shop");

    let mut lacking = Replica::spawn(&mut command());
    assert!(lacking.process.wait_for_line("Redis failed").contains("--redis-sentinel-password"));
    let help = String::from_utf8(command().arg("--help").output().unwrap().stdout).unwrap();
    for text in [help, first.process.output(), lacking.process.output()] {
        assert!(text.contains("Redis") && !text.contains("sesame") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_stream_reads_once_for_each_level_of_owners_and_merges_its_writes() {
    let redis = Redis::start("");
    let replica = replica(&redis);
    let caller = Caller::new(&replica, "lab");
    let mut families: Vec<_> = (0..300).map(|number| family(&format!("web-{number}"), "shop")).collect();
    let mut stream = caller.stream();
    stream.decide(listing(families.as_flattened()));
    stream.finish();
    assert_eq!(calls(&redis).get("hmget"), None, "a new cluster has nothing to read");

    let mut stream = caller.stream();
    for _ in 0..10 {
        let deltas: Vec<_> = families.iter_mut().map(|[_, _, pod]| touch(pod)).collect();
        assert_eq!(stream.decide(deltas).reason(), Reason::Unchanged);
    }
    stream.finish();
    // Pods with their ReplicaSets, then Deployments, each over 16 hashes.
    let calls = calls(&redis);
    assert_eq!(calls["hmget"], 2 * 16);
    assert!(calls["hset"] < 3_000 / 10, "{calls:?}");
}

#[test]
fn what_a_killed_replica_had_not_written_is_in_doubt() {
    let redis = Redis::start("");
    let (mut first, second) = (replica(&redis), replica(&redis));
    let caller = Caller::new(&first, "lab");
    let [mut root, _, mut pod] = listed_family(&caller);
    let mut stream = caller.stream();
    stream.decide([hand_over(&mut root, "till")]);
    first.process.kill();
    assert!(Caller::new(&second, "lab").stream().decide([edit(&mut pod)]).incomplete);
}

#[test]
fn an_old_snapshot_is_noticed() {
    let mut redis = Redis::start("");
    let replica = replica(&redis);
    let caller = Caller::new(&replica, "lab");
    let [mut root, _, mut pod] = listed_family(&caller);
    redis.run::<()>("SAVE");
    caller.decide([hand_over(&mut root, "till")]);

    let mut stream = caller.stream();
    redis.restart();
    wait_until("the old records to be read", || {
        let decision = stream.decide([edit(&mut pod)]);
        assert!(decision.incomplete, "{decision:?}");
        !decision.apps.is_empty()
    });
}

#[test]
fn a_snapshot_that_is_restored_between_two_streams_is_noticed() {
    let mut redis = Redis::start("");
    let first = replica(&redis);
    let (caller, family) = (Caller::new(&first, "lab"), family("web", "shop"));
    let mut stream = caller.numbered(1, 0);
    stream.decide(listing(&family));
    stream.finish();
    redis.run::<()>("SAVE");
    let ([mut root, _, mut pod], mut stream) = (family, caller.numbered(2, 1));
    stream.decide([hand_over(&mut root, "till")]);
    stream.finish();

    redis.restart();
    redis.wait_until_says("INFO persistence", "loading:0");
    let second = replica(&redis);
    let mut stream = Caller::new(&second, "lab").numbered(3, 2);
    assert_eq!(told(stream.decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

#[test]
fn a_whole_listing_clears_out_the_records_of_objects_that_are_gone() {
    let redis = Redis::start("");
    let replica = Replica::start(["--redis", &redis.url(), "--redis-timeout=30s", "--record-expiry=8s", RECORDS_ONLY]);
    let (kept, unlisted) = (family("web", "shop"), family("old", "shop"));
    let list_again = |cluster, follows, missed, filter: Filter| {
        let caller = Caller::new(&replica, cluster);
        let stream = caller.numbered(1, 0);
        stream.send(Batch { missed: 1, ..batch([listing(&kept), listing(&unlisted)].concat()) });
        stream.finish();
        let mut stream = caller.numbered(2, follows);
        let deltas = listing(&kept).into_iter().map(|delta| Delta { filter: filter.into(), ..delta });
        stream.decide(deltas.collect::<Vec<_>>());
        stream.send(Batch { missed, ..batch([]) });
        stream.reply().unwrap();
        stream
    };
    // Only the last has listed everything.
    let mut streams = [
        list_again("continued", 1, 0, Filter::Unspecified),
        list_again("gapped", 0, 1, Filter::Unspecified),
        list_again("proxied", 0, 0, Filter::Hide),
        list_again("restarted", 0, 0, Filter::Unspecified),
    ];
    wait_until("the records to go", || stored(&redis) <= 4 * 16 + 7 * 3);
    let reasons = streams.each_mut().map(|stream| stream.decide([touch(&mut unlisted[0].clone())]).reason());
    assert_eq!(reasons, [Reason::Unchanged, Reason::Unchanged, Reason::Unchanged, Reason::NoRecord]);

    // It also ends the doubt about objects that have no record, such as this claim's StatefulSet.
    let ([.., mut stream], mut claim) = (streams, object("v1", "PersistentVolumeClaim", "data-db-0"));
    assert_eq!(told(stream.decide([edit(&mut kept[2].clone())])), "Changed argocd/shop");
    stream.finish();
    let mut stream = Caller::new(&replica, "restarted").numbered(3, 2);
    assert_eq!(told(stream.decide([delta(DeltaType::Added, &claim), edit(&mut claim)])), "NoApp");
}

#[test]
fn a_stream_that_opens_while_redis_is_away_is_held_to_the_one_it_follows_once_redis_is_back() {
    let redis = Redis::start("");
    let first = replica(&redis);
    let mut second = Replica::start(["--redis", &redis.url(), "--redis-timeout=3s", RECORDS_ONLY]);
    let [_, _, pod] = family("web", "shop");
    for cluster in ["sound", "behind"] {
        let mut stream = Caller::new(&first, cluster).numbered(1, 0);
        stream.decide(listing(&family("web", "shop")));
        stream.finish();
    }
    // The first request breaks the connection, so the streams' claims are never sent.
    redis.process.signal(Signal::STOP);
    Caller::new(&second, "other").decide([touch(&mut pod.clone())]);
    second.process.wait_for_line("Redis failed");
    let streams = [("sound", 1), ("behind", 2)].map(|(name, follows)| Caller::new(&second, name).numbered(3, follows));
    redis.process.signal(Signal::CONT);
    let is_open = |key: &String| redis.run_with::<Vec<u8>>("HGET", (key, "head")).starts_with(&[1, 0]);
    let open_heads = || redis.run::<Vec<String>>("KEYS *").into_iter().filter(is_open).count();
    wait_until("the claims", || open_heads() == 2 * 16);
    streams.into_iter().for_each(Stream::finish);

    let decide = |cluster| told(Caller::new(&first, cluster).numbered(4, 3).decide([edit(&mut pod.clone())]));
    assert_eq!(["sound", "behind"].map(decide), ["Changed argocd/shop", "Changed argocd/shop incomplete"]);
}

#[test]
fn single_calls_doubt_a_redis_that_has_been_away() {
    let mut redis = Redis::start("");
    let mut replica = replica(&redis);
    let (caller, other) = (Caller::new(&replica, "lab"), Caller::new(&replica, "other"));
    let [mut root, _, mut pod] = listed_family(&caller);
    redis.run::<()>("SAVE");
    caller.decide([hand_over(&mut root, "till")]);
    redis.restart();
    other.decide([touch(&mut root)]);
    replica.process.wait_for_line("Redis failed");
    wait_until("a new connection", || replica.process.output().matches("connected to Redis").count() > 1);
    assert_eq!(told(caller.decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

#[test]
fn a_stream_writes_again_what_a_flush_took() {
    let redis = Redis::start("");
    let (first, second) = (replica(&redis), replica(&redis));
    let caller = Caller::new(&first, "lab");
    let [_, _, mut pod] = listed_family(&caller);
    let mut stream = caller.stream();
    stream.decide([touch(&mut pod)]);
    redis.run::<()>("FLUSHALL");
    stream.finish();
    assert_eq!(told(Caller::new(&second, "lab").decide([edit(&mut pod)])), "Changed argocd/shop");
}

#[test]
fn a_write_that_a_full_redis_refused_is_made_known_to_other_replicas() {
    let redis = Redis::start("");
    let (first, second) = (replica(&redis), replica(&redis));
    let caller = Caller::new(&first, "lab");
    let [mut root, _, mut pod] = listed_family(&caller);
    redis.run::<()>("CONFIG SET maxmemory 1");
    caller.decide([hand_over(&mut root, "till")]);
    assert_eq!(told(Caller::new(&second, "lab").decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

#[test]
fn records_that_a_stream_has_no_room_for_are_read_again() {
    let redis = Redis::start("");
    let replica = Replica::start(["--redis", &redis.url(), "--redis-timeout=30s", "--max-record-mib=1", RECORDS_ONLY]);
    let mut stream = Caller::new(&replica, "lab").stream();
    let mut families: Vec<_> = (0..3_000).map(|number| family(&format!("web-{number}"), "shop")).collect();
    for (round, families) in families.chunks(1_000).enumerate() {
        stream.decide(listing(families.as_flattened()));
        wait_until("the records to be written", || stored(&redis) == 16 + (round + 1) * 3_000);
    }
    for families in families.chunks_mut(100).take(10) {
        let deltas: Vec<_> = families.iter_mut().map(|[_, _, pod]| edit(pod)).collect();
        assert_eq!(told(stream.decide(deltas)), "Changed argocd/shop");
    }
    assert!(calls(&redis)["hmget"] > 0);
}

#[test]
fn names_never_reach_keys() {
    let redis = Redis::start("");
    let replica = replica(&redis);
    listed_family(&Caller::new(&replica, "{lab} *\r\nFLUSHALL"));
    let keys: Vec<String> = redis.run("KEYS *");
    let is_plain = |key: &String| {
        key.strip_prefix("refreshd:{").unwrap().chars().all(|c| c.is_ascii_hexdigit() || ":}".contains(c))
    };
    assert!(keys.len() == 16 && keys.iter().all(is_plain), "{keys:?}");
}
