//! A secret as a secret manager has given it.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::MIN_SECRET;
use super::offers::SecretPath;
use crate::api::suggest;

/// How deep a key may lead into nested objects.
const MAX_DEPTH: usize = 16;

/// The values stay as they were written, so that `1.10` and a number of 30 digits keep their digits.
pub type Fields = BTreeMap<String, Box<RawValue>>;

/// Has no `Debug` or `Display`, so it cannot be printed.
#[derive(Clone)]
pub enum ManagedSecret {
    /// Vault's secrets always have keys.
    Fields(Fields),
    /// One value, which has keys if it is a JSON object.
    Whole(Vec<u8>),
}

impl ManagedSecret {
    fn fields(&self) -> Option<Fields> {
        match self {
            Self::Fields(fields) => Some(fields.clone()),
            Self::Whole(bytes) => {
                serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()
            }
        }
    }

    /// The value under `key` as text, and the texts inside it that must be masked on their own too.
    pub(super) fn value(&self, secret: &SecretPath, key: Option<&str>) -> Result<(String, Vec<String>), String> {
        let text = match (self, key) {
            (Self::Whole(bytes), None) => String::from_utf8(bytes.clone())
                .map_err(|_| format!("{secret} is not text; store it base64-encoded"))?,
            (Self::Fields(fields), None) => {
                return Err(format!("{secret} needs a #KEY after it; {}", suggest("", fields.keys())));
            }
            (_, Some(key)) => {
                let no_keys = || format!("{secret} is no JSON object, so it has no keys; leave out #{key}");
                let fields = self.fields().ok_or_else(no_keys)?;
                let missing = || format!("{secret} has no key {key}; {}", suggest(key, fields.keys()));
                let found = find(&fields, key).ok_or_else(missing)?;
                text_of(&found).ok_or_else(|| format!("the key {key} of {secret} has no value; give it one"))?
            }
        };
        let mut parts = Vec::new();
        texts_in(&text.parse().unwrap_or_default(), &mut parts);
        Ok((text, parts))
    }

    /// As a Secret's entries. `None` if it has no keys.
    pub fn entries(&self) -> Option<Vec<(String, Vec<u8>)>> {
        let entry = |(key, value): (String, Box<RawValue>)| Some((key, text_of(&value)?.into_bytes()));
        Some(self.fields()?.into_iter().filter_map(entry).collect())
    }
}

/// A key as it is written, or else a dotted path into nested objects.
fn find(fields: &Fields, key: &str) -> Option<Box<RawValue>> {
    if let Some(found) = fields.get(key) {
        return Some(found.clone());
    }
    let mut keys = key.splitn(MAX_DEPTH, '.');
    let first = fields.get(keys.next()?)?.clone();
    keys.try_fold(first, |value, key| serde_json::from_str::<Fields>(value.get()).ok()?.remove(key))
}

/// A string's text, or any other value's JSON.
fn text_of(value: &RawValue) -> Option<String> {
    match value.get() {
        json if json.starts_with(['"', 'n']) => serde_json::from_str(json).ok(),
        json => Some(json.to_owned()),
    }
}

/// A program that is given a JSON document may print one password of it.
fn texts_in(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|value| texts_in(value, texts)),
        Value::Array(items) => items.iter().for_each(|value| texts_in(value, texts)),
        Value::String(text) if text.len() >= MIN_SECRET => texts.push(text.clone()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = r#"{"text": "a\nb", "rate": 1.10, "pin": 123456789012345678901234567890, "on": true,
        "none": null, "a.b": "dotted", "a": {"b": "nested", "c": {"password": "heron-basalt"}}}"#;

    fn read(secret: &ManagedSecret, key: Option<&str>) -> Result<(String, Vec<String>), String> {
        secret.value(&SecretPath::parse("m:db").unwrap().0, key)
    }

    #[test]
    fn every_value_is_text_as_it_was_written() {
        for secret in
            [ManagedSecret::Whole(DOCUMENT.into()), ManagedSecret::Fields(serde_json::from_str(DOCUMENT).unwrap())]
        {
            for (key, text) in [
                ("text", "a\nb"),
                ("rate", "1.10"),
                ("pin", "123456789012345678901234567890"),
                ("on", "true"),
                ("a.b", "dotted"),
                ("a.c.password", "heron-basalt"),
                ("a.c", r#"{"password": "heron-basalt"}"#),
            ] {
                assert_eq!(read(&secret, Some(key)).unwrap().0, text);
            }
            assert_eq!(read(&secret, Some("a")).unwrap().1, ["heron-basalt"]);
            assert!(read(&secret, Some("none")).unwrap_err().contains("has no value"));
            assert_eq!(read(&secret, Some("rat")).unwrap_err(), "m:db has no key rat; did you mean rate?");
        }
    }

    #[test]
    fn only_a_secret_that_is_one_value_is_read_without_a_key() {
        let (plain, binary) = (ManagedSecret::Whole("heron-basalt".into()), ManagedSecret::Whole(vec![0xff]));
        assert_eq!(read(&plain, None).unwrap().0, "heron-basalt");
        assert_eq!(read(&plain, Some("a")).unwrap_err(), "m:db is no JSON object, so it has no keys; leave out #a");
        assert_eq!(read(&binary, None).unwrap_err(), "m:db is not text; store it base64-encoded");
        assert_eq!(read(&ManagedSecret::Whole("\u{feff}{\"a\": \"b\"}\r\n".into()), Some("a")).unwrap().0, "b");
        assert!(read(&ManagedSecret::Whole(b"{\"a\": \"caf\xe9\"}".into()), Some("a")).is_err());
        let keyed = ManagedSecret::Fields(serde_json::from_str(r#"{"password": "x"}"#).unwrap());
        assert_eq!(read(&keyed, None).unwrap_err(), "m:db needs a #KEY after it; use one of: password");
    }
}
