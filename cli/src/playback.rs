//! A recording's events as deltas, each with the version before it, for commands that name what changed.

use std::{path::Path, sync::Arc, time::UNIX_EPOCH};

use anyhow::Context;
use foldhash::HashMap;
use refreshd_client::{Cluster, DeltaType};
use refreshd_proto::v1::Delta;

use crate::{
    flags::server::cluster,
    paths::input_name,
    recording::{Content, ObjectName, Recording},
    terminal,
};

/// One event.
pub struct Step<'a> {
    /// Where it happened.
    pub cluster: Cluster,
    /// With a Secret's values masked.
    pub delta: Delta,
    /// The JSON of the object's last version in the recording.
    pub previous: Option<&'a [u8]>,
    /// The last time that the recording gave, in Unix milliseconds; 0 if it has given none.
    pub unix_ms: i64,
}

/// Shows `visit` each event, and warns of those that cannot be read. It holds one version of each live object.
pub fn play(path: &Path, mut visit: impl FnMut(Step<'_>) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let source = input_name(path);
    let mut bodies = HashMap::<Arc<ObjectName>, Box<[u8]>>::default();
    let (mut unix_ms, mut unreadable, mut first_unreadable) = (0, 0u64, None);
    for entry in Recording::open(path).with_context(|| format!("cannot read {source}"))? {
        let entry = entry.with_context(|| source.to_string())?;
        let since_epoch = entry.time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        unix_ms = since_epoch.map_or(unix_ms, |time| time.as_millis() as i64);
        let change = match entry.content {
            Content::Bookmark => continue,
            Content::Change(name, event) => event.into_delta().ok().map(|delta| (name, delta)),
            Content::WatchError | Content::Unreadable(_) => None,
        };
        let Some((name, delta)) = change else {
            unreadable += 1;
            first_unreadable.get_or_insert(entry.line);
            continue;
        };
        let cluster = cluster(&name.cluster);
        let previous = match delta.r#type() {
            DeltaType::Deleted => bodies.remove(&name),
            _ => bodies.insert(name, delta.object[..].into()),
        };
        visit(Step { cluster, delta, previous: previous.as_deref(), unix_ms })?;
    }
    if let Some(line) = first_unreadable {
        terminal::warn(format_args!("{source}: left out {unreadable} that cannot be read, from line {line} on"));
    }
    Ok(())
}
