use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::*;

fn object() -> String {
    let status =
        json!({"phase": "Up", "none": null, "list": [1, null, 2.5], "zones": {"east": 1, "west": {"deep": 2}}});
    json!({"apiVersion": "example.io/v1", "kind": "Widget", "metadata": {"name": "w"}, "status": status}).to_string()
}

fn evaluate(script: &Script) -> Option<&'static str> {
    script.evaluate(&Object::read(object().as_bytes()).unwrap())
}

fn run(source: &str, open_libs: bool) -> Option<&'static str> {
    evaluate(&Script::compile(source, open_libs).unwrap())
}

/// Each script's assertions must hold.
fn passes(sources: &[&str], open_libs: bool) {
    for source in sources {
        assert_eq!(run(&format!("{source} return {{status = 'Healthy'}}"), open_libs), Some("Healthy"), "{source}");
    }
}

#[test]
fn results_are_read_as_in_argo_cd() {
    for (result, status) in [
        ("{status = 'Degraded', message = 'm', other = {1}}", "Degraded"),
        ("{Status = 'Missing'}", "Missing"),
        ("1, {status = 'Suspended'}", "Suspended"),
        ("{status = 'healthy'}", "Unknown"),
        ("{message = 'm'}", "Unknown"),
        ("obj.status.zones", "Unknown"),
        ("", ""),
        ("nil", ""),
        ("{}", ""),
        ("{'Healthy'}", ""),
        ("{status = 1}", ""),
        ("{status = 'Healthy', message = {}}", ""),
        ("'Healthy'", "Unknown"),
        ("false", "Unknown"),
        ("{status = 'Healthy', 1}", "Unknown"),
        ("{status = 'Healthy', f = print}", "Unknown"),
        ("{status = 'Healthy', cycle = _G}", "Unknown"),
        ("obj.spec.absent", "Unknown"),
    ] {
        assert_eq!(run(&format!("return {result}"), false), Some(status), "{result}");
    }
}

#[test]
fn a_script_sees_the_whole_object_however_it_looks() {
    passes(
        &[
            "assert(obj.status.none == nil and #obj.status.list == 2 and obj.status.list[2] == 2.5)",
            "assert(obj['sta' .. 'tus']['pha' .. 'se'] == 'Up' and obj['\\107ind'] == 'Widget')",
            "local n = 0 for _ in pairs(obj.status.zones) do n = n + 1 end assert(n == 2)",
            "local key, value = next(obj.metadata) assert(#key == 4 and value == 'w')",
            "assert(rawget(obj, 'ki' .. 'nd') and getmetatable(obj.status) == nil)",
            "assert(setmetatable(obj, {})['ki' .. 'nd'])",
            "obj['ki' .. 'nd'] = nil assert(obj['ki' .. 'nd'] == nil)",
            "obj.kind = nil next(obj) assert(obj.kind == nil and next(actionParams) == nil)",
        ],
        false,
    );
}

#[test]
fn only_open_libraries_give_string_math_and_a_global_os() {
    passes(&["assert(not (string or math or os or pcall(function() return ('a'):len() end)))"], false);
    passes(&["assert(require('os').time() > 1e9 and table.concat({1, 2}, '-') == '1-2')"], false);
    passes(
        &["function string.twice(s) return s .. s end assert(('a'):twice() == 'aa' and math.floor(1.5) == 1)"],
        true,
    );
}

#[test]
fn the_libraries_behave_as_in_argo_cd() {
    passes(
        &[
            "assert(tonumber('54e8') == nil and tonumber('1.5e1') == 15 and tonumber('0xe') == 14 and not tonumber(nil))",
            "assert(string.format('%s %02d %v%%', nil, 3, true) == 'nil 03 true%')",
            "local t = {1, 3} table.insert(t, 4) table.insert(t, 2, 2) assert(table.remove(t, 1) == 1)
             assert(table.remove(t) == 4 and table.concat(t) == '23' and table.remove({}) == nil)",
            "local t = {} for i = 1, 99 do t[i] = i * 37 % 100 end table.sort(t) for i = 1, 99 do assert(t[i] == i) end",
            "table.sort({1, 2, 3, 4, 5}, function() return true end)",
            "for time = 0, 5e9, 7654321 do assert(os.time(os.date('*t', time)) == time) end",
            "assert(os.date('%Y-%m-%d', os.time({year = '2024', month = '02', day = '29'})) == '2024-02-29')",
            "assert(select(2, xpcall(function() error('a', 0) end, function(e) return e .. 'b' end)) == 'ab')",
            "assert(type(select(2, pcall(string.find, 'a', '['))) == 'string')",
        ],
        true,
    );
}

