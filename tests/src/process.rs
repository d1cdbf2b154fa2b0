//! A child process that ends with the test.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use crate::wait_for;

/// Dropping it kills the process and its children, and shows their output if the test is failing.
#[derive(Debug)]
pub struct Process {
    child: Child,
    program: String,
    output: NamedTempFile,
}

impl Process {
    /// Starts the command, with its standard output and error kept for [`Self::output`].
    pub fn spawn(command: &mut Command) -> Self {
        let program = command.get_program().to_string_lossy().into_owned();
        let output = NamedTempFile::new().expect("a temporary file");
        let file = || output.as_file().try_clone().expect("a second handle");
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).process_group(0).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {program}, which tests/run sets up: {error}"));
        Self { child, program, output }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).expect("the output file")).into_owned()
    }

    /// Waits for a whole line of output that holds `text`, and returns the first.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        wait_for(&format!("{} to print {text:?}", self.program), || {
            let (ended, output) = (self.child.try_wait().expect("its status"), self.output());
            let line = output.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || ended.is_none(), "{} ended without printing {text:?}", self.program);
            line.map(Into::into)
        })
    }

    /// Sends it a signal, such as `Signal::STOP`.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process is there");
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for(&format!("{} to end", self.program), || self.child.try_wait().expect("its status"))
    }

    /// Sends SIGTERM, and waits for it to end.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Ends it and its children with SIGKILL, unless it has ended.
    pub fn kill(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!(
                "--- the last output of {}\n{}",
                self.program,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
