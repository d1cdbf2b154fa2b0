use std::time::Duration;

use refreshd_client::{
    Answers, AppLevel, Decision, DeltaType, Event, GroupKind, Level, Object, Options, Reason, Sender, Verdict,
};
use refreshd_proto::MAX_OBJECT_BYTES;
use tonic::Status;

use crate::service::*;

const BRIEF: Duration = Duration::from_millis(300);

fn send(sender: &Sender<&'static str>, names: &[&'static str]) {
    for name in names {
        sender.try_send(added(name), name).unwrap();
    }
}

async fn next(answers: &mut Answers<&'static str>) -> (&'static str, Reason) {
    let answer = soon(answers.next()).await.unwrap();
    (answer.tag, answer.decision.reason())
}

fn oversized() -> Event {
    let padding = "x".repeat(MAX_OBJECT_BYTES);
    Event::added(Object::from_json(format!(r#"{{"data":"{padding}","kind":"ConfigMap","metadata":{{"name":"big"}}}}"#)))
}

#[tokio::test]
async fn a_delta_carries_what_the_caller_knows() {
    let (mut service, connection) = Service::start();
    let (sender, _answers) = connection.stream(cluster(), patient());
    let apps = vec![AppLevel { name: "shop".into(), level: Level::Tree.into() }];
    let event = Event::modified(&object("web", "7"), object("web", "8")).with_health("Healthy");
    sender.try_send(event.with_old_apps(vec![]).with_new_apps(apps.clone()), ()).unwrap();

    let delta = service.accept().await.batch().await.deltas.remove(0);
    assert_eq!((delta.r#type(), &*delta.previous_version, delta.health()), (DeltaType::Modified, "7", "Healthy"));
    assert_eq!(delta.object, object("web", "8").json());
    assert_eq!((delta.old_apps.unwrap().apps, delta.new_apps.unwrap().apps), (vec![], apps));
    assert!(delta.seen_unix_ms > 0);
}

#[tokio::test]
async fn batches_are_cut_by_bytes_pipelined_and_answered_in_order() {
    let (mut service, connection) = Service::start();
    let batch_bytes = 2 * object("a", "1").json().len();
    let (sender, mut answers) = connection.stream(cluster(), Options { batch_bytes, ..patient() });
    send(&sender, &["a", "b", "c"]);
    drop(sender);

    let mut stream = service.accept().await;
    assert_eq!(names(&stream.batch().await), ["a", "b"]);
    assert_eq!(names(&stream.batch().await), ["c"]);
    stream.reply([skip(), refresh("shop", Level::Tree, 0)]);
    stream.reply([skip()]);
    for expected in [("a", Reason::Unchanged), ("b", Reason::Changed), ("c", Reason::Unchanged)] {
        assert_eq!(next(&mut answers).await, expected);
    }
    assert_eq!(stream.message().await, None);
    drop(stream);
    assert!(soon(answers.next()).await.is_none());
    let counters = answers.counters();
    assert_eq!((counters.events, counters.skipped, counters.refreshed, counters.last_error), (3, 2, 1, None));
    assert_eq!(counters.policy_digest, "digest");
}

#[tokio::test]
async fn an_unknown_verdict_or_level_is_the_strongest_refresh() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    send(&sender, &["a"]);
    let mut stream = service.accept().await;
    stream.batch().await;
    stream.reply([Decision { verdict: 99, ..refresh("shop", Level::Unspecified, 0) }]);
    let answer = soon(answers.next()).await.unwrap();
    assert_eq!((answer.decision.verdict(), answer.decision.apps[0].level()), (Verdict::Refresh, Level::Compare));
}

#[tokio::test]
async fn a_crd_that_the_service_cannot_read_rediscovers() {
    let (mut service, connection) = Service::start();
    assert!(connection.decide(cluster(), vec![crd()], 0).await.unwrap()[0].rediscover);

    let (sender, mut answers) = connection.stream(cluster(), patient());
    let mut stream = service.accept().await;
    for (event, decision, rediscovers) in [
        (crd(), unread(Reason::TooDeep), true),
        (crd(), unread(Reason::NotJson), true),
        (crd(), skip(), false),
        (added("a"), unread(Reason::TooDeep), false),
    ] {
        sender.try_send(event, ()).unwrap();
        stream.batch().await;
        stream.reply([decision]);
        assert_eq!(soon(answers.next()).await.unwrap().decision.rediscover, rediscovers);
    }
}

#[tokio::test]
async fn endless_durations_lose_no_answer() {
    let (mut service, connection) = Service::start();
    let options = Options { timeout: Duration::MAX, linger: Duration::MAX, heartbeat: Duration::MAX, ..patient() };
    let (sender, mut answers) = connection.stream(cluster(), options);
    send(&sender, &["a"]);
    drop(sender);
    service.accept().await.skip_batch().await;
    assert_eq!(next(&mut answers).await, ("a", Reason::Unchanged));
}

#[tokio::test]
async fn a_listed_whose_reply_was_lost_is_resent_as_added() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    sender.try_send(Event::listed(object("a", "1")), "a").unwrap();
    let mut first = service.accept().await;
    assert_eq!(first.batch().await.deltas[0].r#type(), DeltaType::Listed);
    first.fail(Status::internal("crash"));

    let resent = service.accept().await.skip_batch().await;
    assert_eq!((resent.deltas[0].r#type(), resent.missed), (DeltaType::Added, 0));
    assert_eq!(next(&mut answers).await.0, "a");
    assert_eq!(answers.counters().resent, 1);
}

#[tokio::test]
async fn a_listed_that_never_left_stays_listed() {
    let port = Port::reserve();
    let (sender, _answers) = port.connection().stream(cluster(), patient());
    sender.try_send(Event::listed(object("a", "1")), "a").unwrap();
    until(|| sender.counters().last_error.is_some()).await;
    assert_eq!(port.serve(None).accept().await.batch().await.deltas[0].r#type(), DeltaType::Listed);
}

#[tokio::test]
async fn a_reply_of_the_wrong_length_is_not_believed() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    send(&sender, &["a"]);
    let mut first = service.accept().await;
    first.batch().await;
    first.reply([skip(), skip()]);
    let mut second = service.accept().await;
    second.batch().await;
    second.reply([refresh("shop", Level::Tree, 0)]);
    assert_eq!(next(&mut answers).await, ("a", Reason::Changed));
}

#[tokio::test]
async fn a_drain_loses_no_reply_and_resends_nothing() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    send(&sender, &["a"]);
    let mut old = service.accept().await;
    old.batch().await;
    old.drain();
    assert_eq!(old.message().await, None);
    send(&sender, &["b"]);
    old.reply([skip()]);
    drop(old);

    assert_eq!(names(&service.accept().await.skip_batch().await), ["b"]);
    assert_eq!([next(&mut answers).await.0, next(&mut answers).await.0], ["a", "b"]);
    assert_eq!(answers.counters().resent, 0);
}

#[tokio::test]
async fn a_stream_follows_the_last_one_that_brought_a_reply() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    let (mut ids, mut follows) = (vec![0], 0);
    send(&sender, &["a"]);
    for replies in [false, true, false, true, false] {
        let mut stream = service.accept().await;
        assert_eq!(stream.opening.follows, follows);
        assert!(!ids.contains(&stream.opening.id));
        ids.push(stream.opening.id);
        stream.batch().await;
        if replies {
            stream.reply([skip()]);
            next(&mut answers).await;
            follows = stream.opening.id;
        }
        stream.fail(Status::internal("crash"));
        if replies {
            send(&sender, &["a"]);
        }
    }
}

#[tokio::test]
async fn an_idle_stream_carries_heartbeats() {
    let (mut service, connection) = Service::start();
    let _ends = connection.stream::<()>(cluster(), Options { heartbeat: Duration::from_millis(10), ..patient() });
    let mut stream = service.accept().await;
    for _ in 0..3 {
        assert_eq!(stream.message().await.unwrap().batch, None);
    }
}

#[tokio::test]
async fn an_absent_service_means_refresh_and_hears_of_the_gap_on_its_return() {
    let port = Port::reserve();
    let (sender, mut answers) = port.connection().stream(cluster(), Options { timeout: BRIEF, ..patient() });
    let apps = |level: Level| vec![AppLevel { name: "shop".into(), level: level.into() }];
    sender.try_send(added("a").with_old_apps(apps(Level::Tree)).with_new_apps(apps(Level::Compare)), "a").unwrap();
    sender.try_send(crd(), "crd").unwrap();
    let own = Decision { reason: Reason::Unavailable.into(), incomplete: true, ..refresh("shop", Level::Compare, 0) };
    assert_eq!(soon(answers.next()).await.unwrap().decision, own);
    assert_eq!(soon(answers.next()).await.unwrap().decision, Decision { apps: vec![], rediscover: true, ..own });

    let mut service = port.serve(None);
    let mut stream = service.accept().await;
    until(|| sender.counters().connected).await;
    send(&sender, &["b"]);
    assert_eq!(stream.batch().await.missed, 2);
}

#[tokio::test]
async fn a_refused_stream_is_answered_without_waiting() {
    let (service, connection) = Service::start();
    drop(service);
    let (sender, mut answers) = connection.stream(cluster(), patient());
    send(&sender, &["a"]);
    assert_eq!(next(&mut answers).await, ("a", Reason::Unavailable));
    assert_eq!(answers.counters().last_error.unwrap(), "PermissionDenied: not yours");
}

#[tokio::test]
async fn a_late_reply_is_not_taken_for_the_next_batchs() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), Options { timeout: Duration::from_secs(1), ..patient() });
    let mut stream = service.accept().await;
    send(&sender, &["slow"]);
    stream.batch().await;
    assert_eq!(next(&mut answers).await, ("slow", Reason::Timeout));

    send(&sender, &["next"]);
    assert_eq!(stream.batch().await.missed, 1);
    stream.reply([skip()]);
    stream.reply([refresh("shop", Level::Tree, 0)]);
    assert_eq!(next(&mut answers).await, ("next", Reason::Changed));
}

#[tokio::test]
async fn a_resent_batch_reports_the_gap_that_opened_before_it() {
    let (mut service, connection) = Service::start();
    let timeout = Duration::from_secs(3);
    let (sender, mut answers) = connection.stream(cluster(), Options { timeout, ..patient() });
    let mut first = service.accept().await;
    send(&sender, &["slow"]);
    first.batch().await;
    tokio::time::sleep(timeout * 2 / 3).await;
    send(&sender, &["next"]);
    assert_eq!(first.batch().await.missed, 0);
    assert_eq!(next(&mut answers).await, ("slow", Reason::Timeout));

    // The silent stream is given up, too.
    let resent = service.accept().await.batch().await;
    assert_eq!((names(&resent), resent.missed), (vec!["next".into()], 1));
}

#[tokio::test]
async fn a_full_queue_answers_at_once_and_the_gap_is_reported_in_its_place() {
    let queue_bytes = 3 * object("a", "1").json().len();
    let (mut service, connection) = Service::start();
    let (sender, _answers) = connection.stream(cluster(), Options { queue_bytes, ..patient() });
    send(&sender, &["a"]);
    let refused = sender.try_send(added(&"long".repeat(100)), "long").unwrap_err();
    assert!(refused.needs_fallback());
    assert_eq!((refused.tag, refused.decision.reason()), ("long", Reason::QueueFull));
    send(&sender, &["b"]);

    let mut stream = service.accept().await;
    for (name, missed) in [("a", 0), ("b", 1)] {
        let batch = stream.batch().await;
        assert_eq!((names(&batch), batch.missed), (vec![name.into()], missed));
    }
}

#[tokio::test]
async fn a_waiting_sender_gets_everything_through_a_small_queue() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), Options { queue_events: 3, ..patient() });
    tokio::spawn(async move {
        for number in 0..30 {
            sender.send(added("a"), number).await.unwrap();
        }
    });
    let mut stream = service.accept().await;
    let mut tags = Vec::new();
    while tags.len() < 30 {
        let batch = stream.skip_batch().await;
        assert!(batch.deltas.len() <= 3 && batch.missed == 0);
        for _ in &batch.deltas {
            tags.push(soon(answers.next()).await.unwrap().tag);
        }
    }
    assert_eq!(tags, Vec::from_iter(0..30));
}

