//! A tracking id that is accepted is its parts put together again, and names an app with a namespace.
#![no_main]

use refreshd_engine::tracking::{TrackingId, qualify};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(TrackingId { app, group, kind, namespace, name }) = TrackingId::parse(text) else { return };
    assert_eq!(format!("{app}:{group}/{kind}:{namespace}/{name}"), text);
    assert!(!app.contains(':') && ![group, kind, namespace, name].iter().any(|part| part.contains('/')));
    assert!(qualify(app, "argocd").is_none_or(|app| app.contains('/')));
});
