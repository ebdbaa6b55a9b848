//! Finds the secrets in objects, and shows a field that has drifted without them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::fields::Field;
use super::{Object, ObjectId};
use crate::api;
use crate::expr::{MIN_SECRET, Redactor, looks_sensitive};
use crate::render::to_yaml;

pub const HIDDEN: &str = "***";
const MAX_VALUE: usize = 400;

/// The fields whose text names something or picks from a list. Any other text may be a password that someone typed.
const PLAIN_FIELDS: [&str; 14] = [
    "image",
    "imagePullPolicy",
    "name",
    "serviceAccountName",
    "type",
    "protocol",
    "port",
    "targetPort",
    "sessionAffinity",
    "mountPath",
    "schedule",
    "maxSurge",
    "maxUnavailable",
    "minAvailable",
];
/// The maps of labels and of quantities.
const PLAIN_MAPS: [&str; 6] = ["labels", "matchLabels", "selector", "nodeSelector", "limits", "requests"];
/// The maps whose keys say nothing of their values.
const OPEN_MAPS: [&str; 4] = ["data", "binaryData", "stringData", "annotations"];

/// Pods may print the manifests' Secrets in the log lines that a failure quotes.
pub fn mask_secrets(objects: &[Object], redactor: &Redactor) {
    let secrets = objects.iter().filter(|object| object.id().is("", "Secret"));
    for value in secrets.filter_map(|secret| secret.at("/data").as_object()).flat_map(|data| data.values()) {
        let text = value.as_str().and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
        text.iter().filter(|text| text.len() >= MIN_SECRET).for_each(|text| redactor.add(text));
    }
}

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

fn is_plain<'a>(names: &[&'a str], value: &'a Value) -> bool {
    match (value, names) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| is_plain(&[names, &[name]].concat(), value)),
        (Value::Array(items), _) => items.iter().all(|value| is_plain(names, value)),
        _ if names.iter().any(|name| OPEN_MAPS.contains(name)) => false,
        (Value::String(_), [.., parent, name]) => PLAIN_FIELDS.contains(name) || PLAIN_MAPS.contains(parent),
        _ => !value.is_string(),
    }
}

/// Whether its values are only for those who may read the object itself.
pub fn has_free_text(field: &Field) -> bool {
    [&field.wanted, &field.live].into_iter().flatten().any(|value| !is_plain(&field.path.names(), value))
}

/// The deployed and the live value. Of a long one it gives the lines that differ. If either may be secret, it hides
/// both, since the other is likely that secret's replacement.
pub fn values(id: &ObjectId, field: &Field, redactor: &Redactor) -> [Option<String>; 2] {
    let sides = [&field.wanted, &field.live];
    let [wanted, live] = sides.map(|value| value.as_ref().map(lines).unwrap_or_default());
    let same = |(one, other): &(&String, &String)| one == other;
    let start = wanted.iter().zip(&live).take_while(same).count();
    let end = wanted[start..].iter().rev().zip(live[start..].iter().rev()).take_while(same).count();
    // The line before may be the name of the value that has changed.
    let nearby = |all: &[String]| all[start.saturating_sub(1)..all.len() - end].concat();
    let path = field.path.to_string();
    let is_secret = id.is("", "Secret") && !path.starts_with("metadata.labels")
        || sides.into_iter().flatten().any(|value| holds_secret(value, redactor))
        || [path, nearby(&wanted), nearby(&live)].iter().any(|text| looks_sensitive(text));
    let show = |all: &[String]| match is_secret {
        true => HIDDEN.to_owned(),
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
    fn all_text_is_free_but_for_images_names_labels_and_quantities() {
        for (path, value, is_free) in [
            ("spec containers image", "web:2", false),
            ("spec replicas", "3", false),
            ("metadata labels", "{team: shop}", false),
            ("spec containers resources", "{limits: {memory: 1Gi}}", false),
            ("spec ports", "[{name: http, port: 80, protocol: TCP}]", false),
            ("spec containers env", "{name: DB, value: hunter2}", true),
            ("spec containers args", "[--db, hunter2]", true),
            ("spec database login", "hunter2", true),
            ("data image", "hunter2", true),
            ("metadata annotations", "{name: hunter2}", true),
        ] {
            let names = Vec::from_iter(path.split(' '));
            let value = crate::plan::testing::yaml(&format!("value: {value}"))["value"].clone();
            for (wanted, live) in [(None, Some(value.clone())), (Some(value), None)] {
                let field = Field { path: Path::of(&names), wanted, live, managers: Vec::new() };
                assert_eq!(has_free_text(&field), is_free, "{path}");
            }
        }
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
