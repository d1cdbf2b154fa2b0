//! `refreshd schema`: the JSON Schema of the rules that this version reads.

use refreshd::terminal;
use refreshd_engine::config::rules_schema;

/// Prints it.
pub fn run() -> anyhow::Result<()> {
    Ok(terminal::print(format!("{:#}\n", rules_schema()))?)
}
