//! What surrounds each function call: missing values, tokens, limits and secrets.

use std::rc::Rc;

use gotmpl::Value;

use super::Engine;
use super::budget::{STEP, Weight};
use super::functions::{self, Args};
use super::value::{Found, Gap, printed, text};
use super::walk::Gaps;
use crate::expr::{Error, Result};

/// The redactor keeps a dozen encodings of each secret, and searches for them all.
const DERIVED_SECRET_COST: usize = 32;

impl Engine<'_> {
    pub(super) fn call(&mut self, name: &str, mut arguments: Vec<Found>, gaps: Gaps) -> Result<Found> {
        match (name, arguments.as_slice()) {
            ("and" | "or", _) => {
                return arguments.pop().ok_or_else(|| Error::unplaced(format!("{name} needs arguments")));
            }
            ("include" | "tpl", [Found { gap: Some(gap), .. }, _]) => {
                return if gaps == Gaps::Allowed { Ok(text("").into()) } else { Err(gap.error()) };
            }
            ("include" | "tpl", [Found { value: Value::String(source), .. }, dot]) => {
                self.spend(source.len())?;
                let rendered = if name == "tpl" {
                    let template = self.parse(None, source)?;
                    self.run(&template, dot.clone())?
                } else {
                    self.include(source, dot.clone())?
                };
                let result = text(rendered.text());
                if name == "tpl" {
                    self.track_secrets(&[Value::String(source.clone())], &result)?;
                }
                return Ok(result.into());
            }
            ("include" | "tpl", _) => {
                return Err(Error::unplaced(format!("{name} takes a text and a value, such as .")));
            }
            _ => {}
        }
        let refused = |gap: &&Rc<Gap>| gaps == Gaps::Refused && !functions::accepts_gap(name, gap.is_null());
        if let Some(gap) = arguments.iter().filter_map(|found| found.gap.as_ref()).find(refused) {
            return Err(gap.error());
        }
        let values = arguments.iter().map(|found| self.prepare(name, &found.value)).collect::<Result<Vec<_>, _>>()?;
        let value = functions::call(name, Args { values: &values, budget: &self.budget }).map_err(Error::unplaced)?;
        let weight = Weight::of(&value).map_err(|message| Error::unplaced(format!("{name}: {message}")))?;
        if functions::shares_its_arguments(name) {
            self.spend(weight.items * 4 + value.len().unwrap_or(0) * if weight.depth > 0 { STEP / 2 } else { 0 })?;
        } else {
            self.spend(weight.bytes + weight.items * STEP)?;
            self.track_secrets(&values, &value)?;
        }
        let gap = match (name, values.as_slice(), &value) {
            ("index", [parent, key], Value::Nil) => arguments[0]
                .gap
                .clone()
                .or_else(|| Some(Rc::new(Gap { path: "index".into(), key: printed(key), parent: parent.clone() }))),
            (_, _, Value::Nil) => arguments.into_iter().find_map(|found| found.gap),
            _ => None,
        };
        Ok(Found { value, gap })
    }

    /// Pays for an argument, and puts the real values into text that came from `include`.
    fn prepare(&self, name: &str, value: &Value) -> Result<Value> {
        match value {
            Value::String(written) => {
                let only_moves_text = matches!(name, "indent" | "nindent" | "trim");
                let value = if only_moves_text { value.clone() } else { text(self.tokens.reveal(written)?) };
                self.spend(written.len().max(value.len().unwrap_or(0)))?;
                return Ok(value);
            }
            _ if functions::shares_its_arguments(name) => {}
            _ => {
                let weight = Weight::of(value).map_err(Error::unplaced)?;
                self.spend(weight.bytes + weight.items * 16)?;
            }
        }
        Ok(value.clone())
    }

    fn track_secrets(&mut self, arguments: &[Value], result: &Value) -> Result<()> {
        let (mut given, mut made) = (Vec::new(), Vec::new());
        texts(result, &mut made);
        if made.is_empty() {
            return Ok(());
        }
        arguments.iter().for_each(|argument| texts(argument, &mut given));
        let search = |texts: &[&str]| texts.iter().map(|text| STEP + text.len() / 4).sum::<usize>();
        self.spend(self.derived_secrets.saturating_mul(search(&given)))?;
        let (secret, open): (Vec<_>, Vec<_>) = given.into_iter().partition(|text| self.redactor.holds_secret(text));
        if secret.is_empty() {
            return Ok(());
        }
        // What passes through unchanged beside a secret, as in a merge, is not made from it.
        let open: std::collections::HashSet<_> = open.into_iter().collect();
        for text in made.into_iter().filter(|text| !open.contains(text)) {
            self.spend(self.derived_secrets.saturating_mul(search(&[text])))?;
            if !self.redactor.holds_secret(text) {
                self.spend(text.len() * DERIVED_SECRET_COST)?;
                self.derived_secrets += 1 + text.matches('\n').count() / 8;
                self.redactor.add_derived(text);
            }
        }
        Ok(())
    }
}

fn texts<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    match value {
        Value::String(text) => found.push(text),
        Value::List(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Map(entries) => entries.values().for_each(|item| texts(item, found)),
        _ => {}
    }
}
