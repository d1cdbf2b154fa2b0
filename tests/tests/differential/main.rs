//! Ignore rules against the real thing: gojq and evanphx/json-patch at the versions that Argo CD uses, and Kubernetes.

mod generate;
mod managers;

use std::{
    io::{Seek, Write},
    process::Command,
};

use refreshd_engine::{
    ignore::{Jq, JqFailure, Pointer},
    json::{self, Document, Kind},
    marks::Marks,
};
use serde_json::{Value, json};

use generate::Generator;

/// Answers each case with the program in `tests/oracle`.
fn oracle(cases: &[Value]) -> anyhow::Result<Vec<Value>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(cases.iter().map(Value::to_string).collect::<String>().as_bytes())?;
    input.rewind()?;
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/oracle");
    let output = Command::new("go").args(["run", "."]).current_dir(folder).stdin(input).output()?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

fn left(value: json::Value<'_>, marks: &Marks) -> Value {
    let children = value.children().filter(|child| !marks.is_removed(*child));
    match value.kind() {
        Kind::Object => children.map(|child| (child.key(), left(child, marks))).collect(),
        Kind::Array => children.map(|child| left(child, marks)).collect(),
        _ => value.raw().parse().expect("a scalar is JSON"),
    }
}

/// The engine's answer to a case, in the oracle's form.
fn engine(case: &Value) -> Value {
    let text = case.to_string();
    let case = Document::parse(text.as_bytes()).expect("a case is JSON");
    let [object, pointers, jq] = case.root().fields(["object", "pointers", "jq"]);
    let mut marks = Marks::new(object);
    pointers.children().for_each(|pointer| Pointer::new(&pointer.text()).remove(object, &mut marks));
    let outcome = |source: json::Value<'_>| match Jq::compile(&source.text()).map(|jq| jq.remove(object, &mut marks)) {
        Err(_) => "invalid",
        Ok(Ok(())) => "ok",
        Ok(Err(JqFailure::WholeObject)) => "whole",
        Ok(Err(_)) => "error",
    };
    let outcomes: Vec<_> = jq.children().map(outcome).collect();
    json!({"object": left(object, &marks), "outcomes": outcomes})
}

/// Compares the answers, and checks that at least a tenth of the cases removed something.
fn assert_agreement(seed: u64, count: usize, mut case: impl FnMut(&mut Generator) -> Value) {
    let mut generator = Generator::new(seed);
    let cases: Vec<_> = (0..count).map(|_| case(&mut generator)).collect();
    let expected = oracle(&cases).expect("the oracle runs");
    assert_eq!(expected.len(), count);
    let answers = cases.iter().zip(&expected).map(|(case, expected)| (case, expected, engine(case)));
    let mut differences: Vec<_> = answers
        .filter(|(_, expected, actual)| *expected != actual)
        .map(|(case, expected, actual)| format!("{case}\n  oracle {expected}\n  engine {actual}"))
        .collect();
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(12)].join("\n")
    );
    let removing = cases.iter().zip(&expected).filter(|(case, answer)| case["object"] != answer["object"]).count();
    assert!(removing * 10 > count, "only {removing} of {count} cases removed anything");
}

#[test]
fn pointers_remove_what_json_patch_removes() {
    assert_agreement(
        1,
        5000,
        |generator| json!({"object": generator.object(), "pointers": [generator.pointer(), generator.pointer(), generator.pointer()]}),
    );
}

#[test]
fn paths_remove_what_gojq_removes() {
    // On its own a path often meets the wrong type, so half of them get several tries.
    let mut templates = ["#P", "(.a, .b, .c) | try (#P)"].into_iter().cycle();
    assert_agreement(
        2,
        20_000,
        |generator| json!({"object": generator.object(), "jq": [generator.expand(templates.next().unwrap_or_default(), 2)]}),
    );
}

#[test]
fn later_steps_see_what_earlier_ones_left() {
    assert_agreement(3, 5000, |generator| {
        let jq = [generator.expand("#P", 1), generator.expand("#P", 1), generator.expand("#P", 1)];
        json!({"object": generator.object(), "pointers": [generator.pointer()], "jq": jq})
    });
}

/// A value shows only through what it selects, so gojq computes it first and the rule then tests for that result.
#[test]
fn values_and_conditions_are_those_of_gojq() {
    let mut generator = Generator::new(4);
    let probes: Vec<_> =
        (0..20_000).map(|_| (generator.object(), generator.expand("[.[] | [try #V catch \"failed\"]]", 2))).collect();
    // Closing the `del(` early makes the oracle return the value.
    let ask = |(object, value): &(Value, String)| json!({"object": object, "jq": [format!("empty) | {{result: {value}}} | (.")]});
    let results = oracle(&probes.iter().map(ask).collect::<Vec<_>>()).expect("the oracle runs");
    let mut cases = probes.iter().zip(results).map(|((object, value), answer)| {
        json!({"object": object, "jq": [format!("select({value} == {}).kind", answer["object"]["result"])]})
    });
    assert_agreement(4, probes.len(), |_| cases.next().expect("there is a case for each probe"));
}
