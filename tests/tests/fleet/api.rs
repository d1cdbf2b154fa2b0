//! The API as a caller without an SDK meets it.

use std::process::Command;

use refreshd_proto::{
    MAX_OBJECT_BYTES,
    v1::{Delta, DeltaType, ExcludedKindsRequest, GroupKind, Reason, StreamResponse, Verdict},
};
use refreshd_tests::{Replica, Signal};
use serde_json::Value;
use tonic::Code;

use crate::{
    caller::{Caller, batch, block_on},
    objects::{delta, deployment, edit, listing, touch},
};

const LAB_CONFIG: &str = concat!("--config=", env!("CARGO_MANIFEST_DIR"), "/../examples/lab/config.yaml");

/// Runs the manual's commands that hold `text` against the replica.
fn run_from_manual(replica: &Replica, text: &str) -> String {
    let blocks = include_str!("../../../docs/api.md").split("```sh\n").skip(1);
    let script = blocks.filter_map(|block| block.split("```").next()).find(|script| script.contains(text)).unwrap();
    let script = script.replace("127.0.0.1:9090", &replica.address.to_string());
    let output = Command::new("bash").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn grpcurl_lists_the_service_and_calls_it_as_the_manual_shows() {
    let replica = Replica::start(["--max-delay=30s"]);
    assert!(run_from_manual(&replica, " list").contains("refreshd.v1.DecisionService"));
    assert!(run_from_manual(&replica, "Health/Check").contains("\"SERVING\""));

    let without_digest = |text: &str| {
        let mut response: Value = serde_json::from_str(text).unwrap();
        response["reply"]["policyDigest"].take();
        response
    };
    let shown = include_str!("../../../docs/api.md").split("```json\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(without_digest(&run_from_manual(&replica, "/Decide")), without_digest(shown));
}

#[test]
fn a_bad_delta_is_a_refresh_with_its_own_reason_and_the_stream_goes_on() {
    let replica = Replica::start([LAB_CONFIG]);
    let (mut stream, mut root) = (Caller::new(&replica, "lab").stream(), deployment("web", "shop"));
    let good = delta(DeltaType::Added, &root);
    let holding = |json: String| Delta { object: json.into(), ..good.clone() };
    let cases = [
        (holding("{\"kind\":".into()), Reason::NotJson),
        (holding("{}".into()), Reason::NoIdentity),
        (holding(" ".repeat(MAX_OBJECT_BYTES + 1)), Reason::TooLarge),
        (holding("[".repeat(257) + &"]".repeat(257)), Reason::TooDeep),
        (Delta { r#type: 99, ..good.clone() }, Reason::UnknownType),
    ];
    for (delta, reason) in cases {
        let decision = stream.decide([good.clone(), delta]);
        assert_eq!((decision.verdict(), decision.reason(), decision.incomplete), (Verdict::Refresh, reason, true));
    }
    assert_eq!(stream.decide([touch(&mut root)]).verdict(), Verdict::Skip);
}

#[test]
fn a_cluster_that_no_application_names_is_reported() {
    let replica = Replica::start([LAB_CONFIG]);
    let is_unknown = |name| Caller::new(&replica, name).call(batch([])).unwrap().unknown_cluster;
    assert_eq!(["lab", "lba\nforged", "lba\nforged"].map(is_unknown), [false, true, true]);
    let log = replica.process.output();
    assert_eq!(log.matches("no Application deploys").count(), 1, "{log}");
    assert!(!log.contains("\nforged"), "{log}");
    assert_eq!(Caller::new(&replica, "").call(batch([])).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn a_shard_learns_which_kinds_it_need_not_watch() {
    let replica = Replica::start([LAB_CONFIG]);
    let mut caller = Caller::new(&replica, "lab");
    let kinds = [("", "Pod"), ("coordination.k8s.io", "Lease")];
    let kinds = kinds.map(|(group, kind)| GroupKind { group: group.into(), kind: kind.into() });
    let request = ExcludedKindsRequest { cluster: Some(caller.cluster.clone()), kinds: kinds.to_vec() };
    let response = block_on(caller.client.excluded_kinds(request)).unwrap().into_inner();
    assert_eq!(response.kinds, kinds[1..]);
    assert_eq!(response.policy_digest, caller.call(batch([])).unwrap().policy_digest);
}

#[test]
fn delays_keep_to_the_bound_and_the_least_wins_in_the_merged_refreshes() {
    let replica = Replica::start(["--max-delay=7s"]);
    let (caller, mut root) = (Caller::new(&replica, "lab"), deployment("web", "shop"));
    caller.decide(listing(std::slice::from_ref(&root)));
    let reply = caller.call(batch([(); 7].map(|()| edit(&mut root)))).unwrap();
    let delays: Vec<_> = reply.decisions.iter().map(|decision| decision.apps[0].delay_ms).collect();
    assert_eq!(delays, [0, 0, 0, 0, 0, 7_000, 7_000]);
    assert_eq!(reply.refreshes, reply.decisions[0].apps);
}

#[test]
fn an_idle_stream_carries_heartbeats_until_it_is_drained_and_then_cut() {
    let replica = Replica::start(["--heartbeat=50ms", "--stream-age=3s", "--grace=2s"]);
    let mut stream = Caller::new(&replica, "lab").stream();
    let mut messages = Vec::new();
    let end = loop {
        match stream.next() {
            Ok(message) => messages.push(message.unwrap()),
            Err(status) => break status,
        }
    };
    assert_eq!(messages[0], StreamResponse::default());
    assert_eq!(messages.iter().filter(|message| message.drain).count(), 1);
    assert_eq!(end.code(), Code::Unavailable);
}

#[test]
fn sigterm_refuses_new_streams_and_answers_what_was_sent() {
    let mut replica = Replica::start(["--grace=60s"]);
    let caller = Caller::new(&replica, "lab");
    let mut stream = caller.stream();
    replica.process.signal(Signal::TERM);
    while !stream.next().unwrap().unwrap().drain {}
    assert_eq!(caller.try_stream().err().unwrap().code(), Code::Unavailable);
    assert_eq!(stream.decide(listing(&[deployment("web", "shop")])).reason(), Reason::Created);
    stream.finish();
    assert!(replica.process.wait().success());
}

#[test]
fn sigterm_exits_by_its_deadline_whatever_callers_do() {
    let mut replica = Replica::start(["--grace=1s"]);
    let _silent = std::net::TcpStream::connect(replica.address).unwrap();
    let _deaf = Caller::new(&replica, "lab").stream();
    assert!(replica.process.terminate().success());
}