#[test]
fn patterns_match_as_lua_s_own_do() {
    let items = ["a", "b", ".", "%d", "%A", "[a-b]", "[^a1]", "[]%d]", "%(", "%-"];
    let (reference, mut random) = (mlua::Lua::new(), StdRng::seed_from_u64(1));
    for _ in 0..30 {
        let mut calls = Vec::new();
        for _ in 0..40 {
            let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
            let mut piece = || format!("{}{}", pick(&items), pick(&["", "", "*", "+", "-", "?"]));
            let (first, second, third) = (piece(), piece(), piece());
            let (start, end) = (pick(&["", "", "^", "()", "%b()"]), pick(&["", "", "$", "%1"]));
            let pattern = match (start, end) {
                ("()", _) => format!("(){first}{second}"),
                _ => format!("{start}{first}({second}){third}{end}"),
            };
            let text: String = (0..8).map(|_| pick(&["a", "a", "b", "1", "(", ")", "-", "]"])).collect();
            let init = random.random_range(-9..9);
            calls.extend([
                format!("all(('{text}'):find('{pattern}', {init}))"),
                format!("all(('{text}'):match('{pattern}'))"),
                format!("all(('{text}'):gsub('{pattern}', '<%0%1%%>'))"),
                format!("all(('{text}'):gsub('{first}', {{a = 'x'}}, 3))"),
                format!("each(('{text}'):gmatch('{first}{second}'))"),
            ]);
        }
        let helpers = "local function all(...) return table.concat({...}, ',') end
            local function each(matches) local s = '' for m in matches do s = s .. m .. ',' end return s end";
        let expect = |call: &String| {
            let expected: String = reference.load(format!("{helpers} return {call}")).eval().unwrap();
            format!("assert({call} == '{expected}')\n")
        };
        passes(&[&format!("{helpers} {}", calls.iter().map(expect).collect::<String>())], true);
    }
}

#[test]
fn goto_jumps_forward() {
    passes(
        &[
            "local s = '' for i = 1, 5 do if i == 2 then goto continue end if i == 4 then break end
               local t = i s = s .. t ::continue:: end assert(s == '13')",
            "local s = '' for i = 1, 3 do for j = 1, 3 do while true do
               if j == 2 then goto row elseif i == 3 then goto done else break end end s = s .. i .. j end ::row:: end
             s = 'no' ::done:: assert(s == '1121')",
            "local s = '' for i = 1, 3 do if i == 1 then goto a end if i == 2 then goto b end
               s = s .. 'x' ::a:: s = s .. 'a' ::b::; s = s .. 'b' end assert(s == 'abbxab')",
            "local i = 0 repeat i = i + 1 if i < 3 then goto skip end i = 10 ::skip:: until i > 5 assert(i == 10)",
            "--[==[ goto x ]] ]==] local s = 'goto \\' end' .. [[ ::x:: ]] -- end\n goto e s = nil ::e:: assert(s)",
        ],
        false,
    );
}

#[test]
fn a_script_that_does_not_compile_names_its_line_and_cause() {
    for (source, line, cause) in [
        ("x = 1\r\nif x then\r\nx = = 2 end", Some(3), "unexpected symbol"),
        ("goto\na\n::a::\nx = = 2", Some(4), "unexpected symbol"),
        ("::a::\ngoto a", Some(2), "must jump forward"),
        ("repeat\ngoto a until true ::a::", Some(2), "repeat loop"),
        ("if x then goto a else ::a:: end", Some(1), "in sight"),
        (&format!("return {}", "{".repeat(5000)), Some(1), "too many syntax levels"),
        (&" ".repeat(MAX_SCRIPT_BYTES + 1), None, "over 128 KiB"),
    ] {
        let error = Script::compile(source, false).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error}");
    }
    assert_eq!(run("\u{feff}return {status = 'Healthy'}", false), Some("Healthy"));
}

#[test]
fn bytecode_is_refused() {
    assert!(Script::compile("\u{1b}LuaQ", true).unwrap_err().cause.contains("binary"));
}

#[test]
fn nothing_leads_out_of_the_sandbox() {
    passes(
        &[
            "assert(not (io or debug or package or coroutine or dofile or loadfile or load or loadstring or module))",
            "assert(not (getfenv or setfenv or newproxy or string.dump or ('').dump or getmetatable('')))",
            "for _, os in ipairs({os, require('os')}) do
               assert(not (os.execute or os.exit or os.getenv or os.remove or os.rename or os.tmpname)) end",
            "assert(not (pcall(require, 'io') or getmetatable(_G) or getmetatable(table)))",
        ],
        true,
    );
}

