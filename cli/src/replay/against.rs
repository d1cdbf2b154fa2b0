//! `--against`: decides on each event under two configurations, and reports where they differ.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Display},
    path::Path,
};

use indicatif::HumanCount;
use refreshd::{
    decision::refusal,
    playback::{Step, play},
    terminal::{
        self, BOLD,
        Column::{Left, Right},
        Table,
    },
};
use refreshd_client::DeltaType;
use refreshd_engine::{Level, Policy};
use refreshd_proto::reason_name;
use refreshd_server::{Decider, observe::Decided, wire};

/// What one configuration answers.
#[derive(Default)]
struct Answer {
    /// A refresh that names no app has an empty name.
    apps: BTreeMap<String, Level>,
    kind: String,
    /// The fields behind a refresh, or else its reason in brackets.
    causes: BTreeSet<String>,
}

/// The requests that one configuration makes and the other does not.
#[derive(Default)]
struct Surplus {
    total: u64,
    apps: BTreeMap<String, u64>,
    kinds: BTreeMap<String, u64>,
    /// By kind and field.
    fields: BTreeMap<(String, String), u64>,
}

#[derive(Default)]
struct Comparison {
    events: u64,
    /// Under the current configuration, and under the proposed one.
    requests: [u64; 2],
    newly_skipped: Surplus,
    newly_refreshed: Surplus,
}

/// Prints what `proposed` would newly skip and newly refresh.
pub(super) fn run(events: &Path, current: Policy, proposed: Policy) -> anyhow::Result<()> {
    if proposed.apps().len() == 0 && current.apps().len() > 0 {
        terminal::warn("--against has no Application; it takes the place of --config, so repeat the files that stay");
    }
    let policies = [current, proposed];
    let (mut deciders, mut comparison) = (policies.clone().map(Decider::new), Comparison::default());
    let played = play(events, |step| {
        let [before, after] = deciders.each_mut().map(|decider| answer(decider, &step));
        let (before, after) = (before?, after?);
        if step.delta.r#type() != DeltaType::Listed {
            comparison.events += 1;
            comparison.requests[0] += before.apps.len() as u64;
            comparison.requests[1] += after.apps.len() as u64;
            comparison.newly_skipped.add(&before, &after);
            comparison.newly_refreshed.add(&after, &before);
        }
        Ok(())
    });
    let printed = if played.is_ok() || comparison.events > 0 { terminal::print(comparison) } else { Ok(()) };
    policies.iter().for_each(super::warn_of_overruns);
    // A reader that stops early must not turn a failure into a pass.
    played.and(printed.map_err(Into::into))
}

fn answer(decider: &mut Decider, step: &Step<'_>) -> anyhow::Result<Answer> {
    let mut answer = Answer::default();
    let decided = decider.decide(&step.cluster, vec![step.delta.clone()], |_, decided| {
        if decided.decision.reason.refreshes() {
            answer = refresh(decided, step.previous);
        }
    });
    decided.map(|()| answer).map_err(refusal)
}

fn refresh(decided: &Decided<'_>, previous: Option<&[u8]>) -> Answer {
    let mut apps: BTreeMap<_, _> = decided.decision.apps.iter().map(|app| (app.app.to_string(), app.level)).collect();
    if apps.is_empty() {
        apps.insert(String::new(), Level::Compare);
    }
    let diff = previous.and_then(|body| decided.diff_from(body)).unwrap_or_default();
    let mut causes: BTreeSet<_> = diff.causes().map(|change| change.field.in_any_item().to_string()).collect();
    if causes.is_empty() {
        causes.insert(format!("({})", reason_name(wire::reason(decided))));
    }
    let kind = decided.object.map(|object| format!("{}.{}", object.kind, object.group())).unwrap_or_default();
    Answer { apps, kind: kind.trim_end_matches('.').into(), causes }
}

impl Surplus {
    /// A `compare` where the other has only `tree` counts too, since that is the one that finds drift.
    fn add(&mut self, own: &Answer, other: &Answer) {
        for (app, _) in own.apps.iter().filter(|(app, level)| other.apps.get(*app) < Some(level)) {
            self.total += 1;
            *self.apps.entry(if app.is_empty() { "(not known)" } else { app }.into()).or_default() += 1;
            *self.kinds.entry(own.kind.clone()).or_default() += 1;
            for cause in &own.causes {
                *self.fields.entry((own.kind.clone(), cause.clone())).or_default() += 1;
            }
        }
    }

    /// Every row is shown: the rarest is the likeliest to be a real change.
    fn write(&self, out: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
        writeln!(out, "\n{BOLD}{title}: {}{BOLD:#}", HumanCount(self.total))?;
        if self.total == 0 {
            return Ok(());
        }
        for (heading, counts) in [("APP", &self.apps), ("KIND", &self.kinds)] {
            let mut table = Table::new([Right("REFRESHES"), Left(heading)]);
            ranked(counts).for_each(|(name, count)| table.row([&count, name]));
            write!(out, "\n{table}")?;
        }
        let mut table = Table::new([Right("REFRESHES"), Left("FIELD"), Left("KIND")]);
        ranked(&self.fields).for_each(|((kind, field), count)| table.row([&count, field, kind]));
        write!(out, "\n{table}")
    }
}

fn ranked<Key>(counts: &BTreeMap<Key, u64>) -> impl Iterator<Item = (&Key, HumanCount)> {
    let mut rows: Vec<_> = counts.iter().collect();
    rows.sort_by_key(|(_, count)| Reverse(**count));
    rows.into_iter().map(|(key, count)| (key, HumanCount(*count)))
}

impl Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (events, [before, after]) = (HumanCount(self.events), self.requests.map(HumanCount));
        writeln!(out, "Events after the first listing: {events}. Refreshes: {before} now, {after} with --against.")?;
        self.newly_skipped.write(out, "Newly skipped")?;
        self.newly_refreshed.write(out, "Newly refreshed")
    }
}
