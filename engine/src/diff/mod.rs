//! The fields that differ between two versions of an object, and what the rules make of each. Names only, no values.

mod field;
mod writer;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::field::{Field, Step};
use crate::{
    fingerprint, ignore,
    json::{Kind, Value},
    marks::Marks,
    rule::Rule,
};

/// How many fields that count are named, and how many ignored ones.
pub const MAX_FIELDS: usize = 32;
/// Anything deeper is named by its container. This also bounds how often a byte is read.
const MAX_STEPS: usize = 16;
/// A list in which more items changed is named as a whole.
const MAX_CHANGED_ITEMS: usize = 8;

/// How a field changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum How {
    /// A single value changed, came or went.
    Value,
    /// A list has the same items in another order.
    Order,
    /// A list's items came or went, or many of them changed.
    Items,
    /// Any other change to a list or map as a whole: it took another type, say.
    Whole,
}

/// One field that changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FieldChange {
    /// Where.
    pub field: Field,
    /// How.
    pub how: How,
    /// Whether a rule for this field could hide more than this change: it is or holds an image, or it changed as a
    /// whole and several field managers own parts of it.
    pub delicate: bool,
}

/// A change that does not count.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IgnoredChange {
    /// What changed.
    pub change: FieldChange,
    /// The name of the rule that ignores it; empty where it takes several.
    pub rule: SmolStr,
}

/// What changed between two versions, but for `resourceVersion`, `generation` and `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diff {
    /// The changes that no rule ignores.
    pub counted: Vec<FieldChange>,
    /// The others.
    pub ignored: Vec<IgnoredChange>,
    /// More than [`MAX_FIELDS`] changes count.
    pub more_counted: bool,
    /// More than [`MAX_FIELDS`] changes are ignored.
    pub more_ignored: bool,
    /// The field manager that wrote the new version; empty if that is not known.
    pub manager: SmolStr,
}

impl Diff {
    /// Compares two versions under the rules that selected the object, in time linear in their size.
    pub fn between(old: Value<'_>, new: Value<'_>, rules: &[&Rule]) -> Self {
        let mut walk = Walk {
            roots: [old, new],
            marks: [old, new].map(|root| ignore::mark(root, rules.iter().filter_map(|rule| rule.ignore()))),
            rules: rules.iter().filter(|rule| rule.ignore().is_some()).map(|rule| (*rule, None)).collect(),
            path: Vec::new(),
            diff: Self::default(),
        };
        walk.members([old, new], None);
        let mut diff = walk.diff;
        // In order, so that equal changes give equal diffs whatever the order of keys.
        diff.counted.sort_by(|a, b| a.field.cmp(&b.field));
        diff.ignored.sort_by(|a, b| a.change.field.cmp(&b.change.field));
        let manager = writer::manager(old, new, diff.causes().next().map(|change| &change.field));
        Self { manager, ..diff }
    }

    /// The changes behind a refresh: those that count or, if none does, the ignored ones, which can still change
    /// health or what the resource tree shows.
    pub fn causes(&self) -> impl Iterator<Item = &FieldChange> {
        let ignored = self.ignored.iter().filter(|_| self.counted.is_empty());
        self.counted.iter().chain(ignored.map(|ignored| &ignored.change))
    }
}

/// The old and the new version of one place. Either may be missing.
type Pair<'a> = [Value<'a>; 2];

/// A [`Step`] that has not copied its key.
#[derive(Clone, Copy)]
enum Entered<'a> {
    Member(Value<'a>),
    /// By its position in the new list.
    Item(u32),
}

impl Entered<'_> {
    fn step(&self) -> Step {
        match *self {
            Self::Member(member) => Step::key(&member.key()),
            Self::Item(index) => Step::Item(index),
        }
    }
}

struct Walk<'a> {
    roots: Pair<'a>,
    marks: [Marks; 2],
    /// Each with its own marks, made when first needed.
    rules: Vec<(&'a Rule, Option<[Marks; 2]>)>,
    path: Vec<Entered<'a>>,
    diff: Diff,
}

