//! A document that remembers which of its fields were read, so that the others can be reported.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use crate::api::shorten;
use crate::render::Located;

/// Fields that change nothing about a run. `docs/guides/harness.md` names them.
pub const COSMETIC: [&str; 11] = [
    "name",
    "description",
    "tags",
    "icon",
    "accountIdentifier",
    "orgIdentifier",
    "projectIdentifier",
    "gitBranch",
    "nodeName",
    "contextType",
    "includePipelineExecutionHistory",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{file}:{line}: {message}")]
pub struct Note {
    pub file: String,
    pub line: usize,
    pub message: String,
}

pub struct Document {
    /// The root key.
    pub kind: &'static str,
    located: Located,
    /// How many lines of the file come before the text that was parsed.
    offset: usize,
    read: RefCell<BTreeSet<Vec<String>>>,
    notes: RefCell<Vec<Note>>,
}

impl Document {
    pub fn new(located: Located, kind: &'static str, offset: usize) -> Self {
        Self { kind, located, offset, read: RefCell::default(), notes: RefCell::default() }
    }

    pub fn root(&self) -> Field<'_> {
        Field { document: self, path: Vec::new(), value: &self.located.value }
    }

    pub fn body(&self) -> Field<'_> {
        self.root().get(self.kind)
    }

    pub fn note(&self, line: usize, message: String) {
        let message = message.replace(char::is_control, " ");
        self.notes.borrow_mut().push(Note { file: self.located.file.clone(), line: line + self.offset, message });
    }

    /// Its notes, with one for each field that nothing has read.
    pub fn finish(&self) -> Vec<Note> {
        self.root().unread().iter().for_each(|field| field.note(advice(field.key())));
        self.notes.take()
    }
}

