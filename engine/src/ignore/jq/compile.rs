//! From jaq's syntax tree to a smaller one, with names resolved and shorthands spelt out.

use std::sync::LazyLock;

use jaq_core::{
    load::{
        Lexer, Parser,
        lex::{StrPart, Token},
        parse::{BinaryOp, Def, Pattern, Term},
        span,
    },
    path::{Opt, Part},
};

use super::{
    JqError,
    expression::{Expression, Step, pipe},
    functions,
};

const MAX_SOURCE_BYTES: usize = 8192;
const MAX_NESTING: usize = 128;
/// jaq's parser recurses without limit, at worst once for each byte. This covers its frames in a debug build.
const STACK_PER_SOURCE_BYTE: usize = 32 * 1024;

type Syntax<'s> = Term<&'s str>;
type Compiled = Result<Expression, JqError>;

/// The built-in functions that are written in jq: name, arity and body.
pub(super) static PRELUDE: LazyLock<Vec<(&str, usize, Expression)>> = LazyLock::new(|| {
    let definitions = jaq_core::load::parse(include_str!("prelude.jq"), |parser| parser.defs());
    let definitions = definitions.expect("the prelude is jq");
    let prelude: Vec<_> = definitions.iter().map(|definition| (definition.name, definition.args.len())).collect();
    let mut compiler = Compiler { prelude: Some(&prelude), bindings: Vec::new(), nesting: 0 };
    let compile = |definition: &Def<&'static str>| {
        (definition.name, definition.args.len(), compiler.body(definition).expect("the prelude compiles"))
    };
    definitions.iter().map(compile).collect()
});

pub(super) fn compile(source: &str) -> Compiled {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(JqError::TooLarge);
    }
    let syntax_error = |expected: &str, found: &str| JqError::Syntax {
        expected: expected.into(),
        position: source[..span(source, found).start].chars().count() + 1,
    };
    let stack = (source.len() + 16) * STACK_PER_SOURCE_BYTE;
    stacker::maybe_grow(stack, stack, || {
        let tokens = Lexer::new(source).lex().map_err(|errors| syntax_error(errors[0].0.as_str(), errors[0].1))?;
        let term = Parser::new(&tokens).parse(Parser::term);
        let term = term.map_err(|errors| syntax_error(errors[0].0.as_str(), Token::opt_as_str(errors[0].1, source)))?;
        Compiler { prelude: None, bindings: Vec::new(), nesting: 0 }.term(&term)
    })
}

struct Compiler<'s> {
    /// Names and arities, while [`PRELUDE`] itself is being compiled.
    prelude: Option<&'s [(&'s str, usize)]>,
    /// Names and arities, innermost last.
    bindings: Vec<(&'s str, usize)>,
    nesting: usize,
}

const UNNAMED: (&str, usize) = ("", 0);
/// The arity that keeps labels apart from variables.
const LABEL: usize = usize::MAX;
const EMPTY: Expression = Expression::Comma(Vec::new());

