//! A cluster Secret. Only two of its keys are read, and no finding quotes it.

use base64::{Engine, prelude::BASE64_STANDARD};
use smol_str::SmolStr;

use super::{finding::Report, node::Node, skips_reconcile};
use crate::policy::ClusterSecret;

pub(super) fn read(object: &Node, report: &mut Report) -> Option<ClusterSecret> {
    let (Some(server), Some(name)) = (value(object, "server", report), value(object, "name", report)) else {
        return None;
    };
    if server.is_empty() {
        report.error(object.line, "invalid-value", "the cluster Secret has no `server`, and is not used");
        return None;
    }
    Some(ClusterSecret { server, name, skip_reconcile: skips_reconcile(object) })
}

/// Empty if the key is absent. As in Kubernetes, `stringData` wins.
fn value(object: &Node, key: &str, report: &mut Report) -> Option<SmolStr> {
    let under = |field| object.field(field).and_then(|map| map.key(key));
    if let Some(plain) = under("stringData") {
        return Some(plain.as_str().unwrap_or_default().trim().into());
    }
    let Some(encoded) = under("data") else { return Some(SmolStr::default()) };
    let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default().replace(['\r', '\n'], ""));
    let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
    if text.is_none() {
        let cause =
            format!("the cluster Secret is not used: `data.{key}` is not base64; plain text goes in `stringData`");
        report.error(encoded.line, "invalid-value", cause);
    }
    // Base64 made with `echo` ends in a newline, and with it the URL would seem to be another cluster's.
    text.map(|text| text.trim().into())
}
