//! The ways in which a rule can ignore part of an object.

mod pointer;

use serde::Serialize;

pub use pointer::Pointer;

use crate::{json::Value, marks::Marks};

/// What one rule ignores. Its serialised form is what identifies it in records.
#[derive(Debug, Default, Serialize)]
pub struct Ignore {
    /// Removed one after the other, before the jq expressions.
    pub pointers: Vec<Pointer>,
    /// Lists whose items count, but not their order.
    pub list_order: Vec<Pointer>,
}

/// Applies the rules to an object, on top of what is always ignored.
pub fn mark<'r>(object: Value<'_>, rules: impl IntoIterator<Item = &'r Ignore>) -> Marks {
    let mut marks = Marks::new(object);
    let metadata = object.get("metadata");
    let [version, generation, managed_fields, labels, annotations] =
        metadata.fields(["resourceVersion", "generation", "managedFields", "labels", "annotations"]);
    [version, generation, managed_fields].into_iter().for_each(|field| marks.remove(field));
    [metadata, labels, annotations].into_iter().for_each(|container| marks.parent(container));
    for rule in rules {
        marks.next_rule();
        rule.mark_list_order(object, &mut marks);
        rule.pointers.iter().for_each(|pointer| pointer.remove(object, &mut marks));
    }
    marks
}

impl Ignore {
    /// Applies only the rule's `listOrder`, which is all that may narrow the stand-in for health.
    pub fn mark_list_order(&self, object: Value<'_>, marks: &mut Marks) {
        for pointer in &self.list_order {
            if let Some(list) = pointer.find(object, marks, |_, _| {}) {
                marks.unorder(list);
            }
        }
    }
}