/// A place in a document. What is absent is null.
#[derive(Clone)]
pub struct Field<'a> {
    document: &'a Document,
    path: Vec<String>,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    fn child(&self, key: &str, value: &'a Value) -> Self {
        Self { document: self.document, path: [&self.path[..], &[key.to_owned()]].concat(), value }
    }

    /// The field at these dotted keys.
    pub fn get(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |field, key| field.child(key, &field.value[key]))
    }

    /// The first of these that is not empty, or else the first.
    pub fn first(&self, choices: &[&str]) -> Self {
        let mut fields = choices.iter().map(|keys| self.get(keys));
        fields.find(|field| !field.is_empty()).unwrap_or_else(|| self.get(choices.first().unwrap_or(&"")))
    }

    /// It and all that is around it, the nearest first.
    pub fn outwards(&self) -> Vec<Self> {
        let mut all = vec![self.document.root()];
        for key in &self.path {
            let outer = &all[all.len() - 1];
            let item = key.parse::<usize>().ok().and_then(|index| outer.value.get(index));
            all.push(outer.child(key, item.unwrap_or(&outer.value[key])));
        }
        all.reverse();
        all
    }

    /// The body of its document.
    pub fn entity(&self) -> Self {
        self.document.body()
    }

    pub fn is_within(&self, key: &str) -> bool {
        self.path.iter().any(|own| own == key)
    }

    pub fn key(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// A list's items. Anything else is a list of one, since `<+input>` may stand for a list.
    pub fn items(&self) -> Vec<Self> {
        let all = match self.value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.child(&index.to_string(), item)).collect()
            }
            _ => vec![self.clone()],
        };
        all.into_iter().filter(|item| item.value.is_boolean() || !item.is_empty()).collect()
    }

    pub fn entries(&self) -> Vec<Self> {
        self.value.as_object().into_iter().flatten().map(|(key, value)| self.child(key, value)).collect()
    }

    pub fn children(&self) -> Vec<Self> {
        if self.value.is_array() { self.items() } else { self.entries() }
    }

    /// Whether it says nothing. A switch that is off says nothing.
    pub fn is_empty(&self) -> bool {
        is_empty(self.value)
    }

    /// Its text, without counting as read.
    pub fn peek(&self) -> &'a str {
        self.value.as_str().unwrap_or_default().trim()
    }

    /// A scalar exactly as it is written.
    pub fn verbatim(&self) -> Option<String> {
        let text = match self.value {
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => {
                self.document.located.written(&self.path).map_or_else(|| self.value.to_string(), str::to_owned)
            }
            _ => return None,
        };
        self.skip();
        Some(text)
    }

    /// A scalar that is not blank.
    pub fn text(&self) -> Option<String> {
        Some(self.verbatim()?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn word(&self) -> String {
        self.text().unwrap_or_default()
    }

    /// A switch. One that is left to the run gets the `careful` setting.
    pub fn flag(&self, careful: bool) -> bool {
        match self.peek().to_lowercase().as_str() {
            _ if self.is_empty() => false,
            text if text == "true" || self.value == true => self.text().is_some(),
            "false" => self.text().is_none(),
            _ => {
                self.give_up(format!("a switch cannot be left to the run, so it is {careful}; check that"));
                careful
            }
        }
    }

    /// Counts it as read, with all below it.
    pub fn skip(&self) {
        self.document.read.borrow_mut().insert(self.path.clone());
    }

    /// Counts it as read, but nothing below it, so that each field there gets a note of its own.
    pub fn enter(&self) {
        if self.value.is_object() {
            self.child("", &Value::Null).skip();
        }
    }

    pub fn note(&self, message: impl AsRef<str>) {
        let keys = Vec::from_iter(self.path.iter().filter(|key| key.parse::<usize>().is_err()).map(String::as_str));
        let label = shorten(&keys[keys.len().saturating_sub(2)..].join("."), 100);
        self.document.note(self.document.located.line(&self.path), format!("{label}: {}", message.as_ref()));
    }

    pub fn give_up(&self, message: impl AsRef<str>) {
        self.note(message);
        self.skip();
    }

    /// The first `limit` of the things that were made of it.
    pub fn at_most<T>(&self, limit: usize, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut all = Vec::from_iter(all);
        if all.len() > limit {
            self.note(format!("only the first {limit} of {} fit, and the rest are left out; split it", all.len()));
        }
        all.truncate(limit);
        all
    }

    /// Reads a text field that holds YAML.
    pub fn embedded<T>(&self, read: impl FnOnce(&Field) -> T) -> Option<T> {
        let (outer, text) = (self.document, self.verbatim().filter(|_| !self.is_empty())?);
        let located = match Located::read(&outer.located.file, &text) {
            Ok(all) if all.len() <= 1 => all.into_iter().next()?,
            _ => return self.refuse("it is not one document of valid YAML; correct it and import again"),
        };
        let inner = Document::new(located, outer.kind, outer.offset + outer.located.line(&self.path));
        let result = read(&inner.root());
        outer.notes.borrow_mut().extend(inner.finish());
        Some(result)
    }

    /// Gives up, for a caller that then has nothing.
    pub fn refuse<T>(&self, message: impl AsRef<str>) -> Option<T> {
        self.give_up(message);
        None
    }

    pub fn unread(&self) -> Vec<Self> {
        let read = self.document.read.borrow();
        match read.range(self.path.clone()..).next().filter(|path| path.starts_with(&self.path)) {
            Some(path) if *path == self.path => Vec::new(),
            None if self.is_empty() || COSMETIC.contains(&self.key()) => Vec::new(),
            None if !self.path.is_empty() => vec![self.clone()],
            _ => self.children().iter().flat_map(Self::unread).collect(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(entries) => entries.values().all(is_empty),
        _ => false,
    }
}

fn advice(key: &str) -> &'static str {
    match key {
        "delegateSelectors" => {
            "only Connectors select a Delegate; set delegateSelector there, or check that the project's namespace will do"
        }
        "properties" => "Reins builds no code; keep the build in your CI system",
        "autoApproval" | "isAutoRejectEnabled" => "it is not imported; a person must answer, before the timeout",
        "skipResourceVersioning" => "annotate each ConfigMap and Secret with harness.io/skip-versioning instead",
        "allowSimultaneousDeployments" => "stages on one deployment target always take turns; check that this will do",
        "trafficRouting" => "it is not imported; set traffic on the Service, and add trafficShift steps",
        "sendGitStatus" => "Reins reports on whole runs, not on stages; set commitStatus on the repository's Connector",
        "provisioner" => "Reins provisions nothing; create the infrastructure before the run",
        "filters" => "Reins has no filters; name the environments and infrastructures",
        "enforce" => "Reins runs no policies; use an admission policy or an approval",
        _ => "it has no counterpart here, and is left out; check that you can do without it, or add it by hand",
    }
}
