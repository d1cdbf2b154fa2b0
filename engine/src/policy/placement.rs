//! An index from an object or namespace to apps, which finds those of one cluster without visiting the others.

use std::{ops::RangeInclusive, sync::Arc};

use smol_str::SmolStr;

use super::{Map, application::DestinationId};
use crate::object::ObjectKey;

/// Each key's apps, sorted by destination.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement(Map<ObjectKey, Arc<Vec<(DestinationId, SmolStr)>>>);

impl Placement {
    /// Adds or removes the app.
    pub(super) fn set(&mut self, key: ObjectKey, destination: DestinationId, app: &SmolStr, present: bool) {
        let apps = Arc::make_mut(self.0.entry(key).or_insert_with(|| Arc::new(Vec::with_capacity(1))));
        match (apps.binary_search_by(|(id, name)| (*id, name).cmp(&(destination, app))), present) {
            (Err(position), true) => apps.insert(position, (destination, app.clone())),
            (Ok(position), false) => drop(apps.remove(position)),
            _ => {}
        }
        if apps.is_empty() {
            self.0.remove(&key);
        }
    }

    /// Visits the key's apps whose destination lies in one of the ranges.
    #[inline]
    pub(super) fn each<'a>(
        &'a self,
        key: ObjectKey,
        destinations: &[RangeInclusive<DestinationId>],
        mut visit: impl FnMut(DestinationId, &'a SmolStr),
    ) {
        let Some(apps) = self.0.get(&key) else { return };
        for range in destinations {
            let first = apps.partition_point(|(id, _)| id < range.start());
            apps[first..].iter().take_while(|(id, _)| id <= range.end()).for_each(|(id, app)| visit(*id, app));
        }
    }
}
