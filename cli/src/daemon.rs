//! How a command that runs until it is stopped starts and ends.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::Context;
use tokio::{
    net::{TcpListener, lookup_host},
    signal::unix::{SignalKind, signal},
};

/// Runs it on a runtime of its own.
pub fn run(service: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // Each stream or watch may have a connection of its own, and the usual soft limit is 1,024.
    rlimit::increase_nofile_limit(1 << 20).context("cannot raise the limit on open files")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(service);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

/// Ends with the first SIGTERM or SIGINT from now on.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// What `--listen` resolves to, so that it can be checked long before it is bound.
pub struct Listen<'a> {
    given: &'a str,
    /// One of these is bound.
    pub addresses: Vec<SocketAddr>,
}

impl<'a> Listen<'a> {
    /// Looks up `HOST:PORT`.
    pub async fn resolve(given: &'a str) -> anyhow::Result<Self> {
        let malformed = || format!("cannot listen on {given}; give HOST:PORT, such as 127.0.0.1:9090 or 0.0.0.0:9090");
        Ok(Self { given, addresses: lookup_host(given).await.with_context(malformed)?.collect() })
    }

    /// Starts to listen.
    pub async fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(&self.addresses[..]).await.with_context(|| format!("cannot listen on {}", self.given))
    }
}
