//! Stands an opaque word in for each expression, so that a value never becomes YAML or template syntax.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use super::{File, MAX_BYTES, TOO_LARGE};
use crate::expr::{Error, Piece, Result, as_text};

/// A token is the prefix, an index and this letter.
const END: char = 'x';

pub struct Tokens<'a> {
    /// Random, so that no file or value can spell a token.
    prefix: String,
    slots: Vec<Slot<'a>>,
}

struct Slot<'a> {
    path: &'a str,
    line: usize,
    outcome: &'a Result<Value>,
}

impl<'a> Tokens<'a> {
    pub fn new() -> Self {
        Self { prefix: format!("expr{:016x}n", RandomState::new().hash_one(0)), slots: Vec::new() }
    }

    /// The file's text, with tokens for its expressions, Unix line ends and no byte order mark.
    pub fn hide(&mut self, file: &'a File) -> String {
        let (mut hidden, mut line) = (String::new(), 1);
        for piece in &file.pieces {
            match piece {
                Piece::Text(text) => {
                    line += text.matches('\n').count();
                    hidden.push_str(text);
                }
                Piece::Value(outcome) => {
                    hidden.push_str(&format!("{}{}{END}", self.prefix, self.slots.len()));
                    self.slots.push(Slot { path: &file.path, line, outcome });
                }
            }
        }
        hidden.trim_start_matches('\u{feff}').replace("\r\n", "\n")
    }

    /// The value of `text`, if it is one token and nothing else.
    pub fn whole(&self, text: &str) -> Option<Result<&'a Value>> {
        let (slot, rest) = self.slot(text.strip_prefix(&self.prefix)?)?;
        rest.is_empty().then(|| slot.value())
    }

    pub fn reveal<'t>(&self, text: &'t str) -> Result<Cow<'t, str>> {
        let mut later = false;
        let revealed = self.replace(text, |slot| match slot.value() {
            Err(Error::Later) => {
                later = true;
                Ok(String::new())
            }
            outcome => outcome.map(as_text),
        })?;
        if later { Err(Error::Later) } else { Ok(revealed) }
    }

    /// A message fit to show, which a token would only confuse.
    pub fn mask(&self, message: &str) -> String {
        self.replace(message, |_| Ok("<+...>".into())).unwrap_or(message.into()).into_owned()
    }

    fn replace<'t>(&self, text: &'t str, mut text_of: impl FnMut(&Slot) -> Result<String>) -> Result<Cow<'t, str>> {
        if !text.contains(&self.prefix) {
            return Ok(text.into());
        }
        let mut parts = text.split(&self.prefix);
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match self.slot(part) {
                Some((slot, rest)) => result.extend([&text_of(slot)?, rest]),
                None => result.push_str(part),
            }
            if result.len() > MAX_BYTES {
                return Err(Error::unplaced(TOO_LARGE));
            }
        }
        Ok(result.into())
    }

    fn slot<'t>(&self, after_prefix: &'t str) -> Option<(&Slot<'a>, &'t str)> {
        let (index, rest) = after_prefix.split_once(END)?;
        Some((self.slots.get(index.parse::<usize>().ok()?)?, rest))
    }
}

impl<'a> Slot<'a> {
    fn value(&self) -> Result<&'a Value> {
        self.outcome.as_ref().map_err(|error| error.clone().at(&format!("{}:{}", self.path, self.line)))
    }
}
