//! Sends one object's life to a running service, and prints what a controller would do about it.
//!
//! `cargo run -p refreshd-client --example controller -- http://HOST:PORT`

use refreshd_client::{
    Cluster, ConnectOptions, Connection, Event, Fallback, Handler, Level, Mode, Object, Options, Refresher,
};
use serde_json::json;

struct Controller;

impl Handler for Controller {
    fn refresh(&mut self, app: &str, level: Level) {
        println!("refresh {app} at {level:?}");
    }

    fn rediscover(&mut self) {
        println!("run discovery");
    }

    fn fallback(&mut self, event: Fallback) {
        println!("find the apps of {} {} ({:?})", event.identity.kind, event.identity.name, event.reason);
    }
}

fn config_map(version: &str, colour: &str) -> serde_json::Result<Object> {
    Object::serialize(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "theme",
            "namespace": "prod",
            "uid": "6c1f0d5e",
            "resourceVersion": version,
            "annotations": {"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:prod/theme"},
        },
        "data": {"colour": colour},
    }))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give the service's URL")?;
    let connection = Connection::new(ConnectOptions { url, ..ConnectOptions::default() })?;
    let cluster = Cluster { server: "https://kubernetes.default.svc".into(), name: "in-cluster".into() };
    let refresher = Refresher::new(&connection, cluster, Options::default(), Mode::Active, Controller);

    let (first, rewritten, edited) = (config_map("1", "red")?, config_map("2", "red")?, config_map("3", "blue")?);
    refresher.send(Event::added(first.clone()));
    refresher.send(Event::modified(&first, rewritten.clone()));
    refresher.send(Event::modified(&rewritten, edited));

    refresher.shutdown().await;
    Ok(())
}
