//! Real Redis servers: on their own, behind Sentinel, and as a Cluster.

use std::{fs, path::PathBuf, process::Command};

use redis::{Client, FromRedisValue, RedisResult, ToRedisArgs};
use tempfile::TempDir;

use crate::{Process, free_port, wait_for_port, wait_until};

const SLOTS: usize = 16_384;

/// One `redis-server` on loopback, which saves nothing by itself.
#[derive(Debug)]
pub struct Redis {
    /// To pause or kill.
    pub process: Process,
    /// Where it listens.
    pub port: u16,
    folder: TempDir,
    mode: &'static [&'static str],
}

impl Redis {
    /// Starts one with these lines added to its configuration, in which `PORT` stands for its port.
    pub fn start(configuration: &str) -> Self {
        let common = "save \"\"\nrepl-diskless-sync-delay 0\n";
        Self::start_as(&[], &format!("{common}{configuration}"))
    }

    /// Likewise, as a sentinel.
    pub fn start_sentinel(configuration: &str) -> Self {
        Self::start_as(&["--sentinel"], configuration)
    }

    fn start_as(mode: &'static [&'static str], configuration: &str) -> Self {
        let (folder, port) = (TempDir::new().expect("a folder"), free_port());
        let text = format!("bind 127.0.0.1\nport PORT\n{configuration}\n").replace("PORT", &port.to_string());
        fs::write(folder.path().join("redis.conf"), text).expect("the configuration is written");
        Self { process: Self::spawn(&folder, mode, port), port, folder, mode }
    }

    fn spawn(folder: &TempDir, mode: &[&str], port: u16) -> Process {
        let process = Process::spawn(Command::new("redis-server").current_dir(folder).arg("redis.conf").args(mode));
        wait_for_port(port);
        process
    }

    /// Kills it if it runs, and starts it on the same port, from its last `SAVE` if there was one.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Self::spawn(&self.folder, self.mode, self.port);
    }

    /// Its folder, where `SAVE` writes.
    pub fn folder(&self) -> PathBuf {
        self.folder.path().into()
    }

    /// For `--redis`.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs a command of words without spaces.
    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, command: &str) -> T {
        self.run_with(command, &[] as &[&str])
    }

    /// Likewise, with more arguments of any kind.
    #[track_caller]
    pub fn run_with<T: FromRedisValue>(&self, command: &str, more: impl ToRedisArgs) -> T {
        self.attempt(command, more).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    fn attempt<T: FromRedisValue>(&self, command: &str, more: impl ToRedisArgs) -> RedisResult<T> {
        let mut connection = Client::open(self.url())?.get_connection()?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).arg(more).query(&mut connection)
    }

    /// Waits until the command's answer holds `text`.
    #[track_caller]
    pub fn wait_until_says(&self, command: &str, text: &str) {
        let says = || self.attempt::<String>(command, &[] as &[&str]).is_ok_and(|answer| answer.contains(text));
        wait_until(&format!("{command} to say {text}"), says);
    }
}

/// A primary and its replica, watched by a sentinel that has a password of its own.
#[derive(Debug)]
pub struct Sentinel {
    /// Until it fails.
    pub primary: Redis,
    /// Takes over.
    pub replica: Redis,
    sentinel: Redis,
}

impl Sentinel {
    /// What the sentinel asks for.
    pub const PASSWORD: &str = "the-sentinels-own";

    /// Returns once a failover is possible.
    pub fn start() -> Self {
        let primary = Redis::start("");
        let replica = Redis::start(&format!("replicaof 127.0.0.1 {}", primary.port));
        replica.wait_until_says("INFO replication", "master_link_status:up");
        let configuration = format!(
            "requirepass {}\nsentinel monitor main 127.0.0.1 {} 1\n\
             sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000",
            Self::PASSWORD,
            primary.port
        );
        let mut sentinel = Redis::start_sentinel(&configuration);
        sentinel.process.wait_for_line("+slave");
        Self { primary, replica, sentinel }
    }

    /// For `--redis`.
    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/main", self.sentinel.port)
    }
}

/// Three primaries, the first of which has a replica.
#[derive(Debug)]
pub struct Cluster {
    /// Each starts with a third of the slots.
    pub primaries: [Redis; 3],
    /// Of the first primary.
    pub replica: Redis,
}

impl Cluster {
    /// Returns once every node knows every slot.
    pub fn start() -> Self {
        let buses = [(); 4].map(|()| free_port());
        let nodes = buses
            .map(|bus| Redis::start(&format!("cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 3000")));
        for (number, node) in nodes.iter().enumerate() {
            node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", number + 1));
            if number < 3 {
                node.run::<()>(&format!(
                    "CLUSTER ADDSLOTSRANGE {} {}",
                    number * SLOTS / 3,
                    (number + 1) * SLOTS / 3 - 1
                ));
            }
            for (other, bus) in nodes.iter().zip(buses).take(number) {
                node.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port));
            }
        }
        nodes.iter().for_each(|node| node.wait_until_says("CLUSTER INFO", "cluster_state:ok"));
        let [first, second, third, replica] = nodes;
        let id: String = first.run("CLUSTER MYID");
        replica.run::<()>(&format!("CLUSTER REPLICATE {id}"));
        replica.wait_until_says("INFO replication", "master_link_status:up");
        [&second, &third].iter().for_each(|node| node.wait_until_says("CLUSTER NODES", &format!("slave {id}")));
        Self { primaries: [first, second, third], replica }
    }

    /// For `--redis`.
    pub fn url(&self) -> String {
        format!(
            "redis+cluster://{}",
            self.primaries.each_ref().map(|node| format!("127.0.0.1:{}", node.port)).join(",")
        )
    }

    /// Moves each slot that has keys from one primary to another, and tells how many there were.
    pub fn move_slots(from: &Redis, to: &Redis) -> usize {
        let [source, target] = [from, to].map(|node| node.run::<String>("CLUSTER MYID"));
        let mut slots: Vec<u16> =
            from.run::<Vec<String>>("KEYS *").iter().map(|key| from.run_with("CLUSTER KEYSLOT", key)).collect();
        slots.sort_unstable();
        slots.dedup();
        for slot in &slots {
            to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {source}"));
            from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {target}"));
            while let Some(key) = from.run::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop() {
                from.run::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000 REPLACE", to.port));
            }
            [to, from].iter().for_each(|node| node.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {target}")));
        }
        slots.len()
    }
}
