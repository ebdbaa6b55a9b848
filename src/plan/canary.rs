//! Reads which workloads a `canaryDeploy` step names.

use super::order;
use crate::api::{CanaryDeploy, Problem};
use crate::expr::{Evaluator, Result};

/// The names that the step gives, if any. `*` stands alone.
pub fn canary_workloads(evaluator: &Evaluator, field_path: &str, step: &CanaryDeploy) -> Result<Vec<String>> {
    let field_path = format!("{field_path}.canaryDeploy");
    match (&step.workload, step.workloads.is_empty()) {
        (None, true) => Ok(Vec::new()),
        (Some(text), true) => Ok(vec![evaluator.text(&format!("{field_path}.workload"), text)?]),
        (Some(_), false) => Err(Problem::new(field_path, "set only one of workload and workloads").into()),
        (None, false) => {
            let field_path = format!("{field_path}.workloads");
            let names = order::items(evaluator, &field_path, &step.workloads)?;
            if names.len() > 1 && names.iter().any(|name| name == "*") {
                return Err(Problem::new(field_path, "\"*\" takes all workloads; give it alone, or name each").into());
            }
            Ok(names)
        }
    }
}
