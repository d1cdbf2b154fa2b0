//! Text to [`Node`]s, within limits.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle};
use serde_json::value::RawValue;

use super::node::{Content, Node, Style, Text};

/// The deepest schemas of real CRDs stay under half of this.
const MAX_DEPTH: usize = 200;
/// Aliases may repeat this many bytes, and [`ALIAS_GROWTH`] times the text's own.
const ALIAS_ALLOWANCE: usize = 256 << 10;
const ALIAS_GROWTH: usize = 20;

/// Why text cannot be read. It quotes none of the text, which may be a Secret's.
#[derive(Debug)]
pub(super) struct Unparsable {
    pub(super) line: u32,
    pub(super) cause: String,
}

/// Visits each document of a file. The objects in a document's `items` are taken out and visited as they are read,
/// so that a long `List` is never held whole.
pub(super) fn file(text: &str, mut visit: impl FnMut(Node)) -> Result<(), Unparsable> {
    // JSON values may follow one another with no separator, which YAML does not allow.
    let values: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let Ok(values) = values else { return parse(text, &|line| line as u32, true, &mut visit) };
    let (mut offset, mut lines_before) = (0, 0);
    values.into_iter().map(RawValue::get).try_for_each(|value| {
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        lines_before += memchr::memchr_iter(b'\n', &text.as_bytes()[offset..start]).count();
        offset = start;
        parse(value, &|line| (lines_before + line) as u32, true, &mut visit)
    })
}

/// The documents in a string, with the lines that they have in its file.
pub(super) fn embedded(string: &Node) -> Result<Vec<Node>, Unparsable> {
    let text = string.as_str().ok_or_else(|| Unparsable {
        line: string.line,
        cause: "it must be a string that holds YAML: put `|` after the key's colon".into(),
    })?;
    let mut documents = Vec::new();
    parse(text, &|line| string.line_of(line), false, &mut |document| documents.push(document))?;
    Ok(documents)
}

/// A node, with the bytes and the depth that it would have with its aliases written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not been read.
struct Open {
    line: u32,
    anchor: usize,
    is_map: bool,
    /// Where its children start on the shared stack.
    start: usize,
    bytes: usize,
    depth: usize,
}

fn parse(
    text: &str,
    line_of: &dyn Fn(usize) -> u32,
    split_items: bool,
    visit: &mut dyn FnMut(Node),
) -> Result<(), Unparsable> {
    let fail = |line: usize, cause: &str| Unparsable { line: line_of(line), cause: explain(text, line, cause) };
    let too_deep = format!("it is nested deeper than {MAX_DEPTH} levels");
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    let (mut open, mut children) = (Vec::<Open>::new(), Vec::<Node>::new());
    let mut anchors = HashMap::<usize, Measured>::default();
    let mut allowance = ALIAS_ALLOWANCE + ALIAS_GROWTH * text.len();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => fail(error.marker().line(), &too_deep),
            _ => fail(error.marker().line(), &syntax(&error.info())),
        })?;
        let (here, line) = (span.start.line(), line_of(span.start.line()));
        let (done, anchor) = match event {
            Event::SequenceStart { anchor_id: anchor, .. } | Event::MappingStart { anchor_id: anchor, .. } => {
                if open.len() == MAX_DEPTH {
                    return Err(fail(here, &too_deep));
                }
                if open.last().is_some_and(|parent| parent.is_map && (children.len() - parent.start) % 2 == 0) {
                    return Err(fail(here, "a list or map stands where a key should"));
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open { line, anchor, is_map, start: children.len(), bytes: 1, depth: 0 });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { line, anchor, is_map, start, bytes, depth }) = open.pop() else { continue };
                let own = children.drain(start..);
                let content = if is_map { Content::Map(map(own)) } else { Content::List(own.collect()) };
                (Measured { node: Node { line, content }, bytes, depth: depth + 1 }, anchor)
            }
            Event::Scalar { value, style, anchor_id: anchor, tag, .. } => {
                let (content, line) = match style {
                    ScalarStyle::Plain { .. } if tag.is_none() => match &*value {
                        "" | "~" | "null" | "Null" | "NULL" => (Content::Null, line),
                        value => (Content::Scalar(value.into(), Style::Plain), line),
                    },
                    // Its span starts at the first line that is not blank.
                    ScalarStyle::Literal { .. } => (
                        Content::Scalar(value.as_ref().into(), Style::Block),
                        line_of(here.saturating_sub(value.bytes().take_while(|byte| *byte == b'\n').count())),
                    ),
                    _ => (Content::Scalar(value.as_ref().into(), Style::Quoted), line),
                };
                (Measured { node: Node { line, content }, bytes: value.len() + 2, depth: 0 }, anchor)
            }
            Event::Alias { anchor_id: anchor, .. } => {
                let target = anchors.get(&anchor).ok_or_else(|| fail(here, "an alias stands inside its own anchor"))?;
                allowance = (allowance.checked_sub(target.bytes))
                    .ok_or_else(|| fail(here, &format!("its aliases make it over {ALIAS_GROWTH} times as long")))?;
                if open.len() + target.depth > MAX_DEPTH {
                    return Err(fail(here, &too_deep));
                }
                (target.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, done.clone());
        }
        let is_item = split_items
            && matches!(&open[..], [root, list] if root.is_map && !list.is_map
                && children[list.start - 1].as_str() == Some("items"))
            && done.node.field("kind").is_some();
        match open.last_mut() {
            Some(parent) if !is_item => {
                (parent.bytes, parent.depth) = (parent.bytes + done.bytes, parent.depth.max(done.depth));
                children.push(done.node);
            }
            _ if done.node.is_null() => {}
            _ => visit(done.node),
        }
    }
    Ok(())
}

