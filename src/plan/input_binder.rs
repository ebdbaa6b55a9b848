//! Hands a run's inputs and input sets out to the declarations, as planning finds them.

use std::collections::{BTreeMap, BTreeSet};

use super::Input;
use super::inputs::{self, Declared, fits};
use crate::api::{self, Problem};
use crate::error::bail;
use crate::expr::input::Rule;

const VARIABLES: &str = "pipeline.variables.";
const OWN: &str = "spec.inputs";

type Values = BTreeMap<String, String>;

#[derive(Default)]
pub struct InputBinder {
    /// The input sets and then the run's own inputs, each with its field path. None at all leaves every input open.
    layers: Vec<(String, Values)>,
    /// The keys of the run's own inputs whose values are not known yet.
    pub open: BTreeSet<String>,
    variables: BTreeSet<String>,
    stages: BTreeSet<String>,
    /// By a key's field path, the inputs that it fits.
    used: BTreeMap<String, BTreeSet<String>>,
    all: BTreeSet<String>,
    pub rules: BTreeMap<String, Rule>,
    missing: BTreeSet<String>,
    refused: Option<Problem>,
}

impl InputBinder {
    pub fn new(
        own: Option<Values>,
        sets: Vec<(String, Values)>,
        variables: BTreeSet<String>,
        stages: BTreeSet<String>,
    ) -> Self {
        let layers = sets.into_iter().chain(own.map(|own| (OWN.to_owned(), own))).collect();
        Self { layers, variables, stages, ..Self::default() }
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

    /// Fills the inputs declared for `stage`, or for the pipeline. Mistakes wait until all inputs can be listed.
    pub fn fill(&mut self, stage: Option<&str>, declared: Declared) -> BTreeMap<String, Input> {
        declared.into_iter().map(|(name, rule)| (name.clone(), self.fill_one(stage, name, rule))).collect()
    }

    fn fill_one(&mut self, stage: Option<&str>, name: String, rule: Rule) -> Input {
        let default = rule.default.clone().map(|text| Input::Default { text, rule: rule.clone() });
        if rule.filled {
            return default.unwrap_or(Input::Open);
        }
        self.all.insert(name.clone());
        self.rules.insert(name.clone(), rule.clone());
        let mut claims = Vec::new();
        for (layer, (field_path, values)) in self.layers.iter().enumerate() {
            let claim = |(key, value): (&String, &String)| {
                Some(((layer, self.claim(key, stage, &name)?), format!("{field_path}.{key}"), value.clone()))
            };
            claims.extend(values.iter().filter_map(claim));
        }
        claims.sort();
        for (_, field_path, _) in &claims {
            self.used.entry(field_path.clone()).or_default().insert(name.clone());
        }
        let verdict = match claims.as_slice() {
            [] if self.layers.is_empty() => return Input::Open,
            [] => {
                self.missing.extend(default.is_none().then_some(name));
                return default.unwrap_or(Input::Open);
            }
            [.., (weaker, other, first), (strength, field_path, second)] if weaker == strength && first != second => {
                Err(Problem::new(field_path, format!("{other} fills {name} too; keep one of them")))
            }
            [.., (_, field_path, _)] if self.open.iter().any(|key| *field_path == format!("{OWN}.{key}")) => {
                return Input::Open;
            }
            [.., (_, field_path, value)] => {
                rule.check(value).map(|()| value.clone()).map_err(|message| Problem::new(field_path, message))
            }
        };
        verdict.map(Input::Given).unwrap_or_else(|problem| {
            self.refused.get_or_insert(problem);
            Input::Open
        })
    }

    /// The first mistake among the inputs met so far.
    pub fn mistake(&self) -> Result<(), Problem> {
        let inputs = inputs::listing(&self.all);
        if let Some((field_path, names)) = self.used.iter().find(|(_, names)| names.len() > 1) {
            return Err(inputs::ambiguous(field_path, names));
        }
        if let Some(Problem { field, message, .. }) = &self.refused {
            bail!(field, "{message}; {inputs}");
        }
        if self.missing.is_empty() {
            return Ok(());
        }
        let missing = api::list(&self.missing);
        Err(Problem::new(OWN, format!("missing {missing}; create a run that gives it; {inputs}")))
    }

    pub fn finish(self) -> Result<(), Problem> {
        let own = self.layers.iter().filter(|(field_path, _)| field_path == OWN).flat_map(|(_, values)| values.keys());
        match own.map(|key| (key, format!("{OWN}.{key}"))).find(|(_, field_path)| !self.used.contains_key(field_path)) {
            Some((key, field_path)) if self.variables.contains(key) => Err(Problem::new(
                field_path,
                format!("this names a pipeline variable that is not an <+input>; {}", inputs::listing(&self.all)),
            )),
            Some((_, field_path)) => Err(inputs::unknown(&field_path, &self.all)),
            None => self.mistake(),
        }
    }
}
