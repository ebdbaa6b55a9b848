//! A deploy stage whose Service has no manifests, and which commits values for Argo CD or Flux to apply.

use super::{List, Plan, RunScope, StagePlan, git_update};
use crate::api::{self, Phase, RunStatus, Source, StepKind};
use crate::expr::Evaluator;

/// A record has room for a version, and not for all that a step may set.
const MAX_VALUES: usize = 10;
const MAX_LENGTH: usize = 200;

impl Plan {
    pub fn deploys_through_git(&self, stage: &StagePlan) -> bool {
        !stage.is_on_host()
            && stage.has_step(|kind| matches!(kind, StepKind::GitUpdate(_)))
            && self.deployment(stage).is_some_and(|own| own.service.manifests.source == Source::default())
    }

    /// The first values that the stage instance's `gitUpdate` steps set, with their paths.
    pub fn committed_values(&self, status: &RunStatus, index: usize) -> Vec<(String, String)> {
        let steps = self.stages[index].steps.iter().zip(&status.stages[index].steps).enumerate();
        let updates = steps.filter(|(_, (_, own))| own.phase != Phase::Skipped).filter_map(|(number, (step, _))| {
            let StepKind::GitUpdate(written) = &step.kind else { return None };
            let scope = RunScope::running(self, status, Some(index)).at_step(List::Steps, number);
            git_update::evaluate(&Evaluator::new(&scope, None), "", written).ok()
        });
        let values = updates.flat_map(|update| update.files).flat_map(|file| file.set).take(MAX_VALUES);
        values.map(|(path, value)| (path, api::shorten(&value.to_string(), MAX_LENGTH))).collect()
    }
}
