//! Real replicas, and their Redis, on loopback.

use std::{fs, net::TcpListener, path::PathBuf, process::Command};

use anyhow::Context;
use refreshd_client::ConnectOptions;
use tempfile::TempDir;

use crate::{bench::Bench, process::Server};

/// How the service is run. Metrics are always on, and history unless a flag turns it off.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Service")]
pub struct Setup {
    /// Keep records in a Redis, whose CPU time counts too
    #[arg(long)]
    pub redis: bool,

    /// Replicas beyond the first; the clusters are dealt out among all
    #[arg(long, default_value_t = 0)]
    pub more_replicas: u8,

    /// Connect with TLS
    #[arg(long)]
    pub tls: bool,

    /// Compress batches
    #[arg(long)]
    pub zstd: bool,

    /// More flags for `refreshd serve`, such as another --config
    #[arg(last = true, value_name = "SERVE FLAGS")]
    pub flags: Vec<String>,
}

impl Setup {
    /// One replica, with Redis or with the memory store.
    pub fn store(redis: bool) -> Self {
        Self { redis, ..Self::default() }
    }

    pub fn store_name(&self) -> &'static str {
        if self.redis { "Redis" } else { "memory" }
    }
}

/// Everything ends when this is dropped.
pub struct Rig {
    pub replicas: Vec<Server>,
    /// How to reach each replica.
    pub addresses: Vec<ConnectOptions>,
    /// The file that they read their policy from.
    pub config: PathBuf,
    redis: Option<(Server, String)>,
    _folder: TempDir,
}

impl Rig {
    /// Returns once every replica has loaded the policy.
    pub fn start(bench: &Bench, setup: &Setup, policy: &str) -> anyhow::Result<Self> {
        let folder = TempDir::new()?;
        let [config, certificate, key] = ["config.yaml", "tls.crt", "tls.key"].map(|name| folder.path().join(name));
        fs::write(&config, policy)?;
        let mut serve = bench.refreshd();
        serve.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"]).arg(&config);
        if setup.tls {
            let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
            fs::write(&certificate, made.cert.pem())?;
            fs::write(&key, made.signing_key.serialize_pem())?;
            serve.arg("--tls-cert").arg(&certificate).arg("--tls-key").arg(&key);
        }
        let redis = setup.redis.then(|| start_redis(&folder)).transpose()?;
        serve.args(redis.iter().flat_map(|(_, url)| ["--redis", url])).args(&setup.flags);

        let (mut replicas, mut addresses) = (Vec::new(), Vec::new());
        for _ in 0..=setup.more_replicas {
            let mut replica = Server::start(&mut serve)?;
            let line: serde_json::Value = serde_json::from_str(&replica.wait_for_line(r#""listening""#)?)?;
            let address = line["address"].as_str().context("the log names no address")?;
            addresses.push(ConnectOptions {
                url: format!("{}://{address}", if setup.tls { "https" } else { "http" }),
                ca_file: setup.tls.then(|| certificate.clone()),
                zstd: setup.zstd,
                ..ConnectOptions::default()
            });
            replicas.push(replica);
        }
        Ok(Self { replicas, addresses, config, redis, _folder: folder })
    }

    /// The CPU time of the replicas and Redis so far, in seconds.
    pub fn cpu(&self) -> anyhow::Result<f64> {
        self.replicas.iter().chain(self.redis.iter().map(|(redis, _)| redis)).map(Server::cpu).sum()
    }

    /// The replicas' resident memory, in bytes.
    pub fn memory(&self) -> anyhow::Result<f64> {
        self.replicas.iter().map(Server::memory).sum()
    }

    /// A number from Redis's `INFO`; 0 without Redis.
    pub fn redis_info(&self, name: &str) -> anyhow::Result<f64> {
        let Some((_, url)) = &self.redis else { return Ok(0.0) };
        let info: redis::InfoDict = redis::cmd("INFO").query(&mut redis::Client::open(&**url)?.get_connection()?)?;
        info.get(name).with_context(|| format!("Redis does not report {name}"))
    }
}

fn start_redis(folder: &TempDir) -> anyhow::Result<(Server, String)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let mut command = Command::new("redis-server");
    let mut redis =
        Server::start(command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).current_dir(folder))?;
    redis.wait_for_line("Ready to accept connections")?;
    Ok((redis, format!("redis://127.0.0.1:{port}")))
}
