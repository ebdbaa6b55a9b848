//! Finds `<+input>` declarations, and matches them with the keys that fill them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Input;
use crate::api::{self, Problem};
use crate::expr::input::{self, Rule};

/// Rules by the input's full name.
pub type Declared = BTreeMap<String, Rule>;

const VARIABLES: &str = "pipeline.variables.";

/// Replaces each declaration in `definition` by a reference to its input, whose name is its path from `place`.
pub fn extract<T: Serialize + DeserializeOwned>(place: &str, definition: &T) -> Result<(T, Declared), Problem> {
    let mut tree = api::encode(definition);
    let mut declared = Declared::new();
    visit(place, &mut tree, &mut |place, text| {
        if let Some(rule) = input::declared(text).map_err(|message| Problem::new(place, message))? {
            declared.insert(place.to_owned(), rule);
            *text = input::reference(place);
        }
        crate::expr::check_syntax(text).map_err(|message| Problem::new(place, message))
    })?;
    Ok((api::decode(place, &tree)?, declared))
}

/// Calls `each` on every text in a definition, except in files, which have comments and rules of their own.
pub fn visit<E>(
    place: &str,
    tree: &mut Value,
    each: &mut impl FnMut(&str, &mut String) -> Result<(), E>,
) -> Result<(), E> {
    match tree {
        Value::String(text) => each(place, text),
        Value::Array(items) => {
            items.iter_mut().enumerate().try_for_each(|(index, item)| visit(&format!("{place}.{index}"), item, each))
        }
        Value::Object(entries) => {
            let free_form = place.split('.').skip(2).any(|key| key == "values");
            let mut fields =
                entries.iter_mut().filter(|(key, item)| free_form || *key != "inline" || !item.is_object());
            fields.try_for_each(|(key, item)| visit(&format!("{place}.{key}"), item, each))
        }
        _ => Ok(()),
    }
}

fn fits(name: &str, key: &str) -> bool {
    name.strip_suffix(key).is_some_and(|head| head.is_empty() || head.ends_with('.'))
}

/// The inputs that `key` could mean: the one of that full name, or else all that end in it.
pub fn candidates<'a>(key: &str, names: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a String> {
    let found: BTreeSet<&String> = names.into_iter().filter(|name| fits(name, key)).collect();
    found.iter().find(|name| **name == key).map(|name| BTreeSet::from([*name])).unwrap_or(found)
}

pub fn ambiguous(place: &str, found: &BTreeSet<&String>) -> Problem {
    Problem::new(place, format!("it fits several inputs; use one of: {}", api::list(&Vec::from_iter(found))))
}

pub fn listing<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    if names.is_empty() {
        "there are no inputs to fill".to_owned()
    } else {
        format!("the inputs are: {}", api::list(&names))
    }
}

/// A run's `inputs`, handed out to the declarations as planning finds them.
pub struct Given<'a> {
    /// `None` leaves every input open.
    values: Option<&'a BTreeMap<String, String>>,
    variables: BTreeSet<String>,
    stages: BTreeSet<String>,
    /// The inputs that each key was given to.
    used: BTreeMap<&'a str, BTreeSet<String>>,
    all: BTreeSet<String>,
    missing: BTreeSet<String>,
    refused: Option<Problem>,
}

impl<'a> Given<'a> {
    pub fn new(
        values: Option<&'a BTreeMap<String, String>>,
        variables: BTreeSet<String>,
        stages: BTreeSet<String>,
    ) -> Self {
        let (used, all, missing) = Default::default();
        Self { values, variables, stages, used, all, missing, refused: None }
    }

    /// How strongly `key` claims the input `name` in `stage`. A key for one stage beats a key for all.
    fn claim(&self, key: &str, stage: Option<&str>, name: &str) -> Option<u8> {
        if self.variables.contains(key) {
            return (name.strip_prefix(VARIABLES) == Some(key)).then_some(0);
        }
        match key.strip_prefix("stages.").and_then(|rest| rest.split_once('.')) {
            Some((prefix, rest)) if self.stages.contains(prefix) => {
                (stage == Some(prefix) && fits(name, rest)).then_some(1)
            }
            _ => fits(name, key).then_some(0),
        }
    }

    /// Fills the inputs declared for `stage`, or for the pipeline. Mistakes wait for [`Given::finish`], which can list all inputs.
    pub fn fill(&mut self, stage: Option<&str>, declared: Declared) -> BTreeMap<String, Input> {
        declared.into_iter().map(|(name, rule)| (name.clone(), self.fill_one(stage, name, rule))).collect()
    }

    fn fill_one(&mut self, stage: Option<&str>, name: String, rule: Rule) -> Input {
        self.all.insert(name.clone());
        let Some(values) = self.values else { return Input::Open };
        let mut claims: Vec<(u8, &'a str, &String)> = values
            .iter()
            .filter_map(|(key, value)| Some((self.claim(key, stage, &name)?, key.as_str(), value)))
            .collect();
        claims.sort();
        for (_, key, _) in &claims {
            self.used.entry(key).or_default().insert(name.clone());
        }
        let verdict = match claims.as_slice() {
            [] => {
                if let Some(text) = rule.default.clone() {
                    return Input::Default { text, rule };
                }
                self.missing.insert(name);
                return Input::Open;
            }
            [.., (weaker, other, first), (strength, key, second)] if weaker == strength && first != second => {
                Err((key, format!("the key {other} fills {name} too; keep one of them")))
            }
            [.., (_, key, value)] => rule.check(value).map(|()| (*value).clone()).map_err(|message| (key, message)),
        };
        verdict.map(Input::Given).unwrap_or_else(|(key, message)| {
            self.refused.get_or_insert(Problem::new(format!("spec.inputs.{key}"), message));
            Input::Open
        })
    }

    /// The first mistake among the inputs met so far.
    pub fn mistake(&self) -> Result<(), Problem> {
        let inputs = listing(&self.all);
        if let Some((key, names)) = self.used.iter().find(|(_, names)| names.len() > 1) {
            return Err(ambiguous(&format!("spec.inputs.{key}"), &names.iter().collect()));
        }
        if let Some(Problem { field, message }) = &self.refused {
            return Err(Problem::new(field, format!("{message}; {inputs}")));
        }
        if self.missing.is_empty() {
            return Ok(());
        }
        let missing = api::list(&Vec::from_iter(&self.missing));
        Err(Problem::new("spec.inputs", format!("missing {missing}; create a run that gives it; {inputs}")))
    }

    pub fn finish(self) -> Result<(), Problem> {
        match self.values.into_iter().flat_map(BTreeMap::keys).find(|key| !self.used.contains_key(key.as_str())) {
            Some(key) => {
                let why = if self.variables.contains(key) {
                    "this names a pipeline variable that is not an <+input>"
                } else {
                    "unknown input"
                };
                Err(Problem::new(format!("spec.inputs.{key}"), format!("{why}; {}", listing(&self.all))))
            }
            None => self.mistake(),
        }
    }
}
