//! What follows a failure: which strategy applies, and how a halt spreads from a step to its stage and run.

use jiff::SignedDuration;

use super::Attempt;
use super::graph::outlasts_failure;
use super::status::{ending, remember_attempt};
use super::turn::{Site, Turn};
use crate::api::FailureAction::{
    self, Abort, Ignore, ManualIntervention, MarkAsFailure, MarkAsSuccess, PipelineRollback, Retry, StageRollback,
};
use crate::api::{ErrorClass, FailureStrategy, Halt, Phase, Reason, StepKind, Time};
use crate::error::Cause;
use crate::plan::{self, List};

/// The first cause stays. The action and reach only grow.
pub(super) fn raise(slot: &mut Option<Halt>, new: Halt) {
    let weight =
        |action| [MarkAsFailure, StageRollback, PipelineRollback, Abort].iter().position(|known| *known == action);
    let halt = slot.get_or_insert_with(|| new.clone());
    halt.total |= new.total;
    if weight(new.action) > weight(halt.action) {
        halt.action = new.action;
    }
}

fn matching(strategies: &[FailureStrategy], reason: Reason) -> Option<&FailureStrategy> {
    [reason.into(), ErrorClass::AllErrors]
        .iter()
        .find_map(|class| strategies.iter().find(|strategy| strategy.errors.contains(class)))
}

/// Whether the action ends the stage.
fn is_final(action: FailureAction) -> bool {
    matches!(action, StageRollback | PipelineRollback | MarkAsFailure | Abort)
}

impl<'a> Turn<'a> {
    /// The nearest strategy that matches, and whether it is the step's own.
    fn strategy(&self, site: Site, reason: Reason) -> Option<(&'a FailureStrategy, bool)> {
        let (of_step, stage): (&[_], _) = match site {
            Site::Run => (&[], None),
            Site::Stage(index) => (&[], Some(index)),
            Site::Step(at) => (&self.planned(at).strategies, Some(at.stage)),
        };
        // A stage's strategy must not retry or ignore the rollback that it has caused.
        let inherits = !matches!(site, Site::Step(at) if at.list != List::Steps);
        let of_stage = stage.map(|index| &self.plan.stages[index].strategies);
        let outer = of_stage.into_iter().chain([&self.plan.strategies]).filter(|_| inherits);
        let mut levels = of_step.iter().chain(outer).enumerate();
        levels.find_map(|(level, strategies)| Some((matching(strategies, reason)?, level == 0 && !of_step.is_empty())))
    }

    /// For a failure that is no step's, such as a gate's or a timeout. Nothing can go on past it.
    pub(super) fn final_action(&self, site: Site, reason: Reason) -> FailureAction {
        let Some((strategy, _)) = self.strategy(site, reason) else { return StageRollback };
        let mut actions = [strategy.action].into_iter().chain(strategy.then);
        actions.find(|action| is_final(*action)).unwrap_or_default()
    }

    pub(super) fn asks_a_person(&self, site: Site, reason: Reason) -> bool {
        let actions = self.strategy(site, reason).map(|(strategy, _)| [Some(strategy.action), strategy.then]);
        actions.is_some_and(|actions| actions.contains(&Some(ManualIntervention)))
    }

    pub(super) fn step_failed(&mut self, at: Attempt, cause: Cause) {
        let reason = cause.reason;
        self.end_step(at, ending(reason), Some(cause));
        self.step(at).outputs.clear();
        if reason == Reason::Superseded {
            return self.conclude_failure(at, StageRollback);
        } else if self.stop_for(at).is_some() {
            return self.conclude_stopped(at);
        }
        let Some((strategy, is_own)) = self.strategy(Site::Step(at), reason) else {
            return self.conclude_failure(at, StageRollback);
        };
        let plan = self.planned(at);
        let was_refused = matches!(plan.kind, StepKind::Approval(_))
            || plan.holds_approval
                && matches!(reason, Reason::ApprovalRejection | Reason::Timeout | Reason::UserMarkedFailure);
        let allowed = |action| {
            if was_refused && !is_own && !is_final(action) && action != Retry { StageRollback } else { action }
        };
        let (mut action, mut then) = (allowed(strategy.action), allowed(strategy.then.unwrap_or_default()));
        let (made, now) = (self.step(at).retries, self.now);
        if action == Retry {
            if let Ok(Some(pause)) = self.evaluate(Site::Step(at), |evaluator, field_path| {
                plan::retry_pause(evaluator, field_path, strategy, made)
            }) {
                let step = self.step(at);
                remember_attempt(step);
                step.message = format!("retry {} follows, after: {}", made + 1, step.message);
                step.phase = Phase::Running;
                step.completion_time = None;
                step.retries = made + 1;
                step.retry_at = Some(Time::after(now, pause.max(SignedDuration::from_millis(1))));
                return;
            }
            action = then;
            then = StageRollback;
        }
        match self
            .evaluate(Site::Step(at), |evaluator, field_path| plan::intervention_time(evaluator, field_path, strategy))
        {
            Ok(time) if action == ManualIntervention => {
                let step = self.step(at);
                remember_attempt(step);
                step.phase = Phase::Waiting;
                step.completion_time = None;
                step.on_timeout = Some(then);
                step.deadline = Some(Time::after(now, time));
            }
            _ => self.conclude_failure(at, action),
        }
    }

