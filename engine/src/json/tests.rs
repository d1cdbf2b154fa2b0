use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const SAMPLE: &str = r#" {"a":[1,-2.5e+3,true,false,null,{}, [ ] ],"metadata":{"managedFields":[{"f:x":{".":{}},"k":"\u00e9"}],
    "long key of more than sixteen bytes":"line\n\"quoted\" \ud83d\ude00 \/ é"},"z":0} "#;

fn owned(value: Value<'_>) -> serde_json::Value {
    match value.kind() {
        Kind::Object => value.children().map(|child| (child.key(), owned(child))).collect(),
        Kind::Array => value.children().map(owned).collect(),
        Kind::String => value.text().into(),
        _ => serde_json::from_str(value.raw()).unwrap(),
    }
}

#[test]
fn accepts_and_reads_what_serde_json_does() {
    let mut random = StdRng::seed_from_u64(1);
    let alphabet = b"{}[]\",:\\ \n0123456789.eE+-tfnu/x\x00\x1f\xc3";
    let mut accepted = 0;
    for _ in 0..30_000 {
        let mut text = SAMPLE.as_bytes().to_vec();
        for _ in 0..random.random_range(0..3) {
            let (at, byte) = (random.random_range(0..text.len()), alphabet[random.random_range(0..alphabet.len())]);
            match random.random_range(0..7) {
                0 => text.truncate(at + 1),
                1 | 2 => text.insert(at, byte),
                3 | 4 if text.len() > 1 => drop(text.remove(at)),
                _ => text[at] = byte,
            }
        }
        let shown = String::from_utf8_lossy(&text);
        let valid = str::from_utf8(&text).is_ok() && serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(Document::parse(&text).is_ok(), valid, "{shown}");
        if let Ok(expected) = serde_json::from_slice::<serde_json::Value>(&text) {
            assert_eq!(owned(Document::parse(&text).unwrap().root()), expected, "{shown}");
            accepted += 1;
        }
    }
    assert!(accepted > 10_000);
}

#[test]
fn nesting_stops_at_the_limit() {
    for innermost in ["{}", "[]", "{\"a\":1}"] {
        let nested = |depth: usize| format!("{}{innermost}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        assert!(Document::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert_eq!(Document::parse(nested(MAX_DEPTH + 1).as_bytes()).unwrap_err(), Error::TooDeep);
    }
}

#[test]
fn half_a_surrogate_pair_reads_as_in_go() {
    assert_eq!(Document::parse(br#""a\ud83db""#).unwrap().root().text(), "a\u{fffd}b");
}

#[test]
fn lookups_chain_through_what_is_missing() {
    let document = Document::parse(br#"{"\u0061":{"b":"7"},"list":[1]}"#).unwrap();
    assert!(document.root().get("a").get("b").is("7"));
    assert_eq!(document.root().get("a").get("b").as_i64(), None);
    assert_eq!(document.root().get("x").get("b").kind(), Kind::Missing);
    assert_eq!(document.root().get("list").get("").kind(), Kind::Missing);
}
