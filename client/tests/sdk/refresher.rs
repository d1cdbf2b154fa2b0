use std::time::{Duration, Instant};

use refreshd_client::{Connection, Decision, Fallback, Handler, Level, Mode, Options, Refresher};
use tokio::sync::mpsc;

use crate::service::*;

const HOUR_MS: u32 = 3_600_000;

struct Log(mpsc::UnboundedSender<String>);

impl Handler for Log {
    fn refresh(&mut self, app: &str, level: Level) {
        self.0.send(format!("{level:?} {app}")).unwrap();
    }

    fn rediscover(&mut self) {
        self.0.send("rediscover".into()).unwrap();
    }

    fn fallback(&mut self, Fallback { identity, reason, .. }: Fallback) {
        self.0.send(format!("fallback {}/{} {reason:?}", identity.kind, identity.name)).unwrap();
    }
}

struct Calls(mpsc::UnboundedReceiver<String>);

impl Calls {
    async fn expect(&mut self, expected: &[&str]) {
        for call in expected {
            assert_eq!(soon(self.0.recv()).await.as_deref(), Some(*call));
        }
        assert_eq!(self.0.try_recv().ok(), None);
    }
}

fn start(connection: &Connection, options: Options, mode: Mode) -> (Refresher, Calls) {
    let (log, calls) = mpsc::unbounded_channel();
    (Refresher::new(connection, cluster(), options, mode, Log(log)), Calls(calls))
}

/// Sends an event for each decision, and gives those decisions in one reply.
async fn decide(refresher: &Refresher, stream: &mut Stream, decisions: Vec<Decision>) {
    for number in 0..decisions.len() {
        refresher.send(added(&number.to_string()));
    }
    assert_eq!(stream.batch().await.deltas.len(), decisions.len());
    stream.reply(decisions);
}

async fn shut_down(refresher: Refresher, mut stream: Stream) {
    tokio::join!(soon(refresher.shutdown()), async move { assert_eq!(stream.message().await, None) });
}

#[tokio::test]
async fn refreshes_merge_per_app_and_level_and_those_that_wait_fire_at_shutdown() {
    let (mut service, connection) = Service::start();
    let (refresher, mut calls) = start(&connection, patient(), Mode::Active);
    let mut stream = service.accept().await;
    let decisions = vec![
        refresh("shop", Level::Compare, HOUR_MS),
        refresh("shop", Level::Tree, HOUR_MS),
        refresh("blog", Level::Tree, HOUR_MS),
        refresh("blog", Level::Tree, HOUR_MS),
        refresh("shop", Level::Compare, 0),
        refresh("shop", Level::Compare, 0),
        skip(),
    ];
    decide(&refresher, &mut stream, decisions).await;
    calls.expect(&["Compare shop"]).await;
    shut_down(refresher, stream).await;
    // The comparison has covered the tree of its own app.
    calls.expect(&["Tree blog"]).await;
}

#[tokio::test]
async fn a_delay_is_waited_out() {
    let (mut service, connection) = Service::start();
    let (refresher, mut calls) = start(&connection, patient(), Mode::Active);
    let mut stream = service.accept().await;
    let started = Instant::now();
    decide(&refresher, &mut stream, vec![refresh("shop", Level::Tree, 200)]).await;
    calls.expect(&["Tree shop"]).await;
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn the_fallback_gets_refreshes_that_are_incomplete_or_name_no_app() {
    let (mut service, connection) = Service::start();
    let (refresher, mut calls) = start(&connection, patient(), Mode::Active);
    let known = refresh("shop", Level::Tree, 0);
    let decisions = vec![
        known.clone(),
        Decision { incomplete: true, ..known.clone() },
        Decision { apps: vec![], ..known },
        Decision { rediscover: true, ..skip() },
    ];
    let mut stream = service.accept().await;
    decide(&refresher, &mut stream, decisions).await;
    calls.expect(&["rediscover", "Tree shop", "fallback Deployment/1 Changed", "fallback Deployment/2 Changed"]).await;
}

#[tokio::test]
async fn overflow_reaches_the_fallback_after_send_returns_and_merges_per_object() {
    let options = Options { queue_events: 1, ..patient() };
    let port = Port::reserve();
    let (refresher, mut calls) = start(&port.connection(), options, Mode::Active);
    refresher.send(added("queued"));
    refresher.send(crd());
    for _ in 0..1000 {
        refresher.send(added("noisy"));
    }
    calls.expect(&[]).await;
    calls
        .expect(&["rediscover", "fallback CustomResourceDefinition/c QueueFull", "fallback Deployment/noisy QueueFull"])
        .await;
    assert_eq!(refresher.counters().queue_full, 1001);
}

#[tokio::test]
async fn shutdown_without_a_service_hands_everything_to_the_fallback() {
    let port = Port::reserve();
    let options = Options { timeout: Duration::from_millis(100), ..patient() };
    let (refresher, mut calls) = start(&port.connection(), options, Mode::Active);
    refresher.send(added("a"));
    soon(refresher.shutdown()).await;
    calls.expect(&["fallback Deployment/a Unavailable"]).await;
}

#[tokio::test]
async fn shadow_mode_asks_but_leaves_every_event_to_the_fallback() {
    let (mut service, connection) = Service::start();
    let (refresher, mut calls) = start(&connection, patient(), Mode::Shadow);
    refresher.send(added("a"));
    refresher.send(added("b"));
    calls.expect(&["fallback Deployment/a Unspecified", "fallback Deployment/b Unspecified"]).await;

    let mut stream = service.accept().await;
    stream.batch().await;
    stream.reply([skip(), refresh("shop", Level::Tree, 0)]);
    until(|| refresher.counters().skipped == 1).await;
    shut_down(refresher, stream).await;
    calls.expect(&[]).await;
}
