//! What every scenario shares: the binary, the seed, the scale, and how results are shown.

use std::{env, fmt::Display, fs, path::PathBuf, process::Command};

use refreshd::terminal::{self, BOLD};

use crate::plot::Plot;

/// The flags of every scenario.
#[derive(clap::Args)]
pub struct Bench {
    /// The binary to measure
    #[arg(long, global = true, env = "LOADTEST_REFRESHD", default_value = "target/release/refreshd")]
    refreshd: PathBuf,

    /// The same seed gives the same events [default: a random one, which is printed]
    #[arg(long, global = true, default_value_t = rand::random::<u16>().into(), hide_default_value = true)]
    pub seed: u64,

    /// Multiplies each scenario's counts and times; below 1 the figures are rough, and nothing is drawn
    #[arg(long, global = true, default_value_t = 1.0, value_parser = positive)]
    scale: f64,

    /// The folder to draw plots in
    #[arg(long, global = true, env = "LOADTEST_PLOTS", value_name = "FOLDER")]
    plots: Option<PathBuf>,
}

/// Reads a flag's number, which is above zero.
pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (1e-6..=1e8).contains(number)).ok_or("it must be a number above 0")
}

impl Bench {
    /// A command with none of the user's settings, which could point it at a real Redis or collector.
    pub fn refreshd(&self) -> Command {
        let mut command = Command::new(&self.refreshd);
        for (name, _) in env::vars_os() {
            if ["REFRESHD_", "OTEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
    }

    /// A count at this run's scale.
    pub fn count(&self, full: usize) -> usize {
        (full as f64 * self.scale).ceil() as usize
    }

    /// A time at this run's scale.
    pub fn seconds(&self, full: f64) -> f64 {
        full * self.scale
    }

    pub fn draw(&self, name: &str, plot: &Plot) -> anyhow::Result<()> {
        let Some(folder) = self.plots.as_ref().filter(|_| self.scale >= 1.0) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let path = folder.join(format!("performance-{name}.svg"));
        plot.draw(&path)?;
        say(format_args!("Drew {}", path.display()))
    }
}

/// Prints a line.
pub fn say(text: impl Display) -> anyhow::Result<()> {
    Ok(terminal::print(format_args!("{text}\n"))?)
}

/// Starts a section of the output.
pub fn heading(text: impl Display) -> anyhow::Result<()> {
    say(format_args!("\n{BOLD}{text}{BOLD:#}"))
}

/// Sets a figure against its goal. A miss does not fail the run, since figures depend on the machine.
pub fn goal(what: &str, figure: f64, at_most: f64) -> anyhow::Result<()> {
    let verdict = if figure <= at_most { "met" } else { "MISSED" };
    say(format_args!("{what}: {figure:.2}; the goal of at most {at_most} is {verdict}"))
}

/// Bytes as MiB.
pub fn mib(bytes: f64) -> f64 {
    bytes / f64::from(1 << 20)
}

/// Adds a row of format strings to a table.
macro_rules! row {
    ($table:expr, $($cell:literal),+ $(,)?) => { $table.row([$(&format!($cell)),+]) };
}
pub(crate) use row;
