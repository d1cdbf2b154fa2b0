//! Whatever is read as a stored record is written so that it reads the same.
#![no_main]

use refreshd_engine::ObjectKey;
use refreshd_server::store::redis::format::{decode, encode};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const KEY: ObjectKey = ObjectKey(7);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    decode(KEY, bytes);
    // With the right checksum, which a fuzzer would never guess.
    let check = (xxh3_64_with_seed(bytes, KEY.0 as u64) as u32).to_le_bytes();
    let Some((record, stamp)) = decode(KEY, &[bytes, &check].concat()) else { return };
    let mut written = Vec::new();
    encode(KEY, &record, stamp, &mut written);
    assert_eq!(decode(KEY, &written), Some((record, stamp)));
});
