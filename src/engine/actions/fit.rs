//! Which action fits which state.

use super::Subject;
use crate::api::Action::{self, *};
use crate::api::{FailureAction, Hold, Phase, Reason, StepKind};
use crate::engine::Attempt;
use crate::engine::graph::with_dependents;
use crate::engine::status::is_in_attempt;
use crate::engine::turn::Turn;
use crate::engine::undo::can_unwind;
use crate::plan::{List, Order};

type Fit = Result<(), String>;

const RAN_BEFORE: &str = "it has run before, and deferring would hide how that ended";

fn need(holds: bool, otherwise: &str) -> Fit {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Turn<'_> {
    pub(super) fn fits(&mut self, action: Action, subject: Subject) -> Fit {
        if matches!(action, Retry | Restore | Defer | Schedule)
            && !matches!(subject, Subject::Step(at) if at.list != List::Steps)
        {
            need(self.status().halt.is_none(), "the run is ending; when it has ended, Retry makes a new one")?;
            need(self.plan.run.undoes.is_none(), "the run is a rollback, and only undoes")?;
        }
        match subject {
            _ if action == Comment => Ok(()),
            Subject::Run => self.fits_run(action),
            Subject::Stage(index) => self.fits_stage(action, index),
            Subject::Step(at) => self.fits_step(action, at),
        }
    }

    fn fits_run(&mut self, action: Action) -> Fit {
        let (is_paused, status) = (self.is_paused(), self.status());
        match action {
            Pause => need(!is_paused, "it is paused already"),
            Resume => need(is_paused, "it is not paused"),
            Cancel => need(status.halt.as_ref().is_none_or(|halt| !halt.total), "it is ending already"),
            BypassFreeze => need(status.freeze_bypassed_by.is_empty(), "it may pass freezes already"),
            _ => Err("it needs a stage or step as its target".to_owned()),
        }
    }

    fn fits_stage(&mut self, action: Action, index: usize) -> Fit {
        let (plan, stage) = (&self.plan.stages[index], self.stage(index).clone());
        let it_is = format!("it is {:?}", stage.phase);
        let is_unstarted = stage.start_time.is_none() && !stage.phase.is_finished();
        let peers = || &self.decision.status.stages[self.peers(index)];
        if matches!(action, Retry | Rollback) && stage.phase.is_finished() {
            need(peers().iter().all(|peer| peer.phase.is_finished()), "others in lockstep with it have not ended")?;
        } else if matches!(action, Defer | Restore) && stage.lockstep {
            need(peers().iter().all(|peer| peer.start_time.is_none()), "others in lockstep with it have started")?;
        }
        match action {
            Approve | Reject => {
                let at_gate = (is_unstarted || stage.unwinding || stage.before_gates)
                    && stage.reason == Some(Reason::WaitingForApproval)
                    && stage.phase == Phase::Waiting;
                need(at_gate, "it is not waiting for an Environment's approval")
            }
            Start | Schedule | Unschedule => {
                need(is_unstarted, &it_is).and(fits_hold(action, &plan.order, &stage.hold))
            }
            Defer => {
                need(is_unstarted, &it_is).and(need(stage.attempts == 0, RAN_BEFORE))?;
                let affected = with_dependents(&self.plan.stages, |stage| &stage.order, index);
                let holder = affected.into_iter().find(|other| self.holds_approval(*other));
                holder.map_or(Ok(()), |other| {
                    Err(format!("that would pass over the approval in {}", self.plan.stages[other].name))
                })
            }
            Restore => need(stage.phase == Phase::Deferred, "it is not deferred"),
            Retry => need(stage.phase == Phase::Succeeded || stage.phase.is_failure(), &it_is),
            Rollback => {
                need(stage.phase.is_finished(), &it_is).and(need(can_unwind(plan, &stage), "it has nothing to undo"))
            }
            Cancel => {
                let is_over =
                    stage.phase.is_finished() || stage.unwinding || !is_unstarted && !self.is_under_way(index);
                need(!is_over && stage.halt.is_none_or(|halt| !halt.total), "it has ended, or is ending")
            }
            MarkAsSuccess | Ignore => Err("it is for a step that waits for an intervention".to_owned()),
            Pause | Resume | BypassFreeze | Comment => Err("it is for the whole run, so leave target out".to_owned()),
        }
    }

    /// Gates that cannot be read count as holding one.
    fn holds_approval(&mut self, index: usize) -> bool {
        let is_gated =
            !matches!(self.gates(index), Ok(Ok(gates)) if gates.is_none_or(|gates| gates.approval.is_none()));
        is_gated || self.plan.stages[index].steps.iter().any(|step| step.holds_approval)
    }

    fn fits_step(&mut self, action: Action, at: Attempt) -> Fit {
        let (plan, step) = (self.planned(at), self.step(at).clone());
        let it_is = format!("it is {:?}", step.phase);
        let is_unstarted = step.start_time.is_none() && step.on_timeout.is_none() && !step.phase.is_finished();
        match action {
            Retry | MarkAsSuccess | Ignore | Rollback if step.on_timeout.is_some() => Ok(()),
            Approve | Reject => {
                need(matches!(plan.kind, StepKind::Approval(_)) && is_in_attempt(&step), "it is not a waiting approval")
            }
            Cancel => need(step.phase.is_active() && !step.stopping, &it_is),
            Start => need(is_unstarted, &it_is).and(fits_hold(action, &plan.order, &step.hold)),
            MarkAsSuccess | Ignore | Rollback => Err("it is not waiting for an intervention".to_owned()),
            _ if at.list != List::Steps => Err("it is a rollback step".to_owned()),
            Schedule | Unschedule => need(is_unstarted, &it_is).and(fits_hold(action, &plan.order, &step.hold)),
            Defer => {
                need(is_unstarted, &it_is).and(need(step.attempts == 0, RAN_BEFORE))?;
                let steps = &self.plan.stages[at.stage].steps;
                let holder = with_dependents(steps, |step| &step.order, at.step)
                    .into_iter()
                    .find(|other| steps[*other].holds_approval);
                holder.map_or(Ok(()), |other| Err(format!("that would pass over the approval {}", steps[other].name)))
            }
            Restore => need(step.phase == Phase::Deferred, "it is not deferred").and(self.can_reopen_in(at.stage)),
            Retry => need(step.phase == Phase::Succeeded || step.phase.is_failure(), &it_is)
                .and(self.can_reopen_in(at.stage)),
            Pause | Resume | BypassFreeze | Comment => Err("it is for the whole run, so leave target out".to_owned()),
        }
    }

    /// One step can run again only where the work of those before it still stands.
    fn can_reopen_in(&mut self, index: usize) -> Fit {
        let stage = self.stage(index);
        let is_undone = crate::engine::status::has_begun(&stage.rollback_steps) || stage.unwinding;
        let is_ending =
            stage.halt.as_ref().is_some_and(|halt| halt.total || halt.action != FailureAction::MarkAsFailure)
                || stage.cleanup_steps.iter().any(|step| step.phase.is_active());
        let has_stopped_peers = stage.lockstep && (stage.halt.is_some() || stage.phase.is_finished());
        need(!has_stopped_peers, "its stage is in lockstep; Retry the stage once it has ended")?;
        let may_retry = !is_undone && !is_ending && stage.phase != Phase::Cancelled;
        need(may_retry, "its stage is rolled back, cancelled or ending; Retry the stage once it has ended")
    }
}

fn fits_hold(action: Action, order: &Order, hold: &Hold) -> Fit {
    match action {
        Start => need(
            order.manual && !hold.released || hold.scheduled_at.is_some(),
            "it is neither manual nor scheduled, or was started already",
        ),
        Unschedule => need(hold.scheduled_at.is_some(), "it is not scheduled"),
        _ => Ok(()),
    }
}
