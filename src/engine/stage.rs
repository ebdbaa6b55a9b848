//! A stage instance's way forward: order, gates, steps.

use super::all_steps;
use super::graph::{self, Standing};
use super::status::{all_steps_mut, describe_wait, ending, has_written};
use super::turn::{Site, Turn};
use super::undo::is_restored;
use super::waves::{Siblings, is_baking};
use crate::api::{FailureAction, Phase, Reason, Time, because};
use crate::error::Cause;
use crate::expr::Evaluator;
use crate::plan::{self, List};

impl Turn<'_> {
    pub(super) fn advance_stage(&mut self, index: usize, standing: Standing, siblings: Siblings) {
        let stage = &self.decision.status.stages[index];
        if stage.unwinding {
            self.unwind(index);
        } else if !stage.phase.is_finished() {
            if stage.start_time.is_none()
                && let Err(cause) = self.try_start_stage(index, standing, siblings)
            {
                self.fail_unstarted_stage(index, cause);
            }
            let stage = &self.decision.status.stages[index];
            if stage.start_time.is_some() && !stage.phase.is_finished() {
                self.run_stage(index);
            }
        }
        if self.decision.status.stages[index].holds_lock {
            self.decision.locks.extend(self.plan.target_key(&self.plan.stages[index]));
        }
    }

    fn try_start_stage(&mut self, index: usize, standing: Standing, siblings: Siblings) -> Result<(), Cause> {
        let (plan, stage) = (&self.plan.stages[index], &self.decision.status.stages[index]);
        // A person has asked for one that ran before.
        let (phase, is_asked_for) = (stage.phase, stage.attempts > 0 && stage.deployed_by.is_empty());
        let (order, failed) = (&plan.order, !is_asked_for && siblings.have_failed(plan));
        let skip = |turn: &mut Self, reason| turn.finish_stage(index, Phase::Skipped, Some(Cause::new(reason, "")));
        if let Some(halt) = self.halt_from_run(index) {
            match phase {
                Phase::Waiting if halt.total => self.finish_stage(index, ending(halt.reason), Some(Cause::from(&halt))),
                _ => skip(self, Reason::EarlierFailure),
            }
            return Ok(());
        }
        if !standing.ready {
            // What it waits for has been opened again.
            self.show_stage(index, Phase::Pending, None);
            return Ok(());
        }
        if let Some(reason) = graph::skip_reason(order, standing, failed) {
            skip(self, reason);
            return Ok(());
        }
        if phase == Phase::Pending {
            if self.is_paused() || !siblings.leave_room_for(plan) {
                return Ok(());
            }
            if self.stage(index).attempts == 0 && !self.conditions_hold(Site::Stage(index), order)? {
                skip(self, Reason::ConditionNotMet);
                return Ok(());
            }
        }
        let hold = self.stage(index).hold.clone();
        let previews_first =
            !self.has_previewed(index) && !self.decision.status.stages[self.peers(index)].iter().any(has_written);
        let obstacle = match self.held(order, &hold) {
            None if previews_first => self.fix_artifacts_with_siblings(index, None)?,
            None => self.pass_gates(index)?,
            held => held,
        };
        match obstacle {
            Some(cause) if cause.reason == Reason::Running => self.show_stage(index, Phase::Running, Some(cause)),
            Some(cause) => self.show_stage(index, Phase::Waiting, Some(cause)),
            None => {
                self.start_clock(index)?;
                self.show_stage(index, Phase::Running, None);
                let (now, stage) = (self.now, self.stage(index));
                stage.attempts += 1;
                stage.start_time = Some(now);
                stage.before_gates = previews_first;
            }
        }
        Ok(())
    }

    /// Whether the `dryRun` and `diff` steps at the stage's start have ended.
    fn has_previewed(&self, index: usize) -> bool {
        let mut previews = self.decision.status.stages[index].steps.iter().take(self.plan.stages[index].previews());
        previews.all(|step| step.phase.is_finished())
    }

    /// Takes a stage through its gates after its previews. Gives what keeps them shut, if anything.
    fn pass_gates_late(&mut self, index: usize) -> Result<Option<Cause>, Cause> {
        let stage = self.stage(index);
        if let Some(halt) = &mut stage.halt {
            // Not even a step that is meant to run after a failure may go past shut gates.
            halt.total = true;
            return Ok(None);
        }
        stage.deadline = None;
        let obstacle = self.pass_gates(index)?;
        if obstacle.is_none() {
            self.start_clock(index)?;
            self.stage(index).before_gates = false;
        }
        Ok(obstacle)
    }

    fn start_clock(&mut self, index: usize) -> Result<(), Cause> {
        let read = |evaluator: &Evaluator, field_path: &str| {
            let timeout = self.plan.stages[index].timeout.as_ref();
            timeout.map(|field| plan::duration(evaluator, &format!("{field_path}.timeout"), field)).transpose()
        };
        let (limit, now) = (self.evaluate(Site::Stage(index), read)?, self.now);
        self.stage(index).deadline = limit.map(|limit| Time::after(now, limit));
        Ok(())
    }

    pub(super) fn fail_unstarted_stage(&mut self, index: usize, cause: Cause) {
        self.fail_stage(index, cause.clone());
        self.finish_stage(index, ending(cause.reason), Some(cause));
    }

    fn run_stage(&mut self, index: usize) {
        if self.is_under_way(index) {
            if let Some(halt) = self.halt_from_run(index) {
                super::failure::raise(&mut self.stage(index).halt, halt);
            }
            let (plan, stage) = (&self.plan.stages[index], self.stage(index));
            // A stage's timeout is for the steps that are written.
            let is_baking = is_baking(plan, stage);
            stage.deadline.take_if(|_| is_baking);
            let deadline = stage.deadline;
            if self.is_due(deadline) {
                self.stage(index).deadline = None;
                let cause = Cause::new(Reason::Timeout, "the stage timed out; raise its timeout if it needs longer");
                self.fail_stage(index, cause);
            }
            if self.stage(index).before_gates && self.has_previewed(index) {
                match self.pass_gates_late(index) {
                    Ok(None) => {}
                    Ok(Some(cause)) => return self.show_stage(index, Phase::Waiting, Some(cause)),
                    Err(cause) => self.fail_stage(index, cause),
                }
            }
        }
        self.watch_health(index);
        if !self.advance_list(index, List::Steps) {
            self.show_steps(index);
        } else if self.may_conclude(index) && !self.meets_peers(index, self.plan.stages[index].steps.len()) {
            self.conclude_stage(index);
        }
    }

    /// A stage runs while one of its steps does, and otherwise waits for what they wait for.
    pub(super) fn show_steps(&mut self, index: usize) {
        let (pause, stage) = (self.pause(), self.stage(index));
        let in_phase = |phase| all_steps(stage).find(|step| step.phase == phase && !step.runs_in_background());
        let (phase, cause) = match (in_phase(Phase::Running), in_phase(Phase::Waiting)) {
            (Some(_), _) => (Phase::Running, None),
            (None, Some(step)) => (Phase::Waiting, Some(describe_wait(step))),
            (None, None) if pause.is_some() => (Phase::Waiting, pause),
            (None, None) => return self.show_between_steps(index),
        };
        self.show_stage(index, phase, cause);
    }

    /// One that waits for its peers goes on doing so while its health is looked at anew, as after a restart.
    pub(super) fn show_between_steps(&mut self, index: usize) {
        let stage = self.stage(index);
        if stage.reason != Some(Reason::WaitingForOthers) || !stage.step.is_empty() {
            self.show_stage(index, Phase::Running, None);
        }
    }

    pub(super) fn show_stage(&mut self, index: usize, phase: Phase, cause: Option<Cause>) {
        let (shown, reason) = (&self.decision.status.stages[index], cause.as_ref().map(|cause| cause.reason));
        let (message, step) = cause.map(|cause| (cause.message, cause.step)).unwrap_or_default();
        if (shown.phase, shown.reason, &shown.message, &shown.step) != (phase, reason, &message, &step) {
            let stage = self.stage(index);
            (stage.phase, stage.reason, stage.message, stage.step) = (phase, reason, message, step);
        }
    }

    pub(super) fn finish_stage(&mut self, index: usize, mut phase: Phase, mut cause: Option<Cause>) {
        // A retry that never starts must not erase what the attempt before it did.
        let (plan, stage) = (&self.plan.stages[index], self.stage(index));
        let retry_never_started = stage.attempts > 0 && stage.start_time.is_none() && !stage.unwinding;
        if retry_never_started && (phase == Phase::Skipped || !is_restored(plan, stage)) {
            let why = cause.as_ref().map_or("", |cause| &cause.message);
            phase = Phase::Failed;
            cause = Some(Cause::new(Reason::Interrupted, format!("its retry did not start{}", because(why))));
        }
        self.show_stage(index, phase, cause);
        let (now, outlasts) = (self.now, graph::outlasts_failure(&self.plan.stages[index].order));
        let run_halt = self.status().halt.clone().filter(|halt| halt.action == FailureAction::PipelineRollback);
        let stage = self.stage(index);
        let was_unwinding = std::mem::take(&mut stage.unwinding);
        stage.completion_time = (phase != Phase::Skipped).then_some(now);
        stage.holds_lock = false;
        stage.deadline = None;
        stage.halt = None;
        all_steps_mut(stage).filter(|step| step.phase == Phase::Pending).for_each(|step| step.phase = Phase::Skipped);
        // It had not ended when the pipeline began to roll back, and has not rolled back itself.
        if let Some(halt) =
            run_halt.filter(|_| retry_never_started || phase == Phase::Succeeded && !was_unwinding && !outlasts)
        {
            self.request_unwind(index, &halt.message);
        }
    }
}
