//! Finding a key in a map. A search is linear, so a large map that is searched again and again gets an index.

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::json::{Kind, Value};

const SMALL_MAP: usize = 32;
/// Building an index costs about this many searches.
const SEARCHES_BEFORE_INDEX: u32 = 16;

/// What is known of one document's large maps, by their ids.
#[derive(Clone, Debug, Default)]
pub(crate) struct Members(Option<HashMap<u32, LargeMap>>);

#[derive(Clone, Debug, Default)]
struct LargeMap {
    searches: u32,
    index: HashMap<SmolStr, u32>,
}

impl Members {
    /// The first member that has this key.
    #[inline]
    pub(crate) fn get<'a>(&mut self, object: Value<'a>, key: &str) -> Option<Value<'a>> {
        for (position, member) in object.children().enumerate() {
            // Escaped keys are as slow to search as many keys.
            match member.plain_key().filter(|_| position < SMALL_MAP) {
                Some(own) if own == key.as_bytes() => return Some(member),
                Some(_) => {}
                None => return self.get_in_large(object, key),
            }
        }
        None
    }

    fn get_in_large<'a>(&mut self, object: Value<'a>, key: &str) -> Option<Value<'a>> {
        let map = self.0.get_or_insert_default().entry(object.id()).or_default();
        if map.searches < SEARCHES_BEFORE_INDEX {
            map.searches += 1;
            return Some(object.get(key)).filter(|member| member.kind() != Kind::Missing);
        }
        if map.index.is_empty() {
            for member in object.children() {
                map.index.entry(member.key().into()).or_insert(member.id());
            }
        }
        map.index.get(key).map(|id| object.at(*id))
    }
}
