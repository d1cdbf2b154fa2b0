//! Protobuf, with a request's lists counted before it is decoded: two bytes on the wire can take 200 in memory.

use std::{any::TypeId, marker::PhantomData};

use prost::{
    Message,
    bytes::Buf,
    encoding::{DecodeContext, WireType, decode_key, skip_field},
};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder},
};
use tonic_prost::{ProstCodec, ProstEncoder};

use crate::{MAX_BATCH_DELTAS, v1};

/// The most items in any other list of a request.
const MAX_ITEMS: usize = 100_000;

/// The field numbers that lead to a list, the most items that all such lists may have, and what those are.
type Limit = (&'static [u32], usize, &'static str);

const BATCH_LIMITS: &[Limit] = &[
    (&[2, 1], MAX_BATCH_DELTAS, "deltas in a batch"),
    (&[2, 1, 6, 1], MAX_ITEMS, "old apps in a batch"),
    (&[2, 1, 7, 1], MAX_ITEMS, "new apps in a batch"),
];

fn limits<Request: 'static>() -> &'static [Limit] {
    match TypeId::of::<Request>() {
        id if id == TypeId::of::<v1::StreamRequest>() || id == TypeId::of::<v1::DecideRequest>() => BATCH_LIMITS,
        id if id == TypeId::of::<v1::ExcludedKindsRequest>() => &[(&[2], MAX_ITEMS, "kinds in a request")],
        _ => &[],
    }
}

/// Adds up the messages at the end of `path`. It stops at what is malformed, as decoding will.
fn count(mut message: &[u8], path: &[u32], total: &mut usize, limit: usize) -> Option<()> {
    let Some((wanted, rest)) = path.split_first() else {
        *total += 1;
        return (*total <= limit).then_some(());
    };
    while !message.is_empty() {
        match decode_key(&mut message).ok()? {
            (number, WireType::LengthDelimited) if number == *wanted => {
                let length = prost::decode_length_delimiter(&mut message).ok()?;
                count(message.split_off(..length)?, rest, total, limit)?;
            }
            (number, kind) => skip_field(kind, number, &mut message, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}

/// The codec of the generated clients and servers, and its own decoder.
pub(crate) struct Counting<Sent, Received>(PhantomData<fn(Sent) -> Received>);

impl<Sent, Received> Default for Counting<Sent, Received> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Sent: Message + 'static, Received: Message + Default + 'static> Codec for Counting<Sent, Received> {
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Sent, Received>::new().encoder()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Sent, Received: Message + Default + 'static> Decoder for Counting<Sent, Received> {
    type Item = Received;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Received>, Status> {
        let message = buffer.copy_to_bytes(buffer.remaining());
        for (path, limit, items) in limits::<Received>() {
            let mut total = 0;
            if count(&message, path, &mut total, *limit).is_none() && total > *limit {
                return Err(Status::out_of_range(format!("over the limit of {limit} {items}")));
            }
        }
        Received::decode(message).map(Some).map_err(|error| Status::invalid_argument(error.to_string()))
    }
}