/// Whether the marks keep any change in the pair from counting.
fn hides(marks: &[Marks; 2], pair: Pair<'_>) -> bool {
    let sides = || marks.iter().zip(pair);
    sides().all(|(marks, value)| value.kind() == Kind::Missing || marks.is_removed(value))
        || sides().all(|(marks, value)| marks.is_blank(value))
}

fn unorders(marks: &[Marks; 2], pair: Pair<'_>) -> bool {
    marks.iter().zip(pair).all(|(marks, list)| marks.is_unordered(list))
}

impl<'a> Walk<'a> {
    /// `hidden` is the enclosing place that a rule ignores, if there is one.
    fn compare(&mut self, pair: Pair<'a>, hidden: Option<Pair<'a>>) {
        if pair[0].raw() == pair[1].raw() || self.is_bookkeeping() {
            return;
        }
        let hidden = hidden.or_else(|| hides(&self.marks, pair).then_some(pair));
        let is_full = if hidden.is_some() { self.diff.more_ignored } else { self.diff.more_counted };
        if is_full {
            return;
        }
        // A place that a rule takes from one version only has come or gone, whatever it holds.
        let is_marked = self.marks.iter().zip(pair).any(|(marks, side)| marks.is_removed(side) || marks.is_blank(side));
        let may_enter = self.path.len() < MAX_STEPS && (hidden.is_some() || !is_marked);
        match pair.map(Value::kind) {
            [Kind::Object, Kind::Object] if may_enter => self.members(pair, hidden),
            [Kind::Object, Kind::Missing] | [Kind::Missing, Kind::Object] if may_enter => {
                let is_empty = |side: &Value<'_>| side.children().next().is_none();
                if !pair.iter().all(is_empty) {
                    self.members(pair, hidden);
                } else if !self.is_parent(pair) {
                    self.note(pair, How::Whole, hidden);
                }
            }
            [Kind::Array, Kind::Array] if may_enter => self.items(pair, hidden),
            [Kind::Array, Kind::Missing] | [Kind::Missing, Kind::Array] if may_enter => {
                if self.is_parent(pair) {
                    self.items(pair, hidden)
                } else {
                    self.note(pair, How::Items, hidden)
                }
            }
            kinds => {
                let whole = kinds.iter().any(|kind| matches!(kind, Kind::Object | Kind::Array));
                // Equal strings may be spelt with other escapes.
                let [old, new] = [0, 1].map(|side| match pair[side] {
                    value if hidden.is_some() || is_marked || kinds[side] == Kind::Missing => {
                        fingerprint::of_value(value)
                    }
                    value => fingerprint::of(value, &self.marks[side]) as u64,
                });
                if old != new {
                    self.note(pair, if whole { How::Whole } else { How::Value }, hidden);
                }
            }
        }
    }

    fn is_parent(&self, pair: Pair<'_>) -> bool {
        self.marks.iter().zip(pair).any(|(marks, side)| marks.is_parent(side))
    }

    fn is_bookkeeping(&self) -> bool {
        matches!(self.path[..], [Entered::Member(parent), Entered::Member(field)]
            if parent.key() == "metadata" && matches!(&*field.key(), "resourceVersion" | "generation" | "managedFields"))
    }

    fn enter(&mut self, step: Entered<'a>, pair: Pair<'a>, hidden: Option<Pair<'a>>) {
        self.path.push(step);
        self.compare(pair, hidden);
        self.path.pop();
    }

    fn members(&mut self, [old, new]: Pair<'a>, hidden: Option<Pair<'a>>) {
        let (mut olds, mut news) = (old.children().peekable(), new.children().peekable());
        // The API server keeps the order of keys, so most maps need no index.
        while let Some((&before, &after)) = olds.peek().zip(news.peek()).filter(|(a, b)| a.key() == b.key()) {
            self.enter(Entered::Member(after), [before, after], hidden);
            olds.next();
            news.next();
        }
        let mut unpaired: HashMap<_, _> = olds.clone().map(|before| (before.key(), before)).collect();
        for after in news {
            self.enter(Entered::Member(after), [unpaired.remove(&after.key()).unwrap_or(old.missing()), after], hidden);
        }
        for before in olds.filter(|before| unpaired.contains_key(&before.key())) {
            self.enter(Entered::Member(before), [before, new.missing()], hidden);
        }
    }

