//! What each kind of rule costs, as a ratio to reading and fingerprinting the same object under no rule.
//!
//! Run with `cargo bench -p refreshd-engine --bench rules`.

use std::{
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use refreshd_engine::{
    fingerprint,
    glob::Glob,
    health::{Check, Scripts},
    ignore::{self, Ignore, Jq, Pointer},
    object::Object,
};
use serde_json::{Value, json};

const SIZES: [usize; 4] = [1_000, 10_000, 100_000, 1_000_000];

const EXPRESSIONS: [(&str, &str); 7] = [
    ("jq: path", ".spec.replicas"),
    ("jq: path with []", ".spec.containers[].env[]?.value"),
    ("jq: select", r#".spec.containers[] | select(.name == "app-1") | .image"#),
    ("jq: select with test", r#".spec.containers[] | select(.name | test("^app-1"))"#),
    ("jq: keys", r#".metadata.annotations | .[keys[] | select(startswith("example.com/note-1"))]"#),
    ("jq: to_entries", r#".metadata.annotations | .[to_entries[] | select(.value == "1").key]"#),
    ("jq: ..", ".. | .lastUpdateTime?"),
];

/// Each runs until the budget stops it.
const RUNAWAYS: [&str; 7] = [
    "range(3000) as $a | range(3000) as $b | range(3000) | empty",
    "range(3000) as $a | range(3000) as $b | tojson | empty",
    "range(3000) as $a | range(3000) as $b | [..] | sort | empty",
    r#"range(3000) as $a | range(3000) as $b | select(.kind | test("(a{\($b % 50)})+\($b)"))"#,
    r#"range(3000) as $a | range(3000) as $b | select(.kind | test("(?i)[!-\\x{10ffff}]\($b)"))"#,
    r#"tojson as $all | range(3000) as $a | range(3000) as $b | select($all | test("[a-m].{18}[A-Z]{9}"))"#,
    "range(3000) as $a | range(3000) as $b | .. | {a: ., b: [.]} | empty",
];

const SCRIPT: &str = r#"
for _, condition in ipairs(obj.status.conditions) do
  if condition.type == "Ready" and condition.status == "True" then return {status = "Healthy"} end
end
return {status = "Progressing"}
"#;

/// An object with this many containers, each with an annotation and its managed fields.
fn object(containers: usize) -> String {
    let container = |index| {
        let env = json!([{"name": "MODE", "value": "production"}, {"name": "SHARD", "value": format!("{index}")}]);
        json!({"name": format!("app-{index}"), "image": "registry.example.com/shop/app:1.24.3", "env": env})
    };
    let fields = |index| {
        let env = json!({".": {}, r#"k:{"name":"MODE"}"#: {".": {}, "f:name": {}, "f:value": {}}});
        (format!(r#"k:{{"name":"app-{index}"}}"#), json!({".": {}, "f:name": {}, "f:image": {}, "f:env": env}))
    };
    let annotation = |index| (format!("example.com/note-{index}"), format!("{index}"));
    let owned: Value = (0..containers).map(fields).collect();
    let object = json!({
        "apiVersion": "example.com/v1",
        "kind": "Thing",
        "metadata": {
            "name": "shop", "namespace": "shop", "uid": "0b5c5f0e-6f4e-4b52-9d0e-1f1f6f3d8a11", "resourceVersion": "1",
            "annotations": (0..containers).map(annotation).collect::<Value>(),
            "managedFields": [
                {"manager": "deployer", "fieldsV1": {"f:spec": {"f:containers": owned}}},
                {"manager": "autoscaler", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
            ],
        },
        "spec": {"replicas": 3, "containers": (0..containers).map(container).collect::<Value>()},
        "status": {"conditions": [{"type": "Ready", "status": "True", "lastUpdateTime": "2026-01-01T00:00:00Z"}]},
    });
    object.to_string()
}

/// Reads, assesses and fingerprints the object about 2 MB's worth of times, and gives the time for one.
fn time(text: &str, rules: &[Ignore], check: &Check) -> Duration {
    let (start, runs) = (Instant::now(), 2_000_000 / text.len());
    for _ in 0..runs {
        let object = Object::read(black_box(text.as_bytes())).expect("it is an object");
        let marks = ignore::mark(object.root(), rules);
        black_box((check.assess(&object, &marks), fingerprint::of(object.root(), &marks)));
    }
    start.elapsed() / runs as u32
}

/// The best times without and with the rule, taken in turns so that both meet the same machine.
fn best_times(text: &str, rule: &Ignore, check: &Check) -> [f64; 2] {
    let turn = |_| [time(text, &[], &Check::default()), time(text, std::slice::from_ref(rule), check)];
    let turns: Vec<_> = (0..15).map(turn).collect();
    [0, 1].map(|side| turns.iter().map(|turn| turn[side].as_secs_f64()).fold(f64::MAX, f64::min))
}

fn row(name: &str, cells: impl IntoIterator<Item = f64>) {
    println!("{name:<32}{}", cells.into_iter().map(|cell| format!("{cell:>10.2}")).collect::<String>());
}

fn main() -> Result<(), Box<dyn Error>> {
    let (empty, each) = (object(0).len(), (object(1000).len() - object(0).len()) / 1000);
    let objects = SIZES.map(|size| object(((size - empty) / each).max(1)));
    let managers = |name: &str| Ignore { managers: vec![name.into()], ..Ignore::default() };
    let mut rules = vec![
        ("pointer", Ignore { pointers: vec![Pointer::new("/spec/replicas")], ..Ignore::default() }),
        ("annotation glob", Ignore { annotations: vec![Glob::new("example.com/note-1*")?], ..Ignore::default() }),
        ("listOrder", Ignore { list_order: vec![Pointer::new("/spec/containers")], ..Ignore::default() }),
        ("manager: absent", managers("nobody")),
        ("manager: of one field", managers("autoscaler")),
        ("manager: of most fields", managers("deployer")),
    ];
    for (name, source) in EXPRESSIONS {
        rules.push((name, Ignore { jq: vec![Jq::compile(source)?], ..Ignore::default() }));
    }
    let mut scripts = Scripts::default();
    scripts.add_override("example.com/Thing", SCRIPT, false)?;

    let ratios = |rule: &Ignore, check: &Check| {
        objects.each_ref().map(|text| best_times(text, rule, check)).map(|[without, with]| with / without)
    };
    let plain = objects.each_ref().map(|text| best_times(text, &Ignore::default(), &Check::default())[0]);
    row("object, KB", objects.iter().map(|text| text.len() as f64 / 1e3));
    row("no rule, µs", plain.map(|seconds| seconds * 1e6));
    for (name, rule) in &rules {
        row(name, ratios(rule, &Check::default()));
        assert!(!rule.jq.iter().any(Jq::over_budget), "{name} was set aside");
    }
    let lua = scripts.check_for("example.com", "Thing");
    row("Lua health", ratios(&Ignore::default(), &lua));
    assert!(!lua.is_stand_in(), "the script was set aside");

    for (number, source) in (1..).zip(RUNAWAYS) {
        let mut cells = Vec::new();
        for (text, plain) in objects.iter().zip(plain) {
            let (rule, object) =
                (Ignore { jq: vec![Jq::compile(source)?], ..Ignore::default() }, Object::read(text.as_bytes())?);
            let start = Instant::now();
            black_box(ignore::mark(object.root(), [&rule]));
            cells.push(start.elapsed().as_secs_f64() / plain);
            assert!(rule.jq[0].over_budget(), "{source} ended by itself");
        }
        row(&format!("jq: runaway {number}, its one run"), cells);
    }
    Ok(())
}
