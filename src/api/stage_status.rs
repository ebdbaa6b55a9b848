//! The status of stages and steps.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FailureAction, FreeForm, Halt, MetricStatus, Phase, Reason, Vote, is_default};

/// How far a stage instance has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// The instance's name.
    #[serde_with(skip_apply)]
    pub name: String,
    /// The stage's name in the Pipeline.
    #[serde_with(skip_apply)]
    pub stage: String,
    /// As a run's phase, or Skipped or Deferred.
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why it waits or ended, in one word.
    pub reason: Option<Reason>,
    /// What it waits for, or why it failed.
    pub message: String,
    /// The step that the message is about.
    pub step: String,
    /// The Service that it deploys.
    pub service: String,
    /// The Environment that it deploys to.
    pub environment: String,
    /// The infrastructure that it deploys to.
    pub infrastructure: String,
    /// The infrastructure's namespace.
    pub namespace: String,
    /// The account that it deploys as.
    pub service_account_name: String,
    /// The Connector of the cluster that it deploys to.
    pub connector: String,
    /// Its value on each axis of the matrix.
    pub matrix: BTreeMap<String, String>,
    /// The Template that gave the stage, as NAME@VERSION.
    pub template: String,
    /// The images that it deploys, by artifact. They are fixed when it starts or asks for approval.
    pub artifacts: BTreeMap<String, String>,
    /// The Git commit of its manifests.
    pub commit: String,
    /// Its chart from a Helm repository, as NAME@VERSION.
    pub chart: String,
    /// The written stages that it waits for, by their positions from 0, as in 0-2,5. Absent for all that stand before
    /// it. Only a stage's first instance has it.
    pub after: Option<String>,
    /// Whether one of its steps is an approval, or may run one.
    pub holds_approval: bool,
    /// How many times it has started.
    pub attempts: u32,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub hold: Hold,
    /// Why its steps are ending, until it has ended.
    pub halt: Option<Halt>,
    /// What broke of that which it had deployed.
    pub unhealthy: String,
    /// The last log lines of the container that broke.
    pub last_log_lines: Vec<String>,
    /// Whether it had ended, and is now to be rolled back.
    pub unwinding: bool,
    /// Whether it has begun with dryRun or diff, and has not passed its Environment's gates.
    pub before_gates: bool,
    /// Whether it holds the lock on its deployment target.
    pub holds_lock: bool,
    /// When its first step could start.
    pub start_time: Option<Timestamp>,
    /// When it ended.
    pub completion_time: Option<Timestamp>,
    /// When it times out.
    pub deadline: Option<Timestamp>,
    /// Its steps.
    pub steps: Vec<StepStatus>,
    /// Its rollback steps, once a rollback has begun.
    pub rollback_steps: Vec<StepStatus>,
    /// The step that Reins adds to remove what a canary left.
    pub cleanup_steps: Vec<StepStatus>,
}

/// How far a step has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepStatus {
    /// The step's name.
    #[serde_with(skip_apply)]
    pub name: String,
    /// As a run's phase, or Skipped or Deferred.
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why it failed, in one word.
    pub reason: Option<Reason>,
    /// What it waits for, what it did, or why it failed.
    pub message: String,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub details: StepDetails,
    /// How many times it has started.
    pub attempts: u32,
    /// Its results, read as <+steps.NAME.output.KEY>.
    pub outputs: BTreeMap<String, String>,
    /// When its last attempt started.
    pub start_time: Option<Timestamp>,
    /// When it ended.
    pub completion_time: Option<Timestamp>,
    /// When it times out, while it is active.
    pub deadline: Option<Timestamp>,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub hold: Hold,
    /// Whether it failed, and the run went on as if it had not.
    pub ignored: bool,
    /// How many retries its failure strategy has made.
    pub retries: u32,
    /// When the next retry starts.
    pub retry_at: Option<Timestamp>,
    /// While it waits for an intervention: what is done if nobody acts by the deadline.
    pub on_timeout: Option<FailureAction>,
    /// Since when its time is not counted, because its nested run waits.
    pub held_since: Option<Timestamp>,
    /// For a wait that is under way: when it ends.
    pub until: Option<Timestamp>,
    /// For an approval: who has approved or rejected.
    pub votes: Vec<Vote>,
    /// For a verify step: how each metric stands.
    pub metrics: Vec<MetricStatus>,
    /// Whether it has been told to stop.
    pub stopping: bool,
    /// Whether it has begun to write to the target.
    pub wrote: bool,
    /// Where the step resumes after a restart. Its content is private to Reins.
    pub state: Option<FreeForm>,
}

/// What people have said about when a stage or step starts.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Whether a Start action has let it go.
    pub released: bool,
    /// The time that a Schedule action has set for its start.
    pub scheduled_at: Option<Timestamp>,
}

/// What a step's message says, for programs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepDetails {
    /// For a pipeline step: its nested run.
    pub run: String,
    /// For a script: its Job.
    pub job: String,
    /// The last log lines of its script, or of the container that failed it.
    pub last_log_lines: Vec<String>,
    /// Whether it has removed the canary.
    pub canary_removed: bool,
    /// Whether it had nothing to roll back, because an earlier run had done that.
    pub already_undone: bool,
}

impl StageStatus {
    /// `stage/step: ...` for a message that starts with the name of `step`. If that is empty, `stage: ...`.
    pub fn qualify(&self, step: &str, message: &str) -> String {
        format!("{}{}{message}", self.name, if step.is_empty() { ": " } else { "/" })
    }

    /// Its message, as the run's status gives it.
    pub fn summary(&self) -> String {
        self.qualify(&self.step, &self.message)
    }

    /// Its message, unless that is one of its steps'.
    pub fn own_message(&self) -> &str {
        if self.step.is_empty() { &self.message } else { "" }
    }
}
