//! Spells a new value in the manner of the one that it replaces.

use serde_json::Value;

use crate::api::Scalar;
use crate::render::yaml::emit::{is_printable, looks_like_syntax};
use crate::render::yaml::scalar::needs_quotes;
use crate::render::yaml::tree::{Content, Node};

/// From here on, Helm prints a number from a values file as 1e+06.
const LARGEST_NUMBER: i64 = 999_999;

/// `old` is the source text of `node`.
pub fn source(value: &Scalar, node: &Node, old: &str, is_json: bool) -> String {
    let (new, quote) = (value.to_string(), old.chars().next().filter(|first| matches!(first, '"' | '\'')));
    let typed = if let Content::Scalar { typed, .. } = &node.content { typed.as_ref() } else { None };
    // A run's inputs are text, and `replicas: 2` must not become `replicas: "3"`.
    let keeps_type = match typed {
        Some(Value::Bool(_)) => new == "true" || new == "false",
        Some(Value::Number(number)) if !number.is_f64() && !old.contains('.') => {
            let is_same = |own: i64| own.to_string() == new && (-LARGEST_NUMBER..=LARGEST_NUMBER).contains(&own);
            new.parse().is_ok_and(is_same)
        }
        _ => false,
    };
    let is_one_line = new.chars().all(|character| is_printable(character) && character != '\n');
    match quote {
        None if keeps_type || !matches!(value, Scalar::Text(_)) => new,
        _ if typed.is_none() && node.text() == Some(&new) => old.to_owned(),
        Some('\'') if is_one_line => format!("'{}'", new.replace('\'', "''")),
        None if is_one_line && !is_json && may_be_plain(&new) => new,
        _ => double_quoted(&new),
    }
}

/// Also inside braces or brackets, and for a reader that takes 1e999, which may be a commit, for a number.
fn may_be_plain(text: &str) -> bool {
    let is_number = text.parse::<f64>().is_ok() && text.contains(|character: char| character.is_ascii_digit());
    let has_syntax = looks_like_syntax(text) || text.contains([',', '[', ']', '{', '}', '?']) || text.starts_with(':');
    !(needs_quotes(text) || is_number || has_syntax || text == "=" || text.ends_with(" -"))
}

/// With only those escapes that YAML and JSON share.
fn double_quoted(text: &str) -> String {
    let escape = |character: char| match is_printable(character) || character > '\u{ffff}' {
        true => character.to_string(),
        false => format!("\\u{:04x}", u32::from(character)),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
