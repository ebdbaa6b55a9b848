//! Reads a `patch` step's patch.

use serde::Deserialize;
use serde_json::Value;

use super::document::File;
use super::files::read_document;
use crate::api::{Patch, PatchType, Problem};
use crate::error::bail;
use crate::expr::{Evaluator, Result};

pub fn read_patch(evaluator: &Evaluator, field_path: &str, step: &Patch) -> Result<kube::api::Patch<Value>> {
    let field_path = format!("{field_path}.patch.patch");
    let patch = match &step.patch.0 {
        Value::String(text) => read_document(&File::new(evaluator, &field_path, text))?,
        tree => evaluator.tree(&field_path, tree)?,
    };
    match (step.r#type.unwrap_or_default(), &patch) {
        (PatchType::Strategic, Value::Object(_)) => Ok(kube::api::Patch::Strategic(patch)),
        (PatchType::Merge, Value::Object(_)) => Ok(kube::api::Patch::Merge(patch)),
        (PatchType::Json, Value::Array(operations)) => {
            // The decoder's own words could quote a secret.
            let wrong = |number| {
                let message = "write op, a path that starts with /, and its value or from";
                Problem::new(format!("{field_path}.{number}"), message)
            };
            let each = operations.iter().enumerate();
            let each = each.map(|(number, operation)| Deserialize::deserialize(operation).map_err(|_| wrong(number)));
            Ok(kube::api::Patch::Json(json_patch::Patch(each.collect::<Result<_, _>>()?)))
        }
        (PatchType::Json, _) => bail!(field_path, "a Json patch is a list of operations; write one, or change type"),
        _ => bail!(field_path, "this patch must be a map; write one, or set type: Json for a list of operations"),
    }
}
