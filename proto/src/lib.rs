//! The `refreshd.v1` gRPC API. The `.proto` files beside this crate are its reference.

use std::sync::LazyLock;

use self::v1::Reason;

mod codec;

/// Messages, clients and servers.
#[allow(missing_docs, clippy::all, clippy::allow_attributes_without_reason, reason = "generated")]
pub mod v1 {
    tonic::include_proto!("refreshd.v1");
}

/// The encoded file descriptors, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest message that either end accepts.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The largest object that the service reads.
pub const MAX_OBJECT_BYTES: usize = 8 << 20;

/// The most deltas in one batch.
pub const MAX_BATCH_DELTAS: usize = 10_000;

/// A reason's name in kebab case, such as `no-record`.
pub fn reason_name(reason: Reason) -> &'static str {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let name = |reason: Reason| reason.as_str_name()["REASON_".len()..].to_lowercase().replace('_', "-");
        (0..256).map(|number| Reason::try_from(number).map(name).unwrap_or_default()).collect()
    });
    NAMES.get(reason as usize).map_or(reason.as_str_name(), String::as_str)
}