#[tokio::test]
async fn what_cannot_be_sent_is_answered_in_its_turn() {
    let (mut service, connection) = Service::start();
    let (sender, mut answers) = connection.stream(cluster(), patient());
    send(&sender, &["a"]);
    sender.try_send(oversized(), "big").unwrap();
    sender.try_send(Event::added(Object::from_json("{")), "broken").unwrap();
    sender.try_send(Event::added(Object::from_json("{}")), "nameless").unwrap();
    send(&sender, &["b"]);

    let mut stream = service.accept().await;
    assert_eq!([stream.skip_batch().await.missed, stream.skip_batch().await.missed], [0, 1]);
    for expected in [
        ("a", Reason::Unchanged),
        ("big", Reason::TooLarge),
        ("broken", Reason::NotJson),
        ("nameless", Reason::NoIdentity),
        ("b", Reason::Unchanged),
    ] {
        assert_eq!(next(&mut answers).await, expected);
    }
}

#[tokio::test]
async fn a_sender_does_not_wait_for_answers_that_nobody_reads() {
    let port = Port::reserve();
    let (sender, answers) = port.connection().stream(cluster(), Options { queue_events: 1, ..patient() });
    send(&sender, &["a"]);
    let (refused, ()) = tokio::join!(soon(sender.send(added("b"), "b")), async { drop(answers) });
    assert_eq!(refused.unwrap_err().decision.reason(), Reason::Unavailable);
}

#[tokio::test]
async fn unary_calls_need_no_stream() {
    let (_service, connection) = Service::start();
    let decisions = connection.decide(cluster(), vec![added("a"), oversized(), added("b")], 5).await.unwrap();
    assert_eq!(decisions[0].apps[0].name, "a after 5");
    assert_eq!(decisions[1].reason(), Reason::TooLarge);
    assert_eq!(decisions[2].apps[0].name, "b after 1");

    let kinds = ["Pod", "Lease"].map(|kind| GroupKind { group: String::new(), kind: kind.into() });
    assert_eq!(connection.excluded_kinds(cluster(), kinds.to_vec()).await.unwrap().kinds, kinds[1..]);
}
