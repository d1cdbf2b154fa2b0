//! Removal itself is compared with gojq and json-patch in the `tests` crate. These cover what is refreshd's own.

use serde_json::{Value as Json, json};

use super::*;
use crate::{fingerprint, json::Document};

fn jq(source: &str) -> Ignore {
    Ignore { jq: vec![Jq::compile(source).unwrap()], ..Ignore::default() }
}

fn pointers(texts: &[&str]) -> Ignore {
    Ignore { pointers: texts.iter().map(|text| Pointer::new(text)).collect(), ..Ignore::default() }
}

fn managers(names: &[&str]) -> Ignore {
    Ignore { managers: names.iter().map(ToString::to_string).collect(), ..Ignore::default() }
}

fn print(rules: &[Ignore], object: &Json) -> u128 {
    let text = object.to_string();
    let document = Document::parse(text.as_bytes()).unwrap();
    fingerprint::of(document.root(), &mark(document.root(), rules))
}

/// Whether the rules hide a change from one `spec` to another.
fn hides(rules: &[Ignore], old: Json, new: Json) -> bool {
    print(rules, &json!({"kind": "Thing", "spec": old})) == print(rules, &json!({"kind": "Thing", "spec": new}))
}

fn run(expression: &Jq, object: &str) -> Result<(), JqFailure> {
    let document = Document::parse(object.as_bytes()).unwrap();
    expression.remove(document.root(), &mut Marks::new(document.root()))
}

/// Runs on a stack of the size that the service's threads have.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn many_keys(value: &str) -> Json {
    (0..10_000).map(|index| (format!("example.com/key-{index}"), json!(value))).collect()
}

