//! What the engine is told, and what it answers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::api::{MetricStatus, Problem, RunActionSpec, RunStatus, SavedState, StepDetails};
use crate::error::Cause;
use crate::plan::{Gates, List, Lookup, TargetKey};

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
    Saved(SavedState),
    /// Keep this state, and show these metrics.
    Measured(SavedState, Vec<MetricStatus>),
    /// It runs in the background, and would be done by its latest sample, which it took at `sampled`.
    Passing {
        message: String,
        outputs: BTreeMap<String, String>,
        sampled: Timestamp,
    },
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
    pub locks: BTreeMap<TargetKey, Lock>,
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

/// Write `status` before starting or stopping any step. Each set lists all that should be, not what changed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Decision {
    pub status: RunStatus,
    pub active: BTreeMap<Attempt, Intent>,
    pub watches: BTreeSet<Watch>,
    /// The locks that the run holds or waits for.
    pub locks: BTreeSet<TargetKey>,
    /// The Environments whose gates it rests on. If the facts lack one, add it and decide again instead.
    pub environments: BTreeSet<String>,
    /// The questions to registries that it waits for, or rests on.
    pub lookups: BTreeSet<Lookup>,
    pub wake_at: Option<Timestamp>,
    /// On the command in the facts.
    pub verdict: Option<Verdict>,
}

/// An order to watch one stage. Each change at the target makes a new one, so no verdict outlives what it was about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    pub stage: usize,
    pub duty: Duty,
    /// How many attempts at a change the stage has made.
    pub(super) changes: u32,
    /// In another cluster, how many steps have ended. A watch there may be cut off without knowing it, so what comes
    /// after a step rests on a look that began after it.
    pub(super) ends: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    JudgeAll,
    /// A step is changing the target, or has left its change half made. What it changes is for that step to judge.
    JudgeEarlier,
    /// Take the requests from the broken version.
    Withdraw,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// Not ready, but it may soon be.
    Recovering(String),
    /// With the last log lines of the container, if one has crashed.
    Broken(String, Vec<String>),
    /// The target cannot be read. From this time, that fails what waits for a verdict.
    Unknown(Cause, Timestamp),
    /// The answer to [`Duty::Withdraw`].
    Withdrawn,
}
