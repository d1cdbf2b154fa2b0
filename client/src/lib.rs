//! The Rust SDK for refreshd.
//!
//! Hand it an informer's [`Event`]s, through one of two layers over a [`Connection`]:
//!
//! - A [`Refresher`] calls your [`Handler`]: it applies delays and merges refreshes. Controllers want this one.
//! - [`Connection::stream`] yields each event's decision, in order, with a tag of yours.
//!
//! Neither blocks its caller or sends a Secret's values. When the service is slow or away, the SDK answers refresh.

mod answer;
mod backlog;
mod connection;
mod driver;
mod event;
mod ledger;
mod object;
mod options;
mod queue;
mod refresher;
pub mod scan;
mod schedule;
mod secret;
mod stream;
mod unary;

pub use answer::{Answer, Counters};
pub use connection::{ConnectError, ConnectOptions, Connection, Credentials, Token, Transport, describe};
pub use event::Event;
pub use object::{Identity, Object};
pub use options::Options;
pub use refreshd_proto::v1::{
    AppLevel, Cluster, Decision, DeltaType, Fate, Filter, GroupKind, Level, Reason, Refresh, Role, Verdict,
};
pub use refresher::{Fallback, Handler, Mode, Refresher};
pub use stream::{Answers, Sender};
