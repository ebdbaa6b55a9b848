//! Writes resources for people to keep: names first, and long lists last.

use serde_json::{Value, json};

use crate::render::to_yaml;

const FIRST: [&str; 8] = ["apiVersion", "kind", "metadata", "name", "version", "services", "useFromStage", "errors"];
const LAST: [&str; 4] = ["run", "stages", "steps", "rollbackSteps"];

pub fn to_text(resources: &[Value]) -> String {
    Vec::from_iter(resources.iter().map(block)).join("---\n")
}

fn block(value: &Value) -> String {
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let mut entries = Vec::from_iter(entries);
            let position = |key: &str, list: &[&str]| list.iter().position(|known| *known == key);
            entries.sort_by_key(|(key, _)| (position(key, &FIRST).unwrap_or(FIRST.len()), position(key, &LAST)));
            entries.into_iter().map(|(key, value)| entry(key, value)).collect()
        }
        _ => to_yaml(value),
    }
}

fn entry(key: &str, value: &Value) -> String {
    let head = to_yaml(&json!({key: 0})).strip_suffix(" 0\n").unwrap_or_default().to_owned();
    match value {
        // YAML has more line breaks than the one that is indented here.
        _ if [key, &value.to_string()].iter().any(|text| text.contains(['\u{85}', '\u{2028}', '\u{2029}'])) => {
            let escape =
                |c: char| if c.is_ascii() || c > '\u{ffff}' { c.to_string() } else { format!("\\u{:04x}", c as u32) };
            format!("{}: {value}\n", json!(key)).chars().map(escape).collect()
        }
        Value::Object(entries) if !entries.is_empty() && !head.starts_with('?') => {
            format!("{head}\n{}", indented("  ", &block(value)))
        }
        Value::Array(items) if items.iter().any(Value::is_object) && !head.starts_with('?') => {
            items.iter().fold(format!("{head}\n"), |text, item| text + &indented("- ", &block(item)))
        }
        _ => to_yaml(&json!({key: value})),
    }
}

fn indented(first: &str, text: &str) -> String {
    let line = |(number, line): (usize, &str)| match line {
        "\n" => line.to_owned(),
        _ => format!("{}{line}", if number == 0 { first } else { "  " }),
    };
    text.split_inclusive('\n').enumerate().map(line).collect()
}
