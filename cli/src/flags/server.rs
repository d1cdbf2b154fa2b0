//! The flags that say where a server is, and what to show it.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::BoolishValueParser;
use refreshd_client::{Cluster, ConnectOptions, Connection, Token};
use refreshd_server::Embedded;

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Server")]
pub struct ServerArgs {
    /// The refreshd server, as http://HOST:PORT or https://HOST:PORT
    #[arg(long, env = "REFRESHD_SERVER", value_name = "URL")]
    pub server: Option<String>,

    /// PEM certificates to trust, in place of the system's
    #[arg(long, env = "REFRESHD_SERVER_CA", value_name = "FILE")]
    server_ca: Option<PathBuf>,

    /// A PEM certificate to present
    #[arg(long, env = "REFRESHD_CLIENT_CERT", value_name = "FILE", requires = "client_key")]
    client_cert: Option<PathBuf>,

    /// That certificate's PEM key
    #[arg(long, env = "REFRESHD_CLIENT_KEY", value_name = "FILE", requires = "client_cert")]
    client_key: Option<PathBuf>,

    /// A bearer token to present; the file is read again for each call
    #[arg(long, env = "REFRESHD_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Send the token over http:// to another host, because a service mesh encrypts it
    #[arg(long, env = "REFRESHD_INSECURE_TOKEN_OVER_HTTP", value_parser = BoolishValueParser::new())]
    insecure_token_over_http: bool,

    /// Compress events on the wire
    #[arg(long, env = "REFRESHD_ZSTD", value_parser = BoolishValueParser::new())]
    zstd: bool,
}

impl ServerArgs {
    /// A connection to `--server`, which must have been given. It must be called on a Tokio runtime.
    pub fn connect(&self) -> anyhow::Result<Connection> {
        Ok(Connection::new(ConnectOptions {
            url: self.server.clone().context("name the server with --server URL or REFRESHD_SERVER")?,
            ca_file: self.server_ca.clone(),
            certificate_and_key_files: self.client_cert.clone().zip(self.client_key.clone()),
            token: self.token_file.clone().map(Token::File),
            insecure_token_over_http: self.insecure_token_over_http,
            zstd: self.zstd,
        })?)
    }
}

/// A connection to a server in this process.
pub fn connect_embedded(embedded: &Embedded) -> anyhow::Result<Connection> {
    Ok(Connection::new(ConnectOptions { url: embedded.url(), ..ConnectOptions::default() })?)
}

/// A cluster as a user names it: by its API server's URL or by its name.
pub fn cluster(url_or_name: &str) -> Cluster {
    if url_or_name.contains("://") {
        Cluster { server: url_or_name.into(), name: String::new() }
    } else {
        Cluster { server: String::new(), name: url_or_name.into() }
    }
}
