//! Comparison, defaults and reflection.

use std::cmp::Ordering;

use gotmpl::Value::{self, Bool};

use super::args::ANY;
use super::{Args, Function, Outcome};
use crate::render::template::value::text;

pub const FUNCTIONS: &[Function] = &[
    (&["default"], ANY, |a| Ok(a.get(1).ok().filter(|given| given.is_truthy()).unwrap_or(a.get(0)?).clone())),
    (&["not", "empty"], 1, |a| Ok(Bool(!a.get(0)?.is_truthy()))),
    (&["coalesce"], ANY, |a| Ok(a.values.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))),
    (&["all"], ANY, |a| Ok(Bool(a.values.iter().all(Value::is_truthy)))),
    (&["any"], ANY, |a| Ok(Bool(a.values.iter().any(Value::is_truthy)))),
    (&["ternary"], 3, ternary),
    (&["fail"], 1, |a| Err(a.text(0)?.into())),
    (&["required"], 2, |a| match a.get(1)? {
        given if *given == Value::Nil || given.as_str() == Some("") => Err(a.text(0)?.into()),
        given => Ok(given.clone()),
    }),
    (&["eq"], ANY, |a| {
        let first = a.get(0)?;
        a.get(1)?;
        a.from(1).iter().try_fold(false, |found, other| Ok(found || equal(first, other)?)).map(Bool)
    }),
    (&["ne"], 2, |a| Ok(Bool(!equal(a.get(0)?, a.get(1)?)?))),
    (&["lt"], 2, |a| Ok(Bool(order(a.get(0)?, a.get(1)?)?.is_lt()))),
    (&["le"], 2, |a| Ok(Bool(order(a.get(0)?, a.get(1)?)?.is_le()))),
    (&["gt"], 2, |a| Ok(Bool(order(a.get(0)?, a.get(1)?)?.is_gt()))),
    (&["ge"], 2, |a| Ok(Bool(order(a.get(0)?, a.get(1)?)?.is_ge()))),
    (&["deepEqual"], 2, |a| Ok(Bool(a.get(0)? == a.get(1)?))),
    (&["deepCopy", "mustDeepCopy"], 1, |a| a.get(0).cloned()),
    (&["kindOf"], 1, |a| Ok(text(kind(a.get(0)?)))),
    (&["kindIs"], 2, |a| Ok(Bool(is_named(&a.text(0)?, kind(a.get(1)?))))),
    (&["typeOf"], 1, |a| Ok(text(go_type(a.get(0)?)))),
    (&["typeIs", "typeIsLike"], 2, |a| Ok(Bool(is_named(&a.text(0)?, go_type(a.get(1)?))))),
];

fn ternary(a: Args) -> Outcome {
    match a.get(2)? {
        Bool(true) => a.get(0).cloned(),
        Bool(false) | Value::Nil => a.get(1).cloned(),
        other => Err(format!("the test must be true or false, not a {}; compare it with eq", other.type_name())),
    }
}

fn equal(left: &Value, right: &Value) -> Result<bool, String> {
    match (left, right) {
        (Value::Nil, _) | (_, Value::Nil) | (Bool(_), Bool(_)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    let number = |value: &Value| if *value == Value::Nil { Some(0.0) } else { value.as_float() };
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => number(left).zip(number(right)).and_then(|(left, right)| left.partial_cmp(&right)),
    }
    .ok_or_else(|| format!("cannot compare {} with {}; use toString or int first", left.type_name(), right.type_name()))
}

/// Templates written for Helm test for float64, as every number in its values is one.
fn is_named(asked: &str, actual: &str) -> bool {
    asked == actual || actual == "int" && matches!(asked, "int64" | "float64")
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        other => other.type_name(),
    }
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Nil => "<nil>",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
        other => other.type_name(),
    }
}
