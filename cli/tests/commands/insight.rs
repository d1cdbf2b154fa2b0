//! `top`, `explain`, `suggest` and `replay --against`.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::scene::{CONFIG, Run, Scene, refreshd};

/// A recording of each object's versions, in turn and a second apart.
fn recorded(objects: &[Vec<Value>]) -> Scene {
    let mut events = String::new();
    for (number, versions) in objects.iter().enumerate() {
        for (step, object) in versions.iter().enumerate() {
            let mut object = object.clone();
            object["metadata"]["resourceVersion"] = step.to_string().into();
            let time = jiff::Timestamp::from_second(1_800_000_000 + (number + step) as i64).unwrap();
            let change = if step == 0 { "ADDED" } else { "MODIFIED" };
            events += &format!("{}\n", json!({"type": change, "initial": step == 0, "time": time, "object": object}));
        }
    }
    Scene::new(events)
}

impl Scene {
    fn attempt(&self, arguments: &str) -> Result<String, String> {
        // Colour is on, so that nothing is stripped on the way; bold is all that these commands use.
        let Run { code, stdout, stderr } = Run::of(refreshd(self, arguments).env("CLICOLOR_FORCE", "1"));
        if code == 0 { Ok(stdout.replace("\x1b[1m", "").replace("\x1b[0m", "")) } else { Err(stderr + &stdout) }
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        self.attempt(arguments).unwrap()
    }

    /// Runs a command on the recording.
    #[track_caller]
    fn ask(&self, arguments: &str) -> String {
        self.run(&format!("{arguments} --events events --config config.yaml"))
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("{arguments} --format json"))).unwrap()
    }

    /// The refreshes that are left under what `suggest` prints, which must pass `check`.
    fn refreshes_under(&self, format: &str) -> Value {
        self.write("suggested.yaml", self.ask(&format!("suggest --format {format}")));
        self.run("check --config config.yaml suggested.yaml");
        self.json("top --config suggested.yaml")["coverage"]["refreshes"].clone()
    }
}

/// An object that `shop` tracks.
fn tracked(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    let metadata = &mut rest["metadata"];
    (metadata["name"], metadata["namespace"], metadata["uid"]) = (name.into(), "prod".into(), name.into());
    metadata["annotations"]["argocd.argoproj.io/tracking-id"] = format!("shop:{group}/{kind}:prod/{name}").into();
    rest
}

/// A listing and 40 updates.
fn versions(api_version: &str, kind: &str, name: &str, rest: impl Fn(usize) -> Value) -> Vec<Value> {
    (0..=40).map(|step| tracked(api_version, kind, name, rest(step))).collect()
}

fn widget(rest: impl Fn(usize) -> Value) -> Vec<Value> {
    versions("example.com/v1", "Widget", "one", rest)
}

