use std::fs;

use refreshd_client::{ConnectOptions, Connection, Token};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::service::*;

/// A self-signed certificate and its key.
fn certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

#[tokio::test]
async fn both_ends_must_show_a_trusted_certificate() {
    let (server, client, stranger) = (certificate(), certificate(), certificate());
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(&server.0, &server.1))
        .client_ca_root(Certificate::from_pem(&client.0));
    let service = Port::reserve().serve(Some(tls));

    for (ca, own, works) in [(&server, &client, true), (&stranger, &client, false), (&server, &stranger, false)] {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let options = ConnectOptions {
            url: format!("https://{}", service.address),
            ca_file: Some(file("ca", &ca.0)),
            certificate_and_key_files: Some((file("certificate", &own.0), file("key", &own.1))),
            ..ConnectOptions::default()
        };
        let outcome = Connection::new(options).unwrap().excluded_kinds(cluster(), vec![]).await;
        assert_eq!(outcome.is_ok(), works, "{outcome:?}");
    }
}

#[tokio::test]
async fn each_stream_presents_the_token_that_is_in_the_file_then() {
    let mut service = Port::reserve().serve(None);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}first\r\n").unwrap();
    let options = ConnectOptions { token: Some(Token::File(file.path().into())), ..plain(service.address) };
    let _ends = Connection::new(options).unwrap().stream::<()>(cluster(), patient());

    let stream = service.accept().await;
    assert_eq!(stream.metadata.get("authorization").unwrap(), "Bearer first");
    fs::write(&file, "second").unwrap();
    drop(stream);
    assert_eq!(service.accept().await.metadata.get("authorization").unwrap(), "Bearer second");
}

#[tokio::test]
async fn batches_can_be_compressed() {
    let mut service = Port::reserve().serve(None);
    let connection = Connection::new(ConnectOptions { zstd: true, ..plain(service.address) }).unwrap();
    let (sender, _answers) = connection.stream(cluster(), patient());
    sender.try_send(added("a"), ()).unwrap();
    let mut stream = service.accept().await;
    assert_eq!(stream.metadata.get("grpc-encoding").unwrap(), "zstd");
    assert_eq!(names(&stream.batch().await), ["a"]);
}

/// Nothing here connects: a connection is made only when it is used.
#[tokio::test]
async fn options_that_would_leak_or_be_ignored_are_refused() {
    let at = |url: &str| ConnectOptions { url: url.into(), ..ConnectOptions::default() };
    let token = |text: &str, url| ConnectOptions { token: Some(Token::Value(text.into())), ..at(url) };
    let empty = tempfile::NamedTempFile::new().unwrap();
    let with_ca = |url| ConnectOptions { ca_file: Some(empty.path().into()), ..at(url) };
    for (options, message) in [
        (at("localhost:8080"), "must look like http://"),
        (token("hush", "http://refreshd.invalid:8080"), "a token needs an https://"),
        (token("hush\nhush", "http://localhost:8080"), "one line"),
        (with_ca("http://localhost:8080"), "certificates need an https://"),
        (with_ca("https://localhost:8080"), "holds no PEM certificate"),
    ] {
        assert!(!format!("{options:?}").contains("hush"));
        let error = Connection::new(options).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
