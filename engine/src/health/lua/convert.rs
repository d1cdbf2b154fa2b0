//! Turns as little of an object into Lua tables as a script needs.
//!
//! Only the members whose keys are written in the script are converted. A table that lacks others is *partial*: it holds
//! its value's id under a key that no script can make, and the sandbox completes it before the script could tell.

use mlua::{Lua, Table};

use super::{budget::Budget, tokens::Token};
use crate::json::{Kind, Value};

/// The keys that a script names.
pub(super) type Vocabulary = foldhash::HashSet<Box<str>>;

/// The key of a partial table's id.
pub(super) const ID: mlua::Value = mlua::Value::NULL;

pub(super) fn vocabulary(tokens: &[Token<'_>]) -> Vocabulary {
    let keys = tokens.windows(2).filter(|pair| pair[1].is_string || pair[0].is("."));
    keys.map(|pair| pair[1].text.into()).collect()
}

pub(super) struct Converter<'a> {
    pub(super) lua: &'a Lua,
    pub(super) vocabulary: &'a Vocabulary,
    /// The metatable of partial tables.
    pub(super) partial: &'a Table,
}

impl Converter<'_> {
    /// Null is nil: such a member is absent, and such an item is dropped.
    pub(super) fn value(&self, value: Value<'_>, budget: &mut Budget) -> mlua::Result<mlua::Value> {
        budget.spend(1)?;
        Ok(match value.kind() {
            Kind::Missing | Kind::Null => mlua::Nil,
            Kind::Bool => mlua::Value::Boolean(value.is_true()),
            Kind::Number => mlua::Value::Number(value.as_f64().unwrap_or_default()),
            Kind::String => mlua::Value::String(self.lua.create_string(&*value.text())?),
            Kind::Array => {
                let list = self.lua.create_table_with_capacity(value.children().count(), 0)?;
                for (item, index) in value.children().filter(|item| item.exists()).zip(1..) {
                    list.raw_seti(index, self.value(item, budget)?)?;
                }
                mlua::Value::Table(list)
            }
            Kind::Object => {
                let table = self.lua.create_table_with_capacity(0, value.children().take(4).count())?;
                if self.add_members(&table, value, true, budget)? {
                    table.raw_set(ID, value.id())?;
                    table.set_metatable(Some(self.partial.clone()))?;
                }
                mlua::Value::Table(table)
            }
        })
    }

    /// Adds the members that the script names, or else those that it does not. Tells whether there are others.
    pub(super) fn add_members(
        &self,
        table: &Table,
        object: Value<'_>,
        named: bool,
        budget: &mut Budget,
    ) -> mlua::Result<bool> {
        let mut others = false;
        for member in object.children() {
            let key = member.key();
            if self.vocabulary.contains(&*key) == named {
                table.raw_set(&*key, self.value(member, budget)?)?;
            } else {
                others = true;
            }
        }
        Ok(others)
    }
}
