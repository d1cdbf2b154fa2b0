//! A feed against a scripted API server, for what a real one does not do on demand.

use std::collections::VecDeque;

use kube::client::Body;

use super::*;

/// In place of a reply: the request is never answered.
const SILENCE: u16 = 0;

fn object(name: &str, version: u32) -> String {
    format!(r#"{{"metadata":{{"name":"{name}","resourceVersion":"{version}"}}}}"#)
}

fn page(version: u32, token: &str, item: &str) -> String {
    format!(r#"{{"metadata":{{"resourceVersion":"{version}","continue":"{token}"}},"items":[{item}]}}"#)
}

fn event(change: &str, object: &str) -> String {
    format!("{{\"type\":\"{change}\",\"object\":{object}}}\n")
}

/// Each step is a part of the query that is expected, and the status and body of the reply.
async fn play(script: Vec<(&'static str, u16, String)>, expected: &str) {
    let mut script = VecDeque::from(script);
    let server = tower::service_fn(move |request: http::Request<Body>| {
        let (query, status, body) = script.pop_front().unwrap_or(("", SILENCE, String::new()));
        let asked = request.uri().to_string();
        async move {
            if status == SILENCE {
                std::future::pending::<()>().await;
            }
            http::Response::builder()
                .status(if asked.contains(query) { status } else { 400 })
                .body(Body::from(body.into_bytes()))
        }
    });
    let collection = Collection { kind: Kind::new("", "v1", "Pod", "pods"), namespace: None, selectors: &[] };
    let (sender, mut updates) = mpsc::channel(1);
    let _feed = Feed::start(Client::new(server, "default"), collection, (), sender);
    for expected in expected.split(' ') {
        let seen = match updates.recv().await.unwrap().1 {
            Update::ListStarted => "[".into(),
            Update::Listed(item) => item.metadata.name,
            Update::ListEnded => "]".into(),
            Update::Applied(item) => format!("+{}", item.metadata.name),
            Update::Deleted(item) => format!("-{}", item.metadata.name),
            Update::Failed(Error::Refused { code, .. }) => code.to_string(),
            Update::Failed(_) => "failed".into(),
        };
        assert_eq!(seen, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_cut_in_mid_event_resumes_after_the_last_whole_one() {
    let cut = event("ADDED", &object("b", 6)) + &event("BOOKMARK", &object("", 8)) + r#"{"type":"DELE"#;
    let script = vec![
        ("limit=", 200, page(5, "x/y", &object("a", 1))),
        ("continue=x%2Fy", 200, page(5, "", "")),
        ("resourceVersion=5", 200, cut),
        ("resourceVersion=8", 200, event("DELETED", &object("a", 9))),
    ];
    play(script, "[ a ] +b -a").await;
}

#[tokio::test(start_paused = true)]
async fn whatever_may_hide_a_change_leads_to_a_new_listing() {
    for (status, body, failure) in [
        (410, "Gone".to_owned(), "410"),
        (200, event("ERROR", r#"{"kind":"Status","metadata":{},"code":410}"#), "410"),
        (200, "{\"type\":\n".to_owned(), "failed"),
        (200, event("MODIFIED", r#"{"metadata":{"name":"a"}}"#), "failed"),
        (200, event("MODIFIED", &object(&"a".repeat(MAX_EVENT_BYTES), 6)), "failed"),
        (200, String::new(), "failed"),
        (SILENCE, String::new(), "failed"),
    ] {
        let script = vec![
            ("limit=", 200, page(5, "", &object("a", 1))),
            ("resourceVersion=5", status, body),
            ("limit=", 200, page(7, "", &object("b", 7))),
            ("resourceVersion=7", 200, event("MODIFIED", &object("b", 8))),
        ];
        play(script, &format!("[ a ] {failure} [ b ] +b")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_expires_does_not_end() {
    let script = vec![
        ("limit=", 200, page(5, "next", &object("a", 1))),
        ("continue=next", 410, String::new()),
        ("limit=", 200, page(7, "", &object("b", 7))),
    ];
    play(script, "[ a 410 [ b ]").await;
}
