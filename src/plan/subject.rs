//! Names what a plugin changes, so that two runs can tell that they have changed the same.

use super::{List, Plan, Plugin, RunScope, StepPlan};
use crate::api::{RecordedChange, RunStatus, Subject, names};
use crate::expr::Evaluator;

impl Plan {
    /// The record, and the path in it. `None` unless `undo`, of the stage instance at `index`, is a plugin's rollback.
    pub fn subject_of_plugin(&self, status: &RunStatus, index: usize, undo: &StepPlan) -> Option<(Subject, String)> {
        let Plugin { template, changes } = undo.plugin.as_ref()?;
        let scope = RunScope::running(self, status, Some(index)).at_step(List::Steps, *undo.undoes.first()?);
        let (evaluator, any) = (Evaluator::new(&scope, None), || RecordedChange::ANY.to_owned());
        // An input that reads a secret has no value here.
        let hashes = changes.iter().map(|text| evaluator.text("", text).map_or_else(|_| any(), names::short_digest));
        let path = if changes.is_empty() { any() } else { Vec::from_iter(hashes).join(",") };
        let subject = match self.target_key(&self.stages[index]).filter(|_| changes.is_empty()) {
            Some(key) => Subject {
                text: format!("the template {template} at {}", key.record_name()),
                environment: Some(key.environment),
            },
            None => Subject { text: format!("the template {template}"), environment: None },
        };
        Some((subject, path))
    }
}
