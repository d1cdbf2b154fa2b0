//! The built-in functions that are written in Rust. None sees anything but its arguments.

use std::cmp::Ordering;

use super::{
    JqFailure,
    data::{Data, Made, Meter, Outcome, Stop, Text, WRONG_TYPE},
    pattern,
};
use crate::json::Kind;

/// Takes the input and the arguments.
pub(super) type Function = for<'a> fn(&mut Meter<'a, '_>, &Data<'a>, &[Data<'a>]) -> Made<'a>;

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

impl<'a> Meter<'a, '_> {
    /// Whether any item passes a test that may fail.
    pub(super) fn any<T>(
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
}
