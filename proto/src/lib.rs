//! The `refreshd.v1` gRPC API. The `.proto` files beside this crate are its reference.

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
