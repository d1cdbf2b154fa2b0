//! Random objects and rules over a small vocabulary, so that rules often hit.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

const KEYS: [&str; 9] = ["a", "a", "b", "b", "c", "name", "x/y", "m~n", "0"];
const TEXTS: [&str; 9] = ["", "a", "b", "name", "istio-proxy", "A,b", "é1 <&", "12", r#"{"a":[1,"b"]}"#];

/// In a template `P` is a path, `S` a step, `C` a condition, `V` a value, `T` a string, `N` a number, `K` a key and
/// `R` a regular expression, each after a `#`.
const PATHS: &[&str] = &[
    "#S",
    "#S#S",
    "#S#S",
    "#S#S#S",
    "#S#S#S#S",
    "#P, #P",
    "(#P, #P)#S",
    "#P | #P",
    "(#P)?",
    "(#P // (#P))",
    "#P // empty",
    "#S[]? | select(#C)",
    "#S#S | select(#C) | #P",
    "#S | select(#C)#S",
    ".[]? | select(#C)?",
    ".. | select(#C)?",
    "(.. | objects | #P)",
    "..|#S?",
    "recurse(.[]?; #C)?",
    "if #C then #P else empty end",
    "if #C then #P end",
    "if #C then #P elif #C then #P else #P end",
    "(#V) as $x | #S[]? | select(. == $x)",
    ". as $x | $x#S",
    "#S as [$x, $y] | .[$x | scalars // #K]",
    ". as {a: $x, b: {$c}} | #S | select(#C or $x == $c)",
    "#S | .[keys[] | select(#C)]",
    "#S[#V | scalars]",
    "#S[#V | scalars]?",
    "first(#P)",
    "limit(#N; #P)",
    "#S | first",
    "#S | last",
    "try (#P)",
    "try (#P) catch empty",
    "getpath([#K, #K])",
    "getpath(paths(#C)?)",
    "def f: #P; f | f",
    "def f(g; $k): g | .[$k]; f(#P; #K)",
    "label $out | (#P), break $out",
    // To gojq any two empty lists are the same one, so there `[] | keys` passes for a path.
    "#S | objects | to_entries[]",
    "#S | objects | keys",
    "#S | values",
    "#S | strings",
    "#S | scalars",
    "#S | .[range(#N)]",
    "#P, error",
];
const STEPS: &[&str] = &[
    ".a",
    ".a",
    ".a",
    ".b",
    ".b",
    ".c",
    ".name",
    ".a?",
    ".b?",
    ".#K",
    ".[#K]",
    ".[#K]?",
    ".[]",
    ".[]?",
    ".[]?",
    ".[#N]",
    ".[#N]?",
    ".[#N:]?",
    ".[:#N]?",
    ".[#N:#N]",
    ".[#N, #N]?",
];
const CONDITIONS: &[&str] = &[
    "#S",
    "true",
    "#V == #V",
    "#V != #V",
    "#V < #V",
    "#V >= #V",
    ".name? == #T",
    "(#C) and (#C)",
    "(#C) or (#C)",
    "(#C | not)",
    "has(#K)",
    "has(#N)",
    "(#V | test(#R))",
    "(#V | test(#R; \"i\"))",
    "(#V | startswith(#T))",
    "(#V | endswith(#T))",
    "(#V | contains(#V))",
    "(#V | inside(#V))",
    "any(.[]?; #C)",
    "all(.[]?; #C)",
    "any",
    "all",
    "(#V | IN(#V, #V))",
    "(#K | in(#V))",
    "isempty(#P)",
    "type == \"object\"",
    "length > #N",
];
const VALUES: &[&str] = &[
    ".",
    ".",
    "#S",
    "#S",
    "#S#S",
    "#T",
    "#T",
    "#N",
    "null",
    "false",
    "(#C)",
    "[#P]",
    "[#V, #V]",
    "{a: #V, #K: #V}",
    "{a, name}",
    "{(#T): #V}",
    "(#V, #V)",
    "(#V // #V)",
    "(#V + #V)",
    "(#V - #V)",
    "(#N * #N)",
    "(#V / #V)",
    "(#V % #N)",
    "(-(#V))",
    "\"<\\(#V)|\\(#T)>\"",
    "(#V | #V)",
    "(#V | #V)",
    "(#V | #V)",
    "(#T | #V)",
    "([#P] | #V)",
    "(try #V catch 0)",
    "(#V)?",
    "length",
    "keys",
    "type",
    "tostring",
    "tojson",
    "fromjson",
    "tonumber",
    "to_entries",
    "(to_entries | from_entries)",
    "add",
    "sort",
    "unique",
    "min",
    "max",
    "reverse",
    "flatten",
    "floor",
    "ceil",
    "trim",
    "ascii_downcase",
    "ascii_upcase",
    "utf8bytelength",
    "ltrimstr(#T)",
    "rtrimstr(#T)",
    "split(#T)",
    "join(#T)",
    "index(#V)",
    "rindex(#V)",
    "indices(#V)",
    "map(#V)",
    "sort_by(#V)",
    "with_entries(select(.value | #C))",
    "[paths]",
    "last(#P)",
    "[range(#N; #N)]",
    "match(#R)",
    "[match(#R; \"g\")]",
    "capture(#R)",
    "sub(#R; #T)",
    "gsub(#R; \"[\\(.n)]\")",
    "[splits(#R)]",
    "(reduce .[] as $x (0; . + ($x | length)))",
    "[foreach .[] as $x (0; . + 1; [., $x])]",
    "@json \"a\\(.)\"",
];
const NUMBERS: &[&str] = &["0", "0", "1", "1", "2", "3", "-1", "-2", "-9", "1.5", "12"];
const PATTERNS: [&str; 12] = [
    "[[a]",
    "[]b][^]]",
    r"[[:upper:]\d]",
    "^a",
    "^istio-",
    r"\d+$",
    r"^\w+$",
    "(?<n>[a-c])(,)?",
    r"\bb|B",
    "(",
    r"\s\<[&&]",
    "x*",
];
const POINTER_STEPS: [&str; 18] =
    ["a", "a", "a", "b", "b", "c", "x~1y", "m~0n", "m~n", "0", "1", "01", "+1", "-1", "-2", "-", "", "*"];

pub struct Generator(StdRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.0).expect("there are choices")
    }

    pub fn object(&mut self) -> Value {
        json!({"kind": "Thing", "a": self.value(3), "b": self.value(3), "c": self.value(2), "name": self.value(0)})
    }

    fn value(&mut self, depth: u32) -> Value {
        let width = self.0.random_range(0..6);
        match self.0.random_range(0..if depth == 0 { 5 } else { 5 + 5 * depth }) {
            0 => [json!(null), json!(true), json!(false)][width % 3].clone(),
            1 => [json!(0), json!(1), json!(-1), json!(2), json!(1.5), json!(12)][width].clone(),
            2..5 => self.pick(&TEXTS).into(),
            choice if choice % 2 == 0 => (0..width).map(|_| (self.pick(&KEYS), self.value(depth - 1))).collect(),
            _ => (0..width).map(|_| self.value(depth - 1)).collect(),
        }
    }

    pub fn pointer(&mut self) -> String {
        let start = self.pick(&["/a", "/a", "/a", "/b", "/b", "/c", "a", ""]).to_owned();
        (0..self.0.random_range(0..3)).fold(start, |pointer, _| pointer + "/" + self.pick(&POINTER_STEPS))
    }

    /// Fills in a template, with choices that grow simpler as `depth` runs out.
    pub fn expand(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('#');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (hole, rest) in pieces.map(|piece| piece.split_at(1)) {
            let mut nested = |choices: &[&'static str], simple: usize| {
                let template = self.pick(if depth == 0 { &choices[..simple] } else { choices });
                self.expand(template, depth.saturating_sub(1))
            };
            text += &match hole {
                "P" => nested(PATHS, 3),
                "S" => nested(STEPS, STEPS.len()),
                "C" => nested(CONDITIONS, 7),
                "V" => nested(VALUES, 10),
                "N" => self.pick(NUMBERS).into(),
                "K" => json!(self.pick(&KEYS)).to_string(),
                "T" => json!(self.pick(&TEXTS)).to_string(),
                _ => json!(self.pick(&PATTERNS)).to_string(),
            };
            text += rest;
        }
        text
    }
}
