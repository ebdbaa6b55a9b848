//! Go templates with Sprig's and Helm's functions.
//!
//! gotmpl parses and formats. The tree is walked here, because its executor cannot say where it is, how much
//! work it has done or which value was missing.

mod budget;
mod call;
mod functions;
mod load;
mod output;
mod pipeline;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod walk;

use std::collections::HashMap;
use std::rc::Rc;

use gotmpl::Value;
use gotmpl::parse::{ListNode, SmolStr};
pub use output::Rendered;

use super::tokens::Tokens;
use super::{MAX_BYTES, TOO_LARGE};
use crate::expr::{Error, Redactor, Result};
use budget::Budget;

/// A file or a `define`.
pub struct Template {
    /// `None` for text given to `tpl`, whose errors belong to the line that calls it.
    path: Option<Rc<str>>,
    body: ListNode,
}

/// Renders the files of one Service, which share their definitions and limits.
pub struct Engine<'a> {
    root: Value,
    tokens: &'a Tokens<'a>,
    redactor: &'a Redactor,
    definitions: HashMap<SmolStr, Rc<Template>>,
    budget: Budget,
    depth: usize,
    rendered_bytes: usize,
    derived_secrets: usize,
}

impl<'a> Engine<'a> {
    pub fn new(
        values: &serde_json::Map<String, serde_json::Value>,
        tokens: &'a Tokens<'a>,
        redactor: &'a Redactor,
    ) -> Self {
        let values = value::map(values.iter().map(|(key, item)| (key.as_str(), value::from_json(item))));
        Self {
            root: value::map([("Values", values)]),
            tokens,
            redactor,
            definitions: HashMap::new(),
            budget: Budget::new(),
            depth: 0,
            rendered_bytes: 0,
            derived_secrets: 0,
        }
    }

    /// Parses a file and keeps its definitions.
    pub fn load(&mut self, path: &str, text: &str) -> Result<Template> {
        self.parse(Some(path.into()), text).map_err(|error| error.at(path))
    }

    pub fn render(&mut self, template: &Template) -> Result<Rendered> {
        let rendered = self.run(template, self.root.clone().into())?;
        self.rendered_bytes += rendered.text().len();
        if self.rendered_bytes > MAX_BYTES {
            return Err(Error::unplaced(TOO_LARGE).at(template.path.as_deref().unwrap_or_default()));
        }
        Ok(rendered)
    }
}

fn at_line(error: Error, path: Option<&str>, line: usize) -> Error {
    match path {
        Some(path) => error.at(&format!("{path}:{line}")),
        None => error,
    }
}
