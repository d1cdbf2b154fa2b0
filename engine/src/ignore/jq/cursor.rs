//! Going through a container's children in jq's order, without opening it if they are written in that order.

use std::rc::Rc;

use super::data::{Container, Data, Meter, Outcome, WIDE};
use crate::json::{Children, Kind, Value};

pub(super) enum Cursor<'a> {
    InPlace(Children<'a>),
    Opened(Rc<Container<'a>>, usize),
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn new(meter: &mut Meter<'a, '_>, data: &Data<'a>) -> Outcome<'a, Self> {
        match data {
            Data::Node(node) if node.kind() == Kind::Array || is_small_and_sorted(*node) => {
                Ok(Self::InPlace(node.children()))
            }
            _ => Ok(Self::Opened(meter.open(data)?, 0)),
        }
    }

    #[inline]
    pub(super) fn next(&mut self, meter: &mut Meter<'a, '_>) -> Outcome<'a, Option<Data<'a>>> {
        match self {
            Self::InPlace(children) => {
                for child in children {
                    if !meter.marks.is_gone(child) {
                        return Ok(Some(Data::Node(child)));
                    }
                    meter.spend(1)?;
                }
                Ok(None)
            }
            Self::Opened(container, position) => {
                *position += 1;
                Ok(container.items.get(*position - 1).cloned())
            }
        }
    }
}

/// Small enough that the test need not be paid for.
fn is_small_and_sorted(object: Value<'_>) -> bool {
    const LONGEST_KEY: usize = 64;
    let mut last = None;
    object.kind() == Kind::Object
        && object.children().enumerate().all(|(position, member)| {
            let key = member.plain_key().filter(|key| position < WIDE && key.len() <= LONGEST_KEY);
            std::mem::replace(&mut last, key) < key
        })
}
