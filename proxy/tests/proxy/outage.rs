//! While the service is away, and after the proxy restarts.

use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{Rig, copy, map, plain};

async fn impatient_rig() -> Rig {
    Rig::with(|options| options.timeout = Duration::from_secs(3)).await
}

#[tokio::test]
async fn without_the_service_events_pass_and_what_was_hidden_stays_so_even_after_a_restart() {
    let mut rig = impatient_rig().await;
    let client = rig.client().await;
    let items = [plain("noisy"), copy("hidden"), copy("adopted")];
    assert_eq!(rig.list(&client, 1, &items).await, ["noisy"]);
    let mut watch = rig.watch(&client, 1).await;
    assert_eq!(watch.pass("MODIFIED", &plain("noisy")).await, "BOOKMARK");

    rig.stop_service().await;
    // The stream that was open may still answer a few.
    while watch.pass("MODIFIED", &plain("noisy")).await != "MODIFIED" {}
    assert_eq!(watch.pass("MODIFIED", &copy("hidden")).await, "BOOKMARK");
    let adopted =
        map("adopted", json!({"labels": {"copy": "yes"}, "managedFields": [{"manager": "argocd-controller"}]}));
    assert_eq!(watch.pass("MODIFIED", &adopted).await, "ADDED");
    let items = [plain("noisy"), copy("hidden"), adopted];
    assert_eq!(rig.list(&client, 9, &items).await, ["noisy", "adopted"]);

    rig.restart_proxy().await;
    let client = rig.client().await;
    let line = rig.watch(&client, 9).await.line().await.unwrap();
    assert!(line.starts_with(br#"{"type":"ERROR""#), "only a list can tell what was kept hidden in doubt");
    assert_eq!(rig.list(&client, 9, &items).await, ["noisy", "adopted"]);
}

#[tokio::test]
async fn an_object_that_left_its_exclusion_during_an_outage_brings_about_a_relist() {
    let mut rig = impatient_rig().await;
    let client = rig.client().await;
    rig.list(&client, 1, &[plain("noisy"), copy("leaving")]).await;
    let mut watch = rig.watch(&client, 1).await;
    rig.stop_service().await;
    while watch.pass("MODIFIED", &plain("noisy")).await != "MODIFIED" {}
    assert_eq!(watch.pass("MODIFIED", &plain("leaving")).await, "BOOKMARK");

    rig.start_service().await;
    let error: Value = serde_json::from_slice(&watch.line().await.unwrap()).unwrap();
    assert_eq!((&error["type"], &error["object"]["code"]), (&json!("ERROR"), &json!(410)));
    assert_eq!(watch.line().await, None);
    assert_eq!(rig.list(&client, 9, &[plain("leaving")]).await, ["leaving"]);
}
