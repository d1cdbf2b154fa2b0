//! Writes events as a recording holds them.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use jiff::Timestamp;
use refreshd_client::{DeltaType, Event};
use serde_json::json;

/// Writes one, with no newline. The object is as the SDK sends it, so a Secret is masked. One that the SDK would not
/// send is left out, which a replay answers with a refresh.
pub fn write_event(out: &mut dyn Write, cluster: &str, time: Option<SystemTime>, event: &Event) -> io::Result<()> {
    let (change, initial) = match event.change() {
        DeltaType::Listed => ("ADDED", r#""initial":true,"#),
        DeltaType::Modified => ("MODIFIED", ""),
        DeltaType::Deleted => ("DELETED", ""),
        _ => ("ADDED", ""),
    };
    write!(out, r#"{{"type":"{change}","cluster":{},"#, json!(cluster))?;
    if let Some(time) = time {
        write!(out, r#""time":"{:.3}","#, Timestamp::try_from(time).map_err(io::Error::other)?)?;
    }
    write!(out, r#"{initial}"object":"#)?;
    out.write_all(&event.clone().into_delta().map_or("null".into(), |delta| delta.object))?;
    out.write_all(b"}")
}
