//! A stage instance's life: lock, steps, rollback after a failure, cleanup.

use super::{Cause, Lock, Turn, ending, pending_steps, steps_of, steps_of_mut};
use crate::api::{Phase, Reason, StageStatus, StepKind, StepStatus, Time};
use crate::plan::{self, List, StagePlan};

impl Turn<'_> {
    fn stage(&mut self, index: usize) -> &mut StageStatus {
        &mut self.decision.status.stages[index]
    }

    pub(super) fn advance_stage(&mut self, index: usize, halt: Option<&Cause>, after_failure: bool) {
        let stage = self.stage(index);
        if stage.phase.is_finished() {
            return;
        }
        if stage.start_time.is_none() {
            match halt {
                Some(cause) if stage.phase == Phase::Waiting => {
                    return self.finish_stage(index, ending(cause.reason), Some(cause.clone()));
                }
                _ if halt.is_some() || after_failure => return self.finish_stage(index, Phase::Skipped, None),
                _ => {}
            }
            if !self.take_lock(index) {
                return;
            }
            if let Err(cause) = self.start_stage(index) {
                return self.finish_stage(index, Phase::Failed, Some(cause));
            }
        }
        self.run_stage(index, halt);
        if self.stage(index).holds_lock {
            self.decision.locks.extend(self.plan.release(&self.plan.stages[index]));
        }
    }

    fn take_lock(&mut self, index: usize) -> bool {
        let Some(release) = self.plan.release(&self.plan.stages[index]) else { return true };
        let holder = match self.facts.locks.get(&release) {
            Some(Lock::Held) => {
                self.stage(index).holds_lock = true;
                return true;
            }
            Some(Lock::Behind(run)) => format!("run {run}"),
            None => "other runs".to_owned(),
        };
        let stage = self.stage(index);
        stage.phase = Phase::Waiting;
        stage.reason = Some(Reason::WaitingForLock);
        stage.message = format!("waiting for {holder} to finish with {} in {}", release.service, release.environment);
        self.decision.locks.insert(release);
        false
    }

    fn start_stage(&mut self, index: usize) -> Result<(), Cause> {
        let (plan, now) = (&self.plan.stages[index], self.now);
        let stage = self.stage(index);
        (stage.phase, stage.reason, stage.start_time) = (Phase::Running, None, Some(now));
        stage.message.clear();
        if let Some(timeout) = &plan.timeout {
            let place = format!("stages.{}.timeout", plan.stage);
            let limit = self.evaluate(Some(index), &place, |evaluator| plan::duration(evaluator, &place, timeout))?;
            self.stage(index).deadline = Some(Time::after(now, limit));
        }
        if let Some(deployment) = self.plan.deployment(plan) {
            let place = format!("{}.artifacts", deployment.service_place());
            self.stage(index).artifacts =
                self.evaluate(Some(index), &place, |evaluator| deployment.images(evaluator))?;
        }
        Ok(())
    }

    fn run_stage(&mut self, index: usize, halt: Option<&Cause>) {
        let plan = &self.plan.stages[index];
        let deadline = self.stage(index).deadline;
        let timed_out =
            self.is_due(deadline).then(|| Cause::new(Reason::Timeout, "the stage timed out; raise its timeout"));
        if !self.advance_list(index, List::Steps, halt.or(timed_out.as_ref())) {
            return;
        }
        let stage = self.stage(index);
        stage.deadline = None;
        let failure = failure_in(stage, List::Steps);
        // A later run owns the release, so there is nothing of ours to undo.
        let undoes = failure.as_ref().is_some_and(|cause| cause.reason != Reason::Superseded);
        if undoes && (has_written(stage) || plan.rollback_steps.is_some() || !stage.rollback_steps.is_empty()) {
            stage.phase = Phase::RollingBack;
            (stage.reason, stage.message) =
                failure.clone().map(|cause| (Some(cause.reason), cause.message)).unwrap_or_default();
            if !self.follow_up(index, List::Rollback) {
                return;
            }
        }
        if leaves_canary(plan, self.stage(index)) && !self.follow_up(index, List::Cleanup) {
            return;
        }
        let (phase, cause) = verdict(plan, self.stage(index), failure);
        self.finish_stage(index, phase, cause);
    }

    /// Runs a list that nothing interrupts, with time of its own.
    fn follow_up(&mut self, index: usize, list: List) -> bool {
        let planned = self.plan.stages[index].list(list);
        let steps = steps_of_mut(self.stage(index), list);
        if !steps.iter().map(|step| &step.name).eq(planned.iter().map(|step| &step.name)) {
            *steps = pending_steps(planned);
        }
        self.advance_list(index, list, None)
    }

    fn finish_stage(&mut self, index: usize, phase: Phase, cause: Option<Cause>) {
        let now = self.now;
        let stage = self.stage(index);
        stage.phase = phase;
        (stage.reason, stage.message) = cause.map(|cause| (Some(cause.reason), cause.message)).unwrap_or_default();
        stage.completion_time = (phase != Phase::Skipped).then_some(now);
        stage.holds_lock = false;
        stage.deadline = None;
        for step in stage.steps.iter_mut().filter(|step| step.phase == Phase::Pending) {
            step.phase = Phase::Skipped;
        }
    }
}

