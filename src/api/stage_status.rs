//! The status of stages and steps.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FailureAction, Halt, MetricStatus, Phase, Reason, SavedState, Vote, is_default};

/// This says how far a stage instance has come.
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
    /// The instance's wave, counted from 1, if the stage has waves.
    pub wave: u32,
    /// Whether the instance passes each step together with the others of its stage and wave.
    pub lockstep: bool,
    /// The state of the instance. It has the phases of a run, and also Skipped and Deferred.
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why the instance waits or has ended, in one word.
    pub reason: Option<Reason>,
    /// What the instance waits for, or why it failed.
    pub message: String,
    /// The step that the message is about.
    pub step: String,
    /// The Service that the instance deploys.
    pub service: String,
    /// The Environment that the instance deploys to.
    pub environment: String,
    /// The infrastructure that the instance deploys to.
    pub infrastructure: String,
    /// The infrastructure's namespace.
    pub namespace: String,
    /// The host that the instance deploys to, if the infrastructure is a list of hosts.
    pub host: String,
    /// The ServiceAccount that the instance deploys as.
    pub service_account_name: String,
    /// The Connector of the cluster that the instance deploys to.
    pub connector: String,
    /// A digest of the cluster that the Connector has led to. Once the stage has written there, it acts in no other.
    pub cluster: String,
    /// The instance's value on each axis of the matrix.
    pub matrix: BTreeMap<String, String>,
    /// The Template that gave the stage, as NAME@VERSION.
    pub template: String,
    /// The images that the instance deploys, by the name of the artifact. They are fixed when it starts or asks for
    /// approval.
    pub artifacts: BTreeMap<String, String>,
    /// The Git commit of the manifests, or the digest of their OCI artifact.
    pub commit: String,
    /// The chart as NAME@VERSION, if it came from a Helm repository.
    pub chart: String,
    /// The positions in the Pipeline of the stages that this one waits for, counted from 0, as in 0-2,5. It is absent
    /// if the stage waits for all earlier ones. Only a stage's first instance has it.
    pub after: Option<String>,
    /// Whether one of the instance's steps is an approval, or may run one.
    pub holds_approval: bool,
    /// The number of times that the instance has started.
    pub attempts: u32,
    /// The UID of the run that deployed the instance, if this run only resumes that one's waves.
    pub deployed_by: String,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub hold: Hold,
    /// Why the instance's steps are being stopped. It is set only until the instance has ended.
    pub halt: Option<Halt>,
    /// What became unhealthy among the objects that the instance had deployed.
    pub unhealthy: String,
    /// The last log lines of the container that broke.
    pub last_log_lines: Vec<String>,
    /// Whether the instance had ended, and is now to be rolled back.
    pub unwinding: bool,
    /// Whether the instance has begun with dryRun or diff, and has not passed its Environment's gates yet.
    pub before_gates: bool,
    /// Whether the instance holds the lock on its deployment target.
    pub holds_lock: bool,
    /// The time at which the instance's first step could start.
    pub start_time: Option<Timestamp>,
    /// The time at which the instance ended.
    pub completion_time: Option<Timestamp>,
    /// The time at which the instance times out.
    pub deadline: Option<Timestamp>,
    /// The status of each step.
    pub steps: Vec<StepStatus>,
    /// The status of each rollback step, once a rollback has begun.
    pub rollback_steps: Vec<StepStatus>,
    /// The step that Reins adds to remove what a canary left.
    pub cleanup_steps: Vec<StepStatus>,
}

