//! A function's arguments, read by position and type.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use gotmpl::Value;

use crate::render::template::budget::Budget;
use crate::render::template::value::printed;
use crate::render::yaml;

pub(super) const ANY: usize = usize::MAX;

pub(super) type Outcome = Result<Value, String>;

/// Its names, how many arguments it takes, and its body.
pub(super) type Function = (&'static [&'static str], usize, fn(Args) -> Outcome);

pub type Entries = BTreeMap<Arc<str>, Value>;

#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub values: &'a [Value],
    pub budget: &'a Budget,
}

impl<'a> Args<'a> {
    pub fn get(self, index: usize) -> Result<&'a Value, String> {
        self.values.get(index).ok_or_else(|| format!("argument {} is missing; add it", index + 1))
    }

    pub fn from(self, index: usize) -> &'a [Value] {
        self.values.get(index..).unwrap_or_default()
    }

    /// Numbers and booleans count as text, since YAML makes them of anything unquoted.
    pub fn text(self, index: usize) -> Result<Cow<'a, str>, String> {
        match self.get(index)? {
            Value::String(text) => Ok(Cow::Borrowed(text)),
            Value::Nil => Ok("".into()),
            other @ (Value::List(_) | Value::Map(_)) => Err(wrong(index, "text", other)),
            other => Ok(printed(other).into()),
        }
    }

    pub fn int(self, index: usize) -> Result<i64, String> {
        let value = self.get(index)?;
        integer(value).ok_or_else(|| wrong(index, "a whole number", value))
    }

    pub fn count(self, index: usize) -> Result<usize, String> {
        usize::try_from(self.int(index)?).map_err(|_| format!("argument {} must not be negative", index + 1))
    }

    pub fn list(self, index: usize) -> Result<&'a [Value], String> {
        match self.get(index)? {
            Value::List(items) => Ok(items),
            Value::Nil => Ok(&[]),
            other => Err(wrong(index, "a list", other)),
        }
    }

    pub fn map(self, index: usize) -> Result<&'a Entries, String> {
        static EMPTY: Entries = Entries::new();
        match self.get(index)? {
            Value::Map(entries) => Ok(entries),
            Value::Nil => Ok(&EMPTY),
            other => Err(wrong(index, "a map", other)),
        }
    }

    pub fn maps(self, first: usize) -> Result<Vec<&'a Entries>, String> {
        (first..self.values.len()).map(|index| self.map(index)).collect()
    }
}

pub fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => yaml::resolve(text)?.as_i64(),
        Value::Bool(flag) => Some((*flag).into()),
        other => other.as_int(),
    }
}

fn wrong(index: usize, wanted: &str, got: &Value) -> String {
    format!("argument {} must be {wanted}, not a {}", index + 1, got.type_name())
}
