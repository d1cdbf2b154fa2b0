//! A pointer removes nothing but what serde_json finds at it. The input is a pointer, a newline and a document.
#![no_main]

use refreshd_engine::{
    fingerprint,
    ignore::Pointer,
    json::{Document, Value},
    marks::Marks,
};

fn removed(value: Value<'_>, marks: &Marks) -> usize {
    usize::from(marks.is_removed(value)) + value.children().map(|child| removed(child, marks)).sum::<usize>()
}

/// serde_json keeps only the last of two equal keys.
fn repeats_key(value: Value<'_>) -> bool {
    let is_object = value.raw().starts_with('{');
    value.children().any(|child| is_object && value.get(&child.key()).id() != child.id() || repeats_key(child))
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((pointer, json)) = input.split_once('\n') else { return };
    let Ok(document) = Document::parse(json.as_bytes()) else { return };
    let (root, mut marks) = (document.root(), Marks::new(document.root()));
    Pointer::new(pointer).remove(root, &mut marks);
    fingerprint::of(root, &marks);
    let count = removed(root, &marks);
    assert!(count <= 1 && !marks.is_removed(root));

    // Marks inside `managedFields` are dropped, and only Argo CD reads `-1`, `+1` and `01` as indexes.
    let has_odd_index = pointer.split('/').any(|step| step.len() > 1 && step.starts_with(['-', '+', '0']));
    let comparable = pointer.starts_with('/') && !has_odd_index && !pointer.contains("managedFields");
    if let Some(expected) =
        serde_json::from_str::<serde_json::Value>(json).ok().filter(|_| comparable && !repeats_key(root))
    {
        assert_eq!(count == 1, expected.pointer(pointer).is_some());
    }
});
