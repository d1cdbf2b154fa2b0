//! What every store must do. Each claim gets a cluster of its own, on two replicas where the store can be shared.

use refreshd_proto::v1::{Batch, DeltaType, Reason, StreamRequest};
use refreshd_tests::{
    Replica,
    redis::{Cluster, Redis, Sentinel},
};
use serde_json::Value;

use crate::{
    caller::{Caller, batch, told},
    objects::{delta, deployment, edit, family, hand_over, listing, object, touch},
};

macro_rules! claims {
    ($($claim:ident),* $(,)?) => {
        fn check(first: &Replica, second: &Replica) {
            $(
                eprintln!("checking that {}", stringify!($claim));
                $claim(Caller::new(first, stringify!($claim)), Caller::new(second, stringify!($claim)));
            )*
        }
    };
}

claims!(
    the_next_stream_finds_the_records_and_trusts_them,
    a_stream_trusts_only_what_the_one_that_it_follows_left,
    single_calls_read_and_write_through,
    a_delta_sees_the_records_of_those_before_it_in_its_batch,
    a_listing_of_known_versions_is_skipped,
    clusters_do_not_share_records,
    a_deleted_owner_still_gives_its_app_and_may_come_back,
    missed_deltas_put_owners_in_doubt_until_they_are_seen_again,
    a_record_that_was_overtaken_puts_owners_in_doubt,
    an_object_too_deep_to_read_puts_owners_in_doubt,
    a_lagging_stream_cannot_mislead_another,
    a_missing_owner_is_in_doubt_unless_the_cluster_began_with_a_listing,
    a_long_batch_is_answered_in_order,
);

#[test]
fn memory_keeps_the_contract() {
    let replica = Replica::start(["--max-delay=0s"]);
    check(&replica, &replica);
}

fn check_redis(url: &str, more: &[&str]) {
    let start = || Replica::start([&["--redis", url, "--redis-timeout=30s"], more].concat());
    check(&start(), &start());
}

#[test]
fn redis_keeps_the_contract() {
    let redis = Redis::start("");
    check_redis(&redis.url(), &[]);
}

#[test]
fn redis_behind_sentinel_keeps_the_contract() {
    let sentinel = Sentinel::start();
    check_redis(&sentinel.url(), &["--redis-sentinel-password", Sentinel::PASSWORD]);
}

#[test]
fn redis_cluster_keeps_the_contract() {
    let cluster = Cluster::start();
    check_redis(&cluster.url(), &[]);
}

/// Lists a family of the app `shop` on a stream that then ends.
pub fn listed_family(caller: &Caller) -> [Value; 3] {
    let (family, mut stream) = (family("web", "shop"), caller.stream());
    stream.decide(listing(&family));
    stream.finish();
    family
}

fn the_next_stream_finds_the_records_and_trusts_them(first: Caller, second: Caller) {
    let [mut root, _, mut pod] = listed_family(&first);
    for caller in [&second, &first, &second] {
        let mut stream = caller.stream();
        assert_eq!(told(stream.decide([edit(&mut pod)])), "Changed argocd/shop");
        assert_eq!(told(stream.decide([touch(&mut root)])), "Unchanged");
        stream.finish();
    }
}