#[test]
fn an_emptied_parent_equals_an_empty_or_absent_one() {
    for (rule, full) in [
        (pointers(&["/spec/a/b/c"]), json!({"b": {"c": 1}})),
        (jq(".spec.a.b.c"), json!({"b": {"c": 1}})),
        (jq(r#".spec.a.b[] | select(.name == "agent")"#), json!({"b": [{"name": "agent"}]})),
        (jq(r#".spec.a.b[]? | select(.name == "agent")"#), json!({"b": [{"name": "agent"}]})),
        (jq(r#".spec.a.b | .[keys[] | select(startswith("x"))]"#), json!({"b": {"x1": 1}})),
    ] {
        let empty = if full["b"].is_array() { json!({"b": []}) } else { json!({"b": {}}) };
        let rules = [rule];
        for other in [json!({"a": empty}), json!({"a": {}}), json!({})] {
            assert!(hides(&rules, json!({"a": full}), other.clone()), "{:?} {other}", json!(rules));
        }
    }
}

#[test]
fn an_empty_object_counts_where_no_ignored_field_belongs() {
    for source in [".spec.a.b", ".. | .time?", r#".spec | select(.podSelector.x == 1) | .a"#, "recurse(.[]?).time?"] {
        assert!(!hides(&[jq(source)], json!({"n": 1}), json!({"n": 1, "podSelector": {}})), "{source}");
    }
    assert!(hides(&[jq(".. | .time?")], json!({"n": 1}), json!({"n": 1, "status": {"time": 5}})));
}

#[test]
fn steps_of_one_rule_see_its_removals_and_other_rules_do_not() {
    let one_rule = [Ignore { jq: jq(".spec[0]").jq, ..pointers(&["/spec/0"]) }];
    assert!(hides(&one_rule, json!([1, 2, 3]), json!([8, 9, 3])));
    let two_rules = [pointers(&["/spec/0"]), jq(".spec[0]")];
    assert!(hides(&two_rules, json!([1, 2, 3]), json!([8, 2, 3])));
    assert!(!hides(&two_rules, json!([1, 2, 3]), json!([1, 9, 3])));
}

#[test]
fn a_failure_is_named_and_removes_nothing() {
    for (source, failure) in [
        (".spec.a, (.spec | to_entries[])", JqFailure::NotAPath),
        (r#".spec.a, (.spec | with_entries(select(.key == "a")))"#, JqFailure::NotAPath),
        (".spec.a, select(.kind)", JqFailure::WholeObject),
        (".[]", JqFailure::WholeObject),
        (".spec.a, .spec.list[]", JqFailure::MissingList),
        (".spec.a, error(.spec.a)", JqFailure::Runtime),
        (".spec.a, (range(1e9) | empty)", JqFailure::OverBudget),
    ] {
        assert_eq!(run(&Jq::compile(source).unwrap(), r#"{"kind":"Thing","spec":{"a":1}}"#), Err(failure), "{source}");
        assert!(!hides(&[jq(source)], json!({"a": 1}), json!({"a": 2})), "{source}");
    }
}

#[test]
fn what_does_not_compile_says_why() {
    for (source, message) in [
        (".spec.items[].*", "expected key at character 15"),
        ("", "expected term at character 1"),
        (".a) | (.b", "expected token at character 3"),
        ("spec.replicas", "spec/0 is not defined"),
        (".a |= 1", "an assignment makes a new value"),
        ("del(.a)", "del makes a new value"),
    ] {
        let error = Jq::compile(source).unwrap_err().to_string();
        assert!(error.starts_with(message), "{source}: {error}");
    }
}

#[test]
fn nothing_outside_the_object_can_be_reached() {
    for source in ["now", "halt", "halt_error", "input", "input_filename", "debug", "stderr", "localtime", "$__loc__"] {
        assert!(matches!(Jq::compile(source), Err(JqError::Undefined(_))), "{source}");
    }
    assert!(hides(&[jq("select(env == {} and $ENV == {}) | .spec")], json!(1), json!(2)));
}

#[test]
fn runaway_expressions_pass_their_budget() {
    on_a_small_stack(|| {
        let doubling = |step: &str| format!("{}empty", format!("{step} | ").repeat(50));
        for source in [
            "def f: f; f",
            "def f: ., f; f",
            "def f(g): f(g | g); f(.)",
            "def f: [{a: (try (reduce f as [$x] (0; .)) catch .)}]; f",
            r#"def f: "\(.[f:] // 1)" + 1; f"#,
            "recurse(.)",
            "try range(1e18) catch empty",
            &doubling("(., .)"),
            &doubling("(tojson + tojson)"),
            &format!("{}tojson", "[., .] | ".repeat(50)),
            &format!("{}select(. == .)", "[., .] | ".repeat(50)),
            "reduce range(1000) as $x (.; [.])",
            r#"range(1000) as $n | .kind | select(test("(a{\($n)})+x"))"#,
            r#"reduce range(30) as $x ("ab"; gsub("a"; "aaaa"))"#,
            "[range(2000)] | . - map(-1)",
            r#"select(.kind | test("[!-\\x{10ffff}]"; "i"))"#,
        ] {
            let failure = run(&Jq::compile(source).unwrap(), r#"{"kind":"Thing"}"#);
            assert_eq!(failure, Err(JqFailure::OverBudget), "{source}");
        }
    });
}

#[test]
fn the_deepest_work_on_the_deepest_object_fits_the_stack() {
    on_a_small_stack(|| {
        let deep = format!("{}{}", "[".repeat(255), "]".repeat(255));
        let object = format!(r#"{{"a":{deep},"text":"{deep}","padding":"{}"}}"#, "x".repeat(1 << 20));
        let wrapped = "reduce range(63) as $x (.a; [.])";
        for work in [
            format!("({wrapped} | . == .)"),
            format!("({wrapped} | contains(.))"),
            format!("({wrapped} | tojson)"),
            r#"(.text | test("((((((((((((((((((((((((((((((a))))))))))))))))))))))))))))))"))"#.into(),
            "(.text[200:-200] | fromjson)".into(),
        ] {
            for again in
                ["f", "[f]", ".[f:]", "{a: f}", "1 + f", "foreach f as $x (0; 0)", ".[f]", ".a[]?[]? as $x | f"]
            {
                let source = format!("def f: ({work} | empty), ({again}); f");
                assert_eq!(run(&Jq::compile(&source).unwrap(), &object), Err(JqFailure::OverBudget), "{source}");
            }
        }
        assert_eq!(run(&Jq::compile(".a | ..").unwrap(), &object), Ok(()));
    });
}

#[test]
fn no_source_overflows_the_stack() {
    on_a_small_stack(|| {
        for (open, close) in [
            ("(", ")"),
            ("[", "]"),
            ("{a:", "}"),
            ("-", ""),
            ("try ", ""),
            (".|", ""),
            (".+", ""),
            ("\"\\(", ")\""),
            ("if . then ", " end"),
            ("def f:.;", ""),
            (". as $x|", ""),
            ("", "[.]"),
            (".[", "]"),
            (".,", ""),
            ("", ".a"),
        ] {
            for count in [100, 8000 / (open.len() + close.len())] {
                let source = format!("{}.a{}", open.repeat(count), close.repeat(count));
                match Jq::compile(&source) {
                    Ok(expression) => assert_ne!(run(&expression, r#"{"a":null,"b":1}"#), Err(JqFailure::MissingList)),
                    Err(error) => assert_eq!(error, JqError::TooLarge, "{open}"),
                }
            }
        }
        assert!(matches!(Jq::compile(&"(".repeat(8192)), Err(JqError::Syntax { .. })));
        assert_eq!(Jq::compile(&" ".repeat(8193)).unwrap_err(), JqError::TooLarge);
    });
}

#[test]
fn an_expression_that_passed_its_budget_is_reported_and_set_aside_for_a_while() {
    let expression = Jq::compile("(range(.n) | empty), .a").unwrap();
    let (cheap, dear) = (r#"{"n":1}"#, r#"{"n":1e9}"#);
    assert_eq!((run(&expression, cheap), expression.over_budget()), (Ok(()), false));
    assert_eq!((run(&expression, dear), expression.over_budget()), (Err(JqFailure::OverBudget), true));
    assert!(Jq::any_over_budget());
    assert_eq!((0..10_000).position(|_| run(&expression, cheap).is_ok()), Some(4096));
}

#[test]
fn many_expressions_share_a_budget_and_cannot_set_aside_another_rule() {
    let dear = || jq("range(2000) | empty");
    let one_rule = Ignore { jq: (0..1000).flat_map(|_| dear().jq).collect(), ..Ignore::default() };
    let rules = [one_rule, jq(".spec")];
    assert!(hides(&rules, json!(1), json!(2)));
    assert!(!rules[0].jq[0].over_budget() && rules[0].jq[10..].iter().all(Jq::over_budget));

    let rules: Vec<_> = (0..1000).map(|_| dear()).chain([jq(".spec")]).collect();
    assert!(!hides(&rules, json!(1), json!(2)));
    assert!(hides(&rules[1000..], json!(1), json!(2)));
}

#[test]
fn honest_rules_fit_the_budget_of_a_large_object() {
    let items = |time: u32| -> Json {
        (0..50_000).map(|index| json!({"name": format!("item-{index}"), "tags": ["a", "b"], "time": time})).collect()
    };
    let (old, new) = (items(1_000_000_001), items(1_000_000_002));
    assert!(old.to_string().len() > 2_500_000);
    for source in [
        r#".. | select(type == "object" and has("time")) | .time"#,
        r#".spec[] | select(.name | test("^item-\\d+$")).time"#,
    ] {
        assert!(hides(&[jq(source)], old.clone(), new.clone()), "{source}");
    }
}

#[test]
fn every_kind_of_rule_copes_with_ten_thousand_keys() {
    let keys = || (0..10_000).map(|index| format!("example.com/key-{index}"));
    let owned: Json = keys().map(|key| (format!("f:{key}"), json!({}))).collect();
    let fields = json!([{"manager": "robot", "fieldsV1": {"f:metadata": {"f:annotations": owned}}}]);
    let object =
        |value| json!({"kind": "Thing", "metadata": {"annotations": many_keys(value), "managedFields": fields}});
    let pointer = |key: String| Pointer::new(&format!("/metadata/annotations/{}", key.replace('/', "~1")));
    for rule in [
        Ignore { pointers: keys().map(pointer).collect(), ..Ignore::default() },
        Ignore { annotations: keys().map(|key| Glob::literal(&key)).collect(), ..Ignore::default() },
        Ignore { annotations: vec![Glob::new("*.com/key-[0-9]*").unwrap()], ..Ignore::default() },
        jq(r#".metadata.annotations | .[keys[] | select(startswith("example.com/"))]"#),
        jq(r#".metadata.annotations | .[to_entries[] | select(.key | test("^example")).key]"#),
        managers(&["robot"]),
    ] {
        let rules = [rule];
        assert_eq!(print(&rules, &object("old")), print(&rules, &object("new")));
    }
}

#[test]
fn globs_remove_only_matching_keys_of_their_own_map() {
    let rules = [Ignore { labels: vec![Glob::new("a/*").unwrap()], ..Ignore::default() }];
    let with = |metadata: Json| print(&rules, &json!({"metadata": metadata}));
    assert_eq!(with(json!({"labels": {"a/b": "1"}})), with(json!({})));
    assert_ne!(with(json!({"labels": {"b/b": "1"}})), with(json!({})));
    assert_ne!(with(json!({"annotations": {"a/b": "1"}})), with(json!({})));
}

#[test]
fn list_order_hides_only_the_order_of_that_list() {
    let rules = [Ignore { list_order: vec![Pointer::new("/spec")], ..Ignore::default() }];
    assert!(hides(&rules, json!([1, [2, 3], 4]), json!([4, 1, [2, 3]])));
    assert!(!hides(&rules, json!([1, [2, 3]]), json!([1, [3, 2]])));
    assert!(!hides(&rules, json!([1, 1, 2]), json!([1, 2, 2])));
}

/// An object whose `spec` has these field sets for the managers `robot` and `person`.
fn managed(spec: &Json, robot: &Json, person: &Json) -> Json {
    let entry = |manager, set| json!({"manager": manager, "fieldsV1": {"f:spec": set}});
    json!({"metadata": {"managedFields": [entry("person", person), entry("robot", robot)]}, "spec": spec})
}

#[test]
fn managers_blank_only_values_that_they_alone_own() {
    let (a, other) = (json!({"f:a": {}}), json!({"f:other": {}}));
    let item = |name| json!({format!(r#"k:{{"name":"{name}"}}"#): {".": {}, "f:name": {}, "f:v": {}}});
    let named = |name, value| json!({"name": name, "v": value});
    let rules = [managers(&["robot"])];
    for (hidden, old, new, robot, person) in [
        (true, json!({"a": 1}), json!({"a": 2}), &a, &other),
        (true, json!({"a": [1]}), json!({"a": [2, 3]}), &a, &other),
        (true, json!({"a": {"x": 1}}), json!({"a": {"x": 2}}), &a, &other),
        (true, json!({"a": 1}), json!({"a": 2}), &a, &json!({".": {}})),
        (true, json!([named("x", 1), named("y", 1)]), json!([named("x", 2), named("y", 1)]), &item("x"), &item("y")),
        (true, json!([1, 2]), json!([1, 3]), &json!({"i:1": {}}), &json!({"i:0": {}})),
        (false, json!([1, 2]), json!([3, 2]), &json!({"i:1": {}}), &json!({"i:0": {}})),
        (false, json!({"a": 1}), json!({"a": 2}), &a, &a),
        (false, json!({"a": 1, "b": 1}), json!({"a": 1, "b": 2}), &json!({".": {}, "f:a": {}}), &other),
        (false, json!({"a": 1}), json!({}), &a, &other),
        (false, json!({"a": {"x": 1, "y": 1}}), json!({"a": {"x": 1}}), &a, &other),
        (false, json!({"a": {"x": 1}}), json!({"a": {"x": 2}}), &a, &json!({"f:a": {"f:x": {}}})),
        (false, json!([named("x", 1), named("y", 1)]), json!([named("x", 1), named("y", 2)]), &item("x"), &item("y")),
        (false, json!([named("x", 1), named("x", 1)]), json!([named("x", 2), named("x", 1)]), &item("x"), &other),
    ] {
        let same = print(&rules, &managed(&old, robot, person)) == print(&rules, &managed(&new, robot, person));
        assert_eq!(same, hidden, "{old} to {new}, owning {robot}");
    }
}

#[test]
fn a_change_of_owner_or_of_a_lists_members_counts() {
    let (a, other) = (json!({"f:a": {}}), json!({"f:other": {}}));
    let rules = [managers(&["robot"])];
    let before = print(&rules, &managed(&json!({"a": 1}), &a, &other));
    assert_ne!(before, print(&rules, &managed(&json!({"a": 2}), &other, &a)));
    let keyed = |name| {
        let set = json!({format!(r#"k:{{"name":"{name}"}}"#): {".": {}, "f:name": {}}});
        print(&rules, &managed(&json!([{"name": name}]), &set, &other))
    };
    assert_ne!(keyed("x"), keyed("y"));
    let set = |name| print(&rules, &managed(&json!([name]), &json!({format!(r#"v:"{name}""#): {}}), &other));
    assert_ne!(set("x"), set("y"));
}

#[test]
fn managers_listed_in_different_rules_add_up() {
    let (rules, a) = ([managers(&["robot"]), managers(&["person"])], json!({"f:a": {}}));
    assert_eq!(print(&rules, &managed(&json!({"a": 1}), &a, &a)), print(&rules, &managed(&json!({"a": 2}), &a, &a)));
}

#[test]
fn managers_cope_with_ten_thousand_keyed_items() {
    let set: Json = (0..10_000).map(|port| (format!(r#"k:{{"port":{port}}}"#), json!({"f:v": {}}))).collect();
    let object =
        |value| managed(&(0..10_000).map(|port| json!({"port": port, "v": value})).collect(), &set, &json!({}));
    assert_eq!(print(&[managers(&["robot"])], &object(1)), print(&[managers(&["robot"])], &object(2)));
}
