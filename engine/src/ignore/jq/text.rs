//! Working on strings, and turning values into strings and back.

use super::data::{Data, Made, Meter, Outcome, Text, WRONG_TYPE};
use crate::json::{Document, Kind, Value};

impl<'a> Meter<'a, '_> {
    /// The string, with a slow pass over it paid for.
    pub(super) fn characters(&mut self, data: &Data<'a>) -> Outcome<'a, Text<'a>> {
        let text = self.text(data)?;
        self.pay_for_bytes(text.len()).map(|()| text)
    }

    pub(super) fn edit(&mut self, data: &Data<'a>, edit: impl Fn(&str) -> String) -> Made<'a> {
        let text = self.characters(data)?;
        self.make_text(&edit(&text))
    }

    pub(super) fn split(&mut self, text: &Data<'a>, separator: &Data<'a>) -> Made<'a> {
        let (text, separator) = (self.characters(text)?, self.characters(separator)?);
        // Unlike Go, Rust finds an empty separator at both ends too.
        let pieces = text.split(&*separator).filter(|piece| !(separator.is_empty() && piece.is_empty()));
        self.try_make_array(pieces, Self::make_text)
    }

    pub(super) fn parse_number(&mut self, data: &Data<'a>) -> Outcome<'a, f64> {
        if data.kind() == Kind::Number {
            return self.number(data);
        }
        self.characters(data)?.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(WRONG_TYPE)
    }

    pub(super) fn json(&mut self, data: &Data<'a>) -> Made<'a> {
        let mut json = String::new();
        self.write_json(data, &mut json)?;
        self.make_text(&json)
    }

    fn write_json(&mut self, data: &Data<'a>, json: &mut String) -> Outcome<'a> {
        let piece = match data.kind() {
            Kind::Missing | Kind::Null => "null".into(),
            Kind::Bool => data.is_truthy().to_string(),
            Kind::Number => self.number(data)?.to_string(),
            Kind::String => serde_json::Value::from(&*self.characters(data)?).to_string(),
            kind => {
                let container = self.open(data)?;
                json.push(if kind == Kind::Array { '[' } else { '{' });
                for (index, item) in container.items.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    if let Some(key) = container.keys.get(index) {
                        self.write_json(&Data::Text(key.clone()), json)?;
                        json.push(':');
                    }
                    self.write_json(item, json)?;
                }
                if kind == Kind::Array { "]" } else { "}" }.into()
            }
        };
        json.push_str(&piece);
        self.pay_for_bytes(piece.len() + 16)
    }

    pub(super) fn parse(&mut self, data: &Data<'a>) -> Made<'a> {
        let text = self.text(data)?;
        // The index takes up to 16 bytes for each byte of text.
        self.pay_for_bytes(text.len() * 16)?;
        self.copy(Document::parse(text.as_bytes()).map_err(|_| WRONG_TYPE)?.root())
    }

    fn copy(&mut self, value: Value<'_>) -> Made<'a> {
        match value.kind() {
            Kind::Missing | Kind::Null => Ok(Data::Null),
            Kind::Bool => Ok(Data::Bool(value.is_true())),
            Kind::Number => value.as_f64().map(Data::Number).ok_or(WRONG_TYPE),
            Kind::String => self.make_text(&value.text()),
            kind => {
                let (mut keys, mut items) = (Vec::new(), Vec::new());
                for child in value.children() {
                    self.pay_for_items(1)?;
                    keys.extend((kind == Kind::Object).then(|| Text::Shared(child.key().into())));
                    items.push(self.copy(child)?);
                }
                if kind == Kind::Array {
                    self.make_array(items)
                } else {
                    self.make_object(keys.into_iter().zip(items).collect())
                }
            }
        }
    }
}
