//! The ways in which a rule can ignore part of an object.

mod budget;
mod jq;
mod managers;
mod members;
mod pointer;

use foldhash::HashSet;
use serde::Serialize;

pub(crate) use budget::Budget;
pub use jq::{Jq, JqError, JqFailure};
pub(crate) use members::Members;
pub use pointer::Pointer;

use crate::{
    glob::Glob,
    json::{Kind, Value},
    marks::Marks,
};

/// What one rule ignores. Its serialised form is what identifies it in records.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ignore {
    /// Removed one after the other, before the jq expressions.
    pub pointers: Vec<Pointer>,
    /// Removed one after the other.
    pub jq: Vec<Jq>,
    /// Field managers. A value is blanked if all of its owners are listed, in this rule or another.
    pub managers: Vec<String>,
    /// Keys removed from `metadata.annotations`, after the jq expressions.
    pub annotations: Vec<Glob>,
    /// Keys removed from `metadata.labels`, after the jq expressions.
    pub labels: Vec<Glob>,
    /// Lists whose items count, but not their order.
    pub list_order: Vec<Pointer>,
}

/// Applies the rules to an object, on top of what is always ignored.
///
/// Give the most trusted rules first: order matters only once rules have spent the object's whole budget, when those
/// that follow do less.
pub fn mark<'r>(object: Value<'_>, rules: impl IntoIterator<Item = &'r Ignore>) -> Marks {
    let mut marks = Marks::new(object);
    let metadata = object.get("metadata");
    let [version, generation, managed_fields, labels, annotations] =
        metadata.fields(["resourceVersion", "generation", "managedFields", "labels", "annotations"]);
    [version, generation, managed_fields].into_iter().for_each(|field| marks.remove(field));
    [metadata, labels, annotations].into_iter().for_each(|container| marks.parent(container));
    let mut managers = HashSet::default();
    for rule in rules {
        marks.next_rule();
        rule.mark_list_order(object, &mut marks);
        rule.pointers.iter().for_each(|pointer| pointer.remove(object, &mut marks));
        for expression in &rule.jq {
            // One that fails has removed nothing, which costs at worst a refresh.
            expression.remove(object, &mut marks).ok();
        }
        remove_keys(annotations, &rule.annotations, &mut marks);
        remove_keys(labels, &rule.labels, &mut marks);
        managers.extend(rule.managers.iter().map(String::as_str));
    }
    if !managers.is_empty() {
        marks.next_rule();
        managers::blank(object, &managers, &mut marks);
    }
    marks
}

fn remove_keys(map: Value<'_>, globs: &[Glob], marks: &mut Marks) {
    for glob in globs.iter().filter(|_| map.kind() == Kind::Object) {
        if glob.is_literal() {
            marks.member(map, glob.pattern()).into_iter().for_each(|member| marks.remove(member));
            continue;
        }
        for member in map.children() {
            let key = member.key();
            if marks.budget.spend(1 + key.len() * glob.pattern().len() / 256).is_err() {
                return;
            }
            if glob.matches(&key) {
                marks.remove(member);
            }
        }
    }
}

impl Ignore {
    /// Applies only the rule's `listOrder`, which is all that may narrow the stand-in for health.
    pub(crate) fn mark_list_order(&self, object: Value<'_>, marks: &mut Marks) {
        for pointer in &self.list_order {
            if let Some(list) = pointer.find(object, marks, |_, _| {}) {
                marks.unorder(list);
            }
        }
    }
}

#[cfg(test)]
mod tests;
