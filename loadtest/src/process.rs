//! Child processes, and what Linux says that they use.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;

/// How long anything may take before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// `/proc` counts CPU time in these, on every architecture in use.
const TICKS_PER_SECOND: f64 = 100.0;

/// A server that ends when this is dropped. It stays in our process group, so Ctrl-C ends it too.
pub struct Server {
    child: Child,
    log: NamedTempFile,
}

impl Server {
    pub fn start(command: &mut Command) -> anyhow::Result<Self> {
        let log = NamedTempFile::new()?;
        let (output, errors) = (log.as_file().try_clone()?, log.as_file().try_clone()?);
        let child = command.stdin(Stdio::null()).stdout(output).stderr(errors).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot start {}", command.get_program().display()))?, log })
    }

    /// Waits for a line of its log that holds `text`.
    pub fn wait_for_line(&mut self, text: &str) -> anyhow::Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let log = fs::read_to_string(&self.log)?;
            if let Some(line) = log.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n')) {
                return Ok(line.into());
            }
            self.ensure_running()?;
            ensure!(Instant::now() < deadline, "a server never logged {text}:\n{log}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn ensure_running(&mut self) -> anyhow::Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("a server ended ({status}):\n{}", fs::read_to_string(&self.log)?),
            None => Ok(()),
        }
    }

    /// The CPU time of all its threads so far, in seconds.
    pub fn cpu(&self) -> anyhow::Result<f64> {
        cpu_in_stat(&self.child.id().to_string(), OWN_TIME)
    }

    /// Its resident memory, in bytes.
    pub fn memory(&self) -> anyhow::Result<f64> {
        self.status_bytes("VmRSS:")
    }

    /// The most that [`Self::memory`] has been.
    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        self.status_bytes("VmHWM:")
    }

    fn status_bytes(&self, name: &str) -> anyhow::Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.split_whitespace().skip_while(|word| *word != name).nth(1).context("a server has ended")?;
        Ok(kib.parse::<f64>()? * 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Where the user and system times start in `/proc/PID/stat`, counted from after the name.
const OWN_TIME: usize = 11;
const ENDED_CHILDREN_TIME: usize = 13;

fn cpu_in_stat(process: &str, field: usize) -> anyhow::Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).context("the load test needs Linux's /proc")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: Result<f64, _> = fields.skip(field).take(2).map(str::parse::<f64>).sum();
    Ok(ticks? / TICKS_PER_SECOND)
}

/// This process's CPU time so far, in seconds.
pub fn own_cpu() -> anyhow::Result<f64> {
    cpu_in_stat("self", OWN_TIME)
}

/// A command that has run to its end.
pub struct Finished {
    pub output: Vec<u8>,
    /// In seconds.
    pub cpu: f64,
    pub wall: f64,
}

/// Runs a command, which must succeed.
pub fn run(command: &mut Command) -> anyhow::Result<Finished> {
    let (before, started) = (cpu_in_stat("self", ENDED_CHILDREN_TIME)?, Instant::now());
    let ended = command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(ended.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&ended.stderr));
    let cpu = cpu_in_stat("self", ENDED_CHILDREN_TIME)? - before;
    Ok(Finished { output: ended.stdout, cpu, wall: started.elapsed().as_secs_f64() })
}
