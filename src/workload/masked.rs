//! Shows a field that has drifted to people who may not read the target.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::ObjectId;
use super::fields::Field;
use crate::api;
use crate::expr::Redactor;
use crate::render::to_yaml;

const MAX_VALUE: usize = 400;

/// Reins cannot know a password that someone has typed in, so it goes by the words around it.
static SENSITIVE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = r"passw|passphrase|pwd|[_.-]pass\b|secret|token|credential|bearer|authorization|dsn\b";
    Regex::new(&format!(r"(?i){words}|(api|access|private|[_.-])key\b|private key|://[^/\s]*@")).ok()
});

fn lines(value: &Value) -> Vec<String> {
    let text = match value {
        Value::String(text) => text.clone(),
        other => to_yaml(other),
    };
    text.split_inclusive('\n').map(str::to_owned).collect()
}

fn holds_secret(value: &Value, redactor: &Redactor) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|value| holds_secret(value, redactor)),
        Value::Array(items) => items.iter().any(|value| holds_secret(value, redactor)),
        Value::String(text) => redactor.holds_secret(text),
        other => redactor.holds_secret(&other.to_string()),
    }
}

/// The deployed and the live value. Of a long one it gives the lines that differ. If either may be secret, it hides
/// both, since the other is likely that secret's replacement.
pub fn values(id: &ObjectId, field: &Field, redactor: &Redactor) -> [Option<String>; 2] {
    let sides = [&field.wanted, &field.live];
    let [wanted, live] = sides.map(|value| value.as_ref().map(lines).unwrap_or_default());
    let same = |(one, other): &(&String, &String)| one == other;
    let start = wanted.iter().zip(&live).take_while(same).count();
    let end = wanted[start..].iter().rev().zip(live[start..].iter().rev()).take_while(same).count();
    let looks_sensitive = |text: &str| SENSITIVE.as_ref().is_none_or(|words| words.is_match(text));
    // The line before may be the name of the value that has changed.
    let nearby = |all: &[String]| all[start.saturating_sub(1)..all.len() - end].concat();
    let path = field.path.to_string();
    let is_secret = id.is("", "Secret") && !path.starts_with("metadata.labels")
        || sides.into_iter().flatten().any(|value| holds_secret(value, redactor))
        || [path, nearby(&wanted), nearby(&live)].iter().any(|text| looks_sensitive(text));
    let show = |all: &[String]| match is_secret {
        true => "***".to_owned(),
        false => api::shorten(all[start..all.len() - end].concat().trim_end(), MAX_VALUE),
    };
    [field.wanted.as_ref().map(|_| show(&wanted)), field.live.as_ref().map(|_| show(&live))]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::fields::Path;

    fn shown(kind: &str, key: &str, wanted: &str, live: &str) -> [String; 2] {
        let (redactor, path) = (Redactor::default(), Path::of(&["data", key]));
        redactor.add("correct-horse");
        let field = Field { path, wanted: Some(wanted.into()), live: Some(live.into()), managers: Vec::new() };
        values(&ObjectId::new("v1", kind, "n", "a"), &field, &redactor).map(Option::unwrap)
    }

    #[test]
    fn only_the_lines_that_differ_are_shown() {
        assert_eq!(shown("ConfigMap", "file", "a\nb\nc\n", "a\nx\ny\nc\n"), ["b", "x\ny"]);
        assert_eq!(shown("ConfigMap", "file", "a\na\n", "a\n"), ["a", ""]);
        assert_eq!(shown("ConfigMap", "file", "a", &"é".repeat(999))[1].len(), MAX_VALUE - 1);
    }

    #[test]
    fn a_secret_its_replacement_and_what_looks_like_one_are_hidden() {
        for (kind, key, wanted, live) in [
            ("Secret", "a", "YQ==", "Yg=="),
            ("ConfigMap", "a", "is correct-horse", "is battery-staple"),
            ("ConfigMap", "DB_PASSWORD", "a", "b"),
            ("ConfigMap", "STRIPE_KEY", "a", "b"),
            ("ConfigMap", "a", "none", "postgres://app:hunter2@db/shop"),
            ("ConfigMap", "a", "- name: token\n  value: a\n", "- name: token\n  value: b\n"),
        ] {
            assert_eq!(shown(kind, key, wanted, live), ["***", "***"], "{live}");
        }
    }
}