impl<'s> Compiler<'s> {
    /// Counts a level of the tree being built, whose depth bounds the stack that dropping it takes.
    fn deepen(&mut self) -> Result<(), JqError> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING { Err(JqError::TooLarge) } else { Ok(()) }
    }

    /// Compiles one level deeper, and then forgets the bindings made there.
    fn nested(&mut self, compile: impl FnOnce(&mut Self) -> Compiled) -> Compiled {
        let (bindings, nesting) = (self.bindings.len(), self.nesting);
        self.deepen()?;
        let compiled = compile(self);
        self.bindings.truncate(bindings);
        self.nesting = nesting;
        compiled
    }

    fn term(&mut self, term: &Syntax<'s>) -> Compiled {
        self.nested(|compiler| compiler.unnested(term))
    }

    fn term_or(&mut self, term: Option<&Syntax<'s>>, default: Expression) -> Compiled {
        term.map_or(Ok(default), |term| self.term(term))
    }

    fn unnested(&mut self, term: &Syntax<'s>) -> Compiled {
        Ok(match term {
            Term::Id => Expression::Identity,
            Term::Recurse => Expression::Recurse,
            Term::Num(digits) => Expression::Number(digits.parse().map_err(|_| JqError::Undefined((*digits).into()))?),
            Term::Str(format, parts) => self.text(*format, parts)?,
            Term::Arr(items) => Expression::Array(self.term_or(items.as_deref(), EMPTY)?.into()),
            Term::Obj(members) => self.object(members)?,
            Term::Neg(operand) => match self.term(operand)? {
                Expression::Number(number) => Expression::Number(-number),
                operand => pipe(operand, self.call("_negate", Vec::new())?),
            },
            Term::BinOp(left, operator, right) => self.binary(left, operator, right)?,
            Term::Label(name, body) => {
                self.bindings.push((name, LABEL));
                Expression::Label(self.term(body)?.into())
            }
            Term::Break(name) => Expression::Break(self.find(name, LABEL).ok_or(JqError::Undefined((*name).into()))?),
            Term::Fold(keyword, source, pattern, parts) => self.fold(keyword, source, pattern, parts)?,
            Term::TryCatch(body, handler) => {
                Expression::Try([self.term(body)?, self.term_or(handler.as_deref(), EMPTY)?].into())
            }
            Term::IfThenElse(branches, otherwise) => {
                let mut chosen = self.term_or(otherwise.as_deref(), Expression::Identity)?;
                for (condition, branch) in branches.iter().rev() {
                    self.deepen()?;
                    chosen = Expression::If([self.term(condition)?, self.term(branch)?, chosen].into());
                }
                chosen
            }
            Term::Def(definitions, rest) => self.define(definitions, rest)?,
            Term::Call(name, arguments) => {
                let arguments = arguments.iter().map(|argument| self.term(argument)).collect::<Result<_, _>>()?;
                self.call(name, arguments)?
            }
            Term::Var(name) => self.call(name, Vec::new())?,
            Term::Path(base, path) => {
                let base = self.term(base)?;
                path.0
                    .iter()
                    .try_fold(base, |base, (part, mark)| self.step(base, part, matches!(mark, Opt::Optional)))?
            }
        })
    }

    fn find(&self, name: &str, arity: usize) -> Option<usize> {
        self.bindings.iter().rev().position(|binding| *binding == (name, arity))
    }

    fn call(&self, name: &str, mut arguments: Vec<Expression>) -> Compiled {
        let wanted = (name, arguments.len());
        if let Some(distance) = self.find(name, arguments.len()) {
            return Ok(Expression::Bound(distance, arguments));
        }
        Ok(match wanted {
            ("null", 0) => Expression::Null,
            ("true" | "false", 0) => Expression::Bool(name == "true"),
            ("empty", 0) => EMPTY,
            ("select", 1) => Expression::If([arguments.remove(0), Expression::Identity, EMPTY].into()),
            ("_search", 1) => Expression::Search(arguments.remove(0).into()),
            ("del", 1) => return Err(JqError::Edits("del")),
            ("map_values", 1) => return Err(JqError::Edits("map_values")),
            ("walk", 1) => return Err(JqError::Edits("walk")),
            ("env" | "$ENV", 0) => self.call("_object", arguments)?,
            _ => match functions::find(name, arguments.len()) {
                Some(function) => Expression::Function(function, arguments),
                None => {
                    let position = match self.prelude {
                        Some(prelude) => prelude.iter().position(|entry| *entry == wanted),
                        None => PRELUDE.iter().position(|(name, arity, _)| (*name, *arity) == wanted),
                    };
                    let position = position.ok_or_else(|| JqError::Undefined(format!("{name}/{}", wanted.1)))?;
                    Expression::Prelude(position, arguments)
                }
            },
        })
    }

    fn text(&mut self, format: Option<&str>, parts: &[StrPart<&'s str, Syntax<'s>>]) -> Compiled {
        let mut pieces = vec![Expression::Text(String::new())];
        for part in parts {
            match (part, pieces.last_mut()) {
                (StrPart::Str(text), Some(Expression::Text(last))) => last.push_str(text),
                (StrPart::Char(character), Some(Expression::Text(last))) => last.push(*character),
                (StrPart::Term(term), _) => {
                    let formatted = pipe(self.term(term)?, self.call(format.unwrap_or("@text"), Vec::new())?);
                    pieces.extend([formatted, Expression::Text(String::new())]);
                }
                _ => {}
            }
        }
        if pieces.len() == 1 { Ok(pieces.remove(0)) } else { self.call("_concatenate", pieces) }
    }

    fn object(&mut self, members: &[(Syntax<'s>, Option<Syntax<'s>>)]) -> Compiled {
        // A function's last argument varies slowest, and in an object the first member does.
        let mut arguments = Vec::new();
        for (key, value) in members.iter().rev() {
            arguments.extend(match (key, value) {
                (Term::Var(name), None) => [self.term(key)?, Expression::Text(name[1..].into())],
                (_, None) => [Expression::Index([Expression::Identity, self.term(key)?].into()), self.term(key)?],
                (_, Some(value)) => [self.term(value)?, self.term(key)?],
            });
        }
        self.call("_object", arguments)
    }

    fn binary(&mut self, left: &Syntax<'s>, operator: &BinaryOp<&'s str>, right: &Syntax<'s>) -> Compiled {
        match operator {
            BinaryOp::Pipe(Some(pattern)) => {
                let source = self.term(left)?;
                return self.bind(vec![(source, pattern)], right);
            }
            BinaryOp::Comma => {
                // A long list of paths is flat, however it was parsed.
                let (mut parts, mut rest) = (vec![self.term(right)?], left);
                while let Term::BinOp(left, BinaryOp::Comma, right) = rest {
                    parts.push(self.term(right)?);
                    rest = left;
                }
                parts.push(self.term(rest)?);
                parts.reverse();
                return Ok(Expression::Comma(parts));
            }
            _ => {}
        }
        let (left, right) = (self.term(left)?, self.term(right)?);
        let truth = |operand| Expression::If([operand, Expression::Bool(true), Expression::Bool(false)].into());
        Ok(match operator {
            BinaryOp::Pipe(_) => pipe(left, right),
            BinaryOp::Alt => Expression::Alternative([left, right].into()),
            BinaryOp::Or => Expression::If([left, Expression::Bool(true), truth(right)].into()),
            BinaryOp::And => Expression::If([left, truth(right), Expression::Bool(false)].into()),
            BinaryOp::Math(operator) => Expression::Math(*operator, [left, right].into()),
            BinaryOp::Cmp(operator) => Expression::Compare(*operator, [left, right].into()),
            _ => return Err(JqError::Edits("an assignment")),
        })
    }

    /// Binds the last source to its pattern, then the others, then compiles the body.
    fn bind(&mut self, mut pending: Vec<(Expression, &Pattern<&'s str>)>, body: &Syntax<'s>) -> Compiled {
        let Some((source, pattern)) = pending.pop() else { return self.term(body) };
        self.nested(|compiler| {
            // What is pending is a step from a container that is now one binding further away.
            for (source, _) in &mut pending {
                if let Expression::Index(parts) = source
                    && let Expression::Bound(distance, _) = &mut parts[0]
                {
                    *distance += 1;
                }
            }
            let part = |key| Expression::Index([Expression::Bound(0, Vec::new()), key].into());
            compiler.bindings.push(if let Pattern::Var(name) = pattern { (name, 0) } else { UNNAMED });
            match pattern {
                Pattern::Var(_) => {}
                Pattern::Arr(items) => pending.extend(
                    items.iter().enumerate().rev().map(|(index, item)| (part(Expression::Number(index as f64)), item)),
                ),
                Pattern::Obj(members) => {
                    for (key, member) in members.iter().rev() {
                        let key @ Expression::Text(_) = compiler.term(key)? else {
                            return Err(JqError::Undefined("a computed key in a pattern".into()));
                        };
                        pending.push((part(key), member));
                    }
                }
            }
            let source =
                if let Pattern::Arr(_) = pattern { pipe(source, compiler.call("_list", vec![])?) } else { source };
            Ok(Expression::Bind([source, compiler.bind(pending, body)?].into()))
        })
    }

    fn fold(
        &mut self,
        keyword: &str,
        source: &Syntax<'s>,
        pattern: &Pattern<&'s str>,
        parts: &[Syntax<'s>],
    ) -> Compiled {
        let (first, update, extract) = match (keyword, parts) {
            ("reduce", [first, update]) => (first, update, None),
            ("foreach", [first, update]) => (first, update, Some(&Term::Id)),
            ("foreach", [first, update, extract]) => (first, update, Some(extract)),
            _ => return Err(JqError::Undefined(format!("{keyword}/{}", parts.len()))),
        };
        let (source, first) = (self.term(source)?, self.term(first)?);
        self.bindings.push(UNNAMED);
        let mut with_item = |body| self.bind(vec![(Expression::Bound(0, Vec::new()), pattern)], body);
        Ok(Expression::Fold(
            [source, first, with_item(update)?].into(),
            extract.map(with_item).transpose()?.map(Box::new),
        ))
    }

    fn define(&mut self, definitions: &[Def<&'s str>], rest: &Syntax<'s>) -> Compiled {
        let Some((definition, others)) = definitions.split_first() else { return self.term(rest) };
        self.deepen()?;
        self.bindings.push((definition.name, definition.args.len()));
        Ok(Expression::Define([self.body(definition)?, self.define(others, rest)?].into()))
    }

    /// Every parameter is passed as a filter, and one written `$name` is then bound to each of its values.
    fn body(&mut self, definition: &Def<&'s str>) -> Compiled {
        self.nested(|compiler| {
            compiler.bindings.extend(definition.args.iter().map(|name| (name.trim_start_matches('$'), 0)));
            let mut sources = Vec::new();
            for name in &definition.args {
                compiler.deepen()?;
                if let Some(filter) = name.strip_prefix('$') {
                    sources.push(compiler.call(filter, Vec::new())?);
                    compiler.bindings.push((name, 0));
                }
            }
            let body = compiler.term(&definition.body)?;
            Ok(sources.into_iter().rfold(body, |body, source| Expression::Bind([source, body].into())))
        })
    }

    fn step(&mut self, base: Expression, part: &Part<Syntax<'s>>, optional: bool) -> Compiled {
        let fixed = |step| Expression::Path(vec![(step, optional)]);
        let mut bounds = match part {
            Part::Range(None, None) => return Ok(pipe(base, fixed(Step::Each))),
            Part::Range(start, end) => {
                vec![self.term_or(start.as_ref(), Expression::Null)?, self.term_or(end.as_ref(), Expression::Null)?]
            }
            Part::Index(key) => match self.term(key)? {
                Expression::Text(key) => return Ok(pipe(base, fixed(Step::Key(key)))),
                Expression::Number(index) => return Ok(pipe(base, fixed(Step::Position(index)))),
                key => vec![key],
            },
        };
        self.deepen()?;
        let mut computed = |base| match (bounds.remove(0), bounds.pop()) {
            (start, Some(end)) => Expression::Slice([base, start, end].into()),
            (key, None) => Expression::Index([base, key].into()),
        };
        // gojq reads `.a[f]?` as `.a | try .[f]`, which also changes the input of `f`.
        Ok(if optional {
            pipe(base, Expression::Try([computed(Expression::Identity), EMPTY].into()))
        } else {
            computed(base)
        })
    }
}
