//! The flags that say where records are kept.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use refreshd_server::store::{
    MemoryStore, Retention, Store,
    redis::{Password, RedisOptions, RedisStore},
};

use crate::flags::values::period;

/// Add these to a subcommand with `#[command(flatten)]`. It has no `Debug`, since it may hold passwords.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Redis")]
pub struct StoreArgs {
    /// Keep records in Redis, which replicas can share: redis://HOST[:PORT][/DB],
    /// redis+sentinel://HOST[:PORT],.../NAME[/DB] or redis+cluster://HOST[:PORT],...; rediss for TLS
    #[arg(long, env = "REFRESHD_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<String>,

    /// An ACL user
    #[arg(long, env = "REFRESHD_REDIS_USERNAME", value_name = "NAME", requires = "redis")]
    redis_username: Option<String>,

    /// The password; set the variable, since other users can see a flag
    #[arg(long, env = "REFRESHD_REDIS_PASSWORD", value_name = "TEXT", hide_env_values = true, requires = "redis")]
    redis_password: Option<String>,

    /// A file with the password, read again for each connection
    #[arg(long, env = "REFRESHD_REDIS_PASSWORD_FILE", value_name = "FILE")]
    #[arg(requires = "redis", conflicts_with = "redis_password")]
    redis_password_file: Option<PathBuf>,

    /// The sentinels' own ACL user
    #[arg(long, env = "REFRESHD_REDIS_SENTINEL_USERNAME", value_name = "NAME", requires = "redis")]
    redis_sentinel_username: Option<String>,

    /// The sentinels' own password
    #[arg(long, env = "REFRESHD_REDIS_SENTINEL_PASSWORD", value_name = "TEXT")]
    #[arg(hide_env_values = true, requires = "redis")]
    redis_sentinel_password: Option<String>,

    /// A file with the sentinels' own password
    #[arg(long, env = "REFRESHD_REDIS_SENTINEL_PASSWORD_FILE", value_name = "FILE")]
    #[arg(requires = "redis", conflicts_with = "redis_sentinel_password")]
    redis_sentinel_password_file: Option<PathBuf>,

    /// PEM certificates to trust for Redis, in place of the system's
    #[arg(long, env = "REFRESHD_REDIS_CA", value_name = "FILE", requires = "redis")]
    redis_ca: Option<PathBuf>,

    /// A PEM certificate to present to Redis
    #[arg(long, env = "REFRESHD_REDIS_CERT", value_name = "FILE", requires_all = ["redis", "redis_key"])]
    redis_cert: Option<PathBuf>,

    /// That certificate's PEM key
    #[arg(long, env = "REFRESHD_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,

    /// What every key starts with; installations that share a Redis need one each
    #[arg(long, env = "REFRESHD_REDIS_PREFIX", value_name = "TEXT", default_value = "refreshd")]
    redis_prefix: String,

    /// A record that takes longer to read counts as missing
    #[arg(long, env = "REFRESHD_REDIS_TIMEOUT", value_name = "TIME", default_value = "250ms", value_parser = period)]
    redis_timeout: Duration,
}

impl StoreArgs {
    /// The Redis store, or the memory store without `--redis`.
    pub async fn open(&self, retention: Retention) -> anyhow::Result<Arc<dyn Store>> {
        let Some(url) = self.redis.clone() else { return Ok(Arc::new(MemoryStore::new(retention))) };
        let options = RedisOptions {
            url,
            username: self.redis_username.clone(),
            password: password(&self.redis_password, &self.redis_password_file),
            sentinel_username: self.redis_sentinel_username.clone(),
            sentinel_password: password(&self.redis_sentinel_password, &self.redis_sentinel_password_file),
            ca_file: self.redis_ca.clone(),
            certificate_and_key_files: self.redis_cert.clone().zip(self.redis_key.clone()),
            prefix: self.redis_prefix.clone(),
            timeout: self.redis_timeout,
        };
        Ok(Arc::new(RedisStore::connect(options, retention).await.context("cannot use --redis")?))
    }
}

fn password(text: &Option<String>, file: &Option<PathBuf>) -> Option<Password> {
    file.clone().map(Password::File).or(text.clone().filter(|text| !text.is_empty()).map(Password::Text))
}