fn has_written(stage: &StageStatus) -> bool {
    stage.steps.iter().any(|step| step.wrote)
}

fn failure_in(stage: &StageStatus, list: List) -> Option<Cause> {
    let step = steps_of(stage, list).iter().find(|step| step.phase.is_failure())?;
    Some(Cause::new(step.reason.unwrap_or(Reason::Unknown), format!("{}: {}", step.name, step.message)))
}

/// The steps and rollback steps, in the order in which they ran.
fn history<'a>(
    plan: &'a StagePlan,
    stage: &'a StageStatus,
) -> impl DoubleEndedIterator<Item = (&'a StepKind, &'a StepStatus)> {
    let list = |list| plan.list(list).iter().map(|step| &step.kind).zip(steps_of(stage, list));
    list(List::Steps).chain(list(List::Rollback))
}

/// Whether a canary, or an object that came with it, may be left.
fn leaves_canary(plan: &StagePlan, stage: &StageStatus) -> bool {
    let last_word = history(plan, stage).rev().find_map(|(kind, step)| match kind {
        StepKind::CanaryDeploy(_) if step.wrote => Some(true),
        StepKind::RollingDeploy(_) | StepKind::RollingRollback {} if step.phase == Phase::Succeeded => Some(false),
        _ => None,
    });
    last_word.unwrap_or(false)
}

/// Whether the stable workloads are as the stage found them.
fn is_restored(plan: &StagePlan, stage: &StageStatus) -> bool {
    let last_word = history(plan, stage).rev().find_map(|(kind, step)| match kind {
        StepKind::RollingRollback {} if step.phase == Phase::Succeeded => Some(true),
        StepKind::RollingDeploy(_) | StepKind::RollingRollback {} if step.wrote => Some(false),
        _ => None,
    });
    last_word.unwrap_or(true)
}

fn verdict(plan: &StagePlan, stage: &StageStatus, failure: Option<Cause>) -> (Phase, Option<Cause>) {
    let setback = |list, what: &str| {
        failure_in(stage, list).map(|cause| Cause::new(cause.reason, format!("{what} failed: {}", cause.message)))
    };
    let setback = setback(List::Rollback, "the rollback").or_else(|| setback(List::Cleanup, "the cleanup"));
    let Some(Cause { reason, message }) = failure else {
        return (if setback.is_some() { Phase::Failed } else { Phase::Succeeded }, setback);
    };
    let (phase, message) = match setback {
        Some(setback) => (Phase::Failed, format!("{message}; then {}", setback.message)),
        None if !has_written(stage) || reason == Reason::Superseded => (ending(reason), message),
        None if !is_restored(plan, stage) => {
            (Phase::Failed, format!("{message}; not rolled back: rollbackSteps has no rollingRollback"))
        }
        None if reason.cancels() => (Phase::Cancelled, message),
        None => (Phase::RolledBack, message),
    };
    (phase, Some(Cause { reason, message }))
}