    pub(super) fn watch_intervention(&mut self, at: Attempt) {
        let (action, deadline) = (self.step(at).on_timeout.unwrap_or_default(), self.step(at).deadline);
        if self.stop_for(at).is_some() {
            self.conclude_stopped(at);
        } else if self.is_due(deadline) {
            self.conclude_failure(at, action);
        }
    }

    /// A step that its stage has stopped does not change what the stage's strategy has chosen.
    fn conclude_stopped(&mut self, at: Attempt) {
        let is_marked = self.stage(at.stage).halt.as_ref().is_some_and(|halt| halt.action == MarkAsFailure);
        self.conclude_failure(at, if is_marked { MarkAsFailure } else { StageRollback });
    }

    /// Ends a step that has failed, in the way that `action` says.
    pub(super) fn conclude_failure(&mut self, at: Attempt, action: FailureAction) {
        let reason = self.step(at).reason.unwrap_or(Reason::Unknown);
        if action == MarkAsSuccess {
            remember_attempt(self.step(at));
        }
        let phase = if action == MarkAsSuccess { Phase::Succeeded } else { ending(reason) };
        self.end_step(at, phase, None);
        let step = self.step(at);
        step.ignored = action == Ignore;
        let cause = Cause::in_step(reason, &step.name, &step.message);
        if at.list == List::Steps && !matches!(action, Ignore | MarkAsSuccess) {
            let action = if is_final(action) { action } else { StageRollback };
            self.recall_failure_steps(at);
            self.halt_stage(at.stage, cause, action, reason == Reason::Superseded);
        }
    }

    pub(super) fn halt_stage(&mut self, index: usize, cause: Cause, action: FailureAction, total: bool) {
        let (stage, reason) = (self.stage(index), cause.reason);
        let of_run = Cause::new(reason, stage.qualify(&cause.step, &cause.message));
        // A halt that came from a peer or from the run has reached the peers too.
        let is_news = stage.halt.is_none();
        raise(&mut stage.halt, cause.into_halt(action, total || action == Abort));
        if is_news {
            self.halt_peers(index, &of_run, action);
        }
        if matches!(action, PipelineRollback | Abort) || reason == Reason::Superseded {
            self.halt_run(of_run, action, action != PipelineRollback);
        }
    }

    pub(super) fn halt_run(&mut self, cause: Cause, action: FailureAction, total: bool) {
        let before = self.status().halt.as_ref().map(|halt| halt.action);
        raise(&mut self.status().halt, cause.clone().into_halt(action, total));
        if action == PipelineRollback && !matches!(before, Some(PipelineRollback | Abort)) {
            (0..self.plan.stages.len()).for_each(|index| self.request_unwind(index, &cause.message));
        }
    }

    /// What the run's halt means for a stage, if it reaches it.
    pub(super) fn halt_from_run(&self, index: usize) -> Option<Halt> {
        let halt = self.decision.status.halt.as_ref();
        let halt = halt.filter(|halt| halt.total || !outlasts_failure(&self.plan.stages[index].order))?;
        let action = if halt.action == PipelineRollback { StageRollback } else { halt.action };
        Some(match halt.reason {
            Reason::Deleted | Reason::Cancelled | Reason::PlanLost => Halt { action, ..halt.clone() },
            Reason::Timeout if halt.total && halt.action != Abort => Halt { action, ..halt.clone() },
            _ => {
                Cause::new(Reason::Interrupted, format!("stopped after {}", halt.message)).into_halt(action, halt.total)
            }
        })
    }

    /// Why a step must stop, or not start. Nothing stops a rollback or a cleanup.
    pub(super) fn stop_for(&self, at: Attempt) -> Option<Cause> {
        let halt = self.decision.status.stages[at.stage].halt.as_ref().filter(|_| at.list == List::Steps)?;
        if !halt.total && (halt.action == MarkAsFailure || outlasts_failure(&self.planned(at).order)) {
            return None;
        }
        Some(match halt.total && halt.action != Abort && halt.reason != Reason::Superseded {
            true => Cause::from(halt),
            false => Cause::new(Reason::Interrupted, "stopped because of a failure beside it"),
        })
    }
}
