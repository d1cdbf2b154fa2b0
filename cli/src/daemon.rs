//! How a command that runs as a service starts and ends.

use std::{io, time::Duration};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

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
