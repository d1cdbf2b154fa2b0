//! JSON pointers, as Argo CD's JSON Patch library reads them.

use serde::Serialize;
use smallvec::SmallVec;

use crate::{
    json::{Kind, Value},
    marks::Marks,
};

/// A compiled pointer. Any text is one, though it may point at nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Pointer(Vec<String>);

impl Pointer {
    /// Text before the first slash is dropped, as Argo CD does.
    pub fn new(text: &str) -> Self {
        Self(text.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect())
    }

    /// Marks what it points at as removed.
    pub fn remove(&self, object: Value<'_>, marks: &mut Marks) {
        if let Some(target) = self.find(object, marks, Marks::parent) {
            marks.remove(target);
        }
    }

    /// Follows the pointer through what the current rule has left, visiting each container on the way.
    pub(super) fn find<'a>(
        &self,
        object: Value<'a>,
        marks: &mut Marks,
        visit: impl Fn(&mut Marks, Value<'a>),
    ) -> Option<Value<'a>> {
        self.0.first()?;
        self.0.iter().try_fold(object, |container, step| match container.kind() {
            Kind::Object => {
                visit(marks, container);
                marks.member(container, step)
            }
            Kind::Array => {
                let index: isize = step.parse().ok()?;
                visit(marks, container);
                marks.budget.spend(1).ok()?;
                let items: SmallVec<[_; 8]> = container.children().collect();
                marks.budget.spend(items.len() / 4).ok()?;
                let mut left = items.into_iter().filter(|item| !marks.is_gone(*item));
                if index < 0 { left.nth_back(index.unsigned_abs() - 1) } else { left.nth(index.unsigned_abs()) }
            }
            _ => None,
        })
    }
}
