//! Single values: texts, inputs, references, counts, durations and variables.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::document::Field;
use super::scope::Scope;
use super::{expression, names, questions};
use crate::api::duration;
use crate::expr::input::DECLARATION;
use crate::expr::{self, has_expression, input};

/// Without the entries that say nothing.
pub fn tidy(mut object: Value) -> Value {
    let says_something = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    };
    object.as_object_mut().into_iter().for_each(|entries| entries.retain(|_, value| says_something(value)));
    object
}

/// The entries of both, those of `over` winning.
pub fn merged(base: Value, over: Value) -> Value {
    let entries = |value| if let Value::Object(entries) = value { entries } else { Map::new() };
    entries(base).into_iter().chain(entries(over)).collect()
}

/// Replaces `old` in every text.
pub fn replace(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(entries) => entries.values_mut().for_each(|item| replace(item, old, new)),
        _ => {}
    }
}

pub fn is_input(text: &str) -> bool {
    text.trim().starts_with(DECLARATION)
}

/// Text that must not be evaluated.
pub fn literal(text: &str) -> String {
    text.replace("<+", "\\<+")
}

/// The identifier of an entity, a stage or a step. Older files have only a name.
pub fn identifier(field: &Field) -> String {
    field.first(&["identifier", "name"]).text().unwrap_or_else(|| "unnamed".to_owned())
}

pub fn text(scope: &mut Scope, field: &Field) -> Option<String> {
    named(scope, field, str::to_owned)
}

/// As [`text`], where a literal value, and those that an input lists, go through `naming`.
pub fn named(scope: &mut Scope, field: &Field, naming: fn(&str) -> String) -> Option<String> {
    let written = field.verbatim().filter(|text| !text.trim().is_empty())?;
    let text = if written.contains('\n') { &written } else { written.trim() };
    Some(match text {
        _ if is_input(text) => declaration(scope, field, text, naming),
        _ if has_expression(text) => expression::rewrite(scope, field, text),
        _ => naming(text),
    })
}

pub fn texts(scope: &mut Scope, field: &Field, limit: usize, naming: fn(&str) -> String) -> Vec<String> {
    field.at_most(limit, field.items().iter().filter_map(|item| named(scope, item, naming)))
}

/// The name of another resource.
pub fn reference(scope: &mut Scope, field: &Field) -> Option<String> {
    let mut name = named(scope, field, names::object)?;
    if has_expression(&name) && !is_input(&name) {
        name = as_name(&name).unwrap_or_else(|| {
            field
                .note("the expression must now give a name in Reins, in lower case and with - for _; check its values");
            name.clone()
        });
    }
    if name.len() > 512 {
        return field.refuse("it is over 512 characters; put it in a variable");
    }
    Some(name)
}

/// Text with expressions, made to give what [`names::object`] makes of its value. A list has no such methods.
fn as_name(text: &str) -> Option<String> {
    const RENAME: &str = r#".replaceAll("(^|,)(account|org)[.]", "$1").toLowerCase().replaceAll("[^a-z0-9,]+", "-")"#;
    let fixed = |part: &str| part.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let (mut result, mut rest) = (String::new(), names::unscoped(text));
    while let Some(start) = rest.find("<+") {
        let end = start + expression::length(&rest[start..])?;
        result += &format!("{}<+{}{RENAME}>", fixed(&rest[..start]), &rest[start..end]);
        rest = &rest[end..];
    }
    Some(result + &fixed(rest)).filter(|result| !text.contains(".split(") && result.len() <= 512)
}

/// A path in a source. Harness's may start with a slash.
pub fn path(text: &str) -> String {
    Some(text.trim_matches('/')).filter(|path| !path.is_empty()).unwrap_or(".").to_owned()
}

pub fn condition(scope: &mut Scope, field: &Field) -> Option<String> {
    let text = field.text()?;
    let convert = |scope: &mut Scope| expression::condition(scope, field, &text);
    Some(if is_input(&text) { declaration(scope, field, &text, str::to_owned) } else { convert(scope) })
}

fn declaration(scope: &mut Scope, field: &Field, written: &str, naming: fn(&str) -> String) -> String {
    let text = with_allowed_values(&written.replace(questions::LATER, ""));
    let rule = match input::declared(&text.replace(".selectManyFrom(", ".allowedValues(")) {
        Ok(rule) => rule.unwrap_or_default(),
        Err(why) => {
            field.note(why);
            return text;
        }
    };
    // Harness too asked for a pipeline's own variables at the start.
    if written.contains(questions::LATER) && (field.is_within("stages") || !scope.is_in("pipeline")) {
        match questions::answer(scope, field, &rule) {
            Some(answer) => return answer,
            None => {
                field.note("inputs are given when the run starts; to ask later, use the inputs of an approval step")
            }
        }
    }
    let mut result = DECLARATION.to_owned();
    if let Some(default) = rule.default {
        let value =
            if has_expression(&default) { expression::rewrite(scope, field, &default) } else { naming(&default) };
        result += &format!(".default({value})");
    }
    if let Some(allowed) = rule.allowed_values {
        if allowed.iter().any(|value| has_expression(value)) {
            field.note("allowed values are not evaluated; write them out");
        }
        let allowed = allowed.iter().map(|value| naming(value));
        let quoted = |value: String| if value.contains([',', '\'']) { format!("\"{value}\"") } else { value };
        result += &if text.contains(".selectManyFrom(") {
            let one = Vec::from_iter(allowed.map(|value| regex::escape(&value))).join("|");
            format!(".regex(({one})(,({one}))*)")
        } else {
            format!(".allowedValues({})", Vec::from_iter(allowed.map(quoted)).join(","))
        };
    }
    result + &rule.regex.map(|pattern| format!(".regex({pattern})")).unwrap_or_default()
}

