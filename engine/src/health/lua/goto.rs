//! Argo CD's interpreter has `goto`, and its own scripts use it, but Lua 5.1 does not.
//!
//! The statements from a `goto` to its label are put in a loop that runs once, and the jump becomes a `break`.
//! A jump that must leave several loops counts the others down in a variable. Lines keep their numbers.

use std::ops::Range;

use super::{ScriptError, tokens::Token};

const COUNTER: &str = "_loops_to_leave";

/// A `goto`, or a `break`, which has no label.
struct Jump<'a> {
    label: Option<&'a str>,
    span: Range<usize>,
    /// The start of the statement that holds it, in the block where it waits for its target.
    statement: usize,
}

/// A statement that holds a block, or a function.
#[derive(Default)]
struct Open<'a> {
    keyword: &'a str,
    start: usize,
    awaits_do: bool,
    /// Those of the current block, and those of an `if`'s earlier branches, whose targets are yet to come.
    jumps: Vec<Jump<'a>>,
    earlier_jumps: Vec<Jump<'a>>,
}

/// A loop of the script's, or one made for a label.
struct Loop {
    span: Range<usize>,
    /// It ends in an expression, so where it ends is not known.
    is_repeat: bool,
}

#[derive(Default)]
struct Rewriter {
    /// In the order in which they end.
    loops: Vec<Loop>,
    /// Each with the index of the loop that it goes to the end of.
    jumps: Vec<(Range<usize>, usize)>,
    edits: Vec<(Range<usize>, String)>,
}

/// A place that cannot be rewritten, and why.
type Refusal = (usize, &'static str);

/// The same script without `goto`.
pub(super) fn rewrite(source: &str, tokens: &[Token<'_>]) -> Result<String, ScriptError> {
    if !tokens.iter().any(|token| token.is("goto") || token.is("::")) {
        return Ok(source.into());
    }
    let mut rewriter = Rewriter::default();
    rewriter.read(tokens).and_then(|()| rewriter.write(source)).map_err(|(offset, cause)| ScriptError {
        line: Some(source[..offset].matches('\n').count() + 1),
        cause: cause.into(),
    })
}

impl Rewriter {
    fn read(&mut self, tokens: &[Token<'_>]) -> Result<(), Refusal> {
        let (mut outer, mut block) = (Vec::new(), Open::default());
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| !token.is_string) {
            let Range { start, end } = token.span;
            match (token.text, &tokens[index + 1..]) {
                ("do", _) if block.awaits_do => block.awaits_do = false,
                (keyword @ ("do" | "if" | "for" | "while" | "repeat" | "function"), _) => {
                    let inner =
                        Open { keyword, start, awaits_do: matches!(keyword, "for" | "while"), ..Open::default() };
                    outer.push(std::mem::replace(&mut block, inner));
                }
                ("else" | "elseif", _) => block.earlier_jumps.append(&mut block.jumps),
                ("end" | "until", _) => {
                    let closed = std::mem::replace(&mut block, outer.pop().unwrap_or_default());
                    block.jumps.extend(self.close(closed, end)?);
                }
                ("break", _) => block.jumps.push(Jump { label: None, span: start..end, statement: start }),
                ("goto", [name, ..]) if name.is_word() => {
                    block.jumps.push(Jump { label: Some(name.text), span: start..name.span.end, statement: start });
                }
                ("::", [name, colons, ..]) if colons.is("::") && name.is_word() => {
                    self.label(&mut block, name.text, start..colons.span.end);
                }
                _ => {}
            }
        }
        self.close(Open { keyword: "function", ..block }, 0).map(drop)
    }

    /// Gives the jumps that go beyond the statement.
    fn close<'a>(&mut self, mut closed: Open<'a>, end: usize) -> Result<Vec<Jump<'a>>, Refusal> {
        closed.jumps.append(&mut closed.earlier_jumps);
        if matches!(closed.keyword, "for" | "while" | "repeat") {
            let breaks = closed.jumps.extract_if(.., |jump| jump.label.is_none());
            self.jumps.extend(breaks.map(|jump| (jump.span, self.loops.len())));
            self.loops.push(Loop { span: closed.start..end, is_repeat: closed.keyword == "repeat" });
        }
        match closed.jumps.first() {
            Some(jump) if closed.keyword == "function" => Err((
                jump.span.start,
                if jump.label.is_some() { "a goto must jump forward, to a label in sight" } else { "no loop to break" },
            )),
            _ => Ok(closed.jumps.into_iter().map(|jump| Jump { statement: closed.start, ..jump }).collect()),
        }
    }

    fn label(&mut self, block: &mut Open<'_>, name: &str, label: Range<usize>) {
        let jumps: Vec<_> = block.jumps.extract_if(.., |jump| jump.label == Some(name)).collect();
        let first = jumps.iter().map(|jump| jump.statement).min().unwrap_or(label.start);
        // Loops must nest, so this one takes in those of earlier labels that it starts inside.
        let around = self.loops.iter().filter(|earlier| earlier.span.contains(&first));
        let start = around.map(|earlier| earlier.span.start).min().unwrap_or(first);
        self.jumps.extend(jumps.into_iter().map(|jump| (jump.span, self.loops.len())));
        self.loops.push(Loop { span: start..label.end, is_repeat: false });
        self.edits.extend([(start..start, " do repeat ".into()), (label, " until true end ".into())]);
    }

    fn write(mut self, source: &str) -> Result<String, Refusal> {
        let mut is_crossed = vec![false; self.loops.len()];
        for (span, target) in self.jumps {
            let mut crossed = 0;
            for (inner, is_crossed) in self.loops[..target].iter().zip(&mut is_crossed) {
                if inner.span.contains(&span.start) {
                    if inner.is_repeat {
                        return Err((span.start, "a goto cannot leave a repeat loop; use while"));
                    }
                    (*is_crossed, crossed) = (true, crossed + 1);
                }
            }
            self.edits.push((span, format!(" do {COUNTER} = {crossed} break end ")));
        }
        let go_on = format!(" if {COUNTER} > 0 then {COUNTER} = {COUNTER} - 1 break end ");
        let crossed = self.loops.iter().zip(is_crossed).filter(|(_, is_crossed)| *is_crossed);
        let mut edits: Vec<_> = crossed.map(|(inner, _)| (inner.span.end..inner.span.end, go_on.clone())).collect();
        edits.append(&mut self.edits);
        edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut plain, mut done) = (format!("local {COUNTER} = 0; "), 0);
        for (span, text) in edits {
            plain += source.get(done..span.start).ok_or((span.start, "a label or goto is malformed"))?;
            plain += &text;
            plain.extend(source[span.clone()].matches('\n'));
            done = span.end;
        }
        Ok(plain + &source[done..])
    }
}
