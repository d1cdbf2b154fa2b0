//! What the tests against real programs share: processes that end with the test, ports, and waiting.

mod balancer;
pub mod kubernetes;
mod process;
pub mod redis;
mod refreshd;

use std::{
    net::{Ipv4Addr, TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

pub use rustix::process::Signal;

pub use self::{
    balancer::Balancer,
    process::Process,
    refreshd::{Replica, refreshd},
};

/// How long anything may take, on a machine that is busy with other things.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `check` gives a value.
///
/// # Panics
/// After [`PATIENCE`], naming `what` was awaited.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Polls until `check` holds. See [`wait_for`].
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// A loopback port that nothing listens on, for a program that cannot pick its own.
///
/// It is below the range that the kernel hands out, so no outgoing connection takes it meanwhile.
pub fn free_port() -> u16 {
    wait_for("a free port", || {
        let port = rand::random_range(10_000..32_000);
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok().map(|_| port)
    })
}

/// Waits until a loopback port accepts connections.
#[track_caller]
pub fn wait_for_port(port: u16) {
    wait_until(&format!("port {port} to open"), || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
}
