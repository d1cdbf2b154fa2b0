use std::io::Cursor;

use serde_json::{Value, json};

use super::*;

fn event(change: &str, name: &str, version: &str) -> Value {
    let metadata = json!({"name": name, "resourceVersion": version});
    json!({"type": change, "object": {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": "}\"{"}})
}

fn added(name: &str) -> Value {
    event("ADDED", name, "1")
}

/// Hands out a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..7])
    }
}

fn summary(recording: Recording) -> Vec<String> {
    let describe = |entry: Entry| match entry.content {
        Content::Change(name, _) => format!("{}: {}", entry.line, name.name),
        other => format!("{}: {other:?}", entry.line),
    };
    recording.map(|entry| entry.map_or_else(|error| error.to_string(), describe)).collect()
}

fn whole(text: impl Into<Vec<u8>>) -> Recording {
    Recording::new(Box::new(Cursor::new(text.into())), false)
}

/// Also checks that the result does not depend on how the text arrives.
fn read(text: impl Into<Vec<u8>>) -> Vec<String> {
    let text = text.into();
    let trickled = summary(Recording::new(Box::new(Trickle(Cursor::new(text.clone()))), true));
    assert_eq!(trickled, summary(whole(text)));
    trickled
}

#[test]
fn events_are_read_however_they_are_laid_out() {
    let (a, b) = (added("a"), added("b"));
    assert_eq!(read(format!("{a}\n{b}")), ["1: a", "2: b"]);
    assert_eq!(read(format!("\u{feff}{a}\r\n\r\n\u{feff}{b}\r\n")), ["1: a", "3: b"]);
    assert_eq!(read(format!("{a}{b} {a}")), ["1: a", "1: b", "1: a"]);
    assert_eq!(read(format!("{a:#}\n{b}\n{a:#}{b:#}")), ["1: a", "13: b", "14: a", "25: b"]);
    assert_eq!(read(""), [""; 0]);
}

#[test]
fn a_broken_line_spoils_only_itself() {
    let (a, b) = (added("a").to_string(), added("b"));
    let cuts = (2..a.len()).map(|length| a[..length].to_owned());
    for broken in cuts.chain(["oops".into(), "42".into(), format!("{a}}}"), format!("{}{b}", &a[..30])]) {
        assert_eq!(read(format!("{a}\n{broken}\n{b}\n")), ["1: a", "2: Unreadable(NotJson)", "3: b"], "{broken}");
        assert_eq!(read(format!("{broken}\n{b}\n")), ["1: Unreadable(NotJson)", "2: b"], "{broken}");
    }
}

#[test]
fn a_recording_that_is_cut_anywhere_says_so() {
    for last in [added("b").to_string(), format!("{:#}", added("b"))] {
        for (length, ending) in (1..last.len()).zip(["", "\n"].into_iter().cycle()) {
            let found = read(format!("{}\n{}{ending}", added("a"), &last[..length]));
            assert_eq!(found, ["1: a", "the recording is cut short, in the event that starts on line 2"]);
        }
    }
}

#[test]
fn a_broken_event_of_many_lines_ends_the_reading() {
    let broken = format!("{:#}", added("b")).replace("\"Pod\"", "Pod");
    let found = read(format!("{}\n{broken}\n{}\n", added("a"), added("c")));
    assert_eq!(found, ["1: a", "line 5 is not JSON: expected value"]);
}

#[test]
fn a_file_that_is_no_recording_is_refused_with_the_cause() {
    let a = added("a");
    for (text, cause) in [
        (format!("{}\n", a["object"]).into_bytes(), "--output-watch-events"),
        (format!("[\n{a},\n{a}\n]\n").into_bytes(), "is not a watch event"),
        (b"apiVersion: v1\nkind: Pod\n".into(), "line 1 is not JSON"),
        (format!("\u{feff}{a}\n").encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16"),
    ] {
        let found = read(text);
        assert!(found.len() == 1 && found[0].contains(cause), "{found:?}");
    }
}

#[test]
fn events_about_no_object_keep_their_place() {
    let text = r#"{"type":"BOOKMARK","object":{"kind":"Pod","metadata":{"resourceVersion":"9"}}}
{"type":"ERROR","object":{"kind":"Status","code":410}}
{"type":"ADDED","object":null}"#;
    assert_eq!(read(text), ["1: Bookmark", "2: WatchError", "3: Unreadable(NoIdentity)"]);
}

#[test]
fn a_line_too_long_to_hold_is_passed_over() {
    let start = Cursor::new(format!("{}\n{{\"object\":\"", added("a")));
    let end = Cursor::new(format!("\"}}\n{}\n", added("b")));
    let text = start.chain(Cursor::new(vec![b'x'; MAX_EVENT_BYTES + (1 << 20)])).chain(end);
    assert_eq!(summary(Recording::new(Box::new(text), false)), ["1: a", "2: Unreadable(TooLarge)", "3: b"]);
}

#[test]
fn each_event_follows_its_own_objects_last_version() {
    let with = |mut event: Value, key: &str, value: Value| {
        event[key] = value;
        event
    };
    let events = [
        (with(event("ADDED", "a", "1"), "initial", true.into()), DeltaType::Listed, ""),
        (with(event("MODIFIED", "a", "2"), "cluster", "other".into()), DeltaType::Modified, ""),
        (event("MODIFIED", "b", "3"), DeltaType::Modified, ""),
        (with(event("MODIFIED", "a", "4"), "cluster", "in-cluster".into()), DeltaType::Modified, "1"),
        (event("DELETED", "a", "5"), DeltaType::Deleted, "4"),
        (event("MODIFIED", "a", "6"), DeltaType::Modified, ""),
    ];
    let entries =
        whole(events.iter().map(|(event, ..)| format!("{event}\n")).collect::<String>()).next_chunk().unwrap();
    assert_eq!(entries.len(), events.len());
    for (entry, (_, change, previous)) in entries.into_iter().zip(events) {
        let Content::Change(_, event) = entry.content else { panic!("{entry:?}") };
        assert_eq!((event.change(), event.previous_version()), (change, previous));
    }
}
