//! What the ignore rules have done to an object. They mark its values, so the object is never copied.

use smallvec::SmallVec;

use crate::{
    ignore::{Budget, Members},
    json::{Kind, Value},
};

const REMOVED: u8 = 1;
const REMOVED_BY_THIS_RULE: u8 = 2;
const BLANK: u8 = 4;
const UNORDERED: u8 = 8;
const PARENT: u8 = 16;

/// Marks on the values of one document. Those inside `managedFields`, which never counts, are dropped.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    flags: Vec<u8>,
    this_rule: SmallVec<[u32; 8]>,
    members: Members,
    pub(crate) budget: Budget,
}

impl Marks {
    /// No marks yet, on the document that holds `value`.
    pub fn new(value: Value<'_>) -> Self {
        Self { flags: vec![0; value.document_size()], budget: Budget::new(value.at(0).raw().len()), ..Self::default() }
    }

    /// The member of an object, unless the current rule has removed it. Many lookups in one large map stay cheap.
    #[inline]
    pub(crate) fn member<'a>(&mut self, object: Value<'a>, key: &str) -> Option<Value<'a>> {
        let found = (object.kind() == Kind::Object).then(|| self.members.get(object, key))?;
        found.filter(|member| !self.is_gone(*member))
    }

    fn set(&mut self, value: Value<'_>, flag: u8) {
        if let Some(flags) = self.flags.get_mut(value.id() as usize) {
            *flags |= flag;
        }
    }

    #[inline]
    fn has(&self, value: Value<'_>, flag: u8) -> bool {
        self.flags.get(value.id() as usize).is_some_and(|flags| flags & flag != 0)
    }

    /// Takes the value out, with its key or its place in a list.
    pub(crate) fn remove(&mut self, value: Value<'_>) {
        self.set(value, REMOVED | REMOVED_BY_THIS_RULE);
        self.this_rule.push(value.id());
    }

    /// Lets the value's presence count, but not its content.
    pub(crate) fn blank(&mut self, value: Value<'_>) {
        self.set(value, BLANK);
    }

    /// Lets a list's items count, but not their order.
    pub(crate) fn unorder(&mut self, list: Value<'_>) {
        self.set(list, UNORDERED);
    }

    /// Notes that an ignored field is, or would be, inside this object or list, which makes empty equal absent.
    pub(crate) fn parent(&mut self, container: Value<'_>) {
        self.set(container, PARENT);
    }

    /// Starts another rule. Each rule sees its own removals and no other's, so their order never matters.
    pub(crate) fn next_rule(&mut self) {
        self.budget.next_rule();
        for id in self.this_rule.drain(..) {
            if let Some(flags) = self.flags.get_mut(id as usize) {
                *flags &= !REMOVED_BY_THIS_RULE;
            }
        }
    }

    /// Whether an earlier step of the current rule removed the value.
    pub(crate) fn is_gone(&self, value: Value<'_>) -> bool {
        self.has(value, REMOVED_BY_THIS_RULE)
    }

    /// Whether any rule removed the value.
    #[inline]
    pub fn is_removed(&self, value: Value<'_>) -> bool {
        self.has(value, REMOVED)
    }

    /// Whether the value's presence counts, but not its content.
    #[inline]
    pub fn is_blank(&self, value: Value<'_>) -> bool {
        self.has(value, BLANK)
    }

    /// Whether the list's items count, but not their order.
    #[inline]
    pub fn is_unordered(&self, value: Value<'_>) -> bool {
        self.has(value, UNORDERED)
    }

    /// See [`Marks::parent`].
    #[inline]
    pub(crate) fn is_parent(&self, value: Value<'_>) -> bool {
        self.has(value, PARENT)
    }
}
