//! The built-in functions that are written in Rust, and arithmetic. None sees anything but its arguments.

use std::{cmp::Ordering, ops::Range};

use jaq_core::ops::Math;

use super::{
    JqFailure,
    data::{Data, Meter, Outcome, Stop, Text, WRONG_TYPE},
    pattern,
};
use crate::json::{Document, Kind, Value};

/// Takes the input and the arguments.
pub(super) type Function = for<'a> fn(&mut Meter<'a, '_>, &Data<'a>, &[Data<'a>]) -> Made<'a>;
type Made<'a> = Outcome<'a, Data<'a>>;

pub(super) fn find(name: &str, arity: usize) -> Option<Function> {
    Some(match (name, arity) {
        ("error", 0) => |_, input, _| Err(Stop::Error(JqFailure::Runtime, Some(input.clone()))),
        ("type", 0) => |_, input, _| Ok(Data::Text(Text::Borrowed(type_name(input.kind())))),
        ("length", 0) => |meter, input, _| meter.length(input),
        ("utf8bytelength", 0) => |meter, input, _| Ok(Data::count(meter.text(input)?.len())),
        ("keys", 0) => |meter, input, _| meter.keys(input),
        ("has", 1) => |meter, input, key| meter.has(input, &key[0]).map(Data::Bool),
        ("contains", 1) => |meter, input, part| meter.contains(input, &part[0])?.map(Data::Bool).ok_or(WRONG_TYPE),
        ("indices", 1) => |meter, input, part| meter.indices(input, &part[0]),
        ("add", 0) => |meter, input, _| meter.open(input).and_then(|terms| meter.sum(&terms.items)),
        ("reverse", 0) => |meter, input, _| {
            meter.open_array(input).and_then(|list| meter.make_array(list.items.iter().rev().cloned()))
        },
        ("floor", 0) => |meter, input, _| Ok(Data::Number(meter.number(input)?.floor())),
        ("ceil", 0) => |meter, input, _| Ok(Data::Number(meter.number(input)?.ceil())),
        ("tonumber", 0) => |meter, input, _| meter.parse_number(input).map(Data::Number),
        ("tojson", 0) => |meter, input, _| meter.json(input),
        ("tostring", 0) => {
            |meter, input, _| if input.kind() == Kind::String { Ok(input.clone()) } else { meter.json(input) }
        }
        ("fromjson", 0) => |meter, input, _| meter.parse(input),
        ("ascii_downcase", 0) => |meter, input, _| meter.edit(input, str::to_ascii_lowercase),
        ("ascii_upcase", 0) => |meter, input, _| meter.edit(input, str::to_ascii_uppercase),
        ("trim", 0) => |meter, input, _| meter.edit(input, |text| text.trim().into()),
        ("startswith", 1) => {
            |meter, input, part| Ok(Data::Bool(meter.text(input)?.starts_with(&*meter.text(&part[0])?)))
        }
        ("endswith", 1) => |meter, input, part| Ok(Data::Bool(meter.text(input)?.ends_with(&*meter.text(&part[0])?))),
        ("ltrimstr", 1) => |meter, input, part| {
            let part = meter.text(&part[0])?;
            meter.edit(input, |text| text.strip_prefix(&*part).unwrap_or(text).into())
        },
        ("rtrimstr", 1) => |meter, input, part| {
            let part = meter.text(&part[0])?;
            meter.edit(input, |text| text.strip_suffix(&*part).unwrap_or(text).into())
        },
        ("split", 1) => |meter, input, separator| meter.split(input, &separator[0]),
        ("test", 2) => pattern::test,
        ("_matches", 2) => pattern::matches,
        ("_negate", 0) => |meter, input, _| Ok(Data::Number(-meter.number(input)?)),
        ("_concatenate", _) => |meter, _, pieces| meter.sum(pieces),
        ("_sort", 1) => |meter, input, keys| meter.sort(input, &keys[0]),
        ("_range", 3) => |meter, _, bounds| {
            let (from, upto, by) = (meter.number(&bounds[0])?, meter.number(&bounds[1])?, meter.number(&bounds[2])?);
            let numbers = std::iter::successors(Some(from), |number| Some(number + by));
            meter.make_array(numbers.take_while(|number| (upto - number) * by > 0.0).map(Data::Number))
        },
        ("_object", _) if arity.is_multiple_of(2) => |meter, _, arguments| {
            let members = arguments.rchunks(2).map(|pair| Ok((meter.text(&pair[1])?, pair[0].clone())));
            members.collect::<Outcome<'_, _>>().and_then(|members| meter.make_object(members))
        },
        _ => return None,
    })
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Missing | Kind::Null => "null",
        Kind::Bool => "boolean",
        Kind::Number => "number",
        Kind::String => "string",
        Kind::Array => "array",
        Kind::Object => "object",
    }
}