fn a_stream_trusts_only_what_the_one_that_it_follows_left(first: Caller, second: Caller) {
    let (family, mut stream) = (family("web", "shop"), first.numbered(1, 0));
    stream.decide(listing(&family));
    stream.finish();
    let [_, _, mut pod] = family;
    // Neither a stream that answers no batch nor a single call breaks the line.
    second.open(StreamRequest { id: 2, follows: 1, ..StreamRequest::default() }).unwrap().finish();
    first.decide([touch(&mut pod)]);
    let mut stream = second.numbered(3, 1);
    assert_eq!(told(stream.decide([edit(&mut pod)])), "Changed argocd/shop");
    stream.finish();

    // Stream 4 went to a replica whose records never came here.
    assert_eq!(told(first.numbered(5, 4).decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

fn single_calls_read_and_write_through(first: Caller, second: Caller) {
    let family = family("web", "shop");
    first.decide(listing(&family));
    let [mut root, _, mut pod] = family;
    assert_eq!(told(second.decide([touch(&mut pod)])), "Unchanged");
    assert_eq!(told(first.decide([hand_over(&mut root, "till")])), "Moved argocd/shop argocd/till");
    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/till");
    assert_eq!(told(first.stream().decide([edit(&mut pod)])), "Changed argocd/till");
}

fn a_delta_sees_the_records_of_those_before_it_in_its_batch(first: Caller, second: Caller) {
    let [mut root, _, mut pod] = listed_family(&first);
    let deltas = [touch(&mut pod), hand_over(&mut root, "till"), edit(&mut pod)];
    assert_eq!(told(second.stream().decide(deltas)), "Changed argocd/till");
}

fn a_listing_of_known_versions_is_skipped(first: Caller, second: Caller) {
    let mut family = listed_family(&first);
    touch(&mut family[2]);
    let reply = second.call(batch(listing(&family))).unwrap();
    let reasons: Vec<_> = reply.decisions.iter().map(|decision| decision.reason()).collect();
    assert_eq!(reasons, [Reason::AlreadySeen, Reason::AlreadySeen, Reason::Created]);
}

fn clusters_do_not_share_records(first: Caller, mut second: Caller) {
    let [mut root, ..] = listed_family(&first);
    second.cluster.server = second.cluster.name.clone();
    let delta = touch(&mut root);
    assert_eq!(second.decide([delta.clone()]).reason(), Reason::NoRecord);
    assert_eq!(first.decide([delta]).reason(), Reason::Unchanged);
}

fn a_deleted_owner_still_gives_its_app_and_may_come_back(first: Caller, second: Caller) {
    let [root, _, mut pod] = listed_family(&first);
    first.decide([delta(DeltaType::Deleted, &root)]);
    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/shop");
    first.decide([delta(DeltaType::Added, &deployment("web", "till"))]);
    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/till");
}

fn missed_deltas_put_owners_in_doubt_until_they_are_seen_again(first: Caller, second: Caller) {
    let [mut root, mut set, mut pod] = listed_family(&first);
    let mut stream = first.stream();
    stream.decide([touch(&mut pod)]);
    stream.send(Batch { missed: 1, ..batch([edit(&mut pod)]) });
    assert_eq!(told(stream.reply().unwrap().decisions.remove(0)), "Changed argocd/shop incomplete");
    stream.finish();

    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
    assert_eq!(second.decide([touch(&mut pod)]).reason(), Reason::Unchanged);
    assert_eq!(told(second.decide([touch(&mut root), touch(&mut set), edit(&mut pod)])), "Changed argocd/shop");

    first.call(Batch { missed: 1, ..batch([]) }).unwrap();
    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

fn a_record_that_was_overtaken_puts_owners_in_doubt(first: Caller, second: Caller) {
    let [_, _, mut pod] = listed_family(&first);
    touch(&mut pod);
    assert_eq!(told(second.decide([touch(&mut pod), edit(&mut pod)])), "Changed argocd/shop incomplete");
}

fn an_object_too_deep_to_read_puts_owners_in_doubt(first: Caller, second: Caller) {
    let [mut root, _, mut pod] = listed_family(&first);
    let mut deep = touch(&mut root);
    deep.object = "[".repeat(300).into();
    assert_eq!(first.decide([deep]).reason(), Reason::TooDeep);
    assert_eq!(told(second.decide([edit(&mut pod)])), "Changed argocd/shop incomplete");
}

fn a_lagging_stream_cannot_mislead_another(first: Caller, second: Caller) {
    let [mut root, _, mut pod] = listed_family(&first);
    let (mut ahead, mut behind) = (first.stream(), second.stream());
    let early = touch(&mut root);
    ahead.decide([early.clone(), hand_over(&mut root, "till")]);
    behind.decide([early]);
    behind.finish();
    let decision = ahead.decide([edit(&mut pod)]);
    assert!(decision.incomplete || decision.apps[0].name == "argocd/till", "{decision:?}");
    ahead.finish();
    let decision = second.stream().decide([edit(&mut pod)]);
    assert!(decision.incomplete || decision.apps[0].name == "argocd/till", "{decision:?}");
}

/// A claim names no owner: only a StatefulSet's record can show that it has one.
fn a_missing_owner_is_in_doubt_unless_the_cluster_began_with_a_listing(mut first: Caller, mut second: Caller) {
    for (start, expected) in [(DeltaType::Listed, "NoApp"), (DeltaType::Added, "Changed incomplete")] {
        [&mut first, &mut second].into_iter().for_each(|caller| caller.cluster.name += start.as_str_name());
        let (mut claim, mut stream) = (object("v1", "PersistentVolumeClaim", "data-db-0"), first.stream());
        stream.decide([delta(start, &claim)]);
        stream.finish();
        assert_eq!(told(second.stream().decide([edit(&mut claim)])), expected);
    }
}

fn a_long_batch_is_answered_in_order(first: Caller, second: Caller) {
    let mut roots: Vec<_> = (0..5_000).map(|number| deployment(&format!("web-{number}"), "shop")).collect();
    let mut stream = first.stream();
    stream.decide(listing(&roots));
    stream.finish();
    let change = |(number, root)| if number % 7 == 0 { edit(root) } else { touch(root) };
    let reply = second.call(batch(roots.iter_mut().enumerate().map(change).collect::<Vec<_>>())).unwrap();
    let expected = (0..5_000).map(|number| if number % 7 == 0 { Reason::Changed } else { Reason::Unchanged });
    assert!(reply.decisions.iter().map(|decision| decision.reason()).eq(expected));
    assert_eq!(reply.refreshes.len(), 1);
}
