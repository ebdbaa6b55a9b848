//! Input sets, as ConfigMaps.

use serde_json::{Value, json};

use super::document::Field;
use super::scope::Scope;
use super::values::{self, merged};
use super::{given, names};
use crate::api::names::OBJECT;
use crate::expr::has_expression;

pub fn convert<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let pipeline = body.first(&["pipeline.identifier", "pipelineIdentifier"]).word();
    let mut data = given::for_run(scope, &body.get("pipeline"), &names::object(&pipeline));
    data.retain(|key, _| {
        let is_plain = key.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let fits = is_plain && key.len() <= OBJECT && !key.starts_with('.');
        fits || body.refuse(format!("{key} cannot be a ConfigMap's key; give it in the run's inputs")).unwrap_or(false)
    });
    scope.project.add("ConfigMap", &names::in_pipeline(&pipeline, &values::identifier(body)), json!(data), body);
}

pub fn overlay<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let (pipeline, mut data) = (body.get("pipelineIdentifier").word(), json!({}));
    for field in body.get("inputSetReferences").items() {
        match scope.project.spec("ConfigMap", &names::in_pipeline(&pipeline, &field.word())) {
            Value::Null => field.give_up("its values are left out; import that input set with this one"),
            other => data = merged(data, other.clone()),
        }
    }
    scope.project.add("ConfigMap", &names::in_pipeline(&pipeline, &values::identifier(body)), data, body);
}

/// The `inputsFrom` of a run of `pipeline`.
pub fn references(pipeline: &str, list: &Field) -> Vec<Value> {
    let set = |item: &Field| {
        let name = item.text().filter(|name| !has_expression(name));
        let name = name.or_else(|| item.refuse("an expression cannot choose an input set; name one"))?;
        Some(json!({"configMapRef": {"name": names::in_pipeline(pipeline, &name)}}))
    };
    list.at_most(20, list.items().iter().filter_map(set))
}
