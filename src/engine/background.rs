//! A `verify` step that samples while the later steps go on. While it passes, its status has its outputs.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::turn::Turn;
use super::{Attempt, steps_of};
use crate::api::{StepKind, StepStatus};
use crate::plan::StepPlan;

impl Turn<'_> {
    fn steps_beside(&self, at: Attempt) -> impl Iterator<Item = (&StepPlan, &StepStatus)> {
        self.plan.stages[at.stage].list(at.list).iter().zip(steps_of(&self.decision.status.stages[at.stage], at.list))
    }

    /// Shows that the step passes. Says whether it is done: its sample must have seen what the last other step did.
    pub(super) fn note_passing(
        &mut self,
        at: Attempt,
        message: &str,
        outputs: &BTreeMap<String, String>,
        sampled: Timestamp,
    ) -> bool {
        let step = self.step(at);
        message.clone_into(&mut step.message);
        step.outputs.clone_from(outputs);
        let mut others = self.steps_beside(at).filter(|(plan, _)| !plan.kind.is_background());
        others.all(|(_, other)| other.phase.is_finished() && other.completion_time <= Some(sampled))
    }

    /// Whether the step would take away pods that an earlier `verify` has not finished judging.
    pub(super) fn awaits_verdict(&self, at: Attempt) -> bool {
        let kind = &self.planned(at).kind;
        self.steps_beside(at).take(at.step).any(|(plan, step)| {
            let StepKind::Verify(verify) = &plan.kind else { return false };
            let needs_them = match kind {
                StepKind::RollingDeploy(_) | StepKind::BlueGreenSwap(_) => verify.compares(),
                StepKind::CanaryDelete(_) => verify.reads_pods(),
                _ => false,
            };
            needs_them && step.runs_in_background() && step.outputs.is_empty()
        })
    }
}
