//! Who may reach what, and that the rest passes untouched.

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use refreshd_proxy::Password;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::rig::{MAPS, Rig, api_server, bytes, get, in_time, ok, target};

#[tokio::test]
async fn only_connect_to_a_configured_api_server_is_accepted() {
    let (rig, other) = (Rig::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = other.local_addr().unwrap();
    for (head, code) in [
        (format!("CONNECT {address} HTTP/1.1"), 403),
        (format!("CONNECT {address} HTTP/1.1\r\nHost: {}", rig.upstream), 403),
        (format!("GET http://{address}/ HTTP/1.1"), 405),
        (format!("GET https://{}/api HTTP/1.1", rig.upstream), 405),
    ] {
        let (response, _) = rig.knock(&head).await;
        assert!(response.starts_with(&format!("HTTP/1.1 {code} refreshd proxy")), "{head}: {response}");
    }
    assert!(other.into_std().unwrap().accept().is_err());

    let client = rig.client().await;
    rig.proxy.front([]);
    assert_eq!(
        client.send(get("/api")).await.status(),
        StatusCode::BAD_GATEWAY,
        "an open tunnel goes with its cluster"
    );
}

#[tokio::test]
async fn a_tunnel_that_stays_silent_is_closed() {
    let rig = Rig::start().await;
    let mut tunnel = rig.tunnel("h2").await;
    assert_eq!(in_time(tunnel.read_u8()).await.unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
}

#[tokio::test]
async fn a_password_is_asked_for_before_anything_is_told() {
    let rig = Rig::with(|options| options.password = Some(Password::new("a:b"))).await;
    // In base64: "user:a:b", "user:a" and "a:b".
    for (header, code) in [("Basic dXNlcjphOmI=", 200), ("Basic dXNlcjph", 407), ("Basic YTpi", 407), ("", 407)] {
        let (response, _) =
            rig.knock(&format!("CONNECT {} HTTP/1.1\r\nProxy-Authorization: {header}", rig.upstream)).await;
        assert!(response.starts_with(&format!("HTTP/1.1 {code}")), "{header}: {response}");
    }
    assert!(rig.knock(&format!("CONNECT {} HTTP/1.1", rig.address)).await.0.starts_with("HTTP/1.1 407"));
}

#[tokio::test]
async fn an_api_server_with_another_certificate_gets_no_request() {
    let rig = Rig::start().await;
    rig.proxy.front([target(rig.upstream, &api_server().await.1)]);
    let response = rig.client().await.send(get("/api")).await;
    assert_eq!(response.status(), StatusCode::BAD_GATEWAY);
    assert!(String::from_utf8_lossy(&bytes(response).await).contains("invalid peer certificate"));
}

#[tokio::test]
async fn an_api_server_that_takes_the_connection_and_says_nothing_is_given_up_on() {
    let (mut rig, silent) = (Rig::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    rig.upstream = silent.local_addr().unwrap();
    rig.proxy.front([target(rig.upstream, &api_server().await.1)]);
    assert_eq!(rig.client().await.send(get(MAPS)).await.status(), StatusCode::BAD_GATEWAY);
}

#[tokio::test]
async fn a_long_token_passes() {
    let mut rig = Rig::start().await;
    let (client, mut request, token) = (rig.client().await, get("/api"), format!("Bearer {}", "x".repeat(60_000)));
    request.headers_mut().insert("authorization", token.parse().unwrap());
    assert!(rig.exchange(&client, request, ok("")).await.0.headers()["authorization"] == token);
}

#[tokio::test]
async fn a_response_with_a_warning_for_each_of_many_fields_passes() {
    let mut rig = Rig::start().await;
    let (client, mut response) = (rig.client().await, ok("{}"));
    for field in 0..150 {
        response.headers_mut().append("warning", format!(r#"299 - "unknown field {field}""#).parse().unwrap());
    }
    let (_, response) = rig.exchange(&client, get("/api"), response).await;
    assert_eq!((response.status(), response.headers().get_all("warning").iter().count()), (StatusCode::OK, 150));
}

#[tokio::test]
async fn a_request_goes_to_the_tunnels_server_with_the_callers_token_or_none() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    let mut request = get("/api/v1/namespaces/a/pods/b%2Fc?x=%20");
    request.headers_mut().insert("proxy-authorization", "Basic YTpi".parse().unwrap());
    let (seen, _) = rig.exchange(&client, request, ok("")).await;
    assert_eq!(seen.uri(), "/api/v1/namespaces/a/pods/b%2Fc?x=%20");
    assert_eq!(seen.headers()["host"], rig.upstream.to_string());
    assert_eq!(seen.headers()["authorization"], "Bearer callers-own");
    assert!(!seen.headers().contains_key("proxy-authorization"));

    let (mut request, mut refusal) = (get(MAPS), ok(""));
    request.headers_mut().remove("authorization");
    *refusal.status_mut() = StatusCode::UNAUTHORIZED;
    let (seen, response) = rig.exchange(&client, request, refusal).await;
    assert!(!seen.headers().contains_key("authorization"));
    assert_eq!(response.status(), StatusCode::UNAUTHORIZED);
    assert!(String::from_utf8_lossy(&bytes(response).await).contains("use a bearer token"));
}

#[tokio::test]
async fn a_list_that_is_not_json_passes_byte_for_byte() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    for (header, value) in
        [("content-type", "application/vnd.kubernetes.protobuf"), ("content-encoding", "gzip"), ("a", "b")]
    {
        let mut response = ok(&b"k8s\0\xff\n"[..]);
        response.headers_mut().insert(header, value.parse().unwrap());
        let (_, response) = rig.exchange(&client, get(MAPS), response).await;
        assert_eq!(response.headers()[header], value);
        assert_eq!(bytes(response).await, &b"k8s\0\xff\n"[..]);
    }
}

#[tokio::test]
async fn an_upgraded_connection_carries_bytes_both_ways() {
    let mut rig = Rig::start().await;
    let tunnel = TokioIo::new(rig.tunnel("http/1.1").await);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(tunnel).await.unwrap();
    tokio::spawn(connection.with_upgrades());
    let request = Request::post("/api/v1/namespaces/a/pods/b/exec").header("connection", "Upgrade");
    let response = sender.send_request(request.header("upgrade", "SPDY/3.1").body(Empty::<Bytes>::new()).unwrap());

    let (request, reply) = rig.call().await;
    let mut switch = ok("");
    *switch.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    switch.headers_mut().extend(
        ["connection", "upgrade"]
            .map(|name| (name.parse::<http::HeaderName>().unwrap(), request.headers()[name].clone())),
    );
    reply.send(switch).unwrap();
    let response = in_time(response).await.unwrap();
    assert_eq!(response.headers()["upgrade"], "SPDY/3.1");
    let mut near = TokioIo::new(in_time(hyper::upgrade::on(response)).await.unwrap());
    let mut far = TokioIo::new(in_time(hyper::upgrade::on(request)).await.unwrap());
    near.write_u32(1).await.and(far.write_u32(2).await).unwrap();
    assert_eq!((in_time(far.read_u32()).await.unwrap(), in_time(near.read_u32()).await.unwrap()), (1, 2));
}

#[tokio::test]
async fn a_write_under_way_is_answered_after_the_proxy_is_told_to_stop() {
    let mut rig = Rig::start().await;
    let (client, mut request) = (rig.client().await, get(MAPS));
    *request.method_mut() = http::Method::POST;
    let serve = async {
        let (_, reply) = rig.call().await;
        rig.proxy.stop();
        while tokio::net::TcpStream::connect(rig.address).await.is_ok() {
            tokio::task::yield_now().await;
        }
        assert!(!rig.serving.is_finished());
        reply.send(ok("created")).unwrap();
    };
    let ((), response) = tokio::join!(serve, client.send(request));
    assert_eq!(bytes(response).await, "created");
    in_time(rig.serving).await.unwrap();
}

#[tokio::test]
async fn the_client_for_cluster_secrets_also_trusts_a_servers_own_certificate_and_no_other() {
    let (address, own, mut calls) = api_server().await;
    tokio::spawn(async move {
        let (request, reply) = calls.recv().await.unwrap();
        reply.send(ok(request.headers()["authorization"].as_bytes().to_vec())).unwrap();
    });
    for (trusted, expected) in [(api_server().await.1, None), (own, Some("Bearer token"))] {
        let mut config = kube::Config::new(format!("https://{address}").parse().unwrap());
        config.root_cert = Some(vec![pem::parse(trusted).unwrap().into_contents()]);
        config.auth_info.token = Some("token".into());
        let client = refreshd_server::kubernetes::trust::client(config).unwrap();
        let answer = in_time(client.request_text(Request::get("/api").body(Vec::new()).unwrap())).await;
        assert_eq!(answer.ok().as_deref(), expected);
    }
}
