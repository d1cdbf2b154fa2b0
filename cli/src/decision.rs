//! Decisions as users read them.

use refreshd_client::{Decision, Level, Role, Verdict};
use refreshd_server::printable::ascii_json;
use serde::Serialize;
use tonic::Status;

/// Why a service in this process gave no answer. A status's code says nothing to a user who made no call.
pub fn refusal(status: Status) -> anyhow::Error {
    anyhow::anyhow!("{}", status.message())
}

/// A decision in the form that `--decisions` writes.
#[derive(Serialize)]
pub struct Line<'a> {
    verdict: &'static str,
    reason: &'a str,
    apps: Vec<App<'a>>,
    rediscover: bool,
    incomplete: bool,
    role: &'static str,
    health: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct App<'a> {
    name: &'a str,
    level: &'static str,
    delay_ms: u32,
}

/// Appends a decision's JSON, in which no name can steer a terminal.
pub fn write_json(out: &mut Vec<u8>, line: &impl Serialize) -> serde_json::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, line)?;
    if !out[start..].is_ascii() {
        out.truncate(start);
        out.extend(ascii_json(serde_json::to_string(line)?).bytes());
    }
    Ok(())
}

impl<'a> Line<'a> {
    /// `reason` is usually the [`refreshd_proto::reason_name`] of the decision's.
    pub fn new(decision: &'a Decision, reason: &'a str) -> Self {
        let apps = decision.apps.iter().map(|app| App {
            name: &app.name,
            level: if app.level() == Level::Tree { "tree" } else { "compare" },
            delay_ms: app.delay_ms,
        });
        Self {
            verdict: if decision.verdict() == Verdict::Skip { "skip" } else { "refresh" },
            reason,
            apps: apps.collect(),
            rediscover: decision.rediscover,
            incomplete: decision.incomplete,
            role: match decision.role() {
                Role::None => "none",
                Role::Root => "root",
                Role::Child => "child",
                Role::Orphan => "orphan",
            },
            health: decision.health.as_deref().filter(|status| !status.is_empty()),
        }
    }
}