#[test]
fn failing_for_want_of_a_withheld_library_gives_the_stand_in() {
    assert_eq!(run("return {status = os.getenv('HEALTH')}", true), None);
}

#[test]
fn no_state_survives_an_evaluation() {
    let source = "local fresh = not (seen or table.seen or string.seen or math.seen or require('os').seen or ('').seen
                    or obj.seen or actionParams.seen) and pairs and table.insert
        for _, t in ipairs({_G, table, string, math, os, obj, actionParams}) do rawset(t, 'seen', true) end
        pairs, table.insert = false, false
        return {status = fresh and 'Healthy' or 'Degraded'}";
    let script = Script::compile(source, true).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(evaluate(&script), Some("Healthy"))));
        }
    });
    assert!((1..=3).contains(&script.pool().idle.len()));
}

#[test]
fn a_runaway_script_is_stopped_and_then_left_alone() {
    for source in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "xpcall(function() while true do end end, function() while true do end end)",
        "local function f() pcall(f) pcall(f) end f()",
        "local function f() return f() end f()",
        "string.find(('a'):rep(100), ('a*'):rep(20) .. 'b')",
        "string.gsub(('('):rep(1e5), '%b()', '')",
        "table.insert({}, -2^31, 1)",
        "local s = ('a'):rep(4e6) while true do local _ = s:upper() end",
        "pcall(string.rep, 'abcdefgh', 1e9)",
        "local s = 'a' while true do pcall(function() s = s .. s end) end",
        "local t = {} while true do t = {t} end",
    ] {
        let script = Script::compile(&format!("{source} return {{status = 'Healthy'}}"), true).unwrap();
        assert_eq!(evaluate(&script), None, "{source}");
        let first = script.pool().overrun;
        assert_eq!(evaluate(&script), None);
        assert!(first.is_some() && script.pool().overrun == first, "{source}");
    }
}

#[test]
fn a_script_is_tried_again_after_its_rest() {
    let script = Script::compile("return {status = 'Healthy'}", false).unwrap();
    script.pool().overrun = Some((Limit::Steps, Instant::now() - REST));
    assert_eq!((evaluate(&script), script.overrun()), (Some("Healthy"), None));
}

#[test]
fn deep_recursion_fits_a_small_stack() {
    let test = || {
        for source in [
            "local function f() return 1 + f() end f()",
            "local t = setmetatable({}, {__index = function(t, k) return t[k] end}) return t.a",
            "local function f() string.gsub('a', '.', f) end f()",
            "local function f() table.foreachi({1}, f) end f()",
            "string.find(('a'):rep(1e4), ('a?'):rep(1e4))",
            "error(setmetatable({}, {__tostring = function() while true do end end}))",
        ] {
            let script = Script::compile(source, true).unwrap();
            assert!(evaluate(&script) == Some("Unknown") || script.overrun().is_some(), "{source}");
        }
        // The deepest object is converted, and the deepest pattern matched, under the deepest calls.
        let deep = format!(
            r#"{{"apiVersion":"v1","kind":"K","metadata":{{"name":"n"}},"z":{}1{}}}"#,
            "[".repeat(255),
            "]".repeat(255)
        );
        let source = "local function f(n) if n > 0 then assert(pcall(f, n - 1)) else
            next(obj) string.find(('a'):rep(190), ('a?'):rep(190)) end end f(180) return {status = 'Healthy'}";
        let script = Script::compile(source, true).unwrap();
        assert_eq!(script.evaluate(&Object::read(deep.as_bytes()).unwrap()), Some("Healthy"));
    };
    std::thread::Builder::new().stack_size(3 << 19).spawn(test).unwrap().join().unwrap();
}

#[test]
fn repeating_nothing_costs_nothing() {
    passes(&["for _ = 1, 1000 do assert((''):rep(2^31 - 1) == '') end"], true);
}

#[test]
fn runaway_recursion_is_an_overrun_even_if_it_is_caught() {
    let script = Script::compile("local function f() return 1 + f() end pcall(f) return {}", false).unwrap();
    assert_eq!(evaluate(&script), None);
    // A starved machine may run out of time first.
    assert!(matches!(script.overrun(), Some(Limit::Stack | Limit::Time)));
}
