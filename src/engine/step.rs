//! A step's life: start, reports, deadline, stop.

use jiff::SignedDuration;

use super::{Attempt, Cause, Intent, Report, Turn, ending, steps_of_mut};
use crate::api::{Phase, Reason, StepStatus, Time, duration};
use crate::plan::{self, List};

/// How long a step may take to stop before the run goes on without its word.
const STOP_TIME: SignedDuration = SignedDuration::from_secs(45);

impl Turn<'_> {
    fn step(&mut self, at: Attempt) -> &mut StepStatus {
        &mut steps_of_mut(&mut self.decision.status.stages[at.stage], at.list)[at.step]
    }

    /// Runs the list's steps in turn, and says whether all have ended.
    pub(super) fn advance_list(&mut self, stage: usize, list: List, halt: Option<&Cause>) -> bool {
        let mut failed = false;
        for step in 0..self.plan.stages[stage].list(list).len() {
            let at = Attempt { stage, list, step, number: 0 };
            match (self.step(at).phase, halt) {
                (Phase::Pending, _) if failed => self.step(at).phase = Phase::Skipped,
                (Phase::Pending, Some(cause)) => self.fail_step(at, cause.clone()),
                (Phase::Pending, None) => self.start_step(at),
                _ => {}
            }
            if self.step(at).phase.is_active() {
                let number = self.step(at).attempts;
                self.watch_step(Attempt { number, ..at }, halt);
            }
            let phase = self.step(at).phase;
            if !phase.is_finished() {
                return false;
            }
            failed |= phase.is_failure();
        }
        true
    }

    fn start_step(&mut self, at: Attempt) {
        let (stage, now) = (&self.plan.stages[at.stage], self.now);
        let plan = &stage.list(at.list)[at.step];
        let place = stage.place(at.list, plan);
        match self.evaluate(Some(at.stage), &place, |evaluator| plan::step_budget(evaluator, &place, plan)) {
            Ok(budget) => {
                let step = self.step(at);
                step.phase = Phase::Running;
                step.attempts += 1;
                step.start_time = Some(now);
                step.deadline = Some(Time::after(now, budget));
            }
            Err(cause) => self.fail_step(at, cause),
        }
    }

    fn watch_step(&mut self, at: Attempt, halt: Option<&Cause>) {
        let needs_target = self.plan.stages[at.stage].list(at.list)[at.step].kind.needs_target();
        let (report, now) = (self.facts.reports.get(&at), self.now);
        let step = self.step(at);
        match report {
            Some(Report::Done { .. } | Report::Failed(_) | Report::Stopped) if step.stopping => {
                return self.end_stopped(at);
            }
            Some(Report::Done { message, outputs }) => {
                (step.message, step.outputs) = (message.clone(), outputs.clone());
                return self.end_step(at, Phase::Succeeded);
            }
            Some(Report::Failed(cause)) => return self.fail_step(at, cause.clone()),
            Some(Report::Waiting(message)) if !step.stopping => step.message.clone_from(message),
            Some(Report::Saved(state)) => {
                step.state = Some(state.clone());
                step.wrote |= needs_target && !step.stopping;
            }
            _ => {}
        }
        let deadline = step.deadline;
        let overdue = self.is_due(deadline);
        let step = self.step(at);
        if step.stopping && overdue {
            return self.end_stopped(at);
        }
        if !step.stopping
            && let Some(cause) = halt.cloned().or_else(|| overdue.then(|| timeout(step)))
        {
            step.message = match step.message.as_str() {
                "" => cause.message,
                last => format!("{}; last: {last}", cause.message),
            };
            let deadline = Some(Time::after(now, STOP_TIME));
            (step.stopping, step.reason, step.deadline) = (true, Some(cause.reason), deadline);
            self.is_due(deadline);
        }
        let intent = if self.step(at).stopping { Intent::Stop } else { Intent::Run };
        self.decision.active.insert(at, intent);
    }

    fn end_stopped(&mut self, at: Attempt) {
        let reason = self.step(at).reason.unwrap_or(Reason::Unknown);
        self.end_step(at, ending(reason));
    }

    fn fail_step(&mut self, at: Attempt, cause: Cause) {
        let step = self.step(at);
        (step.reason, step.message) = (Some(cause.reason), cause.message);
        self.end_step(at, ending(cause.reason));
    }

    fn end_step(&mut self, at: Attempt, phase: Phase) {
        let now = self.now;
        let step = self.step(at);
        (step.phase, step.completion_time) = (phase, Some(now));
        (step.deadline, step.state, step.stopping) = (None, None, false);
    }
}

fn timeout(step: &StepStatus) -> Cause {
    let budget = step.deadline.zip(step.start_time).map(|(deadline, start)| deadline.duration_since(start));
    let budget = duration::format(budget.unwrap_or_default());
    Cause::new(Reason::Timeout, format!("timed out after {budget}; raise the step's timeout if it needs longer"))
}
