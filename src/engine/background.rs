//! A `verify` step that samples while the later steps go on. While it passes, its status has its outputs.

use jiff::Timestamp;

use super::turn::{Turn, reset};
use super::{Attempt, steps_of};
use crate::api::{Reason, StepKind, StepStatus, WhenStatus};
use crate::plan::StepPlan;

impl Turn<'_> {
    fn steps_beside(&self, at: Attempt) -> impl Iterator<Item = (&StepPlan, &StepStatus)> {
        self.plan.stages[at.stage].list(at.list).iter().zip(steps_of(&self.decision.status.stages[at.stage], at.list))
    }

    /// Whether a passing sample ends the step: it must have seen what the last other step did.
    pub(super) fn has_outlasted_others(&self, at: Attempt, sampled: Timestamp) -> bool {
        let mut others = self.steps_beside(at).filter(|(plan, _)| !plan.kind.is_background());
        others.all(|(_, other)| other.phase.is_finished() && other.completion_time <= Some(sampled))
    }

    /// After a failure in the background: the steps that are for a failure were skipped too early.
    pub(super) fn recall_failure_steps(&mut self, at: Attempt) {
        let (planned, steps) = (&self.plan.stages[at.stage].steps, &mut self.stage(at.stage).steps);
        let later = planned.iter().zip(steps).skip(at.step + 1).filter(|_| planned[at.step].kind.is_background());
        for (_, step) in later.filter(|(plan, _)| plan.order.status == Some(WhenStatus::Failure)) {
            if step.reason == Some(Reason::ConditionNotMet) {
                reset(step);
            }
        }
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
