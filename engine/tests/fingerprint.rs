//! The fingerprint ignores key order, white space and escapes, and nothing else that no rule names.

use std::collections::HashMap;

use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use refreshd_engine::{
    fingerprint,
    ignore::{self, Ignore, Jq, Pointer},
    json::Document,
};
use serde_json::{Value, json};

/// Chosen to be confused with each other, with other types, and with their own escapes.
const TEXTS: [&str; 16] =
    ["", "a", "b", "ab", "0", "1", "null", "true", "{}", "a/b", "\"", "\\", "\n", "\\n", "\u{1}é", "\u{1f600}"];

fn text(random: &mut StdRng) -> String {
    let text = TEXTS[random.random_range(0..TEXTS.len())];
    // Long strings take other paths through the scanner and the hash.
    text.repeat(if random.random_ratio(1, 20) { random.random_range(2..300) } else { 1 })
}

fn value(random: &mut StdRng, depth: u32) -> Value {
    let width = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 3 } else { 7 }) {
        0 => [json!(null), json!(true), json!(false), json!(0.5)][width].clone(),
        1 => [json!(0), json!(1), json!(1_u64 << 53), json!((1_u64 << 53) + 1)][width].clone(),
        2 => text(random).into(),
        3 | 4 => (0..width).map(|_| (text(random), value(random, depth - 1))).collect(),
        _ => (0..width).map(|_| value(random, depth - 1)).collect(),
    }
}

/// Writes the value with random key order, white space and escapes.
fn spell(value: &Value, random: &mut StdRng) -> String {
    let body = match value {
        Value::String(text) => {
            let escape = |character: char| match character {
                _ if random.random_ratio(1, 4) => {
                    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()
                }
                '/' if random.random() => "\\/".into(),
                _ => {
                    let quoted = json!(character).to_string();
                    quoted[1..quoted.len() - 1].to_owned()
                }
            };
            format!("\"{}\"", text.chars().map(escape).collect::<String>())
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| spell(item, random)).collect::<Vec<_>>().join(","))
        }
        Value::Object(members) => {
            let member = |(key, value)| format!("{}:{}", spell(&json!(key), random), spell(value, random));
            let mut members: Vec<_> = members.iter().map(member).collect();
            members.shuffle(random);
            format!("{{{}}}", members.join(","))
        }
        scalar => scalar.to_string(),
    };
    let mut space = || ["", "", " ", "\r\n\t"].choose(random).copied().unwrap_or_default();
    format!("{}{body}{}", space(), space())
}

/// Makes one small edit somewhere, which may happen to change nothing.
fn edit(target: &mut Value, random: &mut StdRng) {
    match (random.random_range(0..12), target) {
        (0..6, Value::Array(items)) if !items.is_empty() => {
            let index = random.random_range(0..items.len());
            edit(&mut items[index], random);
        }
        (0..6, Value::Object(members)) if !members.is_empty() => {
            let index = random.random_range(0..members.len());
            members.values_mut().skip(index).take(1).for_each(|member| edit(member, random));
        }
        (6, Value::Array(items)) => items.shuffle(random),
        (7, Value::Array(items)) => items.extend(items.last().cloned()),
        (8, Value::Array(items)) => drop(items.pop()),
        (6 | 7, Value::Object(members)) => {
            let mut values: Vec<_> = members.values().cloned().collect();
            values.shuffle(random);
            members.values_mut().zip(values).for_each(|(member, value)| *member = value);
        }
        (8, Value::Object(members)) => drop(members.insert(text(random), value(random, 1))),
        (9, target) => *target = json!([target.clone()]),
        (10, target) => *target = target.to_string().into(),
        (_, target) => *target = value(random, 1),
    }
}

fn print(object: &Value, rules: &[Ignore], random: &mut StdRng) -> u128 {
    let text = spell(object, random);
    let document = Document::parse(text.as_bytes()).expect("every spelling is JSON");
    fingerprint::of(document.root(), &ignore::mark(document.root(), rules))
}

#[test]
fn spelling_never_counts_with_or_without_rules() {
    let random = &mut StdRng::seed_from_u64(1);
    let sources = [".spec | first(.[]?)", r#".. | select(. == "a/b" or . == "\n")"#, r#".spec["\\"]?"#];
    let rules = [Ignore {
        pointers: ["/spec/a~1b", "/spec/\"", "/spec/-1"].map(Pointer::new).into(),
        jq: sources.map(|source| Jq::compile(source).expect("it is jq")).into(),
        list_order: vec![Pointer::new("/spec")],
        ..Ignore::default()
    }];
    for _ in 0..3000 {
        let object = json!({"kind": "Thing", "spec": value(random, 4)});
        for rules in [&rules[..], &[]] {
            assert_eq!(print(&object, rules, random), print(&object, rules, random), "{object}");
        }
    }
}

#[test]
fn different_objects_never_share_a_fingerprint() {
    let (random, mut seen) = (&mut StdRng::seed_from_u64(2), HashMap::new());
    for _ in 0..4000 {
        let mut spec = value(random, 3);
        for _ in 0..8 {
            edit(&mut spec, random);
            let first = seen.entry(print(&json!({"spec": spec}), &[], random)).or_insert_with(|| spec.clone());
            assert_eq!(*first, spec);
        }
    }
    assert!(seen.len() > 10_000, "only {} different objects were tried", seen.len());
}

#[test]
fn a_rule_hides_its_own_field_and_no_change_beside_it() {
    let random = &mut StdRng::seed_from_u64(3);
    let by_pointer = Ignore { pointers: vec![Pointer::new("/spec/noise")], ..Ignore::default() };
    let by_jq = Ignore { jq: vec![Jq::compile(".spec.noise").expect("it is jq")], ..Ignore::default() };
    for rules in [[by_pointer], [by_jq]] {
        for _ in 0..3000 {
            let old = value(random, 3);
            let mut new = old.clone();
            edit(&mut new, random);
            let [before, after] = [&old, &new].map(|kept| {
                let metadata =
                    json!({"resourceVersion": text(random), "generation": 1, "managedFields": value(random, 2)});
                let object = json!({"metadata": metadata, "spec": {"kept": kept, "noise": value(random, 2)}});
                print(&object, &rules, random)
            });
            assert_eq!(before == after, old == new, "{old} to {new}");
        }
    }
}
