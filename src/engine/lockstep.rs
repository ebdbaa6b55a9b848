//! A stage whose instances pass each step together, and fail together.
//!
//! An instance that could start a step, or succeed, only says so. At the end of the pass all go on if all have, so that
//! each was found healthy and unfrozen by the same facts.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Attempt;
use super::failure::raise;
use super::status::has_begun;
use super::turn::Turn;
use crate::api::wave::in_lockstep_with;
use crate::api::{self, FailureAction, Phase, Reason, StageStatus};
use crate::error::Cause;
use crate::plan::List;

/// Whether it has passed the meeting point before the step at `position`. The one after the last step is the stage's end.
fn has_passed(stage: &StageStatus, position: usize) -> bool {
    let has_started =
        stage.steps.get(position).is_some_and(|step| step.start_time.is_some() || step.phase.is_finished());
    has_started || stage.phase.is_finished() || has_begun(&stage.cleanup_steps)
}

impl Turn<'_> {
    pub(super) fn peers(&self, index: usize) -> Range<usize> {
        in_lockstep_with(&self.decision.status.stages, index)
    }

    pub(super) fn waiting_for(&self, others: impl IntoIterator<Item = usize>) -> Cause {
        let names = api::list(others.into_iter().map(|other| &self.plan.stages[other].name));
        Cause::new(Reason::WaitingForOthers, format!("waiting for {names}"))
    }

    /// Notes that the instance is ready for the meeting point at `position`. Says whether it must wait there.
    pub(super) fn meets_peers(&mut self, index: usize, position: usize) -> bool {
        let (plan, stage) = (&self.plan.stages[index], &self.decision.status.stages[index]);
        let waits = plan.lockstep && stage.halt.is_none() && !has_passed(stage, position);
        if waits {
            self.pass
                .meetings
                .entry((plan.order.group, plan.wave))
                .or_default()
                .entry(position)
                .or_default()
                .push(index);
        }
        waits
    }

    pub(super) fn open_meetings(&mut self) {
        std::mem::take(&mut self.pass.meetings).into_values().for_each(|points| self.open_one(points));
    }

    /// Opens one meeting point at most, since the steps that start there may keep others from starting.
    fn open_one(&mut self, points: BTreeMap<usize, Vec<usize>>) {
        for (position, arrived) in points {
            let (peers, stages) = (self.peers(arrived[0]), &self.decision.status.stages);
            if arrived.iter().any(|index| stages[*index].halt.is_some()) {
                return;
            }
            let is_late = |peer: &usize| arrived.binary_search(peer).is_err() && !has_passed(&stages[*peer], position);
            let late = Vec::from_iter(peers.filter(is_late));
            if late.is_empty() {
                return arrived.into_iter().for_each(|index| self.pass_meeting(index, position));
            }
            let cause = self.waiting_for(late);
            for index in arrived {
                if self.stage(index).steps.iter().all(|step| !step.phase.is_active() || step.runs_in_background()) {
                    self.show_stage(index, Phase::Waiting, Some(cause.clone()));
                }
            }
        }
    }

    fn pass_meeting(&mut self, stage: usize, step: usize) {
        let at = Attempt { stage, list: List::Steps, step, number: 0 };
        self.show_stage(stage, Phase::Running, None);
        if self.stage(stage).halt.is_some() {
            // A peer has just failed to start.
        } else if step == self.stage(stage).steps.len() {
            self.conclude_stage(stage);
        } else if let Err(cause) = self.start_step(at) {
            self.step_failed(at, cause);
        }
    }

    /// Stops the others when the instance at `index` fails, for the `cause` that names it.
    pub(super) fn halt_peers(&mut self, index: usize, cause: &Cause, action: FailureAction) {
        let is_kept = matches!(action, FailureAction::MarkAsFailure | FailureAction::Abort);
        let stopped = Cause::new(Reason::Interrupted, format!("stopped after {}", cause.message));
        // Short of a total halt, MarkAsFailure would let them go on to their promotion.
        let halt = stopped.into_halt(if is_kept { action } else { FailureAction::StageRollback }, is_kept);
        for peer in self.peers(index).filter(|peer| *peer != index) {
            let stage = self.stage(peer);
            if stage.phase.is_finished() || has_begun(&stage.cleanup_steps) {
                continue;
            } else if stage.start_time.is_some() {
                raise(&mut stage.halt, halt.clone());
            } else {
                self.finish_stage(peer, Phase::Skipped, Some(Cause::new(Reason::EarlierFailure, "")));
            }
        }
    }

    /// In each infrastructure the last Service is undone first.
    pub(super) fn must_undo_after_peer(&self, index: usize) -> bool {
        let (stages, own) = (&self.decision.status.stages, &self.decision.status.stages[index]);
        stages[index + 1..self.peers(index).end].iter().any(|later| {
            later.halt.is_some()
                && later.unwinding == own.unwinding
                && (&later.infrastructure, &later.environment) == (&own.infrastructure, &own.environment)
        })
    }
}
