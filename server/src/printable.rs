//! JSON that is safe to print.

/// The same JSON in printable ASCII and white space, so that no text in it can steer a terminal.
pub fn ascii_json(json: String) -> String {
    let is_plain = |character: char| character < '\x7f';
    if json.chars().all(is_plain) {
        return json;
    }
    let mut plain = String::with_capacity(json.len());
    for character in json.chars() {
        if is_plain(character) {
            plain.push(character);
        } else {
            plain.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    plain
}
