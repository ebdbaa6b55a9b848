//! The end of a stage instance: rollback after a failure, cleanup, and the rollback of one that had already ended.

use super::status::{describe_wait, did_its_work, ending, failure_in, has_begun, has_written, steps_of_mut};
use super::steps_of;
use super::turn::{Turn, pending_steps, reset};
use crate::api::{FailureAction, Halt, Phase, Reason, StageStatus, StepKind, StepStatus, WhenStatus, format};
use crate::error::Cause;
use crate::plan::{List, StagePlan, StepPlan};

impl Turn<'_> {
    /// Goes on with a stage whose steps have all ended.
    pub(super) fn conclude_stage(&mut self, index: usize) {
        let (plan, stage) = (&self.plan.stages[index], self.stage(index));
        let halt = stage.halt.clone();
        stage.deadline = None;
        // After Superseded a later run owns the deployment target, so there is nothing of ours to undo.
        let undoes = halt.as_ref().is_some_and(|halt| {
            matches!(halt.action, FailureAction::StageRollback | FailureAction::PipelineRollback)
                && halt.reason != Reason::Superseded
        });
        let rolls_back = has_begun(&stage.rollback_steps)
            || undoes && !stage.before_gates && (has_written(stage) || plan.has_written_rollback());
        if rolls_back && !has_begun(&stage.rollback_steps) && self.must_undo_after_peer(index) {
            return self.show_rollback(index);
        }
        if rolls_back && !self.roll_back(index) {
            return;
        }
        if needs_cleanup(plan, self.stage(index)) && !self.follow_up(index, List::Cleanup) {
            return if rolls_back { self.show_rollback(index) } else { self.show_steps(index) };
        }
        let (phase, cause) = verdict(plan, self.stage(index), halt, rolls_back);
        self.finish_stage(index, phase, cause);
    }

    /// Says whether the rollback steps have ended.
    fn roll_back(&mut self, index: usize) -> bool {
        let ended = self.follow_up(index, List::Rollback);
        self.show_rollback(index);
        ended
    }

    fn show_rollback(&mut self, index: usize) {
        let stage = self.stage(index);
        let waiting = stage.rollback_steps.iter().find(|step| step.phase == Phase::Waiting).map(describe_wait);
        let cause = waiting.or_else(|| stage.halt.as_ref().map(Cause::from));
        self.show_stage(index, Phase::RollingBack, cause);
    }

    /// Runs a list that nothing interrupts, with time of its own.
    fn follow_up(&mut self, index: usize, list: List) -> bool {
        let planned = self.plan.stages[index].list(list);
        let steps = steps_of_mut(self.stage(index), list);
        if !steps.iter().map(|step| &step.name).eq(planned.iter().map(|step| &step.name)) {
            *steps = pending_steps(planned);
        }
        self.advance_list(index, list)
    }

    /// Has a stage that has ended rolled back, if there is anything to undo.
    pub(super) fn request_unwind(&mut self, index: usize, why: &str) {
        let (plan, stage) = (&self.plan.stages[index], self.stage(index));
        if can_unwind(plan, stage) && !has_begun(&stage.rollback_steps) {
            mark_for_unwinding(stage, &format!("rolled back after {why}"));
        }
    }

    pub(super) fn unwind(&mut self, index: usize) {
        let is_linked = self.plan.run.undoes.is_some();
        if !has_begun(&self.stage(index).rollback_steps) {
            let obstacle = match self.status().halt.clone().filter(|_| is_linked) {
                Some(halt) => Err(Cause::from(&halt)),
                None if is_linked => self.environment_approval(index),
                None => Ok(None),
            };
            match obstacle {
                Err(cause) => return self.finish_stage(index, ending(cause.reason), Some(cause)),
                Ok(Some(cause)) => return self.show_stage(index, Phase::Waiting, Some(cause)),
                Ok(None) if self.must_unwind_later(index) => return self.show_rollback(index),
                Ok(None) => {}
            }
        }
        if !self.roll_back(index) {
            return;
        }
        let (plan, stage) = (&self.plan.stages[index], self.stage(index));
        let own = failure_in(stage, List::Steps);
        let (phase, cause) = match failure_in(stage, List::Rollback).filter(|cause| cause.reason == Reason::Superseded)
        {
            Some(cause) if is_linked => (Phase::Cancelled, Some(cause)),
            Some(cause) if own.is_none() => {
                (Phase::Succeeded, Some(Cause::new(cause.reason, format!("not rolled back: {}", cause.message))))
            }
            _ => verdict(plan, stage, stage.halt.clone(), true),
        };
        self.finish_stage(index, phase, cause);
    }

    /// The latest goes first. Instances of one stage go together, unless they share a deployment target or are in lockstep.
    fn must_unwind_later(&self, index: usize) -> bool {
        let (plans, stages) = (&self.plan.stages, &self.decision.status.stages);
        // Those in lockstep count as having ended at once, which keeps their own order from crossing this one.
        let ends = Vec::from_iter(stages.chunk_by(StageStatus::is_in_lockstep_with).flat_map(|peers| {
            std::iter::repeat_n(
                peers.iter().filter(|peer| peer.unwinding).map(|peer| peer.completion_time).max(),
                peers.len(),
            )
        }));
        let goes_first = |other: usize| match stages[other].unwinding {
            // One that has not started may itself be waiting for this one.
            false => {
                stages[other].start_time.is_some()
                    && stages[other].halt.as_ref().is_some_and(|halt| halt.action != FailureAction::MarkAsFailure)
            }
            true => {
                let apart = plans[other].order.group != plans[index].order.group
                    || plans[other].target.is_some() && plans[other].target == plans[index].target;
                apart && (ends[other], other) > (ends[index], index)
            }
        };
        self.must_undo_after_peer(index) || (0..stages.len()).any(goes_first)
    }
}

