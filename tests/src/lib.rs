//! What the tests against real programs share: processes that end with the test, ports, and waiting.

mod balancer;
pub mod kubernetes;
mod process;
pub mod redis;
mod refreshd;

use std::{
    env,
    io::{Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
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
const POLL_INTERVAL: Duration = Duration::from_millis(20);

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
        thread::sleep(POLL_INTERVAL);
    }
}

/// Polls until `check` holds. See [`wait_for`].
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// Like [`wait_until`], for a check that awaits.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !check().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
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

/// The status and the body of a plain HTTP GET.
pub fn http_get(address: SocketAddr, path: &str) -> (u16, String) {
    let (mut socket, mut response) = (TcpStream::connect(address).expect("the admin port is open"), String::new());
    socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).expect("a request");
    socket.read_to_string(&mut response).expect("a response");
    (response[9..12].parse().expect("a status"), response.split_once("\r\n\r\n").expect("a body").1.into())
}

/// Builds the Go program in a folder of the repository.
pub fn build_go(folder: &str, flags: &[&str]) -> PathBuf {
    let binary = env::current_exe().expect("the test's path").with_file_name(folder.replace('/', "-"));
    let mut go = Command::new("go");
    go.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder));
    assert!(go.arg("build").args(flags).arg("-o").arg(&binary).status().expect("go is on PATH").success());
    binary
}

/// Runs a command to its end, and returns its standard output.
///
/// # Panics
/// If it fails, with all that it wrote.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("tests/run sets up the program");
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let words: Vec<_> = command.get_args().collect();
    assert!(output.status.success(), "{:?} {words:?} failed:\n{printed}{errors}", command.get_program());
    printed.into()
}
