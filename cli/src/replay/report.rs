//! What a replay found, on one screen.

use std::{cmp::Reverse, fmt, sync::Arc};

use foldhash::HashMap;
use indicatif::HumanCount;
use refreshd::{
    recording::ObjectName,
    terminal::{
        Column::{Left, Right},
        Table, counted,
    },
};
use refreshd_client::{Decision, Level, Verdict};

const KINDS_SHOWN: usize = 8;
const OBJECTS_SHOWN: usize = 5;
/// Further kinds are counted among the others.
const MAX_KINDS: usize = 5000;
/// Past this, the quieter half is forgotten, so that short-lived objects do not fill the memory.
const MAX_OBJECTS: usize = 200_000;

#[derive(Default)]
pub struct Report {
    pub clusters: Vec<String>,
    all: Tally,
    listing: Tally,
    reasons: HashMap<(Verdict, &'static str), u64>,
    kinds: HashMap<String, Tally>,
    /// This and what follows leave out the first listing, which says nothing about noise.
    objects: HashMap<Arc<ObjectName>, Tally>,
    compares: u64,
    trees: u64,
    delayed: u64,
    discoveries: u64,
}

/// Ordered by how much work it stands for.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
struct Tally {
    refreshed: u64,
    events: u64,
}

impl Tally {
    fn add(&mut self, decision: &Decision) {
        self.events += 1;
        self.refreshed += u64::from(decision.verdict() != Verdict::Skip);
    }

    fn skipped(self) -> u64 {
        self.events - self.refreshed
    }
}

impl Report {
    pub fn events(&self) -> u64 {
        self.all.events
    }

    pub fn count(&mut self, decision: &Decision, reason: &'static str) {
        self.all.add(decision);
        *self.reasons.entry((decision.verdict(), reason)).or_default() += 1;
    }

    /// For a decision that is about an object, after [`Self::count`].
    pub fn count_object(&mut self, decision: &Decision, name: Arc<ObjectName>, listed: bool) {
        if let Some(tally) = self.kinds.get_mut(&name.kind) {
            tally.add(decision);
        } else if !name.kind.is_empty() && self.kinds.len() < MAX_KINDS {
            self.kinds.entry(name.kind.clone()).or_default().add(decision);
        }
        if listed {
            return self.listing.add(decision);
        }
        for app in &decision.apps {
            *(if app.level() == Level::Tree { &mut self.trees } else { &mut self.compares }) += 1;
            self.delayed += u64::from(app.delay_ms > 0);
        }
        self.discoveries += u64::from(decision.rediscover);
        if self.objects.len() >= MAX_OBJECTS {
            let mut objects: Vec<_> = self.objects.drain().collect();
            objects.select_nth_unstable_by_key(MAX_OBJECTS / 2, |(_, tally)| Reverse(*tally));
            self.objects.extend(objects.into_iter().take(MAX_OBJECTS / 2));
        }
        if !name.name.is_empty() {
            self.objects.entry(name).or_default().add(decision);
        }
    }

    fn reason_table(&self) -> Table<4> {
        let mut table = Table::new([Left("VERDICT"), Left("REASON"), Right("EVENTS"), Right("SHARE")]);
        let mut reasons: Vec<_> = self.reasons.iter().collect();
        reasons.sort_by_key(|((verdict, reason), count)| (Reverse((*verdict, **count)), *reason));
        for ((verdict, reason), count) in reasons {
            let verdict = if *verdict == Verdict::Skip { "skip" } else { "refresh" };
            table.row([&verdict, reason, &HumanCount(*count), &share(*count, self.all.events)]);
        }
        table
    }

    fn kind_table(&self) -> Table<4> {
        let mut table = Table::new([Left("KIND"), Right("EVENTS"), Right("SKIPPED"), Right("REFRESHED")]);
        let mut kinds: Vec<_> = self.kinds.iter().map(|(kind, tally)| (kind.as_str(), *tally)).collect();
        kinds.sort_by_key(|(kind, tally)| (Reverse(tally.events), *kind));
        kinds.truncate(KINDS_SHOWN);
        let others = kinds.iter().fold(self.all, |rest, (_, tally)| Tally {
            refreshed: rest.refreshed - tally.refreshed,
            events: rest.events - tally.events,
        });
        for (kind, tally) in kinds.into_iter().chain([("(others)", others)]).filter(|(_, tally)| tally.events > 0) {
            table.row([&kind, &HumanCount(tally.events), &HumanCount(tally.skipped()), &HumanCount(tally.refreshed)]);
        }
        table
    }

    fn object_table(&self) -> Table<3> {
        let mut table = Table::new([Left("NOISIEST OBJECTS"), Right("EVENTS"), Right("REFRESHED")]);
        let mut objects: Vec<_> = self.objects.iter().collect();
        objects.sort_unstable_by_key(|(name, tally)| (Reverse(**tally), *name));
        for (name, tally) in objects.into_iter().take(OBJECTS_SHOWN) {
            let name = if self.clusters.len() > 1 { format!("{name} in {}", name.cluster) } else { name.to_string() };
            table.row([&name, &HumanCount(tally.events), &HumanCount(tally.refreshed)]);
        }
        table
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { all, listing, .. } = self;
        if all.events == 0 {
            return writeln!(out, "The recording holds no events.");
        }
        writeln!(
            out,
            "{} from {}: {all}",
            counted(all.events, "event"),
            counted(self.clusters.len() as u64, "cluster")
        )?;
        if listing.events > 0 && listing.events < all.events {
            let later = Tally { refreshed: all.refreshed - listing.refreshed, events: all.events - listing.events };
            writeln!(out, "{} after the first listing: {later}", counted(later.events, "event"))?;
        }
        if listing.events < all.events {
            let [compares, trees, delayed, discoveries] =
                [self.compares, self.trees, self.delayed, self.discoveries].map(HumanCount);
            writeln!(
                out,
                "Their requests: {compares} compare, {trees} tree ({delayed} delayed in all), {discoveries} rediscover"
            )?;
        }
        write!(out, "\n{}\n{}", self.reason_table(), self.kind_table())?;
        let objects = self.object_table();
        if objects.is_empty() { Ok(()) } else { write!(out, "\n{objects}") }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (skipped, refreshed) = (HumanCount(self.skipped()), HumanCount(self.refreshed));
        write!(out, "{skipped} skipped ({}), {refreshed} refreshed", share(self.skipped(), self.events))
    }
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole as f64)
}
