//! Takes hidden objects out of a page of a list, and notes the versions of all for the watch that follows.

use std::{io::Read, ops::Range};

use bytes::{Bytes, BytesMut};
use flate2::read::MultiGzDecoder;
use futures::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use refreshd_client::Object;
use refreshd_server::kubernetes::wire::{self, Metadata};

use super::{
    Source,
    view::{self, Held, Id, Standing, View},
};
use crate::{
    forward::{Body, whole},
    metrics::Tally,
};

/// A larger page passes as it is. The cache's have 500 objects.
const MAX_PAGE_BYTES: usize = 256 << 20;

struct Page {
    json: Bytes,
    metadata: Metadata,
    objects: Vec<Object>,
    /// Each object's id, and where it is in `json`.
    places: Vec<(Id, Range<usize>)>,
}

impl Source {
    /// `token` is the request's `continue`.
    pub async fn list(self, token: &str, response: Response<Incoming>) -> hyper::Result<Response<Body>> {
        let (mut head, mut body) = response.into_parts();
        let mut received = BytesMut::new();
        while let Some(frame) = body.frame().await {
            received.extend_from_slice(&frame?.into_data().unwrap_or_default());
            if received.len() > MAX_PAGE_BYTES {
                let frames = stream::iter([Ok(Frame::data(received.freeze()))]).chain(body.into_stream());
                return Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()));
            }
        }
        let received = received.freeze();
        let gzipped = head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        let bytes = received.clone();
        // A page takes milliseconds, for which events should not wait.
        let page = tokio::task::spawn_blocking(move || Page::read(if gzipped { gunzip(&bytes)? } else { bytes })).await;
        let filtered = match page {
            Ok(Some(page)) => self.settle(token, page).await,
            _ => None,
        };
        if filtered.is_some() {
            head.headers.remove(header::CONTENT_ENCODING);
            head.headers.remove(header::CONTENT_LENGTH);
        }
        Ok(Response::from_parts(head, whole(filtered.unwrap_or(received))))
    }

    /// The page without its hidden objects, if it has any.
    async fn settle(&self, token: &str, page: Page) -> Option<Bytes> {
        let (filter, Metadata { resource_version, r#continue, .. }) = (&self.filter, &page.metadata);
        let fates = filter.ask_about(&page.objects).await;
        let earlier = (!token.is_empty()).then(|| filter.shelf.take(self.reader, resource_version, token)).flatten();
        let mut view = earlier.unwrap_or_else(|| View::new(resource_version, token.is_empty()));
        let mut shown = Vec::with_capacity(fates.len());
        for ((object, (id, range)), fate) in page.objects.iter().zip(&page.places).zip(fates) {
            let standing = self.standing(&mut view, *id, object, fate);
            filter.options.hidden.note(self.place, *id, standing == Standing::Hidden);
            view.objects.insert(*id, Held { version: object.resource_version().into(), standing });
            shown.extend((standing != Standing::Hidden).then(|| &page.json[range.clone()]));
        }
        if view.whole && r#continue.is_empty() {
            filter.options.hidden.keep(self.place, |id| view.objects.contains_key(id));
            if view.doubts.is_empty() {
                filter.options.hidden.end_doubt(self.place);
            }
        }
        view.next_page.clone_from(r#continue);
        filter.shelf.put(self.reader, view);

        let hidden = (page.objects.len() - shown.len()) as u64;
        filter.metrics.listed(&Tally { passed: shown.len() as u64, withheld: 0, hidden });
        let (start, end) = (page.places.first()?.1.start, page.places.last()?.1.end);
        (hidden > 0 && !filter.options.observe_only)
            .then(|| [&page.json[..start], &shown.join(&b','), &page.json[end..]].concat().into())
    }
}

impl Page {
    fn read(json: Bytes) -> Option<Self> {
        let (metadata, items) = wire::page(&json)?;
        let list = Object::from_json(json.clone());
        let (api_version, kind) = (list.api_version(), list.kind());
        if api_version.is_empty() || kind.is_empty() {
            return None;
        }
        let kind = kind.strip_suffix("List").unwrap_or(&kind);
        let (places, objects) = (items.into_iter())
            .map(|item| {
                let start = item.json.as_ptr().addr() - json.as_ptr().addr();
                let place = (view::id(&item.metadata), start..start + item.json.len());
                (place, Object::from_json(item.typed(&api_version, kind).json))
            })
            .unzip();
        Some(Self { json: json.clone(), metadata, objects, places })
    }
}

fn gunzip(packed: &[u8]) -> Option<Bytes> {
    let mut json = Vec::new();
    MultiGzDecoder::new(packed).take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut json).ok()?;
    (json.len() <= MAX_PAGE_BYTES).then(|| json.into())
}
