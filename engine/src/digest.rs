//! Short digests that are the same on every machine, since records outlive the process that wrote them.

use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{fingerprint, json::Value};

/// A running digest of a sequence of parts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) fn text(self, text: &str) -> Self {
        self.number(xxh3_64(text.as_bytes()))
    }

    pub(crate) fn number(self, number: u64) -> Self {
        Self(xxh3_64_with_seed(&number.to_le_bytes(), self.0))
    }

    /// Adds a whole JSON value, which may be missing.
    pub(crate) fn value(self, value: Value<'_>) -> Self {
        self.number(fingerprint::of_value(value))
    }

    pub(crate) fn finish(self) -> u64 {
        self.0
    }
}

/// The digest of a piece of configuration.
pub(crate) fn of(value: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(value).expect("configuration has only string keys"))
}
