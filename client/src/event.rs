//! A watch event, and its form on the wire.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use refreshd_proto::{
    MAX_OBJECT_BYTES,
    v1::{Attribution, Delta},
};

use crate::{AppLevel, Decision, DeltaType, Filter, Level, Object, Reason, Refresh, Verdict, secret};

/// One watch event, with whatever the caller already knows about it.
#[derive(Clone, Debug)]
pub struct Event {
    object: Object,
    /// Everything but the object.
    delta: Delta,
}

impl Event {
    /// An object from the first listing of a caller that starts afresh.
    ///
    /// A running caller that lists again knows its previous versions, and sends the other three types.
    pub fn listed(object: Object) -> Self {
        Self::new(DeltaType::Listed, object, "")
    }

    /// An object that was created.
    pub fn added(object: Object) -> Self {
        Self::new(DeltaType::Added, object, "")
    }

    /// An object that changed. Only the resourceVersion of `old` is read: [`Event::new`] takes that alone.
    pub fn modified(old: &Object, new: Object) -> Self {
        Self::new(DeltaType::Modified, new, old.resource_version())
    }

    /// An object that is gone, as the caller last had it.
    pub fn deleted(last: Object) -> Self {
        let version = last.resource_version().into_owned();
        Self::new(DeltaType::Deleted, last, version)
    }

    /// Any event. `previous_version` is the resourceVersion that the caller had before it, or empty.
    pub fn new(change: DeltaType, object: Object, previous_version: impl Into<String>) -> Self {
        let delta = Delta { r#type: change.into(), previous_version: previous_version.into(), ..Delta::default() };
        Self { object, delta }
    }

    /// Gives the new version's health status, such as `Healthy`. Empty says that it has none.
    pub fn with_health(mut self, status: impl Into<String>) -> Self {
        self.delta.health = Some(status.into());
        self
    }

    /// Gives the old version's apps. An empty list says that it has none.
    pub fn with_old_apps(mut self, apps: Vec<AppLevel>) -> Self {
        self.delta.old_apps = Some(Attribution { apps });
        self
    }

    /// Gives the new version's apps. An empty list says that it has none.
    pub fn with_new_apps(mut self, apps: Vec<AppLevel>) -> Self {
        self.delta.new_apps = Some(Attribution { apps });
        self
    }

    /// Asks what a proxy should do to the event, which the decision's `fate` then says.
    pub fn with_filter(mut self, filter: Filter) -> Self {
        self.delta.set_filter(filter);
        self
    }

    /// Gives the time of the event, if that is not when it is sent.
    pub fn seen_at(mut self, time: SystemTime) -> Self {
        self.delta.seen_unix_ms = unix_ms(time);
        self
    }

    /// The object that the event is about.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The type of event.
    pub fn change(&self) -> DeltaType {
        self.delta.r#type()
    }

    /// The resourceVersion that the caller had before this event, or empty.
    pub fn previous_version(&self) -> &str {
        &self.delta.previous_version
    }

    /// The event as a delta, with a Secret's values masked, or why it must not be sent.
    pub fn into_delta(self) -> Result<Delta, Reason> {
        let prepared = self.prepare();
        prepared.unsendable.map_or(Ok(prepared.delta), Err)
    }

    pub(crate) fn prepare(self) -> Prepared {
        let Self { object, mut delta } = self;
        if delta.seen_unix_ms == 0 {
            delta.seen_unix_ms = unix_ms(SystemTime::now());
        }
        let unsendable = sendable(&object).map(|json| delta.object = json).err();
        Prepared {
            bytes: object.json().len().max(delta.object.len()),
            defines_api: object.defines_api(),
            leaves_gap: unsendable.is_some() && !object.name().is_empty(),
            unsendable,
            delta,
        }
    }
}

/// An event that is ready to queue.
pub(crate) struct Prepared {
    pub delta: Delta,
    /// What it counts for in the queue.
    pub bytes: usize,
    pub defines_api: bool,
    pub unsendable: Option<Reason>,
    /// It is unsendable, yet may be some object's owner.
    pub leaves_gap: bool,
}

impl Prepared {
    /// The answer that is safe without asking.
    pub fn own_decision(&self, reason: Reason) -> Decision {
        let mut apps: Vec<Refresh> = Vec::new();
        for app in self.delta.old_apps.iter().chain(&self.delta.new_apps).flat_map(|given| &given.apps) {
            let level = if app.level() == Level::Tree { Level::Tree } else { Level::Compare };
            match apps.iter_mut().find(|known| known.name == app.name) {
                Some(known) => known.set_level(known.level().max(level)),
                None => apps.push(Refresh { name: app.name.clone(), level: level.into(), delay_ms: 0 }),
            }
        }
        Decision {
            verdict: Verdict::Refresh.into(),
            reason: reason.into(),
            apps,
            rediscover: self.defines_api,
            incomplete: true,
            ..Decision::default()
        }
    }
}

/// What cannot be identified stays here, since it may be a Secret.
fn sendable(object: &Object) -> Result<Bytes, Reason> {
    let within_limit = |json: Bytes| if json.len() <= MAX_OBJECT_BYTES { Ok(json) } else { Err(Reason::TooLarge) };
    let json = within_limit(object.json().clone())?;
    let kind = object.kind();
    if !object.is_readable() {
        Err(Reason::NotJson)
    } else if kind.is_empty() || object.name().is_empty() {
        Err(Reason::NoIdentity)
    } else if kind.eq_ignore_ascii_case("Secret") && !object.group().contains('.') {
        // A custom kind of that name has a dot in its group.
        within_limit(secret::masked(object).ok_or(Reason::NotJson)?)
    } else {
        Ok(json)
    }
}

fn unix_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(i64::MAX))
}
