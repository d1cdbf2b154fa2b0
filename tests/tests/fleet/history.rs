//! `top`, `explain` and `suggest` against replicas that share a Redis.

use std::{fs, ops::RangeInclusive, process::Output};

use refreshd_tests::{Replica, Signal, redis::Redis, refreshd, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

const IDENTITIES: &str = "
identities:
  - {name: all, tokenFiles: [all], allow: [decide, read], clusters: ['*']}
  - {name: eu, tokenFiles: [eu], allow: [read], clusters: [eu]}
  - {name: shard, tokenFiles: [shard], allow: [decide], clusters: ['*']}
";

/// A folder with the identities and their tokens.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().expect("a folder"));
        site.write("identities.yaml", IDENTITIES);
        ["all", "eu", "shard"].iter().for_each(|name| site.write(name, &format!("the-long-token-of-{name}")));
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).expect("the file is written");
    }

    fn serve(&self, flags: &str) -> Replica {
        let flags = format!("serve --listen 127.0.0.1:0 --identities identities.yaml {flags}");
        Replica::spawn(refreshd().current_dir(&self.0).args(flags.split_whitespace()))
    }

    fn run(&self, replica: &Replica, identity: &str, command: &str) -> Output {
        let arguments = format!("{command} --server {} --token-file {identity}", replica.url());
        refreshd().current_dir(&self.0).args(arguments.split(' ')).output().expect("refreshd runs")
    }

    #[track_caller]
    fn ask(&self, replica: &Replica, identity: &str, command: &str) -> Value {
        let output = self.run(replica, identity, &format!("{command} --format json"));
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Lists the first of these versions of a ConfigMap, and sends the others as updates.
    fn stream(&self, replica: &Replica, cluster: &str, versions: RangeInclusive<u32>) {
        let first = *versions.start();
        let event = |version: u32| {
            let annotations = json!({"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:prod/lock"});
            let metadata = json!({"name": "lock", "namespace": "prod", "resourceVersion": version.to_string(), "annotations": annotations});
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"beat": format!("hunter{version}")}});
            format!(
                "{}\n",
                json!({"type": "MODIFIED", "initial": version == first, "cluster": cluster, "object": object})
            )
        };
        self.write("events", &versions.map(event).collect::<String>());
        let output = self.run(replica, "shard", "replay events --timeout 60");
        assert!(output.status.success(), "{output:?}");
    }
}

fn clusters(top: &Value) -> Value {
    top["clusters"].as_array().into_iter().flatten().map(|row| json!([row["name"], row["refreshes"]])).collect()
}

#[test]
fn any_replica_answers_for_the_fleet_within_the_callers_scope_after_a_stream_has_moved() {
    let (site, mut redis) = (Site::new(), Redis::start(""));
    let flags = format!("--redis {} --redis-timeout 30s", redis.url());
    let [mut first, second] = [(); 2].map(|()| site.serve(&flags));
    // Neither replica sees enough of eu to call it noise by itself.
    site.stream(&first, "eu", 0..=8);
    site.stream(&second, "eu", 8..=16);
    site.stream(&second, "us", 0..=3);
    for replica in [&first, &second] {
        wait_until("both replicas' counts", || {
            clusters(&site.ask(replica, "all", "top")) == json!([["eu", 16], ["us", 3]])
        });
    }
    let rules = site.ask(&first, "all", "suggest")["rules"].clone();
    assert_eq!(
        [&rules[0]["clusters"], &rules[0]["jsonPointers"], &rules[0]["saves"]],
        [&json!(["eu"]), &json!(["/data/beat"]), &json!(16)]
    );

    // `us` is in the second's own memory, and reaches the first through Redis.
    for replica in [&first, &second] {
        for command in ["top", "explain --app shop", "explain --object ConfigMap/lock"] {
            let answer = site.ask(replica, "eu", command);
            assert_eq!(answer["coverage"]["refreshes"], 16);
            assert!(!answer.to_string().contains("\"us\"") && !answer.to_string().contains("hunter"), "{answer}");
        }
    }
    assert!(String::from_utf8_lossy(&site.run(&first, "shard", "top").stderr).contains("not allowed to read"));

    // A replica that stops leaves its last decisions behind, with an expiry.
    site.stream(&first, "us", 3..=5);
    first.process.signal(Signal::TERM);
    first.process.wait_for_line("stopped");
    wait_until("the last counts", || clusters(&site.ask(&second, "all", "top")) == json!([["eu", 16], ["us", 5]]));
    let keys: Vec<String> = redis.run("KEYS *history*");
    assert_eq!(keys.len(), 3);
    assert!(keys.iter().all(|key| redis.run_with::<i64>("TTL", key) > 0));

    for key in keys.iter().filter(|key| !key.ends_with('}')) {
        redis.run::<()>(&format!("SET {key} rubbish"));
    }
    assert_eq!(site.ask(&second, "all", "top")["coverage"]["partial"], true);
    redis.process.kill();
    let alone = site.ask(&second, "all", "top");
    assert_eq!((clusters(&alone), &alone["coverage"]["partial"]), (json!([["eu", 8], ["us", 3]]), &json!(true)));
}

#[test]
fn the_decision_log_is_whole_once_a_replica_has_stopped_and_needs_no_history() {
    let site = Site::new();
    let mut replica = site.serve("--history-mib 0 --decision-log log --decision-log-cluster eu");
    site.stream(&replica, "eu", 0..=2);
    site.stream(&replica, "us", 0..=2);
    assert!(String::from_utf8_lossy(&site.run(&replica, "all", "top").stderr).contains("keeps no history"));
    replica.process.signal(Signal::TERM);
    replica.process.wait_for_line("stopped");

    let log = fs::read_to_string(site.0.path().join("log")).expect("the log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect();
    assert_eq!(lines.iter().map(|line| &line["reason"]).collect::<Vec<_>>(), ["created", "changed", "changed"]);
    assert_eq!(lines[2]["fields"]["changed"][0]["field"], "data.beat");
    assert!(!log.contains("hunter"));
}
