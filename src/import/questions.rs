//! Inputs with `.executionInput()`, which Harness asks for when their stage or step starts. An approval step asks now.

use serde_json::{Value, json};

use super::document::Field;
use super::names;
use super::scope::{Questions, Scope};
use crate::expr::has_expression;
use crate::expr::input::Rule;

pub const LATER: &str = ".executionInput()";

/// Lets the fields that are converted next be asked for by a step of this name.
pub fn open(scope: &mut Scope, step: String) {
    scope.questions = scope.is_in("pipeline").then(|| Questions { step, defaults: Default::default() });
}

/// The step that asks for them, if there are any.
pub fn close(scope: &mut Scope) -> Option<Value> {
    let Questions { step, defaults } = scope.questions.take().filter(|questions| !questions.defaults.is_empty())?;
    let message = format!("Give {}.", Vec::from_iter(defaults.keys().map(String::as_str)).join(", "));
    Some(json!({"name": step, "approval": {"message": message, "inputs": defaults}}))
}

/// The expression that reads the answer for `field`, if a step can ask for it.
pub fn answer(scope: &mut Scope, field: &Field, rule: &Rule) -> Option<String> {
    let around = field.outwards();
    let item = around.get(1).filter(|_| field.key() == "value");
    let name = names::variable(item.map_or(field.key(), |item| item.first(&["name", "key"]).peek()));
    let default = rule.default.clone().or_else(|| item?.get("default").text()).unwrap_or_default();
    // An approval holds its inputs to no rule.
    let is_free = rule.allowed_values.is_none() && rule.regex.is_none() && !has_expression(&default);
    let is_in_time = match field.is_within("step") {
        true => field.is_within("spec") && !field.is_within("templateInputs") && !field.is_within("approvers"),
        false => !is_read_before_the_steps(around.iter().find(|node| node.key() == "stage")?, &name),
    };
    let questions = scope.questions.as_mut().filter(|_| is_free && is_in_time)?;
    let name = names::unused(&name, '_', |name| questions.defaults.contains_key(name));
    questions.defaults.insert(name.clone(), default.into());
    Some(format!("<+stage.steps.{}.output.{name}>", questions.step))
}

fn is_read_before_the_steps(stage: &Field, variable: &str) -> bool {
    let targets = stage.get("spec").entries().into_iter().filter(|field| field.key() != "execution");
    let mut early = targets.chain(["when", "strategy", "timeout"].map(|key| stage.get(key)));
    early.any(|field| field.value.to_string().contains(&format!("variables.{variable}")))
}
