//! The filters that extend a path, and what is noted along it.

use std::rc::Rc;

use super::{Emit, Item, Run, Scope};
use crate::{
    ignore::jq::{
        JqFailure,
        cursor::Cursor,
        data::{Data, Outcome, Stop, WRONG_TYPE},
        expression::{Expression, Step},
    },
    json::Kind,
};

impl<'a, 'm> Run<'a, 'm> {
    pub(super) fn collect(&mut self, item: &Item<'a>) -> Outcome<'a> {
        self.check_place(item)?;
        if let Some(text) = item.inside {
            // Part of a string cannot be removed, which is an error unless the string is going anyway.
            self.meter.spend(self.found.len())?;
            let holds = |id: &u32| text.at(*id).raw().as_bytes().as_ptr_range().contains(&text.raw().as_ptr());
            return if self.found.iter().any(holds) { Ok(()) } else { Err(WRONG_TYPE) };
        }
        let parts = match &item.place {
            Some(Data::Array(slice)) => &slice.items[..],
            place => place.as_slice(),
        };
        self.meter.spend(parts.len())?;
        for part in parts {
            if let Data::Node(node) = part {
                self.found.push(node.id());
            }
        }
        Ok(())
    }

    /// A path goes on only from the very container that it led to, or from an equal scalar.
    #[inline]
    fn check_place(&mut self, item: &Item<'a>) -> Outcome<'a> {
        let same = match (&item.data, &item.place) {
            (_, None) => true,
            (Data::Node(node), Some(Data::Node(place))) if node.id() == place.id() => true,
            (Data::Array(slice), Some(Data::Array(place))) => Rc::ptr_eq(slice, place),
            (data, Some(place)) => {
                matches!(data.kind(), Kind::Null | Kind::Bool | Kind::String)
                    && self.meter.compare(data, place)?.is_eq()
            }
        };
        if same { Ok(()) } else { Err(Stop::Error(JqFailure::NotAPath, None)) }
    }

    /// Notes that a path went into a container. A search goes into all of them, and `{}` must still count in those
    /// where nothing has been found since `found_before`.
    #[inline]
    fn note_parent(&mut self, item: &Item<'a>, found_before: usize) {
        if let Some(Data::Node(container)) = item.place
            && (!self.searching || self.found.len() > found_before)
        {
            self.parents.push(container.id());
        }
    }

    /// Takes one step of a path, from `base` to `data`.
    fn descend(&mut self, base: &Item<'a>, data: Data<'a>, emit: Emit<'_, 'a, 'm>) -> Outcome<'a> {
        self.check_place(base)?;
        let found_before = self.found.len();
        let outcome = emit(self, &base.part(data));
        self.note_parent(base, found_before);
        outcome
    }

    pub(super) fn path(&mut self, steps: &'a [(Step, bool)], input: &Item<'a>, emit: Emit<'_, 'a, 'm>) -> Outcome<'a> {
        let Some(((step, optional), rest)) = steps.split_first() else { return emit(self, input) };
        let found_before = self.found.len();
        let mut go_on = |run: &mut Self, part| {
            let part = input.part(part);
            if rest.is_empty() { emit(run, &part) } else { run.nested(|run| run.path(rest, &part, emit)) }
        };
        let part = match step {
            Step::Key(key) => self.meter.member(&input.data, key).map(|member| member.unwrap_or(Data::Null)),
            Step::Position(index) => self.meter.index(&input.data, &Data::Number(*index)),
            Step::Each if input.data.kind() == Kind::Null => Err(Stop::Error(JqFailure::MissingList, None)),
            Step::Each => match Cursor::new(&mut self.meter, &input.data)
                .and_then(|cursor| self.check_place(input).map(|()| cursor))
            {
                Ok(cursor) => {
                    let outcome = self.each_child(cursor, go_on);
                    self.note_parent(input, found_before);
                    return outcome;
                }
                Err(stop) => Err(stop),
            },
        };
        let outcome = match part.and_then(|part| self.check_place(input).map(|()| part)) {
            Ok(part) => go_on(self, part),
            Err(Stop::Error(..)) if *optional => return Ok(()),
            Err(stop) => return Err(stop),
        };
        self.note_parent(input, found_before);
        outcome
    }

    fn each_child(
        &mut self,
        mut cursor: Cursor<'a>,
        mut each: impl FnMut(&mut Self, Data<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        while let Some(child) = cursor.next(&mut self.meter)? {
            self.meter.spend(1)?;
            each(self, child)?;
        }
        Ok(())
    }

    pub(super) fn index(
        &mut self,
        [base, key]: &'a [Expression; 2],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        let mut keys = 0;
        self.each_value(key, input, scope, &mut |run, key| {
            keys += 1;
            run.filter(base, input, scope, &mut |run, base| {
                let part = run.meter.index(&base.data, &key)?;
                run.descend(base, part, emit)
            })
        })?;
        if keys > 0 || input.place.is_none() {
            return Ok(());
        }
        // With no key chosen, the map is still one that holds ignored keys at other times.
        let outcome =
            self.filter(base, input, scope, &mut |run, base| run.descend(base, Data::Null, &mut |_, _| Ok(())));
        if let Err(Stop::OverBudget) = outcome { outcome } else { Ok(()) }
    }

    pub(super) fn slice(
        &mut self,
        [base, start, end]: &'a [Expression; 3],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        self.each_value(start, input, scope, &mut |run, start| {
            run.each_value(end, input, scope, &mut |run, end| {
                run.filter(base, input, scope, &mut |run, base| {
                    let part = run.meter.slice(&base.data, &start, &end)?;
                    run.descend(base, part, emit)
                })
            })
        })
    }

    pub(super) fn search(&mut self, body: impl FnOnce(&mut Self) -> Outcome<'a>) -> Outcome<'a> {
        let before = std::mem::replace(&mut self.searching, true);
        let outcome = body(self);
        self.searching = before;
        outcome
    }

    /// `..`, with a stack of its own, since objects nest deeper than filters may.
    pub(super) fn recurse(&mut self, input: &Item<'a>, emit: Emit<'_, 'a, 'm>) -> Outcome<'a> {
        let (mut open, mut next) = (Vec::new(), Some(input.clone()));
        loop {
            if let Some(item) = next {
                self.meter.spend(1)?;
                emit(self, &item)?;
                if matches!(item.data.kind(), Kind::Array | Kind::Object) && self.check_place(&item).is_ok() {
                    open.push((Cursor::new(&mut self.meter, &item.data)?, item, self.found.len()));
                }
            }
            let Some((cursor, item, found_before)) = open.last_mut() else { return Ok(()) };
            next = cursor.next(&mut self.meter)?.map(|child| item.part(child));
            if next.is_none() {
                self.note_parent(item, *found_before);
                open.pop();
            }
        }
    }
}
