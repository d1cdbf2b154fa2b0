//! The engine's scanner and the SDK's agree with serde_json, and whatever is read can be decided on.
#![no_main]

use std::borrow::Cow;

use refreshd_engine::{
    Delta, Object, ObjectKey, Policy, Record, Records, fingerprint,
    json::{Document, Error},
    policy::Settings,
};
use serde::de::IgnoredAny;

struct Empty;

impl Records for Empty {
    fn record(&self, _: ObjectKey) -> Option<&Record> {
        None
    }

    fn doubts(&self, _: ObjectKey) -> bool {
        true
    }

    fn body(&self, _: ObjectKey) -> Option<Cow<'_, [u8]>> {
        None
    }
}

thread_local!(static POLICY: Policy = Policy::new(Settings::default()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let valid = str::from_utf8(bytes).is_ok() && serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
    let end = refreshd_client::scan::value_end(bytes, refreshd_client::scan::skip_space(bytes, 0));
    assert!(!valid || end == Some(bytes.trim_ascii_end().len()));
    refreshd_client::Object::from_json(bytes.to_vec()).identity();

    match Document::parse(bytes) {
        Ok(document) => {
            assert!(valid);
            // This reaches the part that is indexed on first use, too.
            fingerprint::of_value(document.root());
        }
        Err(error) => assert!(!valid || error == Error::TooDeep),
    }
    if let Ok(object) = Object::read(bytes) {
        let reason =
            POLICY.with(|policy| policy.cluster("", "a").decide(&Delta::default(), &object, &Empty).decision.reason);
        // With no record of the previous version, only an excluded kind may be skipped.
        assert!(reason.refreshes() || reason == refreshd_engine::Reason::Excluded);
    }
});