pub fn count(scope: &mut Scope, field: &Field, range: RangeInclusive<i64>) -> Option<Value> {
    let text = text(scope, field)?;
    match text.trim_end_matches('%').trim_end_matches(".0").parse::<i64>() {
        _ if has_expression(&text) => Some(text.into()),
        Ok(number) if range.contains(&number) => Some(number.into()),
        _ => field.refuse(format!("it is left out; write a whole number from {} to {}", range.start(), range.end())),
    }
}

pub fn duration(scope: &mut Scope, field: &Field) -> Option<String> {
    let text = text(scope, field)?;
    match duration::parse(&text) {
        _ if has_expression(&text) && text.len() <= 200 => Some(text),
        Ok(duration) => Some(duration::format(duration)),
        Err(_) => field.refuse("it is no duration, and is left out; write one like 90s, 10m or 1d 2h"),
    }
}

/// Numbers and booleans keep their type only where that keeps their spelling.
pub fn scalar(scope: &mut Scope, field: &Field) -> Value {
    let is_exact = |text: String| text.parse::<Value>().is_ok_and(|value| value == *field.value && text != "-0");
    if (field.value.is_i64() || field.value.is_boolean()) && field.verbatim().is_some_and(is_exact) {
        return field.value.clone();
    }
    text(scope, field).unwrap_or_default().into()
}

/// A list of `{name, type, value}`, or a map.
pub fn variables(scope: &mut Scope, list: &Field) -> Map<String, Value> {
    if list.value.is_object() {
        return list.entries().iter().map(|entry| (entry.key().to_owned(), scalar(scope, entry))).collect();
    }
    let mut all = Map::new();
    for item in list.items() {
        let Some(name) = item.first(&["name", "key"]).text() else { continue };
        if all.insert(name.clone(), variable(scope, &item)).is_some() {
            item.note(format!("{name} is set twice, and the last counts; remove one"));
        }
    }
    all
}

fn variable(scope: &mut Scope, item: &Field) -> Value {
    // Every input without a default is required.
    item.get("required").skip();
    // Expressions read a variable by its name.
    item.get("identifier").skip();
    let default = item.first(&["default", "defaultValue"]);
    let field = Some(item.get("value")).filter(|field| !field.value.is_null()).unwrap_or_else(|| default.clone());
    let fallback = default.text();
    if item.get("type").word() == "Secret" && !field.is_empty() {
        if !has_expression(field.peek()) {
            return format!("<+{}>", expression::secret(scope, &field, &field.word())).into();
        }
        if !field.peek().starts_with("<+secrets.") {
            field.note("a run cannot pick a secret, and inputs are not hidden; use <+secrets.getValue(\"NAME/KEY\")>");
        }
    }
    let value = match (scalar(scope, &field), fallback) {
        (Value::String(text), Some(fallback)) if is_input(&text) && !text.contains(".default(") => {
            format!("{text}.default({})", expression::rewrite(scope, &default, &fallback)).into()
        }
        (value, _) => value,
    };
    if item.get("type").word() == "Number" { as_number(value) } else { value }
}

/// To Reins, an input and a quoted value are text, which `+` would join.
fn as_number(value: Value) -> Value {
    let Value::String(text) = &value else { return value };
    match expr::to_number(text) {
        Ok(number) if number.is_i64() => number,
        // A variable cannot hold a fraction, but its expression can.
        Ok(number) => format!("<+\"{number}\".toNumber()>").into(),
        Err(_) if is_input(text) => format!("{text}.number()").into(),
        Err(_) if expression::length(text) == Some(text.len()) => format!("<+{text}.toNumber()>").into(),
        Err(_) => value,
    }
}

/// As [`variables`], for fields that take only text.
pub fn text_variables(scope: &mut Scope, list: &Field) -> Map<String, Value> {
    variables(scope, list).into_iter().map(|(name, value)| (name, expr::as_text(&value).into())).collect()
}

/// Harness has two names for an input's list of choices, and Reins has one.
pub fn with_allowed_values(text: &str) -> String {
    text.replace(".selectOneFrom(", ".allowedValues(")
}
