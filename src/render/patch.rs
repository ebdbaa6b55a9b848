//! Reads a `patch` step's patch.

use serde_json::Value;

use super::files::{File, read_document};
use crate::api::{Patch, PatchType, Problem};
use crate::expr::{Error, Evaluator};

pub fn read_patch(evaluator: &Evaluator, place: &str, step: &Patch) -> Result<Value, Error> {
    let place = format!("{place}.patch.patch");
    let patch = match &step.patch.0 {
        Value::String(text) => read_document(&File::new(evaluator, &place, text))?,
        tree => evaluator.tree(&place, tree)?,
    };
    match (step.r#type.unwrap_or_default(), &patch) {
        (PatchType::Json, Value::Array(_)) | (PatchType::Strategic | PatchType::Merge, Value::Object(_)) => Ok(patch),
        (PatchType::Json, _) => {
            Err(Problem::new(place, "a Json patch is a list of operations; write one, or change type").into())
        }
        _ => {
            Err(Problem::new(place, "this patch must be a map; write one, or set type: Json for a list of operations")
                .into())
        }
    }
}
