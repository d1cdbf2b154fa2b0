//! Records and heads as bytes. `docs/records.md` describes the format.

use bytes::{Buf, BufMut};
use refreshd_engine::{
    ObjectKey, Record,
    record::{Extras, Fingerprint},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::store::{Epoch, StreamId, table::Absence};

const VERSION: u8 = 1;
const CHECK_BYTES: usize = 4;

/// Says in what state a shard's records are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Head {
    /// A stream may hold changes that are not written yet.
    Open {
        /// Random, and that stream's alone.
        writer: u64,
        /// Rises with each of its writes, so that it notices when one is undone.
        sequence: u64,
    },
    /// Every record with this stamp is current, as of that stream's end or later.
    Closed { stamp: Epoch, absence: Absence, last_stream: StreamId },
}

impl Head {
    pub fn encode(self) -> Vec<u8> {
        let mut out = vec![VERSION];
        match self {
            Self::Open { writer, sequence } => {
                out.put_u8(0);
                out.put_u64_le(writer);
                out.put_u64_le(sequence);
            }
            Self::Closed { stamp, absence, last_stream } => {
                out.put_u8(match absence {
                    Absence::Untested => 1,
                    Absence::Certain => 2,
                    Absence::Doubtful => 3,
                });
                out.put_u32_le(stamp.0);
                out.put_u64_le(last_stream.0);
            }
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let [VERSION, state, rest @ ..] = bytes else { return None };
        let mut rest = rest;
        let absence = match (state, rest.len()) {
            (0, 16) => return Some(Self::Open { writer: rest.get_u64_le(), sequence: rest.get_u64_le() }),
            (1, 12) => Absence::Untested,
            (2, 12) => Absence::Certain,
            (3, 12) => Absence::Doubtful,
            _ => return None,
        };
        let (stamp, last_stream) = (Epoch(rest.get_u32_le()), StreamId(rest.get_u64_le()));
        (stamp != Epoch::DOUBTED).then_some(Self::Closed { stamp, absence, last_stream })
    }
}

/// Ties a value to its key, so that neither damage nor another object's record passes for the real one.
fn check(key: ObjectKey, bytes: &[u8]) -> [u8; CHECK_BYTES] {
    (xxh3_64_with_seed(bytes, key.0 as u64) as u32).to_le_bytes()
}

/// Replaces what `out` holds.
pub fn encode(key: ObjectKey, record: &Record, stamp: Epoch, out: &mut Vec<u8>) {
    let flags = [record.deleted, record.tracked, record.owned, record.muted, record.extras.is_some()];
    out.clear();
    out.put_u8(VERSION);
    out.put_u32_le(stamp.0);
    out.put_u8(flags.iter().rfold(0, |byte, flag| byte << 1 | u8::from(*flag)));
    for digest in [record.version, record.uid, record.lifecycle, record.health, record.tree] {
        out.put_u64_le(digest);
    }
    out.put_u32_le(record.tracking_basis);
    out.put_u32_le(record.health_basis);
    out.put_u8(record.real_owners);
    put_length(out, record.app.len());
    out.put_slice(record.app.as_bytes());
    put_list(out, &record.owners, |out, owner| out.put_u128_le(owner.0));
    put_list(out, &record.fingerprints, |out, fingerprint| {
        out.put_u64_le(fingerprint.rules);
        out.put_u128_le(fingerprint.hash);
    });
    if let Some(extras) = &record.extras {
        out.put_u64_le(extras.api);
        put_list(out, &extras.conditions, |out, rule| out.put_u64_le(*rule));
        put_list(out, &extras.claim_templates, |out, (length, digest)| {
            out.put_u8(*length);
            out.put_u64_le(*digest);
        });
        put_list(out, &extras.stateful_sets, |out, set| out.put_u128_le(set.0));
    }
    out.extend(check(key, out));
}

fn put_length(out: &mut Vec<u8>, length: usize) {
    prost::encode_length_delimiter(length, out).expect("a vector grows");
}

fn put_list<T>(out: &mut Vec<u8>, items: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    put_length(out, items.len());
    items.iter().for_each(|item| put(out, item));
}

/// A record and its stamp; `None` for anything but a whole record of this key, in this version of the format.
pub fn decode(key: ObjectKey, bytes: &[u8]) -> Option<(Record, Epoch)> {
    let (mut rest, _) = bytes.split_last_chunk::<CHECK_BYTES>().filter(|(rest, sum)| check(key, rest) == **sum)?;
    let rest = &mut rest;
    take(rest).filter(|version| *version == [VERSION])?;
    let stamp = Epoch(u32::from_le_bytes(take(rest)?));
    let [flags] = take(rest)?;
    let [deleted, tracked, owned, muted, has_extras] = std::array::from_fn(|bit| flags >> bit & 1 == 1);
    let mut record = Record {
        deleted,
        tracked,
        owned,
        muted,
        version: digest(rest)?,
        uid: digest(rest)?,
        lifecycle: digest(rest)?,
        health: digest(rest)?,
        tree: digest(rest)?,
        tracking_basis: u32::from_le_bytes(take(rest)?),
        health_basis: u32::from_le_bytes(take(rest)?),
        real_owners: u8::from_le_bytes(take(rest)?),
        app: length(rest).and_then(|length| str::from_utf8(rest.split_off(..length)?).ok())?.into(),
        owners: list(rest, object_key)?,
        fingerprints: list(rest, |rest| {
            Some(Fingerprint { rules: digest(rest)?, hash: u128::from_le_bytes(take(rest)?) })
        })?,
        extras: None,
    };
    if has_extras {
        record.extras = Some(Box::new(Extras {
            api: digest(rest)?,
            conditions: list(rest, digest)?,
            claim_templates: list(rest, |rest| Some((u8::from_le_bytes(take(rest)?), digest(rest)?)))?,
            stateful_sets: list(rest, object_key)?,
        }));
    }
    rest.is_empty().then_some((record, stamp))
}

fn take<const BYTES: usize>(rest: &mut &[u8]) -> Option<[u8; BYTES]> {
    rest.split_off(..BYTES)?.try_into().ok()
}

fn digest(rest: &mut &[u8]) -> Option<u64> {
    take(rest).map(u64::from_le_bytes)
}

fn object_key(rest: &mut &[u8]) -> Option<ObjectKey> {
    take(rest).map(u128::from_le_bytes).map(ObjectKey)
}

fn length(rest: &mut &[u8]) -> Option<usize> {
    prost::decode_length_delimiter(rest).ok()
}

fn list<T, List: FromIterator<T>>(rest: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<T>) -> Option<List> {
    (0..length(rest)?).map(|_| item(rest)).collect()
}

#[cfg(test)]
mod tests;
