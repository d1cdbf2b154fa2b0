//! The values that an expression computes with. Those of the object are read in place, and all work is paid for.

use std::{borrow::Cow, cmp::Ordering, ops::Deref, rc::Rc, sync::Arc};

use foldhash::HashMap;

use super::{JqFailure, pattern::Pattern};
use crate::{
    ignore::budget::Spent,
    json::{Kind, MAX_DEPTH, Value},
    marks::Marks,
};

/// One step pays for making this many bytes, so the budget bounds memory too.
const BYTES_MADE_PER_STEP: usize = 8;
const BYTES_READ_PER_STEP: usize = 32;
/// A container of the object with more children than this is opened only once.
pub(super) const WIDE: usize = 16;

#[derive(Clone)]
pub(super) enum Data<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(Text<'a>),
    Array(Rc<Container<'a>>),
    Object(Rc<Container<'a>>),
    /// Any value of the object.
    Node(Value<'a>),
}

#[derive(Clone)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

pub(super) struct Container<'a> {
    /// Sorted, and empty for an array.
    pub(super) keys: Vec<Text<'a>>,
    pub(super) items: Vec<Data<'a>>,
    /// Of made containers in one another. It is limited, since dropping and comparing recurse.
    depth: usize,
}

/// Why a filter gave no more outputs.
#[derive(Clone)]
pub(super) enum Stop<'a> {
    /// What `try` catches, with the value given to `error`.
    Error(JqFailure, Option<Data<'a>>),
    /// Leaves the label with this number.
    Break(usize),
    OverBudget,
}

pub(super) type Outcome<'a, T = ()> = Result<T, Stop<'a>>;
pub(super) type Made<'a> = Outcome<'a, Data<'a>>;

pub(super) const WRONG_TYPE: Stop<'_> = Stop::Error(JqFailure::Runtime, None);

impl From<Spent> for Stop<'_> {
    fn from(_: Spent) -> Self {
        Stop::OverBudget
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> From<Cow<'a, str>> for Text<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => Self::Borrowed(text),
            Cow::Owned(text) => Self::Shared(text.into()),
        }
    }
}

