//! Replaces a Secret's values by digests that change when they do, and tell nothing else.

use std::{ops::Range, sync::LazyLock};

use bytes::Bytes;
use ring::hmac;
use serde::de::IgnoredAny;

use crate::{Object, scan};

/// The annotations in which common tools keep a copy of a Secret's values.
const COPIES: [&[u8]; 7] = [
    b"kubectl.kubernetes.io/last-applied-configuration",
    b"banzaicloud.com/last-applied",
    b"kapp.k14s.io/original",
    b"kapp.k14s.io/original-diff",
    b"kopf.zalando.org/last-handled-configuration",
    b"objectset.rio.cattle.io/applied",
    b"openshift.io/token-secret.value",
];

/// Never leaves the process, so nobody else can test a guess against a digest.
static KEY: LazyLock<hmac::Key> = LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>()));

/// The Secret's JSON with its values masked, or `None` if there is no telling where they are.
pub(crate) fn masked(secret: &Object) -> Option<Bytes> {
    let json = &secret.json()[..];
    // One stray quote could pass a value off as a key.
    serde_json::from_slice::<IgnoredAny>(json).ok()?;

    // Equal values under other names get other digests.
    let mut scope = hmac::Context::with_key(&KEY);
    add(&mut scope, secret.namespace().as_bytes());
    add(&mut scope, secret.name().as_bytes());
    let mut masker = Masker { json, scope, copied: 0, out: Vec::with_capacity(json.len()) };

    let is_object = |at: usize| json.get(at) == Some(&b'{');
    scan::members(json, scan::skip_space(json, 0), |key, at| match key {
        b"data" | b"stringData" if is_object(at) => scan::members(json, at, |key, at| masker.replace(key, at)),
        b"data" | b"stringData" => masker.replace(key, at),
        b"metadata" => scan::members(json, at, |key, at| match key {
            b"annotations" if is_object(at) => scan::members(json, at, |key, at| {
                if COPIES.contains(&key) { masker.replace(key, at) } else { scan::value_end(json, at) }
            }),
            b"annotations" => masker.replace(key, at),
            _ => scan::value_end(json, at),
        }),
        _ => scan::value_end(json, at),
    })?;
    masker.copy(json.len()..json.len());
    Some(masker.out.into())
}

struct Masker<'a> {
    json: &'a [u8],
    scope: hmac::Context,
    copied: usize,
    out: Vec<u8>,
}

impl Masker<'_> {
    /// Replaces the value at `at`, and returns its end.
    fn replace(&mut self, key: &[u8], at: usize) -> Option<usize> {
        let end = scan::value_end(self.json, at)?;
        let value = &self.json[at..end];
        if value != b"null" {
            let mut digest = self.scope.clone();
            add(&mut digest, key);
            let text = scan::text(value);
            digest.update(&[u8::from(text.is_some())]);
            digest.update(text.as_deref().map_or(value, str::as_bytes));
            // 32 hexadecimal digits are valid base64 too, as `data` requires.
            let digest = u128::from_be_bytes(*digest.sign().as_ref().first_chunk()?);
            self.copy(at..end);
            self.out.extend_from_slice(format!("\"{digest:032x}\"").as_bytes());
        }
        Some(end)
    }

    /// Copies the text before `left_out`, and moves past it.
    fn copy(&mut self, left_out: Range<usize>) {
        self.out.extend_from_slice(&self.json[self.copied..left_out.start]);
        self.copied = left_out.end;
    }
}

fn add(digest: &mut hmac::Context, part: &[u8]) {
    digest.update(&part.len().to_le_bytes());
    digest.update(part);
}
