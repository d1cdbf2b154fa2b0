//! Certificates that are replaced, withdrawn or run out while the server runs.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    time::{Duration, SystemTime},
};

use refreshd_proto::v1::Batch;
use tonic::Code;

use crate::{
    secured::{Authority, DAY, Secured},
    server::{Stream, URL, decide, write},
};

#[test]
fn a_new_certificate_is_served_once_its_key_has_come_too() {
    let (secured, successor) = (Secured::start(), Authority::new());
    let mut stream = Stream::open(&secured.with_token("eu"));
    let expiry = secured.server.metric("refreshd_certificate_expiry_seconds");
    let (certificate, key) = successor.issue("127.0.0.1", SystemTime::now() + 2 * DAY);

    write(secured.path("tls.crt"), certificate);
    secured.server.wait_for_metric(r#"refreshd_load_failing{source="tls"}"#, 1.0);
    decide(&secured.with_token("eu"), URL, Batch::default()).unwrap();

    secured.server.reload("tls", || write(secured.path("tls.key"), key));
    decide(&secured.with_token("eu"), URL, Batch::default()).unwrap_err();
    write(secured.path("server-ca.crt"), successor.pem());
    decide(&secured.with_token("eu"), URL, Batch::default()).unwrap();
    stream.decide(Batch::default()).unwrap();
    assert!(secured.server.metric("refreshd_certificate_expiry_seconds") > expiry);
}

#[test]
fn withdrawing_an_authority_shuts_out_connections_that_are_already_open() {
    let secured = Secured::start();
    let connection = secured.with_certificate(secured.authority.issue("eu.shards.example", SystemTime::now() + DAY));
    let mut stream = Stream::open(&connection);

    write(secured.path("client-ca.crt"), Authority::new().pem());
    assert_eq!(stream.next_reply().unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(decide(&connection, URL, Batch::default()).unwrap_err().code(), Code::Unauthenticated);
}

#[test]
fn a_stream_ends_when_its_certificate_expires() {
    let secured = Secured::start();
    let certificate = secured.authority.issue("eu.shards.example", SystemTime::now() + Duration::from_secs(8));
    let refusal = Stream::open(&secured.with_certificate(certificate)).next_reply().unwrap_err();
    assert!(refusal.code() == Code::Unauthenticated && refusal.message().contains("expired"), "{refusal}");
}

#[test]
fn a_stalled_handshake_holds_up_no_other_and_is_dropped_in_the_end() {
    let secured = Secured::start();
    let mut stalled = TcpStream::connect(secured.server.replica.address).unwrap();
    // The start of a handshake record.
    stalled.write_all(&[22, 3, 1]).unwrap();

    decide(&secured.with_token("eu"), URL, Batch::default()).unwrap();
    stalled.set_nonblocking(true).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

    stalled.set_nonblocking(false).unwrap();
    stalled.set_read_timeout(Some(refreshd_tests::PATIENCE)).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
}
