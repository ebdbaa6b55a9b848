//! Decides what a run does next. It is a pure function, and the run's status is all its memory.

mod actions;
mod artifacts;
mod attempt;
pub mod delivery;
mod failure;
mod gates;
mod graph;
pub mod health;
pub mod layout;
mod linked;
pub mod notices;
pub mod release;
mod size;
mod stage;
mod step;
mod summary;
#[cfg(test)]
mod tests;
mod turn;
mod undo;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::api::{FreeForm, MetricStatus, Problem, RunActionSpec, RunStatus, StageStatus, StepDetails, StepStatus};
use crate::error::Cause;
use crate::plan::{Gates, List, Lookup, Plan, ReleaseKey, StagePlan};
pub use actions::offers::{Offer, offers};
pub use actions::seen::seen;
use health::{Health, Watch};
pub use linked::{judge_finished, replaced_by_retry, seed};
pub use summary::{pending, refuse};
use turn::Turn;
pub use turn::pending_stage;
pub use undo::did_its_work;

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

/// The latest word from an attempt.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Waiting(String),
    /// It waits for a person, a freeze, a schedule or a lock, which does not use its time.
    Held(String),
    /// Keep this state. A step that works on a target saves before its first write.
    Saved(FreeForm),
    /// Keep this state, and show these metrics.
    Measured(FreeForm, Vec<MetricStatus>),
    /// It has changed a target in some other way than by a saved state, and that change stands.
    Wrote,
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
    /// The run of this name is just ahead.
    Behind(String),
}

/// A RunAction whose author admission has checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Command {
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    pub spec: RunActionSpec,
    /// Whether admission has checked the run's `triggeredBy` too.
    pub executor_is_checked: bool,
}

/// What an action did, or why it was refused.
pub type Verdict = Result<String, Refusal>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub message: String,
    /// Whether it would go ahead with `confirm`.
    pub needs_confirmation: bool,
}

impl Refusal {
    /// `effect` is what the sender may not have meant.
    pub fn question(effect: &str) -> Self {
        Self { message: format!("{effect}; to go ahead, set confirm: true, or give --yes"), needs_confirmation: true }
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { message, needs_confirmation: false }
    }
}

/// What has happened outside the status.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub reports: BTreeMap<Attempt, Report>,
    pub details: BTreeMap<Attempt, StepDetails>,
    pub locks: BTreeMap<ReleaseKey, Lock>,
    /// By Environment, as they are now.
    pub gates: BTreeMap<String, Result<Gates, Problem>>,
    /// What registries have answered.
    pub lookups: BTreeMap<Lookup, Result<String, Cause>>,
    /// The latest word of each watch.
    pub health: BTreeMap<Watch, Health>,
    pub command: Option<Command>,
    /// The run must undo what is in flight, and end.
    pub halt: Option<Cause>,
}

/// Persist `status` first, then make the rest true. Each set is the whole, not a change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Decision {
    pub status: RunStatus,
    pub active: BTreeMap<Attempt, Intent>,
    pub watches: BTreeSet<Watch>,
    /// The locks that the run holds or waits for.
    pub locks: BTreeSet<ReleaseKey>,
    /// The Environments whose gates it rests on. If the facts lack one, add it and decide again instead.
    pub environments: BTreeSet<String>,
    /// The questions to registries that it waits for, or rests on.
    pub lookups: BTreeSet<Lookup>,
    pub wake_at: Option<Timestamp>,
    /// On the command in the facts.
    pub verdict: Option<Verdict>,
}

pub fn advance(plan: &Plan, status: &RunStatus, facts: &Facts, now: Timestamp) -> Decision {
    let mut turn = Turn::new(plan, status, facts, now);
    if !status.phase.is_finished() {
        turn.run();
    }
    turn.decision
}

/// Judges an action on a run that has no plan yet.
pub fn judge_unstarted(status: &RunStatus, command: &Command, now: Timestamp) -> (RunStatus, Verdict) {
    let (plan, facts) = Default::default();
    let mut turn = Turn::new(&plan, status, &facts, now);
    let verdict = turn.judge(command);
    (turn.decision.status, verdict)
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

/// Whether a step other than the one at `own` has deployed. If not, a `rollingRollback` among the steps goes back a revision.
pub fn has_deployed(plan: &StagePlan, stage: &StageStatus, own: usize) -> bool {
    let mut steps = plan.steps.iter().zip(&stage.steps).enumerate();
    steps.any(|(position, (plan, step))| position != own && step.wrote && !plan.kind.is_edit())
}

pub fn all_steps(stage: &StageStatus) -> impl Iterator<Item = &StepStatus> {
    stage.steps.iter().chain(&stage.rollback_steps).chain(&stage.cleanup_steps)
}

fn all_steps_mut(stage: &mut StageStatus) -> impl Iterator<Item = &mut StepStatus> {
    stage.steps.iter_mut().chain(&mut stage.rollback_steps).chain(&mut stage.cleanup_steps)
}
