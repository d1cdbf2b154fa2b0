//! Expressions that are a path of keys and `[]`.

use jaq_core::{
    load::{lex::StrPart, parse::Term},
    path::{Opt, Part},
};

use super::{JqError, JqFailure};
use crate::{
    json::{Kind, Value},
    marks::Marks,
};

/// Each step is a key or `[]`, and whether it has a `?`.
pub(super) type Program = Vec<(Option<String>, bool)>;

pub(super) fn compile(source: &str) -> Result<Program, JqError> {
    let unsupported = || JqError::Undefined(source.into());
    let Some(Term::Path(base, path)) = jaq_core::load::parse(source, |parser| parser.term()) else {
        return Err(unsupported());
    };
    let step = |(part, optional): (Part<Term<&str>>, Opt)| {
        let key = match (&*base, part) {
            (Term::Id, Part::Range(None, None)) => None,
            (Term::Id, Part::Index(Term::Str(None, parts))) => match parts[..] {
                [StrPart::Str(key)] => Some(key.into()),
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        };
        Ok((key, matches!(optional, Opt::Optional)))
    };
    path.0.into_iter().map(step).collect()
}

pub(super) fn remove(program: &Program, object: Value<'_>, marks: &mut Marks) -> Result<(), JqFailure> {
    let mut found = vec![object];
    for (key, optional) in program {
        for value in std::mem::take(&mut found) {
            marks.parent(value);
            match (key, value.kind()) {
                (Some(key), Kind::Object | Kind::Null | Kind::Missing) => found.push(value.get(key)),
                (None, Kind::Object | Kind::Array) => found.extend(value.children()),
                _ if *optional => {}
                (None, Kind::Null | Kind::Missing) => return Err(JqFailure::MissingList),
                _ => return Err(JqFailure::Runtime),
            }
        }
    }
    found.into_iter().for_each(|value| marks.remove(value));
    Ok(())
}
