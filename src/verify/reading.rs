//! Reads a sample's values from an endpoint's JSON, or from the line that a script has printed.

use serde_json::Value;

use crate::expr::{Redactor, json_select};

/// In a path, it stands for each item of a list.
const EACH: &str = "[*]";

/// A value for each series, or what is wrong, in words that quote nothing.
pub type Reading = Result<Vec<f64>, String>;

/// A path that selects nothing in any reply would read as a metric without data.
pub fn check_path(path: &str) -> Result<(), &'static str> {
    let plain = path.replace(EACH, "");
    let is_foreign = plain.contains(['*', '?', '{', '}', '(', ')']) || plain.contains("..");
    let subscripts = plain.split('[').skip(1).map(|rest| rest.split_once(']').map(|(inside, _)| inside));
    let is_key = |inside: &str| inside.starts_with(['\'', '"']) && !inside.contains('.');
    let is_known = |inside: &str| inside.parse::<usize>().is_ok() || is_key(inside);
    if is_foreign || !subscripts.into_iter().all(|inside| inside.is_some_and(is_known)) {
        return Err("only keys without dots, indexes and [*] are supported; write it like queues[0].depth");
    }
    Ok(())
}

/// A null, and a path that does not exist, are a series without data.
pub fn from_json(body: &str, path: &str, secrets: &Redactor) -> Reading {
    let mut found = vec![body.parse::<Value>().map_err(|_| "the reply is not JSON")?];
    let place = if path.is_empty() { "the reply" } else { path };
    for part in path.split(EACH) {
        // Text that holds JSON would be parsed once more.
        let select = |value: Value| match value {
            Value::String(_) if part.is_empty() => value,
            Value::String(_) => Value::Null,
            _ => json_select(part, &value).unwrap_or_default(),
        };
        let items = |value| if let Value::Array(items) = value { items } else { vec![value] };
        let selected = found.into_iter().map(select);
        found = selected.flat_map(items).collect();
    }
    if found.iter().all(Value::is_null) {
        return Ok(Vec::new());
    }
    let value = |value: &Value| match value {
        Value::Null => Some(f64::NAN),
        Value::Number(digits) => number(&digits.to_string(), secrets),
        Value::String(text) => number(text.trim(), secrets),
        _ => None,
    };
    let advice = if path.is_empty() { "set jsonPath" } else { "check jsonPath" };
    found.iter().map(value).collect::<Option<_>>().ok_or_else(|| format!("{place} is not a number; {advice}"))
}

/// The numbers on the last line that is not blank.
pub fn from_log(log: &str, secrets: &Redactor) -> Reading {
    let words = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().split_whitespace();
    let values = words.map(|word| number(word, secrets)).collect::<Option<_>>();
    values.ok_or_else(|| "the script's last line is not a number; print the value last".to_owned())
}

/// Status shows values unmasked, so a secret of digits is not one.
fn number(text: &str, secrets: &Redactor) -> Option<f64> {
    let is_secret = || secrets.is_in_secret(text) && secrets.holds_secret(text);
    text.parse().ok().filter(|_| !is_secret())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(reading: Reading) -> String {
        reading.map_or_else(|why| why, |values| format!("{values:?}"))
    }

    #[test]
    fn json_gives_numbers_or_says_what_it_is_not() {
        let body = r#"{"a": {"b": 1.5}, "text": " 2e3", "list": [1, "2", null], "pods": [{"ms": 3}, {"ms": 4}],
            "none": null, "empty": [], "ok": true, "word": "up", "blank": "", "inner": "{\"a\": 1}"}"#;
        for (path, expected) in [
            ("a.b", "[1.5]"),
            ("$.a['b']", "[1.5]"),
            ("text", "[2000.0]"),
            ("list", "[1.0, 2.0, NaN]"),
            ("list[*]", "[1.0, 2.0, NaN]"),
            ("pods[1].ms", "[4.0]"),
            ("pods[*].ms", "[3.0, 4.0]"),
            ("none", "[]"),
            ("empty[*].ms", "[]"),
            ("absent.b", "[]"),
            ("ok", "ok is not a number; check jsonPath"),
            ("word", "word is not a number; check jsonPath"),
            ("blank", "blank is not a number; check jsonPath"),
            ("inner", "inner is not a number; check jsonPath"),
            ("pods", "pods is not a number; check jsonPath"),
            ("", "the reply is not a number; set jsonPath"),
        ] {
            assert_eq!(check_path(path), Ok(()));
            assert_eq!(shown(from_json(body, path, &Redactor::default())), expected, "{path}");
        }
        for (body, expected) in [("7\n", "[7.0]"), ("", "the reply is not JSON"), ("<p>0", "the reply is not JSON")] {
            assert_eq!(shown(from_json(body, "", &Redactor::default())), expected);
        }
    }

    #[test]
    fn a_path_that_could_never_match_is_refused() {
        for path in ["{$.a}", "a.*", "$..a", "a[?(@.b)]", "a[-1]", "a[0:2]", "a[0", "a['b.c']", "a[]"] {
            assert!(check_path(path).is_err(), "{path}");
        }
    }

    #[test]
    fn only_a_scripts_last_line_counts() {
        let not_a_number = "the script's last line is not a number; print the value last";
        for (log, expected) in [
            ("asking\n9\n0.25\r\n\n", "[0.25]"),
            (" 1\t-2e1 NaN", "[1.0, -20.0, NaN]"),
            ("\n", "[]"),
            ("0\ndone\n", not_a_number),
            ("12 ms", not_a_number),
            ("0,5", not_a_number),
        ] {
            assert_eq!(shown(from_log(log, &Redactor::default())), expected, "{log}");
        }
    }

    #[test]
    fn a_secret_of_digits_never_becomes_a_value() {
        let secrets = Redactor::default();
        secrets.add("48151623");
        assert!(from_log("48151623", &secrets).is_err() && from_json("48151623", "", &secrets).is_err());
        assert_eq!(from_log("0.48151623 4815", &secrets), Ok(vec![0.48151623, 4815.0]));
    }
}
