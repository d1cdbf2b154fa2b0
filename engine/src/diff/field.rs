//! The name of a place in an object.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The longest key that is kept whole: that of an annotation, with a prefix of 253 and a name of 63.
const MAX_KEY_BYTES: usize = 317;

/// One step from a container to a value in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    /// The member of an object.
    Key(SmolStr),
    /// A member whose key is too long to keep. This is how it starts.
    LongKey(SmolStr),
    /// The item of a list, counted from 0.
    Item(u32),
    /// Any item of a list.
    AnyItem,
}

impl Step {
    pub(super) fn key(key: &str) -> Self {
        if key.len() <= MAX_KEY_BYTES {
            Self::Key(key.into())
        } else {
            Self::LongKey(key[..key.floor_char_boundary(64)].into())
        }
    }
}

/// A path from the top of an object. It shows as `spec.ports[0].name` or `metadata.labels["a/b"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field(pub Vec<Step>);

impl Field {
    /// Whether it is the other field, or inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Whether its first steps are these keys.
    pub fn starts_with(&self, keys: &[&str]) -> bool {
        keys.len() <= self.0.len()
            && self.0.iter().zip(keys).all(|(step, key)| matches!(step, Step::Key(own) if own == key))
    }

    /// The same field of any item, wherever it passes through a list.
    pub fn in_any_item(&self) -> Self {
        Self(self.0.iter().map(|step| if let Step::Item(_) = step { Step::AnyItem } else { step.clone() }).collect())
    }

    /// The JSON pointer to exactly this field, if there is one.
    pub fn pointer(&self) -> Option<String> {
        let step = |step: &Step| match step {
            Step::Key(key) => Some(format!("/{}", key.replace('~', "~0").replace('/', "~1"))),
            Step::Item(index) => Some(format!("/{index}")),
            Step::LongKey(_) | Step::AnyItem => None,
        };
        self.0.iter().map(step).collect()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            key.starts_with(|first: char| first.is_ascii_alphabetic())
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if is_word(key) => {
                    if position > 0 {
                        out.write_char('.')?;
                    }
                    out.write_str(key)?;
                }
                Step::Key(key) => write!(out, "[{}]", serde_json::Value::from(key.as_str()))?,
                Step::LongKey(start) => write!(out, "[{}...]", serde_json::Value::from(start.as_str()))?,
                Step::Item(index) => write!(out, "[{index}]")?,
                Step::AnyItem => out.write_str("[]")?,
            }
        }
        Ok(())
    }
}
