//! Who may call what. The RPCs come from the descriptors, so a new one is covered as soon as it exists.

use std::{fs, time::SystemTime};

use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MethodDescriptor, Value};
use refreshd_client::Connection;
use refreshd_proto::{
    DESCRIPTORS,
    v1::{self, insight_service_client::InsightServiceClient},
};
use refreshd_tests::{Process, refreshd, wait_until};
use tonic::{Code, Request, Status, client::Grpc};
use tonic_prost::ProstCodec;

use crate::{
    secured::{Authority, DAY, IDENTITIES, Secured, token},
    server::{Stream, URL, block_on, decide, update, write},
};

fn methods() -> Vec<MethodDescriptor> {
    let pool = DescriptorPool::decode(DESCRIPTORS).expect("descriptors");
    let methods: Vec<_> = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    assert!(methods.len() >= 3);
    methods
}

/// Calls any RPC about a cluster. One that takes a single text gets the URL, else the name.
fn call(connection: &Connection, method: &MethodDescriptor, server: &str, name: &str) -> Result<(), Status> {
    let mut request = DynamicMessage::new(method.input());
    let field = method.input().get_field_by_name("cluster").expect("every request can name a cluster");
    let cluster = match field.kind() {
        Kind::Message(descriptor) => {
            let mut cluster = DynamicMessage::new(descriptor);
            cluster.transcode_from(&v1::Cluster { server: server.into(), name: name.into() }).expect("a Cluster");
            Value::Message(cluster)
        }
        _ => Value::String(if server.is_empty() { name } else { server }.into()),
    };
    request.set_field(&field, cluster);
    call_path(connection, &format!("/{}/{}", method.parent_service().full_name(), method.name()), request)
}

/// Sends one message, and reads the first answer.
fn call_path<M: prost::Message + 'static>(connection: &Connection, path: &str, message: M) -> Result<(), Status> {
    block_on(async {
        let mut client = Grpc::new(connection.transport());
        client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let (request, path) = (Request::new(tokio_stream::once(message)), path.parse().expect("a path"));
        client.streaming(request, path, ProstCodec::<M, ()>::default()).await?.into_inner().message().await.map(drop)
    })
}

fn code<T>(outcome: Result<T, Status>) -> Code {
    outcome.map_or_else(|status| status.code(), |_| Code::Ok)
}

/// An RPC may want more than a cluster, but then its caller has got in.
fn is_admitted(outcome: Result<(), Status>) -> bool {
    matches!(code(outcome), Code::Ok | Code::InvalidArgument | Code::NotFound)
}