/// Whether a stage has ended with something that a rollback could undo.
pub(super) fn can_unwind(plan: &StagePlan, stage: &StageStatus) -> bool {
    let has_ended =
        matches!(stage.phase, Phase::Succeeded | Phase::Failed) && stage.attempts > 0 && !stage.before_gates;
    let is_cleaned_up = stage.cleanup_steps.iter().any(did_its_work);
    let is_as_before = is_restored(plan, stage) && (is_cleaned_up || !needs_cleanup(plan, stage));
    has_ended && (!is_as_before || plan.has_written_rollback() && !has_begun(&stage.rollback_steps))
}

pub(super) fn mark_for_unwinding(stage: &mut StageStatus, why: &str) {
    stage.rollback_steps.iter_mut().for_each(reset);
    stage.halt = Some(Cause::new(Reason::RollbackRequested, why).into_halt(FailureAction::StageRollback, true));
    stage.unwinding = true;
    stage.phase = Phase::RollingBack;
}

/// What the last step to say anything about it said. Steps that touch the target never overlap.
fn last_word(
    plan: &StagePlan,
    stage: &StageStatus,
    word: impl Fn(List, &StepKind, &StepStatus, bool) -> Option<bool>,
) -> Option<bool> {
    let list = |list| plan.list(list).iter().zip(steps_of(stage, list)).map(move |pair| (list, pair));
    let said = list(List::Steps)
        .filter(|(_, (plan, _))| !plan.has_undo)
        .chain(list(List::Rollback))
        .filter_map(|(list, (plan, step))| Some((step.start_time, word(list, &plan.kind, step, did_its_work(step))?)));
    said.max_by_key(|(time, _)| *time).map(|(_, word)| word)
}

/// Whether a canary, an object that came with it, a shift of traffic, or a color that missed its swap may be left.
fn needs_cleanup(plan: &StagePlan, stage: &StageStatus) -> bool {
    let word = |_, kind: &StepKind, step: &StepStatus, did_its_work| match kind {
        StepKind::CanaryDeploy(_) | StepKind::TrafficShift(_) if step.wrote => Some(true),
        StepKind::BlueGreenDeploy(_) if step.wrote && plan.concludes_color() => Some(true),
        StepKind::BlueGreenSwap(_) | StepKind::BlueGreenScaleDown(_) if did_its_work && step.wrote => Some(false),
        StepKind::RollingDeploy(_) | StepKind::RollingRollback(_) if did_its_work => Some(false),
        _ => None,
    };
    last_word(plan, stage, word).unwrap_or(false)
}