/// This says how far a step has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepStatus {
    /// The step's name.
    #[serde_with(skip_apply)]
    pub name: String,
    /// The state of the step. It has the phases of a run, and also Skipped and Deferred.
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why the step failed, in one word.
    pub reason: Option<Reason>,
    /// What the step waits for, what it did, or why it failed.
    pub message: String,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub details: StepDetails,
    /// The number of times that the step has started.
    pub attempts: u32,
    /// How the last 10 attempts ended after which the step was retried, waited for an intervention, or was marked as a success. The oldest is first.
    pub earlier_attempts: Vec<EndedAttempt>,
    /// The step's results, which expressions read as <+steps.NAME.output.KEY>.
    pub outputs: BTreeMap<String, String>,
    /// The time at which the last attempt started.
    pub start_time: Option<Timestamp>,
    /// The time at which the step ended.
    pub completion_time: Option<Timestamp>,
    /// The time at which the step times out. It is set only while the step is active.
    pub deadline: Option<Timestamp>,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub hold: Hold,
    /// Whether the step failed, and the run went on as if it had not.
    pub ignored: bool,
    /// The number of retries that the step's failure strategy has made.
    pub retries: u32,
    /// The time at which the next retry starts.
    pub retry_at: Option<Timestamp>,
    /// The action that Reins takes if the step waits for an intervention, and nobody acts by the deadline.
    pub on_timeout: Option<FailureAction>,
    /// The time since which the step's timeout is suspended, because its nested run waits.
    pub held_since: Option<Timestamp>,
    /// The time at which an active wait step ends.
    pub until: Option<Timestamp>,
    /// The approvals and rejections that an approval step has received.
    pub votes: Vec<Vote>,
    /// The state of each metric of a verify step.
    pub metrics: Vec<MetricStatus>,
    /// Whether later steps go on while this one runs.
    pub background: bool,
    /// Whether the step has been told to stop.
    pub stopping: bool,
    /// Whether the step has begun to write to the target.
    pub wrote: bool,
    /// Whether the step has begun a change that only its own rollback steps undo, as a plugin does.
    pub needs_undo: bool,
    /// Whether a retry of the stage has found that change standing. Its rollback may then not know what was before.
    pub repeats_change: bool,
    /// Where the step resumes after a restart. Its content is private to Reins.
    pub state: Option<SavedState>,
    /// What the step's rollback goes by. Its content is private to Reins.
    pub undo: Option<SavedState>,
}

/// This says how one attempt of a step ended.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndedAttempt {
    /// The attempt's number, counted from 1.
    pub number: u32,
    /// How the attempt ended.
    pub phase: Phase,
    /// Why it failed, in one word.
    pub reason: Option<Reason>,
    /// What it did, or why it failed.
    pub message: String,
    /// The time at which it started.
    pub start_time: Option<Timestamp>,
    /// The time at which it ended.
    pub completion_time: Option<Timestamp>,
}

/// What people have said about when a stage or step starts.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Whether a Start action has allowed it to start.
    pub released: bool,
    /// The time that a Schedule action has set for its start.
    pub scheduled_at: Option<Timestamp>,
}

/// What a step's message says, for programs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepDetails {
    /// The name of a pipeline step's nested run.
    pub run: String,
    /// The name of a script step's Job.
    pub job: String,
    /// The last log lines of the step's script, or of the container that made the step fail.
    pub last_log_lines: Vec<String>,
    /// Whether the step has removed the canary.
    pub canary_removed: bool,
    /// Whether the step had nothing to roll back, because an earlier run had already done that.
    pub already_undone: bool,
    /// The cluster that the step has connected to. The engine moves it to the stage.
    #[serde_with(skip_apply)]
    #[serde(skip)]
    pub cluster: String,
}

impl StepStatus {
    /// Whether it samples, and holds up no later step.
    pub fn runs_in_background(&self) -> bool {
        self.background && self.phase == Phase::Running && self.deadline.is_some() && !self.stopping
    }
}

impl StageStatus {
    /// `stage/step: ...` for a message that starts with the name of `step`. If that is empty, `stage: ...`.
    pub fn qualify(&self, step: &str, message: &str) -> String {
        format!("{}{}{message}", self.name, if step.is_empty() { ": " } else { "/" })
    }

    /// Its infrastructure, with its host if it has one.
    pub fn place(&self) -> String {
        super::format::place(&self.infrastructure, &self.host)
    }

    /// Its images, chart and commit, in short.
    pub fn version(&self) -> String {
        super::format::version(&self.artifacts, &self.chart, &self.commit)
    }

    /// Its message, as the run's status gives it.
    pub fn summary(&self) -> String {
        self.qualify(&self.step, &self.message)
    }

    /// The UID of the run that has deployed it, which is `own` unless that has resumed another.
    pub fn deployer_or<'a>(&'a self, own: &'a str) -> &'a str {
        if self.deployed_by.is_empty() { own } else { &self.deployed_by }
    }

    /// Whether it only waits for others, or has ended or is ending because of them.
    pub fn is_bystander(&self) -> bool {
        use Reason::{Interrupted, RollbackRequested, WaitingForOthers};
        let reason = self.halt.as_ref().map(|halt| halt.reason).or(self.reason);
        matches!(reason, Some(Interrupted | RollbackRequested | WaitingForOthers))
    }

    /// Its message, unless that is one of its steps'.
    pub fn own_message(&self) -> &str {
        if self.step.is_empty() { &self.message } else { "" }
    }
}
