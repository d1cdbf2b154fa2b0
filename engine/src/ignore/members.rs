//! Finding a key in a map. A search is linear, so a large map that is searched again and again gets an index.

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::json::Value;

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
        let mut members = object.children();
        let early = members.by_ref().take(SMALL_MAP).find(|member| member.key_is(key));
        early.or_else(|| members.next().and_then(|_| self.get_in_large(object, key)))
    }

    fn get_in_large<'a>(&mut self, object: Value<'a>, key: &str) -> Option<Value<'a>> {
        let map = self.0.get_or_insert_default().entry(object.id()).or_default();
        if map.searches < SEARCHES_BEFORE_INDEX {
            map.searches += 1;
            return object.children().find(|member| member.key_is(key));
        }
        if map.index.is_empty() {
            for member in object.children() {
                map.index.entry(member.key().into()).or_insert(member.id());
            }
        }
        map.index.get(key).map(|id| object.at(*id))
    }
}