/// Whether its own rollback steps have undone the change of the step at `position`.
pub(super) fn is_undone(plan: &StagePlan, stage: &StageStatus, position: usize) -> bool {
    let steps = plan.list(List::Rollback).iter().zip(&stage.rollback_steps);
    let mut own = steps.filter(|(plan, _)| plan.undoes.contains(&position));
    // One that waits for an earlier rollback step to fail is skipped, whatever has changed.
    let has_tried =
        own.clone().any(|(plan, step)| plan.order.status != Some(WhenStatus::Failure) || did_its_work(step));
    has_tried
        && !stage.steps[position].repeats_change
        && own.all(|(_, step)| did_its_work(step) || step.reason == Some(Reason::ConditionNotMet))
}

/// The first step whose change its own rollback steps have not undone.
fn not_undone<'a>(plan: &StagePlan, stage: &'a StageStatus) -> Option<&'a StepStatus> {
    let mut steps = stage.steps.iter().enumerate();
    steps.find(|(position, step)| step.needs_undo && !is_undone(plan, stage, *position)).map(|(_, step)| step)
}

/// Before all of a stage's steps run again: forgets the changes that are undone, and marks those that a plugin will
/// take for the old state. A Git repository and a host keep that state themselves.
pub(super) fn settle_changes(plan: &StagePlan, stage: &mut StageStatus) {
    let is_on_host = !stage.host.is_empty();
    for (position, StepPlan { kind, .. }) in plan.steps.iter().enumerate() {
        let is_undone = is_undone(plan, stage, position);
        let keeps_old_state = kind.undo().is_some() || is_on_host && kind.deployed_version().is_some();
        let step = &mut stage.steps[position];
        step.needs_undo &= !is_undone;
        step.repeats_change = step.needs_undo && !keeps_old_state;
    }
}

/// Whether the stable workloads, and what plugins have changed, are as the stage found them.
pub(super) fn is_restored(plan: &StagePlan, stage: &StageStatus) -> bool {
    let word = |list, kind: &StepKind, step: &StepStatus, did_its_work| match kind {
        // Among the steps, one that has made a revision has deployed, not undone.
        StepKind::RollingRollback(_)
            if did_its_work && (list == List::Rollback || !step.outputs.contains_key("revision")) =>
        {
            Some(true)
        }
        StepKind::Pipeline(_) if did_its_work && step.wrote && list == List::Rollback => Some(true),
        StepKind::RollingDeploy(_) | StepKind::RollingRollback(_) | StepKind::Pipeline(_) if step.wrote => Some(false),
        // In a rollback, an edit is part of how its author undoes the stage.
        kind if (kind.is_edit() || kind.is_blue_green()) && step.wrote && list == List::Steps => Some(false),
        _ => None,
    };
    last_word(plan, stage, word).unwrap_or(true) && not_undone(plan, stage).is_none()
}

fn verdict(plan: &StagePlan, stage: &StageStatus, halt: Option<Halt>, rolled_back: bool) -> (Phase, Option<Cause>) {
    let setback = |list, what: &str| {
        failure_in(stage, list).map(|cause| Cause::new(cause.reason, format!("{what} failed: {}", cause.message)))
    };
    let setback = setback(List::Rollback, "the rollback").or_else(|| setback(List::Cleanup, "the cleanup"));
    let Some(Halt { reason, message, step, .. }) = halt else {
        return (if setback.is_some() { Phase::Failed } else { Phase::Succeeded }, setback);
    };
    let (phase, message) = match setback {
        Some(setback) => (Phase::Failed, format!("{message}; then {}", setback.message)),
        None if reason == Reason::Superseded || !has_written(stage) && !stage.unwinding => (ending(reason), message),
        None if !rolled_back => (Phase::Failed, message),
        None if let Some(step) = not_undone(plan, stage) => {
            let fate = if step.repeats_change { "from before the stage's retry may stay" } else { "stays" };
            (Phase::Failed, format!("{message}; not rolled back: the change of step {} {fate}", step.name))
        }
        None if !is_restored(plan, stage) => {
            (Phase::Failed, format!("{message}; not rolled back: no rollingRollback ran in rollbackSteps"))
        }
        None if reason.cancels() && reason != Reason::Interrupted => (Phase::Cancelled, with_remains(stage, message)),
        None => (Phase::RolledBack, with_remains(stage, message)),
    };
    (phase, Some(Cause { reason, message, step }))
}

/// Adds what the rollback could not take back.
fn with_remains(stage: &StageStatus, message: String) -> String {
    let stays = stage.rollback_steps.iter().find_map(|step| step.outputs.get(format::STAYS));
    stays.map_or_else(|| message.clone(), |stays| format!("{message}; not undone: {stays}"))
}
