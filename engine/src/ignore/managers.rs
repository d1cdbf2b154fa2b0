//! `managedFieldsManagers`: blanks the values that only the listed managers own.
//!
//! Whoever changes a value becomes its owner, so a write by any other manager lifts the blank and shows. A removal
//! leaves no owner behind, so whatever says which fields and items exist is never blanked.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::{
    digest::Digest,
    json::{Document, Kind, Value},
    marks::Marks,
};

pub(super) fn blank(object: Value<'_>, listed: &HashSet<&str>, marks: &mut Marks) {
    let entries = object.get("metadata").get("managedFields").children();
    let (ours, others): (SmallVec<[_; 8]>, SmallVec<[_; 8]>) =
        entries.partition(|entry| listed.contains(&*entry.get("manager").text()));
    if ours.is_empty() {
        return;
    }
    let standings = vec![Standing::default(); object.document_size()];
    let mut walk = Walk { marks, listed: true, owned: Vec::new(), standings, lists: HashMap::default() };
    ours.iter().for_each(|entry| walk.fields(entry.get("fieldsV1"), object));
    walk.listed = false;
    others.iter().for_each(|entry| walk.fields(entry.get("fieldsV1"), object));
    // Past the budget, another owner may have been missed.
    if walk.marks.budget.spend(1).is_ok() {
        while let Some(value) = walk.owned.pop() {
            walk.blank(value);
        }
    }
}

/// A list's items by the digest of what identifies them. `None` stands for items that share one.
type Items<'a> = HashMap<u64, Option<Value<'a>>>;

#[derive(Clone, Copy, Default)]
struct Standing {
    /// A listed manager owns the value or a part of it. Other managers are followed only into these.
    listed: bool,
    /// It is an item's key, or another manager owns it or a part of it.
    kept: bool,
}

struct Walk<'a, 'm> {
    marks: &'m mut Marks,
    /// Whether the manager being walked is a listed one.
    listed: bool,
    /// What a listed manager owns as a whole.
    owned: Vec<Value<'a>>,
    /// By id.
    standings: Vec<Standing>,
    /// By the list's id and the digest of its key's field names.
    lists: HashMap<(u32, u64), Items<'a>>,
}

impl<'a> Walk<'a, '_> {
    /// Follows one level of a manager's field set through the value that it describes.
    fn fields(&mut self, set: Value<'a>, value: Value<'a>) {
        for member in set.children() {
            // `.` is a container's own presence and `v:` a set's item: neither has a value to blank.
            let child = match member.key().split_at_checked(2) {
                Some(("f:", name)) => self.marks.member(value, name),
                Some(("k:", key)) if value.kind() == Kind::Array => self.item_with_key(value, key),
                Some(("i:", index)) if value.kind() == Kind::Array => self.item_at(value, index),
                _ => None,
            };
            let Some(child) = child else { continue };
            let Some(standing) = self.standings.get_mut(child.id() as usize) else { continue };
            standing.listed |= self.listed;
            standing.kept |= !self.listed;
            if !standing.listed {
                continue;
            }
            if self.listed && member.children().next().is_none() {
                self.owned.push(child);
            }
            self.fields(member, child);
        }
    }

    fn item_at(&mut self, list: Value<'a>, index: &str) -> Option<Value<'a>> {
        let by_position = || (0..).zip(list.children().map(Some)).collect();
        *self.lists.entry((list.id(), 0)).or_insert_with(by_position).get(&index.parse().ok()?)?
    }

    fn item_with_key(&mut self, list: Value<'a>, key: &str) -> Option<Value<'a>> {
        let key = Document::parse(key.as_bytes()).ok()?;
        let fields = key.root().children();
        let names = fields.clone().fold(Digest::default().number(1), |digest, field| digest.text(&field.key()));
        let slot = (list.id(), names.finish());
        if !self.lists.contains_key(&slot) {
            let mut items = Items::default();
            for item in list.children() {
                let mut identity = Digest::default();
                for field in fields.clone() {
                    let own = self.marks.member(item, &field.key());
                    self.marks.budget.spend(1 + own.map_or(0, |own| own.raw().len() / 16)).ok()?;
                    if let Some(own) = own {
                        self.keep(own);
                    }
                    identity = own.map_or(identity.number(0), |own| identity.value(own));
                }
                self.marks.budget.spend(4).ok()?;
                items.entry(identity.finish()).and_modify(|item| *item = None).or_insert(Some(item));
            }
            self.lists.insert(slot, items);
        }
        *self.lists.get(&slot)?.get(&fields.fold(Digest::default(), Digest::value).finish())?
    }

    /// Keeps the value from being blanked, and tells whether it already was.
    fn keep(&mut self, value: Value<'a>) -> bool {
        self.standings.get_mut(value.id() as usize).is_none_or(|standing| std::mem::replace(&mut standing.kept, true))
    }

    /// A field set does not tell an atomic map from one whose keys have no owner, so a map's keys always count.
    fn blank(&mut self, value: Value<'a>) {
        // Keeping it also stops a value that many listed managers own from being walked for each.
        if self.keep(value) {
            return;
        }
        if value.kind() == Kind::Object {
            self.owned.extend(value.children());
        } else {
            self.marks.blank(value);
        }
    }
}
