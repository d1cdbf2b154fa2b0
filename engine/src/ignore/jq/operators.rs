//! Indexing, slicing and arithmetic.

use std::ops::Range;

use jaq_core::ops::Math;

use super::data::{Data, Made, Meter, Outcome, WRONG_TYPE};
use crate::json::Kind;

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
    pub(super) fn sum(&mut self, terms: &[Data<'a>]) -> Made<'a> {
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
}
