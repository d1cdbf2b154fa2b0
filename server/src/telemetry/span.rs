//! A span for each batch. It holds counts, and nothing of any object.

use std::time::SystemTime;

use opentelemetry::{
    Context, KeyValue, global,
    propagation::{Extractor, TextMapPropagator},
    trace::{Span, SpanKind, Tracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use refreshd_proto::v1;

use crate::observe::Answered;

/// The W3C header that names the caller's span.
const TRACEPARENT: &str = "traceparent";

/// The span that a call's metadata names, which is the parent of its batches that name none.
pub(crate) struct CallSpan(String);

impl CallSpan {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        Self(request.metadata().get(TRACEPARENT).and_then(|value| value.to_str().ok()).unwrap_or_default().into())
    }

    pub fn adopt(&self, mut batch: v1::Batch) -> v1::Batch {
        if batch.traceparent.is_empty() {
            batch.traceparent.clone_from(&self.0);
        }
        batch
    }
}

pub(super) fn record(&Answered { cluster, batch, reply, took }: &Answered<'_>) {
    let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &Parent(&batch.traceparent));
    let tracer = global::tracer("refreshd");
    let builder = tracer.span_builder("refreshd.batch").with_kind(SpanKind::Server);
    let mut span = builder.with_start_time(SystemTime::now() - took).start_with_context(&tracer, &parent);
    if span.is_recording() {
        let skips = reply.decisions.iter().filter(|decision| decision.verdict() == v1::Verdict::Skip).count();
        let bytes: usize = batch.deltas.iter().map(|delta| delta.object.len()).sum();
        span.set_attributes([
            KeyValue::new("refreshd.cluster", cluster.key().to_owned()),
            KeyValue::new("refreshd.deltas", batch.deltas.len() as i64),
            KeyValue::new("refreshd.bytes", bytes as i64),
            KeyValue::new("refreshd.skips", skips as i64),
            KeyValue::new("refreshd.refreshes", reply.refreshes.len() as i64),
            KeyValue::new("refreshd.policy_digest", reply.policy_digest.clone()),
        ]);
    }
}

struct Parent<'a>(&'a str);

impl Extractor for Parent<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        (key == TRACEPARENT && !self.0.is_empty()).then_some(self.0)
    }

    fn keys(&self) -> Vec<&str> {
        vec![TRACEPARENT]
    }
}
