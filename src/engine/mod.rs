//! Decides what a run does next. It is a pure function, and the run's status is all its memory.

mod stage;
mod step;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use summary::{pending, refuse};

use crate::api::{FreeForm, Phase, Problem, Reason, RunStatus, StageStatus, StepStatus, Time};
use crate::expr::Evaluator;
use crate::plan::{self, List, Plan, ReleaseKey, RunScope, StagePlan, StepPlan};

/// One try of one step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub stage: usize,
    pub list: List,
    pub step: usize,
    pub number: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Run,
    Stop,
}

/// Why something failed or is cancelled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
}

impl Cause {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<Problem> for Cause {
    fn from(problem: Problem) -> Self {
        Self::new(Reason::InvalidDefinition, problem.to_string())
    }
}

/// The latest word from an attempt.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Waiting(String),
    /// Keep this state. A step that works on a target saves before its first write.
    Saved(FreeForm),
    Done {
        message: String,
        outputs: BTreeMap<String, String>,
    },
    Failed(Cause),
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lock {
    Held,
    /// The run of this name holds it, or is next.
    Behind(String),
}

/// What has happened outside the status.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub reports: BTreeMap<Attempt, Report>,
    pub locks: BTreeMap<ReleaseKey, Lock>,
    /// The run must undo what is in flight, and end.
    pub halt: Option<Cause>,
}

/// Persist `status` first, then make the rest true. Each set is the whole, not a change.
#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub status: RunStatus,
    pub active: BTreeMap<Attempt, Intent>,
    /// The locks that the run holds or waits for.
    pub locks: BTreeSet<ReleaseKey>,
    pub wake_at: Option<Timestamp>,
}

pub fn advance(plan: &Plan, status: &RunStatus, facts: &Facts, now: Timestamp) -> Decision {
    let decision = Decision { status: status.clone(), active: BTreeMap::new(), locks: BTreeSet::new(), wake_at: None };
    if status.phase.is_finished() {
        return decision;
    }
    let mut turn = Turn { plan, facts, now, decision };
    turn.run();
    turn.decision
}

/// One call of [`advance`].
struct Turn<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    now: Timestamp,
    decision: Decision,
}

impl Turn<'_> {
    fn run(&mut self) {
        let mut halt = self.facts.halt.clone();
        if self.decision.status.start_time.is_none() {
            halt = halt.or(self.start().err());
        }
        if self.is_due(self.decision.status.deadline) {
            halt = halt.or(Some(Cause::new(Reason::Timeout, "the run timed out; raise the Pipeline's timeout")));
        }
        let mut failed = false;
        for index in 0..self.plan.stages.len() {
            self.advance_stage(index, halt.as_ref(), failed);
            let phase = self.decision.status.stages[index].phase;
            if !phase.is_finished() {
                break;
            }
            failed |= phase.is_failure();
        }
        summary::summarize(&mut self.decision.status, halt.as_ref(), self.now);
        if self.decision.status.phase.is_finished() {
            self.decision.wake_at = None;
        }
    }

    fn start(&mut self) -> Result<(), Cause> {
        let status = &mut self.decision.status;
        status.start_time = Some(self.now);
        status.stages = self.plan.stages.iter().map(pending_stage).collect();
        if let Some(timeout) = &self.plan.timeout {
            let place = "pipeline.timeout";
            let limit = self.evaluate(None, place, |evaluator| plan::duration(evaluator, place, timeout))?;
            self.decision.status.deadline = Some(Time::after(self.now, limit));
        }
        Ok(())
    }

    fn evaluate<T>(
        &self,
        stage: Option<usize>,
        place: &str,
        read: impl FnOnce(&Evaluator) -> Result<T, crate::expr::Error>,
    ) -> Result<T, Cause> {
        let scope = RunScope::running(self.plan, &self.decision.status, stage);
        read(&Evaluator::new(&scope, None)).map_err(|error| error.into_problem(place).into())
    }

    /// Whether `time` has come. If not, the engine is woken then.
    fn is_due(&mut self, time: Option<Timestamp>) -> bool {
        let Some(time) = time else { return false };
        if time > self.now {
            self.decision.wake_at = Some(self.decision.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }
}

fn pending_stage(stage: &StagePlan) -> StageStatus {
    let mut status = StageStatus {
        name: stage.name.clone(),
        stage: stage.stage.clone(),
        steps: pending_steps(&stage.steps),
        ..StageStatus::default()
    };
    if let Some(target) = stage.target.clone() {
        status.service = target.service;
        status.environment = target.environment;
        status.infrastructure = target.infrastructure.name;
        status.namespace = target.infrastructure.namespace;
        status.service_account_name = target.infrastructure.service_account_name;
    }
    status
}

fn pending_steps(steps: &[StepPlan]) -> Vec<StepStatus> {
    steps.iter().map(|step| StepStatus { name: step.name.clone(), ..StepStatus::default() }).collect()
}

/// The phase of what ends for `reason`, if nothing is rolled back.
fn ending(reason: Reason) -> Phase {
    if reason.cancels() { Phase::Cancelled } else { Phase::Failed }
}

pub fn steps_of(stage: &StageStatus, list: List) -> &Vec<StepStatus> {
    match list {
        List::Steps => &stage.steps,
        List::Rollback => &stage.rollback_steps,
        List::Cleanup => &stage.cleanup_steps,
    }
}

fn steps_of_mut(stage: &mut StageStatus, list: List) -> &mut Vec<StepStatus> {
    match list {
        List::Steps => &mut stage.steps,
        List::Rollback => &mut stage.rollback_steps,
        List::Cleanup => &mut stage.cleanup_steps,
    }
}
