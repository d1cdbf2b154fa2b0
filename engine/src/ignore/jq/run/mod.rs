//! Runs an expression as gojq does inside `del(...)`.
//!
//! jaq's own interpreter cannot be stopped or bounded, fails on null where gojq goes on, and does not tell which
//! containers a path went through. Here each filter hands its outputs to a callback, and each step is counted.

mod paths;

use smallvec::SmallVec;

use super::{
    JqFailure,
    compile::PRELUDE,
    data::{Data, Meter, Outcome, Stop, Text, WRONG_TYPE},
    expression::{Expression, Step},
    functions::Function,
};
use crate::{
    json::{Kind, Value},
    marks::Marks,
};

/// How many filters may be under way at once. It keeps a debug build within a 2 MiB stack.
const MAX_DEPTH: usize = 200;

pub(super) fn remove<'a>(expression: &'a Expression, object: Value<'a>, marks: &mut Marks) -> Result<(), JqFailure> {
    let (found, parents) = (SmallVec::new(), SmallVec::new());
    let mut run = Run { meter: Meter::new(marks), found, parents, searching: false, depth: 0, labels: 0 };
    let root = Item { data: Data::Node(object), place: Some(Data::Node(object)), inside: None };
    let outcome = run.filter(expression, &root, None, &mut |run, item| run.collect(item));
    let Run { mut found, parents, .. } = run;
    let result = match outcome {
        Ok(()) => {
            found.sort_unstable();
            let is_found = |value: Value<'_>| found.binary_search(&value.id()).is_ok();
            let emptied = !found.is_empty() && object.children().all(|field| is_found(field) || marks.is_gone(field));
            if emptied || is_found(object) { Err(JqFailure::WholeObject) } else { Ok(()) }
        }
        Err(Stop::Error(failure, _)) => Err(failure),
        Err(Stop::OverBudget) => Err(JqFailure::OverBudget),
        Err(Stop::Break(_)) => Err(JqFailure::Runtime),
    };
    if result.is_ok() {
        found.dedup();
        found.into_iter().for_each(|id| marks.remove(object.at(id)));
    }
    // A missing list must compare equal to an emptied one, and so must what holds it.
    if matches!(result, Ok(()) | Err(JqFailure::MissingList)) {
        parents.into_iter().for_each(|id| marks.parent(object.at(id)));
    }
    result
}

/// An input or output of a filter.
#[derive(Clone)]
struct Item<'a> {
    data: Data<'a>,
    /// What the path so far leads to; `None` where only the value is wanted, as in a condition.
    place: Option<Data<'a>>,
    /// The string that the path has gone into, as `.name[0]` does.
    inside: Option<Value<'a>>,
}

impl<'a> Item<'a> {
    fn value(data: Data<'a>) -> Self {
        Self { data, place: None, inside: None }
    }

    /// An output computed from this input.
    fn computed(&self, data: Data<'a>) -> Self {
        Self { data, place: self.place.clone(), inside: self.inside }
    }

    /// An output that is a part of this input.
    #[inline]
    fn part(&self, data: Data<'a>) -> Self {
        let inside = match self.place {
            Some(Data::Node(node)) if node.kind() == Kind::String => Some(node),
            _ => self.inside,
        };
        Self { place: self.place.as_ref().map(|_| data.clone()), data, inside }
    }
}

/// The bindings in force, innermost first.
type Scope<'a, 's> = Option<&'s Frame<'a, 's>>;

struct Frame<'a, 's> {
    binding: Binding<'a, 's>,
    outer: Scope<'a, 's>,
}