    fn items(&mut self, lists: Pair<'a>, hidden: Option<Pair<'a>>) {
        let unmarked = Marks::default();
        let [(old, old_removed), (new, new_removed)] = [0, 1].map(|side| {
            let marks = if hidden.is_some() { &unmarked } else { &self.marks[side] };
            let (removed, kept): (Vec<_>, Vec<_>) =
                lists[side].children().zip(0u32..).partition(|(item, _)| marks.is_removed(*item));
            let hashed = |(item, index)| (item, index, fingerprint::of(item, marks));
            (kept.into_iter().map(hashed).collect::<Vec<_>>(), removed)
        });
        if !old_removed.iter().map(|(item, _)| item.raw()).eq(new_removed.iter().map(|(item, _)| item.raw())) {
            let first =
                |removed: &[(Value<'a>, u32)], list: Value<'a>| removed.first().map_or(list.missing(), |item| item.0);
            self.note(lists, How::Items, Some([first(&old_removed, lists[0]), first(&new_removed, lists[1])]));
        }
        let changed = old.iter().zip(&new).filter(|(before, after)| before.2 != after.2).count();
        let sum = |items: &[(_, _, u128)]| items.iter().fold(0u128, |sum, item| sum.wrapping_add(item.2));
        if old.len() == new.len() && changed > 0 && sum(&old) == sum(&new) {
            self.note(lists, How::Order, hidden.or(unorders(&self.marks, lists).then_some(lists)));
        } else if old.len() != new.len() || changed > MAX_CHANGED_ITEMS || (changed > 1 && unorders(&self.marks, lists))
        {
            self.note(lists, How::Items, hidden);
        } else {
            old.iter()
                .zip(&new)
                .for_each(|(before, after)| self.enter(Entered::Item(after.1), [before.0, after.0], hidden));
        }
    }

    fn note(&mut self, pair: Pair<'a>, how: How, hidden: Option<Pair<'a>>) {
        let (named, more) = match hidden {
            Some(_) => (self.diff.ignored.len(), &mut self.diff.more_ignored),
            None => (self.diff.counted.len(), &mut self.diff.more_counted),
        };
        if named == MAX_FIELDS {
            *more = true;
            return;
        }
        let field = Field(self.path.iter().map(Entered::step).collect());
        let delicate = self.path.iter().any(|step| matches!(step, Entered::Member(member) if names_an_image(*member)))
            || (matches!(how, How::Items | How::Whole)
                && (pair.iter().any(|side| holds_an_image(*side)) || writer::is_shared(self.roots[1], &field)));
        let change = FieldChange { field, how, delicate };
        match hidden {
            Some(place) => {
                let rule = self.rule_that_hides(place, how);
                self.diff.ignored.push(IgnoredChange { change, rule });
            }
            None => self.diff.counted.push(change),
        }
    }

    fn rule_that_hides(&mut self, place: Pair<'a>, how: How) -> SmolStr {
        if let [(only, _)] = self.rules[..] {
            return only.name.clone();
        }
        let roots = self.roots;
        let found = self.rules.iter_mut().find_map(|(rule, marks)| {
            let marks = marks.get_or_insert_with(|| roots.map(|root| ignore::mark(root, rule.ignore())));
            (hides(marks, place) || (how == How::Order && unorders(marks, place))).then(|| rule.name.clone())
        });
        found.unwrap_or_default()
    }
}

fn names_an_image(member: Value<'_>) -> bool {
    member.key().as_bytes().windows(5).any(|window| window.eq_ignore_ascii_case(b"image"))
}

fn holds_an_image(container: Value<'_>) -> bool {
    container.children().any(|child| names_an_image(child) || holds_an_image(child))
}

#[cfg(test)]
mod tests;