/// Pairs keys with values, and resolves `<<`: a written key wins over a merged one, and an earlier map over a later.
fn map(mut children: impl ExactSizeIterator<Item = Node>) -> Rc<[(Text, Node)]> {
    let entries: Rc<[_]> = (0..children.len() / 2)
        .map(|_| {
            let Node { line, content } = children.next().unwrap_or_default();
            let value = if let Content::Scalar(value, _) = content { value } else { Default::default() };
            (Text { value, line }, children.next().unwrap_or_default())
        })
        .collect();
    let merges = |(key, value): &&(Text, Node)| key.value == "<<" && value.as_str().is_none();
    if !entries.iter().any(|entry| merges(&entry)) {
        return entries;
    }
    let (sources, written): (Vec<_>, Vec<_>) = entries.iter().partition(merges);
    let mut seen: HashSet<_> = written.iter().map(|(key, _)| &key.value).collect();
    let maps = sources.into_iter().flat_map(|(_, source)| [source].into_iter().chain(source.items()));
    maps.flat_map(Node::entries).filter(|(key, _)| seen.insert(&key.value)).chain(written).cloned().collect()
}

fn syntax(complaint: &str) -> String {
    // The parser quotes a character that it did not expect.
    let complaint = complaint.split(": `").next().unwrap_or_default();
    let hint = if complaint.contains("anchor") || complaint.contains("alias") {
        " (a value that starts with `*` or `&` needs quotes)"
    } else {
        ""
    };
    format!("it is not valid YAML or JSON: {complaint}{hint}")
}

/// Some syntax errors have a cause that the parser's words do not suggest.
fn explain(text: &str, line: usize, cause: &str) -> String {
    let nearby: Vec<_> = text.lines().skip(line.saturating_sub(2)).take(2).collect();
    let signs = [
        ("{{", TEMPLATE),
        ("{%", TEMPLATE),
        ("```", "it has a Markdown code fence: remove the lines with backticks"),
        ("\u{a0}", "a no-break space, as copied from a web page, is on this line or the last: type a plain space"),
    ];
    let found = signs.into_iter().find(|(sign, _)| nearby.iter().any(|line| line.contains(sign)));
    found.map_or(cause, |(_, explanation)| explanation).into()
}

pub(super) const TEMPLATE: &str =
    "this is an unrendered template, not a manifest: render it first, as with `helm template`";
