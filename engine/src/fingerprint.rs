//! A 128-bit hash of the fields that the rules leave, whatever the key order, white space and escapes.
//!
//! Each value is hashed under a seed made from its type and its key or position. A container adds up the hashes
//! of its children, which needs no sorting, and hashes the sum.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::{
    json::{Kind, Value},
    marks::Marks,
};

// xxh3 mixes a seed into short inputs by XOR, so seeds must be far apart, not 1, 2, 3.
const STRING: u64 = 0x9e37_79b9_7f4a_7c15;
const OTHER_SCALAR: u64 = 0xc2b2_ae3d_27d4_eb4f;
const OBJECT: u64 = 0x1656_67b1_9e37_79f9;
const ARRAY: u64 = 0x85eb_ca77_c2b2_ae63;
const BLANK: u64 = 0x27d4_eb2f_1656_67c5;

/// The fingerprint of a value, less what is marked.
pub fn of(value: Value<'_>, marks: &Marks) -> u128 {
    hash(value, 0, marks).unwrap_or(0)
}

/// A shorter hash of the whole of a value.
pub fn of_value(value: Value<'_>) -> u64 {
    if value.kind() == Kind::Missing { 0 } else { of(value, &Marks::default()) as u64 }
}

/// `None` for an empty parent of an ignored field.
#[inline(always)]
fn hash(value: Value<'_>, seed: u64, marks: &Marks) -> Option<u128> {
    Some(match value.kind() {
        _ if marks.is_blank(value) => xxh3_128_with_seed(&[], seed ^ BLANK),
        Kind::Object | Kind::Array => return container(value, seed, marks),
        kind => {
            let tag = if kind == Kind::String { STRING } else { OTHER_SCALAR };
            xxh3_128_with_seed(&value.canonical_scalar(), seed ^ tag)
        }
    })
}

fn container(value: Value<'_>, seed: u64, marks: &Marks) -> Option<u128> {
    let (is_object, unordered) = (value.kind() == Kind::Object, marks.is_unordered(value));
    let (mut sum, mut count) = (0u128, 0u64);
    for child in value.children().filter(|child| !marks.is_removed(*child)) {
        let place =
            if is_object { xxh3_64(&child.canonical_key()) } else { position(if unordered { 0 } else { count }) };
        let child_hash = match hash(child, place, marks) {
            Some(child_hash) => child_hash,
            None if is_object => continue,
            // An emptied item keeps its place in the list.
            None => seal(0, place, child.kind()),
        };
        (sum, count) = (sum.wrapping_add(child_hash), count + 1);
    }
    (count > 0 || !marks.is_parent(value)).then(|| seal(sum, seed, value.kind()))
}

fn position(index: u64) -> u64 {
    xxh3_64(&index.to_le_bytes())
}

#[inline(always)]
fn seal(sum: u128, seed: u64, kind: Kind) -> u128 {
    xxh3_128_with_seed(&sum.to_le_bytes(), seed ^ if kind == Kind::Object { OBJECT } else { ARRAY })
}