#[test]
fn in_the_example_the_composites_come_first_and_the_rules_halve_the_refreshes_but_hide_no_real_change() {
    let (scene, lab) = (recorded(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/lab"));
    let events = zstd::decode_all(&fs::read(lab.join("events.jsonl.zst")).unwrap()[..]).unwrap();
    scene.write("events", str::from_utf8(&events).unwrap());
    scene.write("config.yaml", fs::read_to_string(lab.join("config.yaml")).unwrap());

    let top = scene.json("top");
    for row in &top["objects"].as_array().unwrap()[..2] {
        assert!(row["name"].as_str().unwrap().starts_with("XDatabase "), "{row}");
        assert_eq!(row["cause"], "spec.resourceRefs");
    }
    assert_eq!(
        (&top["fields"][0]["name"], &top["managers"][0]["name"]),
        (&json!("spec.resourceRefs"), &json!("crossplane"))
    );
    assert!(top["advice"][0]["text"].as_str().unwrap().contains("script"));

    scene.write("rules.yaml", scene.ask("suggest"));
    scene.run("check --config config.yaml rules.yaml");
    let decisions = scene.run("replay events --config config.yaml --config rules.yaml --decisions -");
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let answered: Vec<_> =
        str::from_utf8(&events).unwrap().lines().map(parse).zip(decisions.lines().map(parse)).collect();
    let after_listing = answered.iter().filter(|(event, _)| event["initial"] != true);
    let left: usize = after_listing.map(|(_, decision)| decision["apps"].as_array().unwrap().len()).sum();
    assert!(2 * left as u64 <= top["coverage"]["refreshes"].as_u64().unwrap(), "{left} are left");

    let real_changes = fs::read_to_string(lab.join("real-changes.jsonl")).unwrap();
    let scripted =
        real_changes.lines().map(parse).filter(|change| change["change"] != "tracked" && !change["app"].is_null());
    for change in scripted {
        let is_it = |event: &Value| {
            let metadata = &event["object"]["metadata"];
            (&metadata["resourceVersion"], &metadata["uid"], &event["type"])
                == (&change["resourceVersion"], &change["object"]["uid"], &change["type"])
        };
        let (_, decision) = answered.iter().find(|(event, _)| is_it(event)).unwrap();
        let app = format!("argocd/{}", change["app"].as_str().unwrap());
        assert!(decision["apps"].as_array().unwrap().iter().any(|refresh| refresh["name"] == app), "{change}");
    }
}

#[test]
fn a_rule_spares_rare_fields_and_quiet_siblings_and_saves_what_it_says() {
    let data = |noise: usize, rare: usize| json!({"data": {"noise": noise.to_string(), "rare": rare.to_string()}});
    let scene = recorded(&[
        versions("v1", "ConfigMap", "noisy", |step| data(step, step / 15)),
        versions("v1", "ConfigMap", "quiet", |step| data(step / 20, 0)),
    ]);
    let rules = scene.json("suggest")["rules"].clone();
    assert_eq!(rules.as_array().unwrap().len(), 1);
    assert_eq!((&rules[0]["names"], &rules[0]["jsonPointers"]), (&json!(["noisy"]), &json!(["/data/noise"])));
    assert_eq!(rules[0]["saves"], 38);
    assert_eq!([scene.refreshes_under("rules"), scene.refreshes_under("argocd-cm")], [4, 4]);
}

#[test]
fn a_noisy_item_does_not_take_its_list_with_it() {
    let scene = recorded(&[widget(|step| json!({"spec": {"list": [{"value": step / 20}, {"value": step}]}}))]);
    assert_eq!(scene.json("suggest")["rules"][0]["jsonPointers"], json!(["/spec/list/1/value"]));
    assert_eq!([scene.refreshes_under("rules"), scene.refreshes_under("argocd-cm")], [2, 2]);
}

#[test]
fn what_matters_gets_no_rule_however_noisy() {
    let writer =
        |step| json!({"managedFields": [{"manager": if step % 2 == 0 { "argocd-controller" } else { "rival" }}]});
    let in_list = |step: usize| match step {
        // The list keeps its length here, and an item changes.
        40 => json!([{"size": 2}, 0]),
        _ if step.is_multiple_of(2) => json!([{"size": 1}]),
        _ => json!([{"size": 1}, 0]),
    };
    for (object, why) in [
        (widget(|step| json!({"spec": {"image": format!("shop:{step}")}})), "image"),
        (widget(|step| json!({"spec": {"steps": vec![json!({"image": "a"}); 1 + step % 2]}})), "image"),
        (widget(|step| json!({"spec": {"env": vec![0; 1 + step % 2]}})), "workload"),
        (widget(|step| json!({"spec": {"list": in_list(step)}})), "rarely"),
        (widget(|step| json!({"spec": {"size": step % 2}, "metadata": writer(step)})), "drift"),
        (widget(|step| json!({"metadata": {"finalizers": vec!["a"; step % 2]}})), "metadata"),
        (widget(|step| json!({"spec": {"a*": step}})), "key"),
        (versions("v1", "Secret", "one", |step| json!({"data": {"token": format!("hunter{step}")}})), "Secrets"),
        (versions("rbac.authorization.k8s.io/v1", "Role", "one", |step| json!({"rules": [{"verbs": [step]}]})), "RBAC"),
    ] {
        let scene = recorded(&[object]);
        let answer = scene.json("suggest");
        assert_eq!(answer["rules"], json!([]), "{why}");
        assert!(answer["advice"][0]["text"].as_str().unwrap().contains(why), "{why}: {answer}");
    }
    assert_eq!(recorded(&[widget(|_| json!({}))]).refreshes_under("rules"), 0);
}

#[test]
fn a_stand_in_that_only_sees_an_order_change_gets_list_order_which_argo_cd_cannot_use() {
    let revision = |name, status: fn(usize) -> Value| {
        versions("pkg.crossplane.io/v1", "ProviderRevision", name, move |step| json!({"status": status(step)}))
    };
    let scene = recorded(&[
        revision("shuffled", |step| json!({"refs": [step % 2, 1 - step % 2]})),
        revision("counting", |step| json!({"count": step})),
    ]);
    assert_eq!(scene.refreshes_under("rules"), 40);
    assert!(scene.ask("suggest").contains("(40 refreshes): with no health script at hand"));
    assert!(scene.ask("suggest --format argocd-cm").contains("Argo CD cannot use quiet-providerrevision-shuffled"));
}

#[test]
fn hostile_text_steers_no_terminal_breaks_no_yaml_and_widens_no_rule() {
    let key = "a/b~0\"'\\(x) #\n- mute: true\x1b[2J\u{9b}\u{202e}\u{feff}\u{1f600}";
    let name = "{*,?}[a]\\\"'\n\x1b]0;x\x07\u{85}";
    let noisy = |name, every: usize| {
        let metadata = move |step: usize| json!({"annotations": {key: (step / every).to_string()}, "managedFields": [{"manager": key}]});
        versions("v1", "ConfigMap", name, move |step| json!({"metadata": metadata(step)}))
    };
    let scene = recorded(&[noisy(name, 1), noisy("xa\"'\n\x1b]0;x\x07\u{85}", 20)]);
    for command in ["top", "explain --app shop", "suggest", "suggest -o argocd-cm", "top -o json", "suggest -o json"] {
        let output = scene.ask(command);
        let steers = |character: char| character != '\n' && (character.is_control() || character == '\u{202e}');
        assert!(
            output.contains("mute") && !output.contains(steers) && !output.contains("\n- mute"),
            "{command}: {output:?}"
        );
    }
    assert_eq!([scene.refreshes_under("rules"), scene.refreshes_under("argocd-cm")], [2, 2]);
}

#[test]
fn explain_gives_the_role_the_owners_the_rules_and_the_fields_but_no_values() {
    let child = |kind: &str, owner_kind: &str, rest: Value| {
        let owner = json!([{"apiVersion": "v1", "kind": owner_kind, "name": "one", "uid": "one"}]);
        let metadata = json!({"name": "one", "namespace": "prod", "uid": "one", "ownerReferences": owner});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": rest})
    };
    let leaf = |value: &str| child("ConfigMap", "Middle", json!({"known": value, "other": value}));
    let scene = recorded(&[
        vec![tracked("v1", "Root", "one", json!({}))],
        vec![child("Middle", "Root", json!({}))],
        vec![leaf("hunter1"), leaf("hunter2")],
    ]);
    for subject in ["--app shop", "--app argocd/shop", "shop", "argocd/shop", "app shop -n argocd"].into_iter().chain([
        "--object configmap/prod/one",
        "ConfigMap/one",
        "configmaps one",
        "cm/one -n prod",
    ]) {
        let output = scene.ask(&format!("explain {subject}"));
        for expected in [
            "refresh (changed)  argocd/shop at tree",
            "role     child",
            "owners   Middle prod/one > Root prod/one",
            "rule     ignoreDifferences, from config.yaml:9",
            "changed  data.other",
            "ignored  data.known, by ignoreDifferences",
        ] {
            assert!(output.contains(expected) && !output.contains("hunter"), "{expected}\n{output}");
        }
    }
    assert!(scene.attempt("explain --object Pod/none --events events").unwrap_err().contains("no Pod named none"));
    for subject in ["cm/one -n other", "cm.apps/one", "pods one"] {
        assert!(scene.attempt(&format!("explain {subject} --events events")).unwrap_err().contains("nor an app"));
    }
    for command in ["top", "explain shop", "explain deployment web"] {
        assert!(scene.attempt(command).unwrap_err().contains("--events FILE"));
    }
}

#[test]
fn explain_compares_two_files() {
    let scene = recorded(&[]);
    let yaml = |data: &str| {
        format!(
            "\u{feff}---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {{name: a, namespace: prod}}\r\ndata: {data}\r\n"
        )
    };
    scene.write("old", yaml("{known: a, other: a}"));
    scene.write("noise", yaml("{known: b, other: a}"));
    let metadata = json!({"name": "a", "namespace": "prod"});
    scene.write(
        "real",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"known": "a"}}).to_string(),
    );
    scene.write("other", yaml("{}").replace("name: a", "name: b"));
    let explain = |new| scene.attempt(&format!("explain old {new} --app shop --config config.yaml"));
    assert!(explain("noise").unwrap().contains("skip (unchanged)\n    ignored  data.known"));
    assert!(explain("real").unwrap().contains("argocd/shop at compare\n    changed  data.other"));
    assert!(explain("other").unwrap_err().contains("different objects"));
    assert!(explain("events").unwrap_err().contains("0 documents"));
}

#[test]
fn against_shows_both_directions_by_app_kind_and_field() {
    let scene = recorded(&[
        versions("v1", "ConfigMap", "a", |step| json!({"data": {"known": (step / 10).to_string()}})),
        versions("v1", "ConfigMap", "b", |step| json!({"data": {"fresh": step.to_string()}})),
    ]);
    scene.write("new.yaml", CONFIG.replace("known", "fresh"));
    let output = scene.run("replay events --config config.yaml --against new.yaml");
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    let section = |title, count, field| {
        format!(
            "{title}: {count} REFRESHES APP {count} argocd/shop REFRESHES KIND {count} ConfigMap REFRESHES FIELD KIND {count} {field} ConfigMap"
        )
    };
    assert!(words.contains(&section("Newly skipped", 40, "data.fresh")), "{output}");
    assert!(words.ends_with(&section("Newly refreshed", 4, "data.known")), "{output}");
}
