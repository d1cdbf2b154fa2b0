//! Filters the cluster cache's lists and watches.
//!
//! The service gives each event a fate. The proxy adds what it alone knows: which version its caller has ([`view`]),
//! what was just written ([`writes`]), and what was hidden before ([`hidden`]).

mod hidden;
mod judge;
mod list;
mod view;
mod watch;
mod writes;

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use http::{header, request::Parts};
use refreshd_client::{Cluster, Fate, Object};
use xxhash_rust::xxh3::xxh3_64;

pub use self::hidden::Hidden;
use self::{
    judge::Judge,
    view::{Id, Shelf, Standing, View},
    writes::Writes,
};
use crate::{Options, metrics::Metrics, request::Collection};

/// What one cluster's lists and watches share.
pub(crate) struct Filter {
    pub writes: Writes,
    pub metrics: Metrics,
    options: Arc<Options>,
    judge: Judge,
    shelf: Shelf,
    /// Its keys are random, so a digest tells nothing of a token.
    hasher: RandomState,
}

impl Filter {
    pub fn new(cluster: Cluster, options: Arc<Options>) -> Self {
        let (writes, shelf, hasher) = Default::default();
        let metrics = Metrics::new(&cluster.server);
        Self { writes, metrics, judge: Judge::new(cluster, &options), options, shelf, hasher }
    }

    /// Drops what is too old to be of use.
    pub fn sweep(&self) {
        self.writes.sweep();
        self.shelf.sweep();
    }
}

/// One collection, as one caller reads it.
pub(crate) struct Source {
    filter: Arc<Filter>,
    collection: Collection,
    /// A digest of the collection's URL, which is the same in every process.
    place: u64,
    /// A digest of that and of who asks.
    reader: u64,
}

impl Source {
    pub fn new(filter: &Arc<Filter>, collection: Collection, head: &Parts) -> Self {
        let place = xxh3_64([filter.judge.server(), head.uri.path()].concat().as_bytes());
        let caller = [header::AUTHORIZATION, header::USER_AGENT].map(|name| head.headers.get(name));
        Self { filter: filter.clone(), collection, place, reader: filter.hasher.hash_one((place, caller)) }
    }

    /// Where an object stands after an answer. Without one, what was hidden stays so until it is asked about again.
    fn standing(&self, view: &mut View, id: Id, object: &Object, fate: Option<Fate>) -> Standing {
        let hidden = &self.filter.options.hidden;
        let may_stay_hidden = || {
            refreshd_engine::Object::read(object.json()).is_ok_and(|object| !refreshd_engine::must_be_shown(&object))
        };
        view.doubts.remove(&id);
        match fate {
            Some(Fate::Hide) => Standing::Hidden,
            Some(Fate::Pass | Fate::Withhold) => Standing::Plain,
            None if hidden.contains(self.place, id) && may_stay_hidden() => {
                hidden.raise_doubt(self.place);
                // A copy, so that the page that it came in can go.
                view.doubts.insert(id, Object::from_json(object.json().to_vec()));
                Standing::Hidden
            }
            Some(Fate::Managed | Fate::Unspecified) | None => Standing::Managed,
        }
    }
}
