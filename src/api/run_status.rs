//! A run's status, which is all the state that the engine has.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action::Vote;
use super::phase::{Halt, Phase};
use super::{Action, Conditions, Reason, StageStatus, is_default};

/// How far the run has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// RolledBack means that it failed after a write, and the target is healthy as before.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Deployment, Runbook (it deploys nothing), Nested or ReleaseLifecycle.
    pub r#type: Option<RunType>,
    /// Why it waits or ended, in one word.
    pub reason: Option<Reason>,
    /// What the run waits for, or why it failed.
    pub message: String,
    /// The stage that is active, or the one where the run ended.
    pub current_stage: String,
    /// Steps done, of all steps.
    pub progress: String,
    /// When the run froze its definitions and started.
    pub start_time: Option<Timestamp>,
    /// When the run ended.
    pub completion_time: Option<Timestamp>,
    /// When the run times out.
    pub deadline: Option<Timestamp>,
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Reconciling while active, Ready on success, Stalled on failure, and Finished at any end.
    pub conditions: Conditions,
    /// The frozen definitions, kept in Secrets that the run owns.
    pub plan: Option<Blob>,
    /// The run's place among runs: as text, a later run's sorts after an earlier one's.
    pub rank: String,
    /// The Template that gave the Pipeline's stages, as NAME@VERSION.
    pub template: String,
    /// Who has paused the run. Nothing new starts until a Resume.
    pub paused_by: String,
    /// Who has let the run pass freezes.
    pub freeze_bypassed_by: String,
    /// Why the whole run is ending.
    pub halt: Option<Halt>,
    /// The Environments' approvals that stages have asked for.
    pub approvals: Vec<GateStatus>,
    /// The latest actions that were applied, oldest first. The RunActions are the whole record.
    pub actions: Vec<ActionRecord>,
    /// The latest notifications, oldest first.
    pub notifications: Vec<super::Notice>,
    /// One entry for each stage instance.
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

/// One Environment's approval of one stage, for all its instances there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// The stage's name in the Pipeline.
    pub stage: String,
    /// The Environment's name.
    pub environment: String,
    /// When it was asked for.
    pub start_time: Timestamp,
    /// When it times out, while it is awaited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Timestamp>,
    /// Who has approved or rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub votes: Vec<Vote>,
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
    pub time: Timestamp,
    /// What it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}