#[test]
fn every_rpc_admits_a_good_credential_and_refuses_each_bad_one() {
    let (secured, tomorrow) = (Secured::start(), SystemTime::now() + DAY);
    let certified = |name| secured.with_certificate(secured.authority.issue(name, tomorrow));
    let good = [
        secured.with_token("eu"),
        certified("eu.shards.example"),
        certified("spiffe://example/eu"),
        certified("eu-common-name"),
    ];
    let unknown = [secured.anonymous(), secured.with_token("nobody"), certified("nobody.example")];
    for method in &methods() {
        let rpc = method.full_name();
        for connection in &good {
            assert!(is_admitted(call(connection, method, URL, "eu-1")), "{rpc}");
            for (server, name) in [("https://us.example", "eu-1"), ("https://us.example", ""), ("", "us-1")] {
                assert_eq!(
                    code(call(connection, method, server, name)),
                    Code::PermissionDenied,
                    "{rpc} {server} {name}"
                );
            }
        }
        for connection in &unknown {
            assert_eq!(code(call(connection, method, URL, "")), Code::Unauthenticated, "{rpc}");
        }

        let decides = method.parent_service().name() == "DecisionService";
        let (able, unable) = if decides { ("decider", "reader") } else { ("reader", "decider") };
        assert!(is_admitted(call(&secured.with_token(able), method, URL, "")), "{rpc}");
        assert_eq!(code(call(&secured.with_token(unable), method, URL, "")), Code::PermissionDenied, "{rpc}");

        let expired = secured.authority.issue("eu.shards.example", SystemTime::now() - DAY);
        for certificate in [expired, Authority::new().issue("eu.shards.example", tomorrow)] {
            assert!(!is_admitted(call(&secured.with_certificate(certificate), method, URL, "")), "{rpc}");
        }
    }

    let rpcs = methods().len() as f64;
    for (reason, each) in [("tls", 2.0), ("unauthenticated", 3.0), ("permission_denied", 13.0)] {
        secured.server.wait_for_metric(&format!(r#"refreshd_refusals_total{{reason="{reason}"}}"#), rpcs * each);
    }
    let log = secured.server.replica.process.output();
    assert!(log.contains("certificate expired") && !log.contains("the-token-of"), "{log}");
}

#[test]
fn ones_own_url_does_not_lend_anothers_name() {
    let secured = Secured::start();
    for method in methods().iter().filter(|method| method.parent_service().name() == "DecisionService") {
        assert_eq!(code(call(&secured.with_token("eu"), method, URL, "us-1")), Code::PermissionDenied);
    }
}

#[test]
fn a_fleet_wide_answer_holds_only_the_callers_clusters() {
    let secured = Secured::start();
    for server in [URL, "https://us.example"] {
        decide(&secured.with_token("decider"), server, update("ConfigMap", ["a", "b"])).unwrap();
    }
    let top = |identity| {
        let mut client = InsightServiceClient::new(secured.with_token(identity).transport());
        format!("{:?}", block_on(client.top(v1::TopRequest::default())).unwrap().into_inner())
    };
    wait_until("history", || top("reader").contains("us.example"));
    assert!(top("eu").contains(URL) && !top("eu").contains("us.example"));
}

#[test]
fn health_checks_are_open_and_reflection_needs_any_identity() {
    let secured = Secured::start();
    call_path(&secured.anonymous(), "/grpc.health.v1.Health/Check", ()).unwrap();
    let long_name = "a".repeat(2_000);
    assert_eq!(code(call_path(&secured.anonymous(), "/grpc.health.v1.Health/Check", long_name)), Code::OutOfRange);
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        assert_eq!(code(call_path(&secured.anonymous(), &path, ())), Code::Unauthenticated);
    }

    let mut grpcurl = std::process::Command::new("grpcurl");
    grpcurl.arg("-cacert").arg(secured.path("server-ca.crt"));
    grpcurl.args(["-H", &format!("authorization: bearer {}", token("decider"))]);
    let mut grpcurl = Process::spawn(grpcurl.args([&secured.server.replica.address.to_string(), "list"]));
    assert!(grpcurl.wait().success() && grpcurl.output().contains("refreshd.v1.DecisionService"));
}

#[test]
fn revoking_a_token_ends_its_streams_and_no_others() {
    let secured = Secured::start();
    let [mut revoked, mut other] = ["eu", "decider"].map(|identity| Stream::open(&secured.with_token(identity)));

    fs::remove_file(secured.path("eu.token")).unwrap();
    assert_eq!(code(revoked.next_reply()), Code::Unauthenticated);
    assert_eq!(code(decide(&secured.with_token("eu"), URL, v1::Batch::default())), Code::Unauthenticated);
    other.decide(v1::Batch::default()).unwrap();
    secured.server.wait_for_metric("refreshd_streams", 1.0);

    secured.server.reload("identities", || write(secured.path("eu.token"), token("successor")));
    Stream::open(&secured.with_token("successor"));
}

#[test]
fn a_stream_outlives_edits_to_its_identity_until_it_loses_its_cluster() {
    let secured = Secured::start();
    let (mut stream, path) = (Stream::open(&secured.with_token("eu")), secured.path("identities.yaml"));

    write(&path, "identities: [");
    secured.server.wait_for_metric(r#"refreshd_load_failing{source="identities"}"#, 1.0);
    stream.decide(v1::Batch::default()).unwrap();

    secured.server.reload("identities", || write(&path, IDENTITIES.replace("'eu-*'", "'eu-*', more")));
    stream.decide(v1::Batch::default()).unwrap();

    write(&path, IDENTITIES.replace(URL, "https://elsewhere.example"));
    assert_eq!(code(stream.next_reply()), Code::PermissionDenied);
}

/// Even a server that failed to refuse would bind nothing: its configuration is missing, and this test holds its port.
#[test]
fn serve_refuses_to_listen_beyond_loopback_unsecured() {
    let held = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("0.0.0.0:{}", held.local_addr().unwrap().port());
    let mut process = Process::spawn(refreshd().args(["serve", "--listen", &address, "--config", "/dev/null/absent"]));
    assert!(!process.wait().success());
    assert!(process.output().contains("--insecure-behind-mesh"), "{}", process.output());
}

#[test]
fn every_flag_of_serve_has_a_variable() {
    let help = String::from_utf8(refreshd().args(["serve", "--help"]).output().unwrap().stdout).unwrap();
    let flags: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()).collect();
    assert!(flags.contains(&"admin-listen"), "{help}");
    for flag in flags {
        assert!(help.contains(&format!("REFRESHD_{}", flag.to_uppercase().replace('-', "_"))), "--{flag}");
    }
}
