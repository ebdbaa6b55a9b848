//! A run's status, which is all the state that the engine has.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Conditions, FailureAction, Reason, StageStatus, Time, is_default};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Waiting,
    RollingBack,
    Succeeded,
    Failed,
    RolledBack,
    Cancelled,
    Skipped,
    Deferred,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending) && !self.is_active()
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::RollingBack)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::RolledBack | Self::Cancelled)
    }
}

/// How far the run has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// RolledBack means that it failed after a write, and the target is healthy as before.
    #[serde(default)]
    pub phase: Phase,
    /// Deployment, Runbook (it deploys nothing), Nested or ReleaseLifecycle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub r#type: Option<RunType>,
    /// Why it waits or ended, in one word.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What the run waits for, or why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The stage that is active, or the one where the run ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current_stage: String,
    /// Steps done, of all steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: String,
    /// When the run froze its definitions and started.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub start_time: Option<Timestamp>,
    /// When the run ended.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub completion_time: Option<Timestamp>,
    /// When the run times out.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub deadline: Option<Timestamp>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// Reconciling while active, Ready on success, Stalled on failure, and Finished at any end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The frozen definitions, kept in Secrets that the run owns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<Blob>,
    /// The run's place among runs: as text, a later run's sorts after an earlier one's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: String,
    /// The Template that gave the Pipeline's stages, as NAME@VERSION.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: String,
    /// Who has paused the run. Nothing new starts until a Resume.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused_by: String,
    /// Who has let the run pass freezes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freeze_bypassed_by: String,
    /// Why the whole run is ending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub halt: Option<Halt>,
    /// The Environments' approvals that stages have asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Vec<GateStatus>,
    /// The latest actions that were applied, oldest first. The RunActions are the whole record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actions: Vec<ActionRecord>,
    /// The latest notifications, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notifications: Vec<super::Notice>,
    /// One entry for each stage instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: Vec<StageStatus>,
}

/// Stored content, compressed and split over Secrets.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Blob {
    /// The SHA-256 of the content.
    pub hash: String,
    /// How many Secrets hold it.
    pub parts: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunType {
    Deployment,
    Runbook,
    Nested,
    ReleaseLifecycle,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Halt {
    /// The cause, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The cause, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The step that the message is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: String,
    /// What is done about it.
    pub action: FailureAction,
    /// Whether it also stops what is meant to run after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total: bool,
}

/// One Environment's approval of one stage, for all its instances there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// The stage's name in the Pipeline.
    pub stage: String,
    /// The Environment's name.
    pub environment: String,
    /// When it was asked for.
    #[schemars(with = "Time")]
    pub start_time: Timestamp,
    /// When it times out, while it is awaited.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub deadline: Option<Timestamp>,
    /// Who has approved or rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub votes: Vec<Vote>,
}

/// One person's word on an approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Vote {
    /// Who.
    pub user: String,
    /// The group that made the user an approver.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    /// Approve or Reject.
    pub action: Action,
    /// When.
    #[schemars(with = "Time")]
    pub time: Timestamp,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

/// An action that was applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionRecord {
    /// The RunAction's name.
    pub name: String,
    /// The RunAction's UID.
    pub uid: String,
    /// What was asked.
    pub action: Action,
    /// The stage or step that it was applied to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: String,
    /// Who.
    pub user: String,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// When.
    #[schemars(with = "Time")]
    pub time: Timestamp,
    /// What it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}
