//! Runs an SDK's driver, a small program that is the same in each language.
//!
//! Its arguments are the server's URL, a mode, the timeout in milliseconds and the most events to queue. It reads one
//! event a line, as `TYPE PREVIOUS_VERSION JSON`, and shuts the SDK down at the end of its input. In the mode
//! `decisions` it prints each decision, and in `active` and `shadow` each call of a handler.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use refreshd_tests::{PATIENCE, build_go};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Sdk {
    Rust,
    Go,
}

static GO_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| build_go("client/go/internal/conformance", &["-race"]));

pub struct Settings {
    pub mode: &'static str,
    pub timeout: Duration,
    pub queue_events: usize,
}

/// Nothing times out or overflows.
pub const DECISIONS: Settings = Settings { mode: "decisions", timeout: PATIENCE, queue_events: 50_000 };

pub struct Driver {
    process: Child,
    lines: mpsc::Receiver<String>,
}

impl Driver {
    pub fn start(sdk: Sdk, url: &str, Settings { mode, timeout, queue_events }: Settings) -> Self {
        let mut command = match sdk {
            Sdk::Rust => Command::new(env!("CARGO_BIN_EXE_conformance-driver")),
            Sdk::Go => Command::new(&*GO_DRIVER),
        };
        command.args([url, mode, &timeout.as_millis().to_string(), &queue_events.to_string()]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the driver starts");
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(plain(&line))));
        Self { process, lines }
    }

    /// Sends an object of version N as a change from N - 1.
    pub fn send(&mut self, change: &str, object: &Value) {
        let version = object["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse::<u64>().ok());
        let previous = version.filter(|_| matches!(change, "MODIFIED" | "DELETED")).map(|version| version - 1);
        self.send_line(&format!(
            "{change} {} {object}",
            previous.map(|version| version.to_string()).unwrap_or_default()
        ));
    }

    pub fn send_line(&mut self, line: &str) {
        let input = self.process.stdin.as_mut().expect("the input is open");
        input.write_all(format!("{line}\n").as_bytes()).expect("the driver reads");
    }

    #[track_caller]
    pub fn next(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the driver prints another line")
    }

    /// Sends an object, and returns the next line.
    #[track_caller]
    pub fn ask(&mut self, change: &str, object: &Value) -> String {
        self.send(change, object);
        self.next()
    }

    /// Shuts the SDK down, and returns the unread lines in alphabetical order.
    pub fn finish(mut self) -> Vec<String> {
        drop(self.process.stdin.take());
        let mut rest = Vec::new();
        let end = loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => rest.push(line),
                Err(end) => break end,
            }
        };
        assert_eq!(end, mpsc::RecvTimeoutError::Disconnected, "the SDK does not shut down");
        assert!(self.process.wait().expect("it was started").success(), "the driver failed, or found a data race");
        rest.sort();
        rest
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn plain(line: &str) -> String {
    line.replace("VERDICT_", "").replace("REASON_", "").replace("LEVEL_", "").to_lowercase()
}