impl<'a> Data<'a> {
    #[inline]
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Number(_) => Kind::Number,
            Self::Text(_) => Kind::String,
            Self::Array(_) => Kind::Array,
            Self::Object(_) => Kind::Object,
            Self::Node(node) => node.kind(),
        }
    }

    pub(super) fn is_truthy(&self) -> bool {
        match self {
            Self::Null | Self::Bool(false) => false,
            Self::Node(node) => node.exists() && node.raw() != "false",
            _ => true,
        }
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

/// Reads and makes values within the budget.
pub(super) struct Meter<'a, 'm> {
    pub(super) marks: &'m mut Marks,
    opened: Option<HashMap<u32, Rc<Container<'a>>>>,
    /// The regular expressions that this run has paid to compile, each with its flags.
    pub(super) patterns: Vec<(Text<'a>, Text<'a>, Arc<Pattern>)>,
}

impl<'a, 'm> Meter<'a, 'm> {
    pub(super) fn new(marks: &'m mut Marks) -> Self {
        Self { marks, opened: None, patterns: Vec::new() }
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Outcome<'a> {
        Ok(self.marks.budget.spend(steps)?)
    }

    pub(super) fn pay_for_bytes(&mut self, bytes: usize) -> Outcome<'a> {
        self.spend(bytes.div_ceil(BYTES_MADE_PER_STEP))
    }

    pub(super) fn pay_for_items(&mut self, items: usize) -> Outcome<'a> {
        self.pay_for_bytes(items.saturating_mul(size_of::<Data<'_>>()))
    }

    /// Pays for one pass over the text.
    pub(super) fn read(&mut self, text: &str) -> Outcome<'a> {
        self.spend(text.len() / BYTES_READ_PER_STEP)
    }

    pub(super) fn number(&mut self, data: &Data<'a>) -> Outcome<'a, f64> {
        match data {
            Data::Number(number) => Ok(*number),
            Data::Node(node) if node.kind() == Kind::Number => {
                self.read(node.raw())?;
                node.as_f64().ok_or(WRONG_TYPE)
            }
            _ => Err(WRONG_TYPE),
        }
    }

    /// The string, with one pass over it paid for.
    #[inline]
    pub(super) fn text(&mut self, data: &Data<'a>) -> Outcome<'a, Text<'a>> {
        match data {
            Data::Text(text) => self.read(text).map(|()| text.clone()),
            Data::Node(node) => self.decoded(node.as_str().ok_or(WRONG_TYPE)?),
            _ => Err(WRONG_TYPE),
        }
    }

    fn decoded(&mut self, text: Cow<'a, str>) -> Outcome<'a, Text<'a>> {
        if let Cow::Owned(text) = &text { self.pay_for_bytes(text.len()) } else { self.read(&text) }?;
        Ok(text.into())
    }

    pub(super) fn make_text(&mut self, text: &str) -> Made<'a> {
        self.pay_for_bytes(text.len() + 16)?;
        Ok(Data::Text(Text::Shared(text.into())))
    }

    pub(super) fn make_array(&mut self, items: impl IntoIterator<Item = Data<'a>>) -> Made<'a> {
        self.try_make_array(items, |_, item| Ok(item))
    }

    pub(super) fn try_make_array<T>(
        &mut self,
        sources: impl IntoIterator<Item = T>,
        mut make: impl FnMut(&mut Self, T) -> Made<'a>,
    ) -> Made<'a> {
        let items = sources.into_iter().map(|source| self.pay_for_items(1).and_then(|()| make(self, source)));
        let items = items.collect::<Outcome<'a, _>>()?;
        self.container(Vec::new(), items).map(Data::Array)
    }

    /// Of members with the same key, the last wins.
    pub(super) fn make_object(&mut self, members: Vec<(Text<'a>, Data<'a>)>) -> Made<'a> {
        self.sorted(members).map(Data::Object)
    }

    fn sorted(&mut self, mut members: Vec<(Text<'a>, Data<'a>)>) -> Outcome<'a, Rc<Container<'a>>> {
        self.pay_for_items(2 * members.len())?;
        members.iter().try_for_each(|(key, _)| self.read(key))?;
        members.reverse();
        members.sort_by(|left, right| str::cmp(&left.0, &right.0));
        members.dedup_by(|left, right| *left.0 == *right.0);
        let (keys, items) = members.into_iter().unzip();
        self.container(keys, items)
    }

    /// The caller has paid for the keys and items.
    pub(super) fn container(&mut self, keys: Vec<Text<'a>>, items: Vec<Data<'a>>) -> Outcome<'a, Rc<Container<'a>>> {
        self.pay_for_bytes(size_of::<Container<'_>>())?;
        let depths = items.iter().map(|item| match item {
            Data::Array(inner) | Data::Object(inner) => inner.depth,
            _ => 0,
        });
        let depth = depths.max().unwrap_or(0) + 1;
        if depth > MAX_DEPTH / 4 { Err(Stop::OverBudget) } else { Ok(Rc::new(Container { keys, items, depth })) }
    }

    /// The children of an array or object, less what the current rule has removed.
    pub(super) fn open(&mut self, data: &Data<'a>) -> Outcome<'a, Rc<Container<'a>>> {
        let node = match data {
            Data::Array(container) | Data::Object(container) => return Ok(container.clone()),
            Data::Node(node) if matches!(node.kind(), Kind::Array | Kind::Object) => *node,
            _ => return Err(WRONG_TYPE),
        };
        if let Some(container) = self.opened.as_ref().and_then(|opened| opened.get(&node.id())) {
            return Ok(container.clone());
        }
        let (width, left) = (node.children().count(), node.children().filter(|child| !self.marks.is_gone(*child)));
        let mut items = Vec::with_capacity(width);
        items.extend(left);
        let container = if node.kind() == Kind::Object {
            let members = items.into_iter().map(|child| Ok((self.decoded(child.key())?, Data::Node(child))));
            let members = members.collect::<Outcome<'a, _>>()?;
            self.sorted(members)?
        } else {
            self.pay_for_items(width)?;
            self.container(Vec::new(), items.into_iter().map(Data::Node).collect())?
        };
        if width > WIDE {
            self.opened.get_or_insert_default().insert(node.id(), container.clone());
        }
        Ok(container)
    }

    pub(super) fn open_array(&mut self, data: &Data<'a>) -> Outcome<'a, Rc<Container<'a>>> {
        if data.kind() == Kind::Array { self.open(data) } else { Err(WRONG_TYPE) }
    }

    /// An object's member. Null has none, and other types are an error.
    #[inline]
    pub(super) fn member(&mut self, data: &Data<'a>, key: &str) -> Outcome<'a, Option<Data<'a>>> {
        self.spend(1 + key.len() / BYTES_READ_PER_STEP)?;
        match data {
            Data::Node(node) if node.kind() == Kind::Object => Ok(self.marks.member(*node, key).map(Data::Node)),
            Data::Object(object) => {
                let position = object.keys.binary_search_by(|own| str::cmp(own, key));
                Ok(position.ok().map(|position| object.items[position].clone()))
            }
            _ if data.kind() == Kind::Null => Ok(None),
            _ => Err(WRONG_TYPE),
        }
    }

    /// jq's order: by type, then by value, and objects by their keys first.
    pub(super) fn compare(&mut self, left: &Data<'a>, right: &Data<'a>) -> Outcome<'a, Ordering> {
        self.spend(1)?;
        Ok(match (left.kind(), right.kind()) {
            (left, right) if left != right => (left as u8).cmp(&(right as u8)),
            (Kind::Number, _) => self.number(left)?.partial_cmp(&self.number(right)?).ok_or(WRONG_TYPE)?,
            (Kind::String, _) => str::cmp(&self.text(left)?, &self.text(right)?),
            (Kind::Array | Kind::Object, _) => return self.compare_children(left, right),
            _ => left.is_truthy().cmp(&right.is_truthy()),
        })
    }

    fn compare_children(&mut self, left: &Data<'a>, right: &Data<'a>) -> Outcome<'a, Ordering> {
        let (left, right) = (self.open(left)?, self.open(right)?);
        for (left, right) in left.keys.iter().zip(&right.keys) {
            self.spend(1 + left.len() / BYTES_READ_PER_STEP)?;
            if **left != **right {
                return Ok(str::cmp(left, right));
            }
        }
        if left.keys.len() == right.keys.len() {
            for (left, right) in left.items.iter().zip(&right.items) {
                let order = self.compare(left, right)?;
                if order.is_ne() {
                    return Ok(order);
                }
            }
        }
        Ok(left.items.len().cmp(&right.items.len()))
    }
}
