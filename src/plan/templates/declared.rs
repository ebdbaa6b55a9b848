//! Turns the inputs that a template declares into inputs of the plan, which expressions read as data.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::api::{self, InputType, Problem, Scalar, TemplateInput, TemplateVersion};
use crate::error::bail;
use crate::expr::input::{self, OF_TEMPLATE, Rule};
use crate::expr::{self, has_expression};
use crate::plan::inputs::{self, Declared};

/// The rule of each input that the version at `field_path` declares, by its short name.
fn rules(field_path: &str, version: &TemplateVersion) -> Result<Declared, Problem> {
    let mut in_lists = BTreeSet::new();
    inputs::visit::<Problem>("template", &mut api::encode(version), &mut |field_path, text| {
        let name = inputs::whole_path(text).strip_prefix(OF_TEMPLATE);
        in_lists.extend(name.filter(|_| inputs::is_in_list(field_path)).map(str::to_owned));
        Ok(())
    })?;
    let read = |(name, declared): (&String, &TemplateInput)| {
        let rule = rule(&format!("{field_path}.inputs.{name}"), name, declared, in_lists.contains(name))?;
        Ok((name.clone(), rule))
    };
    version.inputs.iter().map(read).collect()
}

fn is_of_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn rule(field_path: &str, name: &str, declared: &TemplateInput, list: bool) -> Result<Rule, Problem> {
    if name.is_empty() || !name.chars().all(is_of_name) {
        bail!(field_path, "this cannot name an input; use letters, digits, _ and -");
    }
    let (kind, text) = (declared.r#type.unwrap_or_default(), |value: &Scalar| expr::as_text(&api::encode(value)));
    let mut rule = Rule {
        allowed_values: (kind == InputType::Boolean).then(|| vec!["true".to_owned(), "false".to_owned()]),
        regex: declared.pattern.clone(),
        number: kind == InputType::Number,
        duration: kind == InputType::Duration,
        description: declared.description.clone(),
        ..Rule::default()
    };
    rule.check_pattern().map_err(|why| Problem::new(format!("{field_path}.pattern"), why))?;
    narrow(&format!("{field_path}.allowedValues"), &mut rule, declared.allowed_values.iter().map(text).collect())?;
    rule.list = list;
    if let Some(default) = declared.default.as_ref().map(text) {
        check_value(&format!("{field_path}.default"), &rule, &default)?;
        rule.default = Some(default);
    }
    Ok(rule)
}

fn narrow(field_path: &str, rule: &mut Rule, allowed: Vec<String>) -> Result<(), Problem> {
    allowed.iter().try_for_each(|value| rule.check_default(value)).map_err(|why| Problem::new(field_path, why))?;
    if !allowed.is_empty() {
        rule.allowed_values = Some(allowed);
    }
    Ok(())
}

/// An expression is held to the rule once it has a value.
fn check_value(field_path: &str, rule: &Rule, text: &str) -> Result<(), Problem> {
    let verdict = match input::declared(text) {
        Ok(Some(_)) => Err("this cannot be an <+input>; write a value, or leave it out".to_owned()),
        Ok(None) if has_expression(text) => expr::check_syntax(text),
        Ok(None) => rule.check_default(text),
        Err(why) => Err(why),
    };
    verdict.map_err(|why| Problem::new(field_path, why))
}

/// Where a template is used.
pub struct Place<'a> {
    /// That of the reference, which the full names of its inputs start with.
    pub field_path: &'a str,
    pub values: &'a BTreeMap<String, String>,
    /// The prefixes of the steps beside the reference, and of those inside the template.
    pub prefixes: [&'a str; 2],
    /// Whether a run may replace a default. It may not for a list of steps, or it could pick a plugin's image.
    pub asks_run: bool,
}

impl Place<'_> {
    fn full_name(&self, name: &str) -> String {
        format!("{}.inputs.{name}", self.field_path)
    }

    /// The version's inputs by their full names, with the reference's values laid over their defaults.
    /// `origin` is the version's own field path, for its own mistakes.
    pub fn bind(&self, origin: &str, version: &TemplateVersion) -> Result<Declared, Problem> {
        let mut bound = Declared::new();
        for (name, mut rule) in rules(origin, version)? {
            if let Some(default) = &mut rule.default {
                *default = self.link_text(&format!("{origin}.inputs.{name}.default"), default, &version.inputs)?;
            }
            bound.insert(self.full_name(&name), self.bind_one(&name, rule)?);
        }
        Ok(bound)
    }

    fn bind_one(&self, name: &str, mut rule: Rule) -> Result<Rule, Problem> {
        let (field_path, [outer, inner]) = (self.full_name(name), self.prefixes);
        rule.written_in = Some(inner.to_owned());
        let Some(value) = self.values.get(name) else {
            return Ok(Rule { filled: rule.default.is_some() && !self.asks_run, ..rule });
        };
        let own = input::declared(value).map_err(|why| Problem::new(&field_path, why))?;
        let own = own.unwrap_or_else(|| Rule { default: Some(value.clone()), filled: true, ..Rule::default() });
        if own.regex.is_some() && rule.regex.is_some() {
            bail!(field_path, "the template gives this input a pattern, which holds; remove .regex()");
        }
        narrow(&field_path, &mut rule, own.allowed_values.unwrap_or_default())?;
        rule.regex = rule.regex.or(own.regex);
        rule.number |= own.number;
        rule.filled = own.filled;
        if let Some(default) = own.default {
            check_value(&field_path, &rule, &default)?;
            rule.default = Some(default);
            rule.written_in = Some(outer.to_owned());
        }
        Ok(rule)
    }

    /// Has each `inputs.NAME` in the version read the input of this place, so that nested templates cannot mix them up.
    pub fn link(&self, origin: &str, version: &TemplateVersion) -> Result<TemplateVersion, Problem> {
        let field_path = format!("{origin}.changes");
        if let Some(name) = version.changes.iter().find(|name| !version.inputs.contains_key(*name)) {
            bail!(
                field_path,
                "{name} is not among the template's inputs; {}",
                api::suggest(name, version.inputs.keys())
            );
        } else if !version.changes.is_empty() && version.rollback_steps.is_empty() {
            bail!(field_path, "it only guards a rollback; add rollbackSteps, or remove it");
        }
        let changes = version.changes.iter().map(|name| format!("<+{OF_TEMPLATE}{name}>")).collect();
        let mut tree = api::encode(&TemplateVersion { inputs: Inputs::new(), changes, ..version.clone() });
        self.link_tree(origin, &mut tree, &version.inputs)?;
        api::decode(origin, &tree)
    }

    fn link_tree(&self, field_path: &str, tree: &mut Value, declared: &Inputs) -> Result<(), Problem> {
        match tree {
            Value::String(text) => *text = self.link_text(field_path, text, declared)?,
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.link_tree(&format!("{field_path}.{index}"), item, declared)?;
                }
            }
            Value::Object(entries) => {
                for (key, mut item) in std::mem::take(entries) {
                    let field_path = format!("{field_path}.{key}");
                    self.link_tree(&field_path, &mut item, declared)?;
                    entries.insert(self.link_text(&field_path, &key, declared)?, item);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn link_text(&self, field_path: &str, text: &str, declared: &Inputs) -> Result<String, Problem> {
        let is_condition = [".when.condition", ".assertion"].iter().any(|end| field_path.ends_with(end));
        let (mut linked, mut done) = (String::new(), 0);
        for start in expr::template_inputs(text, is_condition) {
            let name = text[start + OF_TEMPLATE.len()..].split(|c| !is_of_name(c)).next().unwrap_or_default();
            let Some(declaration) = declared.get(name) else {
                let advice = api::suggest(name, declared.keys());
                bail!(field_path, "{name} is not among the template's inputs; {advice}");
            };
            let path = input::path(&self.full_name(name));
            linked += &text[done..start];
            linked += &match declaration.r#type.unwrap_or_default() {
                InputType::Number => format!("{path}.toNumber()"),
                InputType::Boolean => format!("({path} == true)"),
                InputType::String | InputType::Duration => path,
            };
            done = start + OF_TEMPLATE.len() + name.len();
        }
        Ok(linked + &text[done..])
    }
}

type Inputs = BTreeMap<String, TemplateInput>;