/// Where an index falls, counting from the end if it is negative.
fn position(index: f64, length: usize) -> f64 {
    if index.trunc() < 0.0 { index.trunc() + length as f64 } else { index.trunc() }
}

impl<'a> Meter<'a, '_> {
    /// `.[key]`.
    pub(super) fn index(&mut self, base: &Data<'a>, key: &Data<'a>) -> Made<'a> {
        if key.kind() == Kind::String {
            let key = self.text(key)?;
            return Ok(self.member(base, &key)?.unwrap_or(Data::Null));
        }
        let index = self.number(key)?;
        let within = |length| Some(position(index, length)).filter(|at| *at >= 0.0).map(|at| at as usize);
        match base.kind() {
            Kind::Null => Ok(Data::Null),
            Kind::String => {
                let text = self.characters(base)?;
                let character = within(text.chars().count()).and_then(|at| text.chars().nth(at));
                character.map_or(Ok(Data::Null), |character| self.make_text(&character.to_string()))
            }
            _ => {
                let items = &self.open_array(base)?.items;
                Ok(within(items.len()).and_then(|at| items.get(at)).cloned().unwrap_or(Data::Null))
            }
        }
    }

    /// `.[start:end]`.
    pub(super) fn slice(&mut self, base: &Data<'a>, start: &Data<'a>, end: &Data<'a>) -> Made<'a> {
        match base.kind() {
            Kind::Null => Ok(Data::Null),
            Kind::String => {
                let text = self.characters(base)?;
                let range = self.range(start, end, text.chars().count())?;
                self.make_text(&text.chars().skip(range.start).take(range.len()).collect::<String>())
            }
            _ => {
                let items = &self.open_array(base)?.items;
                let range = self.range(start, end, items.len())?;
                self.make_array(items[range].iter().cloned())
            }
        }
    }

    fn range(&mut self, start: &Data<'a>, end: &Data<'a>, length: usize) -> Outcome<'a, Range<usize>> {
        let start = if start.kind() == Kind::Null { 0 } else { position(self.number(start)?, length) as usize };
        let end = if end.kind() == Kind::Null { length } else { position(self.number(end)?.ceil(), length) as usize };
        Ok(start.min(length)..end.max(start).min(length))
    }

    /// The string, with a slow pass over it paid for.
    fn characters(&mut self, data: &Data<'a>) -> Outcome<'a, Text<'a>> {
        let text = self.text(data)?;
        self.pay_for_bytes(text.len()).map(|()| text)
    }

    pub(super) fn math(&mut self, operator: Math, left: &Data<'a>, right: &Data<'a>) -> Made<'a> {
        match (operator, left.kind(), right.kind()) {
            (Math::Add, ..) => self.sum(&[left.clone(), right.clone()]),
            (Math::Sub, Kind::Array, Kind::Array) => {
                let (unwanted, mut kept) = (self.open(right)?, Vec::new());
                for item in &self.open(left)?.items {
                    self.spend(1)?;
                    if !self.any(&unwanted.items, |meter, other| Ok(meter.compare(item, other)?.is_eq()))? {
                        kept.push(item.clone());
                    }
                }
                self.make_array(kept)
            }
            (Math::Div, Kind::String, Kind::String) if self.text(left)?.is_empty() => self.make_array([]),
            (Math::Div, Kind::String, Kind::String) => self.split(left, right),
            _ => {
                let (left, right) = (self.number(left)?, self.number(right)?);
                let result =
                    if operator == Math::Rem { left.trunc() % right.trunc() } else { operator.run(left, right) };
                if result.is_finite() { Ok(Data::Number(result)) } else { Err(WRONG_TYPE) }
            }
        }
    }

    /// Adds up any number of terms in time linear in their size.
    fn sum(&mut self, terms: &[Data<'a>]) -> Made<'a> {
        self.spend(terms.len())?;
        let mut terms = terms.iter().filter(|term| term.kind() != Kind::Null);
        let Some(first) = terms.clone().next() else { return Ok(Data::Null) };
        match first.kind() {
            _ if terms.clone().nth(1).is_none() => Ok(first.clone()),
            kind if terms.clone().any(|term| term.kind() != kind) => Err(WRONG_TYPE),
            Kind::Number => terms.try_fold(0.0, |sum, term| Ok(sum + self.number(term)?)).map(Data::Number),
            Kind::String => {
                let text = terms.try_fold(String::new(), |sum, term| self.characters(term).map(|text| sum + &text))?;
                self.make_text(&text)
            }
            kind => {
                let parts = terms.map(|term| self.open(term)).collect::<Outcome<'a, Vec<_>>>()?;
                let items = parts.iter().flat_map(|part| part.items.iter().cloned());
                if kind == Kind::Array {
                    return self.make_array(items);
                }
                self.pay_for_items(2 * parts.iter().map(|part| part.items.len()).sum::<usize>())?;
                self.make_object(parts.iter().flat_map(|part| part.keys.iter().cloned()).zip(items).collect())
            }
        }
    }

    fn any<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Outcome<'a, bool>,
    ) -> Outcome<'a, bool> {
        for item in items {
            self.spend(1)?;
            if test(self, item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn length(&mut self, data: &Data<'a>) -> Made<'a> {
        Ok(match data.kind() {
            Kind::Null => Data::count(0),
            Kind::Number => Data::Number(self.number(data)?.abs()),
            Kind::String => Data::count(self.text(data)?.chars().count()),
            _ => Data::count(self.open(data)?.items.len()),
        })
    }

    fn keys(&mut self, data: &Data<'a>) -> Made<'a> {
        if data.kind() == Kind::Null {
            return Err(Stop::Error(JqFailure::MissingList, None));
        }
        let container = self.open(data)?;
        if data.kind() == Kind::Array {
            self.make_array((0..container.items.len()).map(Data::count))
        } else {
            self.make_array(container.keys.iter().cloned().map(Data::Text))
        }
    }

    fn has(&mut self, data: &Data<'a>, key: &Data<'a>) -> Outcome<'a, bool> {
        Ok(match data.kind() {
            Kind::Null => false,
            Kind::Array => (0.0..self.open(data)?.items.len() as f64).contains(&self.number(key)?.trunc()),
            _ => self.text(key).and_then(|key| self.member(data, &key))?.is_some(),
        })
    }

    /// `None` if the types cannot be compared, which is an error only at the top.
    fn contains(&mut self, whole: &Data<'a>, part: &Data<'a>) -> Outcome<'a, Option<bool>> {
        Ok(Some(match (whole.kind(), part.kind()) {
            (Kind::String, Kind::String) => self.characters(whole)?.contains(&*self.characters(part)?),
            (Kind::Array, Kind::Array) | (Kind::Object, Kind::Object) => self.contains_children(whole, part)?,
            (Kind::Number, Kind::Number) => self.compare(whole, part)?.is_eq(),
            _ => return Ok(self.compare(whole, part)?.is_eq().then_some(true)),
        }))
    }

    fn contains_children(&mut self, whole: &Data<'a>, part: &Data<'a>) -> Outcome<'a, bool> {
        let part = self.open(part)?;
        for (index, wanted) in part.items.iter().enumerate() {
            let (member, list);
            let candidates = if let Some(key) = part.keys.get(index) {
                member = self.member(whole, key)?;
                member.as_slice()
            } else {
                list = self.open(whole)?;
                &list.items
            };
            if !self.any(candidates, |meter, candidate| Ok(meter.contains(candidate, wanted)? == Some(true)))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn indices(&mut self, whole: &Data<'a>, part: &Data<'a>) -> Made<'a> {
        let mut found = Vec::new();
        match whole.kind() {
            Kind::Null => return Ok(Data::Null),
            Kind::String => {
                let (whole, part) = (self.text(whole)?, self.text(part)?);
                self.spend(whole.len().saturating_mul(1 + part.len() / 64))?;
                let starts =
                    whole.char_indices().map(|(offset, _)| !part.is_empty() && whole[offset..].starts_with(&*part));
                return self.make_array((0..).zip(starts).filter(|start| start.1).map(|start| Data::count(start.0)));
            }
            _ => {
                let part = if part.kind() == Kind::Array { part.clone() } else { self.make_array([part.clone()])? };
                let (whole, part) = (&self.open_array(whole)?.items, &self.open(&part)?.items);
                for (index, window) in whole.windows(part.len().max(1)).enumerate().take_while(|_| !part.is_empty()) {
                    if !self
                        .any(window.iter().zip(part), |meter, (own, wanted)| Ok(meter.compare(own, wanted)?.is_ne()))?
                    {
                        found.push(index);
                    }
                }
            }
        }
        self.make_array(found.into_iter().map(Data::count))
    }

    /// Inserts by binary search, since the standard sorts may panic when a comparison gives up.
    fn sort(&mut self, list: &Data<'a>, keys: &Data<'a>) -> Made<'a> {
        let (list, keys) = (self.open_array(list)?, self.open_array(keys)?);
        let (mut sorted, mut outcome) = (Vec::<(&Data<'a>, &Data<'a>)>::new(), Ok(Ordering::Equal));
        for (key, item) in keys.items.iter().zip(&list.items) {
            let at = sorted.partition_point(|(other, _)| {
                if outcome.is_ok() {
                    outcome = self.compare(other, key);
                }
                outcome.as_ref().is_ok_and(|order| order.is_le())
            });
            outcome = Ok(outcome?);
            self.spend(2 + (sorted.len() - at) / 64)?;
            sorted.insert(at, (key, item));
        }
        self.make_array(sorted.into_iter().map(|(_, item)| item.clone()))
    }

    fn edit(&mut self, data: &Data<'a>, edit: impl Fn(&str) -> String) -> Made<'a> {
        let text = self.characters(data)?;
        self.make_text(&edit(&text))
    }

    fn split(&mut self, text: &Data<'a>, separator: &Data<'a>) -> Made<'a> {
        let (text, separator) = (self.characters(text)?, self.characters(separator)?);
        // Unlike Go, Rust finds an empty separator at both ends too.
        let pieces = text.split(&*separator).filter(|piece| !(separator.is_empty() && piece.is_empty()));
        self.try_make_array(pieces, Self::make_text)
    }

    fn parse_number(&mut self, data: &Data<'a>) -> Outcome<'a, f64> {
        if data.kind() == Kind::Number {
            return self.number(data);
        }
        self.characters(data)?.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(WRONG_TYPE)
    }

    fn json(&mut self, data: &Data<'a>) -> Made<'a> {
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

    fn parse(&mut self, data: &Data<'a>) -> Made<'a> {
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
