//! Template values: how they are built, converted and printed, and why one is missing.

use std::rc::Rc;
use std::sync::Arc;

use gotmpl::Value;
use serde_json::Value as Json;

use crate::api::suggest;
use crate::expr::Error;

/// A value, and the reason if it is nil because a key led nowhere.
#[derive(Clone)]
pub struct Found {
    pub value: Value,
    pub gap: Option<Rc<Gap>>,
}

pub struct Gap {
    /// As the template spells it.
    pub path: String,
    pub key: String,
    pub parent: Value,
}

impl From<Value> for Found {
    fn from(value: Value) -> Self {
        Self { value, gap: None }
    }
}

impl Gap {
    /// The key is there, and set to null.
    pub fn is_null(&self) -> bool {
        self.parent.field(&self.key).is_some()
    }

    pub fn error(&self) -> Error {
        let Self { path, key, parent } = self;
        let why = match parent {
            _ if self.is_null() => format!("{key} is null"),
            _ if [".Release", ".Chart", ".Capabilities", ".Files"].contains(&format!(".{key}").as_str()) => {
                return Error::unplaced(format!("{path} exists only in charts; use .Values, or renderer: Helm"));
            }
            Value::Map(entries) if !entries.is_empty() => format!("no key {key}; {}", suggest(key, entries.keys())),
            _ => format!("no key {key}"),
        };
        Error::unplaced(format!("{path} has no value ({why}); set it, or add `| default`"))
    }
}

pub fn text(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(items.into_iter().collect())
}

pub fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Map(Arc::new(entries.into_iter().map(|(key, item)| (key.into(), item)).collect()))
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or(number.as_u64().map(Value::Uint))
            .unwrap_or(Value::Float(number.as_f64().unwrap_or_default())),
        Json::String(string) => text(string),
        Json::Array(items) => list(items.iter().map(from_json)),
        Json::Object(entries) => map(entries.iter().map(|(key, item)| (key.as_str(), from_json(item)))),
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => (*number as i64).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_ref().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, item)| (key.as_ref(), to_json(item))).collect(),
        _ => Json::Null,
    }
}

/// What Go's `%v` prints.
pub fn printed(value: &Value) -> String {
    match value {
        Value::Float(number) => crate::render::yaml::float_text(*number),
        other => other.to_string(),
    }
}
