//! Input past a limit gets a refusal that names the limit, and spoils nothing else.

use std::{io::Read, net::TcpStream, process::Command, time::Duration};

use refreshd_proto::{
    MAX_BATCH_DELTAS, MAX_MESSAGE_BYTES,
    v1::{AppLevel, Attribution, Delta, DeltaType, Reason, StreamRequest, Verdict},
};
use refreshd_tests::{PATIENCE, Replica, refreshd, wait_until};
use tonic::{Code, Status, codec::CompressionEncoding};

use crate::{
    caller::{Caller, Stream, batch, block_on},
    contract::listed_family,
    objects::{delta, deployment, listing, touch},
};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Status>, code: Code, naming: &str) {
    let refusal = outcome.err().expect("a refusal");
    assert!(refusal.code() == code && refusal.message().contains(naming), "{refusal:?}");
}

fn blank(bytes: usize) -> Delta {
    Delta { object: vec![b' '; bytes].into(), ..Delta::default() }
}

fn claiming(apps: impl Iterator<Item = String>) -> Delta {
    let apps = apps.map(|name| AppLevel { name, level: 0 }).collect();
    Delta { new_apps: Some(Attribution { apps }), ..delta(DeltaType::Added, &deployment("web", "shop")) }
}

#[test]
fn messages_and_their_lists_are_limited() {
    let replica = Replica::start(["--grace=60s"]);
    let mut caller = Caller::new(&replica, "lab");
    assert_refused(caller.call(batch([blank(MAX_MESSAGE_BYTES)])), Code::OutOfRange, "33554432");
    assert_eq!(caller.call(batch(vec![blank(0); MAX_BATCH_DELTAS])).unwrap().decisions.len(), MAX_BATCH_DELTAS);
    assert_refused(caller.call(batch(vec![blank(0); MAX_BATCH_DELTAS + 1])), Code::OutOfRange, "10000 deltas");
    let claims = claiming((0..100_001).map(|_| String::new()));
    assert_refused(caller.call(batch([claims])), Code::OutOfRange, "100000 new apps");

    let mut stream = caller.stream();
    stream.send(batch(vec![blank(0); MAX_BATCH_DELTAS + 1]));
    assert_refused(stream.reply(), Code::OutOfRange, "10000 deltas");

    caller.client = caller.client.send_compressed(CompressionEncoding::Zstd);
    assert_refused(caller.call(batch([blank(MAX_MESSAGE_BYTES)])), Code::ResourceExhausted, "33554432");
    caller.cluster.name = "x".repeat(3_000);
    assert_refused(caller.call(batch([])), Code::InvalidArgument, "2048 bytes");
}

#[test]
fn streams_and_clusters_are_limited() {
    let replica = Replica::start(["--max-streams=2", "--max-clusters=3"]);
    let [one, two, three, four] = ["one", "two", "three", "four"].map(|name| Caller::new(&replica, name));
    let (first, _second) = (one.stream(), two.stream());
    assert_refused(three.try_stream(), Code::ResourceExhausted, "2 streams");
    first.finish();
    wait_until("the stream's place to be free", || three.call(batch([])).is_ok());
    wait_until("a refusal for the cluster", || four.call(batch([])).unwrap_err().message().contains("3 clusters"));
    wait_until("a known cluster to be served", || one.call(batch([])).is_ok());
}

#[test]
fn bytes_in_flight_are_limited_and_given_back() {
    let replica = Replica::start(["--max-in-flight-mib=6"]);
    let mut caller = Caller::new(&replica, "lab");
    for _ in 0..3 {
        assert_refused(caller.call(batch([blank(8 << 20)])), Code::ResourceExhausted, "6 MiB in flight");
        wait_until("room", || caller.call(batch([blank(6 << 20)])).is_ok());
    }
    // Its receive buffer stays that large, which leaves room for ordinary batches alone.
    let mut stream = caller.stream();
    stream.decide([blank(6 << 20)]);
    assert_refused(caller.call(batch([blank(2 << 20)])), Code::ResourceExhausted, "6 MiB in flight");
    caller.decide([blank(500 << 10)]);
    stream.finish();

    caller.client = caller.client.send_compressed(CompressionEncoding::Zstd);
    assert_refused(caller.call(batch([blank(8 << 20)])), Code::ResourceExhausted, "6 MiB in flight");
}

#[test]
fn a_caller_that_never_reads_is_held_back_and_starves_no_other() {
    let mut replica = Replica::start(["--grace=5s"]);
    let mut flood = Caller::new(&replica, "flood").stream();
    let request = StreamRequest { batch: Some(batch(vec![blank(10); 5_000])), ..Default::default() };
    let requests = flood.requests.clone().unwrap();
    let mut sent = 0;
    while block_on(requests.send_timeout(request.clone(), Duration::from_secs(2))).is_ok() {
        sent += 1;
        assert!(sent < 500, "the replica keeps reading");
    }
    listed_family(&Caller::new(&replica, "lab"));
    replica.process.wait_for_line("went unread");
    let replies = std::iter::from_fn(|| flood.next().ok().flatten()).count();
    assert!(replies < sent, "{replies} of {sent}");
}

#[test]
fn a_reply_too_large_for_a_message_leaves_its_apps_to_the_caller() {
    let replica = Replica::start(["--max-delay=0s"]);
    let deltas: Vec<_> = (0..60).map(|round| claiming((0..1_000).map(|app| format!("{round}-{app:0200}")))).collect();
    let decisions = Caller::new(&replica, "lab").call(batch(deltas)).unwrap().decisions;
    assert!(decisions[0].apps.len() == 1_000 && !decisions[0].incomplete);
    let last = &decisions[59];
    assert!(last.verdict() == Verdict::Refresh && last.incomplete && last.apps.is_empty());
}

#[test]
fn invented_objects_push_out_their_own_clusters_records_alone() {
    let replica = Replica::start(["--max-record-mib=1"]);
    let (modest, flood) = (Caller::new(&replica, "modest"), Caller::new(&replica, "flood"));
    let [mut root, ..] = listed_family(&modest);
    let mut invented: Vec<_> = (0..10_000).map(|number| deployment(&format!("web-{number}"), "shop")).collect();
    flood.decide(listing(&invented));
    let reply = flood.call(batch(invented.iter_mut().map(touch).collect::<Vec<_>>())).unwrap();
    let forgotten = reply.decisions.iter().filter(|decision| decision.reason() == Reason::NoRecord).count();
    assert!(forgotten > 4_000, "{forgotten}");
    assert_eq!(modest.decide([touch(&mut root)]).reason(), Reason::Unchanged);
}

#[test]
fn a_low_soft_limit_on_open_files_does_not_cap_the_streams() {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -S -n 64 && exec "$0" serve --listen=127.0.0.1:0"#]).arg(refreshd().get_program());
    let replica = Replica::spawn(&mut shell);
    let streams: Vec<_> = (0..100).map(|number| Caller::new(&replica, &number.to_string()).stream()).collect();
    streams.into_iter().for_each(Stream::finish);
}

#[test]
fn a_connection_that_stays_silent_is_closed() {
    let replica = Replica::start(["--grace=60s"]);
    let mut silent = TcpStream::connect(replica.address).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn an_address_without_a_host_is_answered_with_an_example() {
    let output = refreshd().args(["serve", "--listen=9090"]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("127.0.0.1:9090"));
}