enum Binding<'a, 's> {
    Variable(Data<'a>),
    Function(&'a Expression),
    /// All of a call's arguments, each a binding, with the caller's scope.
    Arguments(&'a [Expression], Scope<'a, 's>),
    Label(usize),
}

type Emit<'e, 'a, 'm> = &'e mut dyn FnMut(&mut Run<'a, 'm>, &Item<'a>) -> Outcome<'a>;

struct Run<'a, 'm> {
    meter: Meter<'a, 'm>,
    /// The ids of the values to remove.
    found: SmallVec<[u32; 8]>,
    /// The ids of the containers that paths went through.
    parents: SmallVec<[u32; 16]>,
    /// Whether the path has passed a `..`.
    searching: bool,
    depth: usize,
    labels: usize,
}

impl<'a, 'm> Run<'a, 'm> {
    #[inline]
    fn nested(&mut self, run: impl FnOnce(&mut Self) -> Outcome<'a>) -> Outcome<'a> {
        self.meter.spend(1)?;
        if self.depth == MAX_DEPTH {
            return Err(Stop::OverBudget);
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    fn filter(
        &mut self,
        expression: &'a Expression,
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        self.nested(|run| match expression {
            Expression::Identity => emit(run, input),
            Expression::Null | Expression::Bool(_) | Expression::Number(_) | Expression::Text(_) => {
                emit(run, &input.computed(constant(expression).unwrap_or(Data::Null)))
            }
            Expression::Path(steps) => run.path(steps, input, emit),
            Expression::Index(parts) => run.index(parts, input, scope, emit),
            Expression::Slice(parts) => run.slice(parts, input, scope, emit),
            Expression::Recurse => run.search(|run| run.recurse(input, emit)),
            Expression::Search(body) => run.search(|run| run.filter(body, input, scope, emit)),
            Expression::Array(items) => run.array(items, input, scope, emit),
            Expression::Pipe(parts) => {
                run.filter(&parts[0], input, scope, &mut |run, item| run.filter(&parts[1], item, scope, emit))
            }
            Expression::Comma(parts) => parts.iter().try_for_each(|part| run.filter(part, input, scope, emit)),
            Expression::Alternative(parts) => run.alternative(parts, input, scope, emit),
            Expression::If(parts) => run.each_value(&parts[0], input, scope, &mut |run, condition| {
                run.filter(&parts[if condition.is_truthy() { 1 } else { 2 }], input, scope, emit)
            }),
            Expression::Try(parts) => run.attempt(parts, input, scope, emit),
            Expression::Math(operator, operands) => run.each_pair(operands, input, scope, &mut |run, left, right| {
                let result = run.meter.math(*operator, left, right)?;
                emit(run, &input.computed(result))
            }),
            Expression::Compare(operator, operands) => {
                run.each_pair(operands, input, scope, &mut |run, left, right| {
                    let order = run.meter.compare(left, right)?;
                    emit(run, &input.computed(Data::Bool(operator.run(&(order as i8), &0))))
                })
            }
            Expression::Bind(parts) => run.each_value(&parts[0], input, scope, &mut |run, value| {
                run.filter(&parts[1], input, Some(&Frame { binding: Binding::Variable(value), outer: scope }), emit)
            }),
            Expression::Define(parts) => {
                run.filter(&parts[1], input, Some(&Frame { binding: Binding::Function(&parts[0]), outer: scope }), emit)
            }
            Expression::Fold(parts, extract) => run.fold(parts, extract.as_deref(), input, scope, emit),
            Expression::Label(body) => run.label(body, input, scope, emit),
            Expression::Break(distance) => run.bound(*distance, &[], input, scope, emit),
            Expression::Bound(distance, arguments) => run.bound(*distance, arguments, input, scope, emit),
            Expression::Prelude(index, arguments) => {
                let frame = Frame { binding: Binding::Arguments(arguments, scope), outer: None };
                run.filter(&PRELUDE[*index].2, input, Some(&frame), emit)
            }
            Expression::Function(function, arguments) => run.call(*function, arguments, &[], input, scope, emit),
        })
    }

    /// Hands over a filter's values only once it has ended, so that its frames are off the stack by then.
    fn each_value(
        &mut self,
        expression: &'a Expression,
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        each: &mut dyn FnMut(&mut Self, Data<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        if let Some(constant) = constant(expression) {
            return self.nested(|run| each(run, constant));
        }
        // Most conditions start with one key, as in `.name == "web"`.
        if let Expression::Path(steps) = expression
            && let [(Step::Key(key), false)] = &steps[..]
        {
            let member = self.meter.member(&input.data, key)?;
            return self.nested(|run| each(run, member.unwrap_or(Data::Null)));
        }
        let (mut first, mut others) = (None, Vec::new());
        let outcome = self.filter(expression, &Item::value(input.data.clone()), scope, &mut |run, item| {
            if first.is_none() {
                first = Some(item.data.clone());
                return Ok(());
            }
            others.push(item.data.clone());
            run.meter.pay_for_items(1)
        });
        first.into_iter().chain(others).try_for_each(|value| each(self, value))?;
        outcome
    }

    fn each_pair(
        &mut self,
        [left, right]: &'a [Expression; 2],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        each: &mut dyn FnMut(&mut Self, &Data<'a>, &Data<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        self.each_value(right, input, scope, &mut |run, right| {
            run.each_value(left, input, scope, &mut |run, left| each(run, &left, &right))
        })
    }

    /// Evaluates the last argument that is not yet in `values`, or else calls the function.
    fn call(
        &mut self,
        function: Function,
        arguments: &'a [Expression],
        values: &[Data<'a>],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        let Some((last, others)) = arguments.split_last() else {
            let result = function(&mut self.meter, &input.data, values)?;
            return emit(self, &input.computed(result));
        };
        self.each_value(last, input, scope, &mut |run, value| {
            let values: SmallVec<[_; 2]> = [value].into_iter().chain(values.iter().cloned()).collect();
            run.meter.spend(values.len() / 4)?;
            run.nested(|run| run.call(function, others, &values, input, scope, emit))
        })
    }

    fn array(
        &mut self,
        body: &'a Expression,
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        let mut items = Vec::new();
        self.filter(body, &Item::value(input.data.clone()), scope, &mut |run, item| {
            items.push(item.data.clone());
            run.meter.pay_for_items(1)
        })?;
        let array = self.meter.container(Vec::new(), items)?;
        emit(self, &input.computed(Data::Array(array)))
    }

    fn alternative(
        &mut self,
        [first, second]: &'a [Expression; 2],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        let mut any = false;
        self.filter(first, input, scope, &mut |run, item| {
            any |= item.data.is_truthy();
            if item.data.is_truthy() { emit(run, item) } else { Ok(()) }
        })?;
        if any { Ok(()) } else { self.filter(second, input, scope, emit) }
    }

    fn attempt(
        &mut self,
        [body, handler]: &'a [Expression; 2],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        // What goes wrong after an output has left the body is not the body's error.
        let mut later = false;
        match self.filter(body, input, scope, &mut |run, item| emit(run, item).inspect_err(|_| later = true)) {
            Err(Stop::Error(_, value)) if !later => {
                self.filter(handler, &input.computed(value.unwrap_or(Data::Text(Text::Borrowed("error")))), scope, emit)
            }
            outcome => outcome,
        }
    }

    fn fold(
        &mut self,
        [source, first, update]: &'a [Expression; 3],
        extract: Option<&'a Expression>,
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        self.each_value(first, input, scope, &mut |run, mut state| {
            // `foreach` passes on its source's path, which is how `limit` yields paths.
            let source_input = if extract.is_some() { input.clone() } else { Item::value(input.data.clone()) };
            run.filter(source, &source_input, scope, &mut |run, item| {
                let frame = Frame { binding: Binding::Variable(item.data.clone()), outer: scope };
                run.each_value(update, &Item::value(state.clone()), Some(&frame), &mut |run, next| {
                    state = next.clone();
                    extract.map_or(Ok(()), |extract| run.filter(extract, &item.computed(next), Some(&frame), emit))
                })
            })?;
            if extract.is_some() { Ok(()) } else { emit(run, &input.computed(state)) }
        })
    }

    fn label(
        &mut self,
        body: &'a Expression,
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        self.labels += 1;
        let label = self.labels;
        match self.filter(body, input, Some(&Frame { binding: Binding::Label(label), outer: scope }), emit) {
            Err(Stop::Break(left)) if left == label => Ok(()),
            outcome => outcome,
        }
    }

    fn bound(
        &mut self,
        mut distance: usize,
        arguments: &'a [Expression],
        input: &Item<'a>,
        scope: Scope<'a, '_>,
        emit: Emit<'_, 'a, 'm>,
    ) -> Outcome<'a> {
        self.meter.spend(distance / 16)?;
        for frame in std::iter::successors(scope, |frame| frame.outer) {
            match &frame.binding {
                Binding::Arguments(filters, caller) => match filters.iter().nth_back(distance) {
                    Some(filter) => return self.filter(filter, input, *caller, emit),
                    None => distance -= filters.len(),
                },
                _ if distance > 0 => distance -= 1,
                Binding::Variable(value) => return emit(self, &input.computed(value.clone())),
                Binding::Label(label) => return Err(Stop::Break(*label)),
                Binding::Function(body) => {
                    let frame = Frame { binding: Binding::Arguments(arguments, scope), outer: Some(frame) };
                    return self.filter(body, input, Some(&frame), emit);
                }
            }
        }
        Err(WRONG_TYPE)
    }
}

fn constant(expression: &Expression) -> Option<Data<'_>> {
    match expression {
        Expression::Null => Some(Data::Null),
        Expression::Bool(truth) => Some(Data::Bool(*truth)),
        Expression::Number(number) => Some(Data::Number(*number)),
        Expression::Text(text) => Some(Data::Text(Text::Borrowed(text))),
        _ => None,
    }
}
