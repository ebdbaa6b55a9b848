//! Names what a plugin changes, so that two runs can tell that they have changed the same.

use super::{List, Plan, Plugin, RunScope, StepPlan};
use crate::api::{self, RunStatus, Subject, names};
use crate::expr::Evaluator;

impl Plan {
    /// `None` unless `undo`, of the stage instance at `index`, is a plugin's rollback step.
    pub fn subject_of_plugin(&self, status: &RunStatus, index: usize, undo: &StepPlan) -> Option<Subject> {
        let Plugin { template, changes } = undo.plugin.as_ref()?;
        let scope = RunScope::running(self, status, Some(index)).at_step(List::Steps, *undo.undoes.first()?);
        let evaluator = Evaluator::new(&scope, None);
        // An input that reads a secret has no value here, so it tells no two uses apart.
        let values = Vec::from_iter(changes.iter().map(|text| evaluator.text("", text).ok()));
        if values.iter().any(Option::is_some) {
            let hash = names::short_digest(api::encode(&values).to_string());
            return Some(Subject {
                text: format!("the template {template} on the same thing ({hash})"),
                environment: None,
            });
        }
        Some(match self.target_key(&self.stages[index]) {
            Some(key) => Subject {
                text: format!("the template {template} at {}", key.record_name()),
                environment: Some(key.environment),
            },
            None => Subject { text: format!("the template {template}"), environment: None },
        })
    }
}
