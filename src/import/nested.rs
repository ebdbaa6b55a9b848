//! Stages that run another pipeline.

use serde_json::json;

use super::document::Field;
use super::scope::{Converted, Scope};
use super::values::{self, tidy};
use super::{given, input_set};

pub fn convert(scope: &mut Scope, spec: &Field) -> Converted {
    let name = values::reference(scope, &spec.get("pipeline")).ok_or("it names no pipeline")?;
    for key in ["org", "project"] {
        let (field, own) = (spec.get(key), scope.body.get(&format!("{key}Identifier")));
        if field.text().is_some_and(|other| other != own.peek()) {
            field.note(format!("a nested run stays in the namespace; import {name} into this one"));
        }
    }
    let sets = input_set::references(spec.get("pipeline").peek(), &spec.get("inputSetReferences"));
    let inputs = given::for_run(scope, &spec.get("inputs"), &name);
    let whole = scope.body.value.to_string();
    for output in spec.get("outputs").items() {
        // A template's user may read it.
        if !scope.is_in("pipeline") || whole.contains(&format!("output.{}", output.get("name").peek())) {
            output.note("a nested run has no outputs; work the value out in this Pipeline");
        }
        output.skip();
    }
    let run = tidy(json!({"name": name, "inputs": inputs, "inputsFrom": sets}));
    // Harness sets no limit of its own here, and a step's default is 10 minutes.
    Ok(json!({"steps": [{"name": "run", "timeout": "1d", "pipeline": run}]}))
}
