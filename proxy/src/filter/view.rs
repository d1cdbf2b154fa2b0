//! What a caller has of a collection, at one point of it.
//!
//! An event can be withheld only if the caller has the version just before it, or that version's like. A view knows
//! this from a list and every event since. It waits on a shelf between requests, and is handed only to one that goes on
//! from a point that the view has been at. Any other starts with an empty view, so each object's first event passes.

use std::{
    collections::VecDeque,
    mem,
    sync::Mutex,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use refreshd_client::Object;
use refreshd_server::{kubernetes::wire::Metadata, lock};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

/// How many events a caller may have missed when its connection broke, and still get its view back.
const TRAIL_STEPS: usize = 256;
/// The cache comes back within a second or two.
const SHELF_LIFE: Duration = Duration::from_secs(120);
/// Each relist leaves a view behind, and two controllers may share a token.
const VIEWS_PER_READER: usize = 3;

/// A digest of an object's namespace, name and UID.
pub(super) type Id = u64;

pub(super) fn id(metadata: &Metadata) -> Id {
    xxh3_64([&*metadata.namespace, &metadata.name, &metadata.uid].join("/").as_bytes())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// The caller has this version or its like.
    Plain,
    /// The caller has this very version, and must get the next.
    Managed,
    /// The caller does not have the object.
    Hidden,
}

/// An object's latest version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Held {
    pub version: SmolStr,
    pub standing: Standing,
}

/// An object and what is held of it, which is nothing once it is gone.
type Change = (Id, Option<Held>);

#[derive(Default)]
pub(super) struct View {
    /// The resourceVersion that it is at.
    pub version: SmolStr,
    /// The token of the list's next page; empty once the list is complete.
    pub next_page: String,
    /// It has every page of its list.
    pub whole: bool,
    /// Nothing is known of an object that is not here.
    pub objects: HashMap<Id, Held>,
    /// The objects that were kept hidden without the service's word.
    pub doubts: HashMap<Id, Object>,
    /// How to undo the latest events: the version before each, and what it replaced.
    trail: VecDeque<(SmolStr, Option<Change>)>,
}

impl View {
    /// An empty view. `whole` says that a list's first page comes next.
    pub fn new(version: &str, whole: bool) -> Self {
        Self { version: version.into(), whole, ..Self::default() }
    }

    /// Moves to an event's version. `change` is what became of its object, unless it is a bookmark.
    pub fn advance(&mut self, version: &str, change: Option<Change>) {
        if self.trail.len() == TRAIL_STEPS {
            self.trail.pop_front();
        }
        let undo = change.map(|(id, held)| (id, self.set(id, held)));
        self.trail.push_back((mem::replace(&mut self.version, version.into()), undo));
    }

    /// For an event that cannot be read, which may have been about any object.
    pub fn forget(&mut self) {
        *self = Self { doubts: mem::take(&mut self.doubts), ..Self::default() };
    }

    fn set(&mut self, id: Id, held: Option<Held>) -> Option<Held> {
        match held {
            Some(held) => self.objects.insert(id, held),
            None => self.objects.remove(&id),
        }
    }

    fn has_been_at(&self, version: &str) -> bool {
        self.version == version || self.trail.iter().any(|(earlier, _)| earlier == version)
    }

    fn rewind(&mut self, version: &str) {
        while self.version != version
            && let Some((earlier, undo)) = self.trail.pop_back()
        {
            self.version = earlier;
            if let Some((id, held)) = undo {
                self.set(id, held);
            }
        }
    }
}

/// The views that no request is using, by reader, oldest first.
#[derive(Default)]
pub(super) struct Shelf(Mutex<HashMap<u64, Vec<(Instant, View)>>>);

impl Shelf {
    pub fn put(&self, reader: u64, view: View) {
        let mut readers = lock(&self.0);
        let views = readers.entry(reader).or_default();
        if views.len() == VIEWS_PER_READER {
            views.remove(0);
        }
        views.push((Instant::now(), view));
    }

    /// The view at `version`, before the page with that token if there is one.
    pub fn take(&self, reader: u64, version: &str, next_page: &str) -> Option<View> {
        let mut readers = lock(&self.0);
        let views = readers.get_mut(&reader)?;
        let position = views.iter().rposition(|(_, view)| view.next_page == next_page && view.has_been_at(version))?;
        let (_, mut view) = views.remove(position);
        view.rewind(version);
        Some(view)
    }

    pub fn sweep(&self) {
        lock(&self.0).retain(|_, views| {
            views.retain(|(since, _)| since.elapsed() < SHELF_LIFE);
            !views.is_empty()
        });
    }
}
