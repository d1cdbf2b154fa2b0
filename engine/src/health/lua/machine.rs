//! One Lua interpreter that holds one script. It is used again and again, by one thread at a time.

use mlua::{Function, HookTriggers, Lua, LuaOptions, StdLib, Table, VmState, chunk::ChunkMode};

use super::{
    Limit, ScriptError,
    budget::{Budget, MAX_MEMORY_BYTES, STEPS_PER_CHECK},
    convert::{self, Converter, Vocabulary},
    pattern,
};
use crate::{health::STATUSES, json::Value};

/// An interpreter that has grown past this is dropped, so that idle ones hold little.
const MAX_IDLE_BYTES: usize = 1 << 20;

pub(super) enum Outcome {
    Status(&'static str),
    /// The script raised an error.
    Failed,
    OverBudget(Limit),
}

pub(super) struct Machine {
    lua: Lua,
    /// See `sandbox.lua`.
    evaluate: Function,
    partial: Table,
}

pub(super) fn check_syntax(source: &str) -> Result<(), ScriptError> {
    let compiled = Lua::new_with(StdLib::NONE, LuaOptions::new()).and_then(|lua| load(&lua, source).map(drop));
    compiled.map_err(|error| {
        let message = match error {
            mlua::Error::SyntaxError { message, .. } => message,
            other => other.to_string(),
        };
        let place = message.strip_prefix("script:").and_then(|rest| rest.split_once(": "));
        ScriptError {
            line: place.and_then(|(line, _)| line.parse().ok()),
            cause: place.map_or(&*message, |(_, cause)| cause).into(),
        }
    })
}

/// Lua does not check bytecode, which can therefore do anything.
fn load(lua: &Lua, source: &str) -> mlua::Result<Function> {
    lua.load(source).set_name("=script").set_mode(ChunkMode::Text).into_function()
}

impl Machine {
    pub(super) fn new(source: &str, open_libs: bool, vocabulary: &Vocabulary) -> mlua::Result<Self> {
        let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS, LuaOptions::new())?;
        lua.set_app_data(Budget::new());
        let (find, caught) = (lua.create_function(pattern::find)?, lua.create_function(caught)?);
        let libraries: Table = load(&lua, include_str!("libraries.lua"))?.call((find, caught))?;
        let named = lua.create_table_from(vocabulary.iter().map(|key| (&**key, true)))?;
        let statuses = lua.create_table_from(STATUSES.into_iter().zip(0..))?;
        let (evaluate, partial) = load(&lua, include_str!("sandbox.lua"))?.call((
            load(&lua, source)?,
            libraries,
            open_libs,
            named,
            convert::ID,
            statuses,
        ))?;
        lua.set_memory_limit(MAX_MEMORY_BYTES)?;
        lua.set_global_hook(HookTriggers::new().every_nth_instruction(STEPS_PER_CHECK as u32), |lua, _| {
            Budget::of(lua).spend(STEPS_PER_CHECK).map(|()| VmState::Continue)
        })?;
        Ok(Self { lua, evaluate, partial })
    }

    pub(super) fn run(&self, object: Value<'_>, vocabulary: &Vocabulary) -> Outcome {
        *Budget::of(&self.lua) = Budget::new();
        let converter = Converter { lua: &self.lua, vocabulary, partial: &self.partial };
        let result = self.lua.scope(|scope| {
            let add_others = scope.create_function(|lua, (table, id): (Table, u32)| {
                converter.add_members(&table, object.at(id), false, &mut Budget::of(lua))
            })?;
            let table = converter.value(object, &mut Budget::of(&self.lua))?;
            self.evaluate.call::<(bool, Option<usize>)>((table, add_others))
        });
        match (result, Budget::of(&self.lua).passed) {
            (_, Some(limit)) => Outcome::OverBudget(limit),
            (Ok((true, status)), _) => Outcome::Status(status.map_or("", |index| STATUSES[index])),
            (Ok((false, _)), _) => Outcome::Failed,
            // The sandbox catches the script's errors, and nothing else fails but an allocation.
            (Err(_), _) => Outcome::OverBudget(Limit::Memory),
        }
    }

    pub(super) fn is_worth_keeping(&self) -> bool {
        self.lua.used_memory() <= MAX_IDLE_BYTES
    }
}

/// Sees each error that is caught. It raises again if the budget is spent, and gives the script no Rust value.
fn caught(lua: &Lua, error: mlua::Value) -> mlua::Result<mlua::Value> {
    let mut budget = Budget::of(lua);
    budget.passed = budget.passed.or(match &error {
        mlua::Value::String(message) if *message == "not enough memory" => Some(Limit::Memory),
        mlua::Value::String(message) if message.as_bytes().ends_with(b"stack overflow") => Some(Limit::Stack),
        mlua::Value::Error(error) if is_memory_error(error) => Some(Limit::Memory),
        _ => None,
    });
    budget.spend(STEPS_PER_CHECK)?;
    match error {
        mlua::Value::Error(error) => lua.create_string(error.to_string()).map(mlua::Value::String),
        other => Ok(other),
    }
}

fn is_memory_error(error: &mlua::Error) -> bool {
    match error {
        mlua::Error::CallbackError { cause, .. } => is_memory_error(cause),
        other => matches!(other, mlua::Error::MemoryError(_)),
    }
}
