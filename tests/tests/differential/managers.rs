//! Field managers, on the field sets that a real API server writes.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use refreshd_engine::{
    fingerprint,
    ignore::{self, Ignore},
    json::Document,
};
use refreshd_tests::kubernetes::Kubernetes;
use serde_json::{Value, json};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

fn print(object: &Value) -> u128 {
    let text = object.to_string();
    let document = Document::parse(text.as_bytes()).expect("it is JSON");
    let rule = Ignore { managers: vec!["robot".into()], ..Ignore::default() };
    fingerprint::of(document.root(), &ignore::mark(document.root(), [&rule]))
}

/// Sets a scalar, a map's key, an atomic list or map, or part of a keyed list's item. With no number it removes it.
fn write(object: &mut Value, field: usize, number: Option<u32>) {
    let text = number.map(|number| format!("v{number}"));
    let container = "/spec/template/spec/containers/0";
    let (parent, key, value) = match field {
        0 => ("/spec", "replicas", json!(number)),
        1 => ("/metadata/annotations", "note", json!(text)),
        2 => (container, "args", json!(text.map(|text| [text]))),
        3 => ("/spec/template/spec", "nodeSelector", json!(text.map(|text| json!({"pool": text})))),
        4 => (container, "env", json!(text.map(|text| json!([{"name": "MODE", "value": text}])))),
        _ => (container, "ports", json!(text.map(|text| json!([{"containerPort": 80, "name": text}])))),
    };
    object.pointer_mut(parent).expect("the Deployment has it")[key] = value;
}

#[tokio::test]
async fn a_listed_managers_rewrite_is_hidden_and_another_managers_write_never_is() {
    let cluster = Kubernetes::start().await;
    cluster.api.namespace("shop").await;
    let (labels, containers) = (json!({"app": "web"}), json!([{"name": "web", "image": "web:1"}]));
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let deployment = json!({
        "metadata": {"name": "web", "annotations": {"team": "shop"}},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    let mut old = cluster.api.call("POST", &format!("{DEPLOYMENTS}?fieldManager=robot"), &deployment).await.unwrap();

    let (mut random, mut robot_set_last, mut rewrites) = (StdRng::seed_from_u64(1), [false; 6], 0);
    for turn in 2..300 {
        let (field, by_robot) = (random.random_range(0..6), random.random_ratio(2, 3));
        let number = random.random_ratio(4, 5).then_some(turn);
        let mut wanted = old.clone();
        write(&mut wanted, field, number);
        let path = format!("{DEPLOYMENTS}/web?fieldManager={}", if by_robot { "robot" } else { "person" });
        let new = cluster.api.call("PUT", &path, &wanted).await.unwrap();

        let hidden = print(&old) == print(&new);
        if !by_robot && old["metadata"]["resourceVersion"] != new["metadata"]["resourceVersion"] {
            assert!(!hidden, "hid {old} to {new}");
        } else if by_robot && number.is_some() && robot_set_last[field] {
            assert!(hidden, "did not hide {old} to {new}");
            rewrites += 1;
        }
        robot_set_last[field] = by_robot && number.is_some();
        old = new;
    }
    assert!(rewrites > 50, "only {rewrites} rewrites were tried");
}
