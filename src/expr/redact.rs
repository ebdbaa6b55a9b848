//! The one place where secret values are taken out of outgoing text.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use parking_lot::Mutex;

const MASK: &str = "***";
/// Shorter fragments of a secret would hide ordinary words and give little away.
const MIN_FRAGMENT: usize = 4;

/// The secret values that a run has seen. Clones share them.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// The values in each encoding.
    forms: BTreeSet<String>,
}

impl Redactor {
    pub fn add(&self, value: &str) {
        let mut known = self.0.lock();
        if !value.trim().is_empty() && known.values.insert(value.to_owned()) {
            known.forms.extend(whole_forms(value));
            known
                .forms
                .extend(value.lines().map(str::trim).filter(|line| line.len() >= MIN_FRAGMENT).map(str::to_owned));
        }
    }

    /// Adds text that was computed from a secret, unless masking the secret already covers it.
    pub fn add_derived(&self, text: &str) {
        if text.len() >= MIN_FRAGMENT && !self.holds_secret(text) {
            self.add(text);
        }
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        self.0.lock().forms.iter().any(|form| text.contains(form))
    }

    /// The values that `text` holds in any form, to be stored beside it.
    pub fn values_in(&self, text: &str) -> Vec<String> {
        // A short line that two secrets share must not pass for either.
        let is_held = |value: &&String| whole_forms(value).iter().any(|form| text.contains(form));
        self.0.lock().values.iter().filter(is_held).cloned().collect()
    }

    pub fn redact(&self, text: &str) -> String {
        // Marking first keeps one secret from hiding only half of another that overlaps it.
        let mut hidden = vec![false; text.len()];
        for form in &self.0.lock().forms {
            text.match_indices(form).for_each(|(start, _)| hidden[start..start + form.len()].fill(true));
        }
        let mut result = String::new();
        for (index, character) in text.char_indices() {
            if !hidden[index] {
                result.push(character);
            } else if index == 0 || !hidden[index - 1] {
                result.push_str(MASK);
            }
        }
        result
    }
}

fn whole_forms(value: &str) -> Vec<String> {
    let json = serde_json::Value::from(value).to_string();
    let in_url = crate::api::names::percent_encode(value);
    let mut forms = vec![
        json[1..json.len() - 1].to_owned(),
        BASE64_STANDARD.encode(value),
        hex::encode(value),
        in_url.replace("%20", "+"),
        in_url,
    ];
    // Inside a longer base64 text the value can start at any of three offsets.
    for skipped in 0..3.min(value.len()) {
        let rest = &value.as_bytes()[skipped..];
        let inner = BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3]);
        forms.extend([inner.replace('+', "-").replace('/', "_"), inner]);
    }
    forms.retain(|form| form.len() >= MIN_FRAGMENT);
    forms.extend([value.to_owned(), value.trim().to_owned()]);
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(values: &[&str]) -> Redactor {
        let redactor = Redactor::default();
        values.iter().for_each(|value| redactor.add(value));
        redactor
    }

    #[test]
    fn plain_and_encoded_forms_are_masked() {
        let redactor = knowing(&["p@ss \"word\""]);
        for form in
            ["p@ss \"word\"", "p@ss \\\"word\\\"", "cEBzcyAid29yZCI=", "p%40ss%20%22word%22", "p%40ss+%22word%22"]
        {
            assert_eq!(redactor.redact(&format!("got {form}.")), "got ***.");
        }
    }

    #[test]
    fn a_secret_inside_longer_base64_is_masked_at_every_offset() {
        let redactor = knowing(&["correct-horse-battery"]);
        for user in ["a:", "ab:", "abc:"] {
            let masked = redactor.redact(&BASE64_STANDARD.encode(format!("{user}correct-horse-battery")));
            assert!(masked.contains(MASK) && masked.len() <= 16, "{masked}");
        }
    }

    #[test]
    fn overlapping_secrets_and_single_lines_leave_nothing() {
        assert_eq!(knowing(&["abcdef", "defghi"]).redact("é abcdefghi é"), "é *** é");
        assert_eq!(knowing(&["first line\nsecond line\n"]).redact("log: second line"), "log: ***");
    }

    #[test]
    fn only_the_values_that_a_text_holds_are_stored_beside_it() {
        let redactor = knowing(&["BEGIN KEY\nof dev", "BEGIN KEY\nof prod", "encoded"]);
        assert_eq!(
            redactor.values_in(r#"{"a": "BEGIN KEY\nof dev", "b": "ZW5jb2RlZA=="}"#),
            ["BEGIN KEY\nof dev", "encoded"]
        );
    }

    #[test]
    fn an_empty_secret_masks_nothing() {
        assert_eq!(knowing(&["", " "]).redact("a b"), "a b");
    }
}
