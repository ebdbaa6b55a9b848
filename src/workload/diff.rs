//! Shows how an object would change.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::Object;
use crate::expr::Redactor;
use crate::render::to_yaml;

/// The longest search for the smallest diff. After it, a larger one will do.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A unified diff, which is empty if nothing changes. It never shows a Secret's values, nor any if `withheld`.
pub fn between(live: Option<&Object>, next: Option<&Object>, withheld: bool, redactor: &Redactor) -> String {
    let Some(id) = next.or(live).map(Object::id) else { return String::new() };
    let [mut before, mut after] = [live, next].map(|object| {
        let mut object = object.cloned().unwrap_or_default();
        object.drop_server_fields();
        object.0
    });
    if withheld {
        hide(&mut before, &mut after);
    } else if id.is("", "Secret") {
        let (mut no_before, mut no_after) = (Value::Null, Value::Null);
        hide(before.get_mut("data").unwrap_or(&mut no_before), after.get_mut("data").unwrap_or(&mut no_after));
    }
    // YAML would quote or fold a secret, and so hide it from the redactor.
    let mut seen = Vec::new();
    [&mut before, &mut after].into_iter().for_each(|value| mask(value, redactor, &mut seen));
    let [before, after] = [before, after].map(|value| if value.is_null() { String::new() } else { to_yaml(&value) });
    let name = |object: Option<&Object>, side: &str| object.map_or("/dev/null".to_owned(), |_| format!("{side}/{id}"));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
    diff.unified_diff().context_radius(3).header(&name(live, "live"), &name(next, "new")).to_string()
}

/// Masks the secrets in each text. Such texts are numbered, so that one that changes still shows.
fn mask(value: &mut Value, redactor: &Redactor, seen: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|value| mask(value, redactor, seen)),
        Value::Array(items) => items.iter_mut().for_each(|value| mask(value, redactor, seen)),
        Value::String(text) if redactor.holds_secret(text) => {
            let number = seen.iter().position(|known| known == text).unwrap_or(seen.len());
            seen.extend((number == seen.len()).then(|| text.clone()));
            *text = format!("{} (masked value {})", redactor.redact(text), number + 1);
        }
        _ => {}
    }
}

/// Replaces each value by a mark that says only whether it changes.
fn hide(before: &mut Value, after: &mut Value) {
    if !before.is_object() && !after.is_object() {
        let marks = if before == after { ["***", "***"] } else { ["*** (before)", "*** (after)"] };
        let sides = [before, after].into_iter().zip(marks).filter(|(value, _)| !value.is_null());
        return sides.for_each(|(value, mark)| *value = mark.into());
    }
    let keys = [&*before, &*after].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys().cloned());
    for key in std::collections::BTreeSet::from_iter(keys) {
        let (mut no_before, mut no_after) = (Value::Null, Value::Null);
        hide(before.get_mut(&key).unwrap_or(&mut no_before), after.get_mut(&key).unwrap_or(&mut no_after));
    }
    let scalars = [before, after].into_iter().filter(|value| !value.is_object() && !value.is_null());
    scalars.for_each(|value| *value = "***".into());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(live: Option<&Object>, next: Option<&Object>, withheld: bool) -> String {
        super::between(live, next, withheld, &Redactor::default())
    }

    #[test]
    fn a_secret_is_masked_however_yaml_would_write_it_and_its_change_shows() {
        let redactor = Redactor::default();
        let [one, two] = ["it's a: \"swordfish\" #1".to_owned(), "swordfish and more ".repeat(20)].map(|secret| {
            redactor.add(&secret);
            Object(serde_json::json!({"kind": "ConfigMap", "data": {"a": secret}}))
        });
        let diff = super::between(Some(&one), Some(&two), false, &redactor);
        assert!(
            diff.contains("-  a: '*** (masked value 1)'\n+  a: '*** (masked value 2)'") && !diff.contains("swordfish"),
            "{diff}"
        );
    }

    fn object(kind: &str, data: &str) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: v1, kind: {kind}, metadata: {{name: a, uid: '{data}'}}, data: {{{data}}}}}"
        ))
    }

    #[test]
    fn only_real_changes_show() {
        let (one, two) = (object("ConfigMap", "a: one"), object("ConfigMap", "a: two"));
        assert!(between(Some(&one), Some(&two), false).contains("--- live/ConfigMap/a\n+++ new/ConfigMap/a\n"));
        assert!(between(Some(&one), Some(&two), false).contains("-  a: one\n+  a: two\n"));
        assert_eq!(between(Some(&one), Some(&object("ConfigMap", "a:  one")), false), "");
    }

    #[test]
    fn hidden_values_show_only_that_they_change() {
        for (kind, withheld) in [("Secret", false), ("ConfigMap", true)] {
            let (one, two) =
                (object(kind, "same: abcd, changed: efgh, gone: ijkl"), object(kind, "same: abcd, changed: mnop"));
            for diff in [
                between(Some(&one), Some(&two), withheld),
                between(Some(&one), None, withheld),
                between(None, Some(&two), withheld),
            ] {
                assert!(
                    diff.contains("changed: '*** (")
                        && ["abcd", "efgh", "ijkl", "mnop"].iter().all(|value| !diff.contains(value)),
                    "{diff}"
                );
            }
        }
    }
}
