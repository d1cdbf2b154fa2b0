use std::{borrow::Cow, collections::HashMap, fmt::Write};

use refreshd_engine::{Change, Delta, Object, Records};

use super::*;
use crate::source::files;

const STAMP: Epoch = Epoch(0x0403_0201);

#[derive(Default)]
struct Held(HashMap<ObjectKey, Record>);

impl Records for Held {
    fn record(&self, key: ObjectKey) -> Option<&Record> {
        self.0.get(&key)
    }

    fn doubts(&self, _: ObjectKey) -> bool {
        false
    }

    fn body(&self, _: ObjectKey) -> Option<Cow<'_, [u8]>> {
        None
    }
}

/// What today's engine makes of the sample's objects being created, and of the first then being deleted.
fn todays_records() -> Vec<(ObjectKey, Record)> {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/src/store/redis/format/version-1/config.yaml");
    let policy = files::load(&[config.into()], &Default::default()).unwrap().policy;
    let objects = include_str!("version-1/objects.jsonl").lines();
    let deletion = objects.clone().take(1).map(|json| (Change::Deleted, json));
    let mut held = Held::default();
    let decide = |(change, json): (Change, &str)| {
        let (delta, object) = (Delta { change, ..Delta::default() }, Object::read(json.as_bytes()).unwrap());
        let record = policy.cluster("", "lab").decide(&delta, &object, &held).record.unwrap();
        held.0.insert(object.key, record.clone());
        (object.key, record)
    };
    objects.map(|json| (Change::Added, json)).chain(deletion).map(decide).collect()
}

fn encoded(key: ObjectKey, record: &Record) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(key, record, STAMP, &mut bytes);
    bytes
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// If this fails, an upgrade would find every stored record unreadable or unequal, and refresh every object once.
#[test]
fn version_1_is_still_written_and_read_with_the_same_digests() {
    let mut sample = String::new();
    for (key, record) in todays_records() {
        let bytes = encoded(key, &record);
        writeln!(sample, "{} {}", hex(&key.0.to_le_bytes()), hex(&bytes)).unwrap();
        assert_eq!(decode(key, &bytes), Some((record, STAMP)));
    }
    let heads = [Absence::Untested, Absence::Certain, Absence::Doubtful].map(|absence| Head::Closed {
        stamp: STAMP,
        absence,
        last_stream: StreamId(5),
    });
    for head in [Head::Open { writer: 7, sequence: 9 }].into_iter().chain(heads) {
        writeln!(sample, "head {}", hex(&head.encode())).unwrap();
        assert_eq!(Head::decode(&head.encode()), Some(head));
    }
    assert!(sample.lines().eq(include_str!("version-1/records.txt").lines()), "the sample is now:\n{sample}");
}

#[test]
fn a_damaged_misplaced_or_newer_record_is_unreadable() {
    for (key, record) in todays_records() {
        let bytes = encoded(key, &record);
        assert_eq!(decode(ObjectKey(key.0 + 16), &bytes), None);
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1;
            assert_eq!((decode(key, &damaged), decode(key, &bytes[..position])), (None, None));
        }
        let mut newer = [&[VERSION + 1], &bytes[1..bytes.len() - CHECK_BYTES]].concat();
        newer.extend(check(key, &newer));
        assert_eq!(decode(key, &newer), None);
    }
}
