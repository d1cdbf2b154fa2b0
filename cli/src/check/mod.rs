//! `refreshd check`: finds faults in a configuration, runs a team's cases on it, and counts what its rules do.

mod cases;
mod events;

use std::{fmt, path::PathBuf};

use anyhow::ensure;
use refreshd::{
    flags::config::ConfigArgs,
    paths::input_file,
    terminal::{self, BOLD, Column, ERROR, Table, WARNING, counted, safe},
};
use refreshd_engine::config::{Finding, Severity};
use refreshd_server::source::files::{self, Loaded, Options};
use serde::Serialize;

/// Finds the rules that do not do what they say, before they ship
#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.required(true)))]
pub struct Args {
    /// Run the policy tests in these files: an object, a change, the expected answer
    #[arg(long, value_name = "FILE", num_args = 1..)]
    cases: Vec<PathBuf>,

    /// Count how often each rule matches and removes something in this recording
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Everything that is printed.
#[derive(Serialize)]
struct Outcome {
    findings: Vec<Finding>,
    errors: u64,
    warnings: u64,
    /// Whether `serve` and `replay` would accept the files.
    loads: bool,
    applications: u64,
    rules: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<cases::Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Vec<events::Usage>>,
}

/// Runs the check.
pub fn run(args: Args) -> anyhow::Result<()> {
    let options = Options { thorough: true, ..args.config.options() };
    let paths = args.config.config.iter().map(|path| input_file(path).to_owned());
    let Loaded { policy, mut findings } = files::inspect(&paths.collect::<Vec<_>>(), &options);
    let loads = findings.iter().all(|finding| finding.severity != Severity::Fatal);
    let cases =
        (loads && !args.cases.is_empty()).then(|| cases::run(&args.cases, &policy, &mut findings)).transpose()?;
    let usage = args.events.filter(|_| loads).map(|path| events::count(&path, &policy, &mut findings));
    let warnings = findings.iter().filter(|finding| finding.severity == Severity::Warning).count() as u64;
    let outcome = Outcome {
        errors: findings.len() as u64 - warnings,
        warnings,
        findings,
        loads,
        applications: policy.apps().len() as u64,
        rules: policy.rules().count() as u64,
        cases,
        usage,
    };
    let printed = match args.format {
        Format::Text => terminal::print(&outcome),
        Format::Json => terminal::print_json(&outcome),
    };
    // A reader that stops early must not turn a failure into a pass.
    ensure!(outcome.errors == 0 && !(args.strict && warnings > 0), "the check failed");
    Ok(printed?)
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { origin, severity, code, cause, fix } in &self.findings {
            let (style, word) = if *severity == Severity::Warning { (WARNING, "warning") } else { (ERROR, "error") };
            writeln!(
                out,
                "{BOLD}{}:{BOLD:#} {style}{word}:{style:#} {} [{code}]",
                safe(&origin.to_string()),
                safe(cause)
            )?;
            fix.iter().try_for_each(|fix| writeln!(out, "    fix: {}", safe(fix)))?;
        }
        if let Some(usage) = &self.usage {
            use Column::{Left, Right};
            let mut table = Table::new([Left("RULE"), Left("WHERE"), Right("MATCHED"), Right("REMOVED"), Left("")]);
            usage
                .iter()
                .for_each(|rule| table.row([&rule.name, &rule.origin, &rule.matched, &rule.removed, &rule.note()]));
            writeln!(out, "{}{table}", if self.findings.is_empty() { "" } else { "\n" })?;
        }
        if let Some(cases) = &self.cases {
            writeln!(out, "{} passed, {} failed", counted(cases.passed, "case"), cases.failed)?;
        }
        write!(out, "{}, {}", counted(self.errors, "error"), counted(self.warnings, "warning"))?;
        if self.loads {
            writeln!(out, "; {} in force, {}", counted(self.rules, "rule"), counted(self.applications, "Application"))
        } else {
            writeln!(out, "; these files cannot be loaded")
        }
    }
}
