//! The PipelineRun kind. Its status is all the state that the engine has.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::ObjectName;
use super::{Condition, FreeForm, Reason, Time, is_default};

/// Which Pipeline to run, with which inputs. It cannot be changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "PipelineRun", namespaced, status = "RunStatus")]
#[kube(shortname = "rrun", category = "reins", doc = "A PipelineRun is one execution of a Pipeline.")]
#[kube(printcolumn(name = "Pipeline", type_ = "string", json_path = ".spec.pipelineRef.name"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Stage", type_ = "string", json_path = ".status.currentStage"))]
#[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "a run's spec is immutable; create a run with another name"},
]))]
pub struct PipelineRunSpec {
    /// The Pipeline to run.
    pub pipeline_ref: LiteralRef,
    /// Values for the <+input> fields, as strings. A key is an input's full name or any dotted suffix that fits one.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 1000))]
    pub inputs: BTreeMap<String, String>,
}

/// Another object in the same namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiteralRef {
    /// The object's name.
    #[schemars(with = "ObjectName")]
    pub name: String,
}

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
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The frozen definitions, kept in Secrets that the run owns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<Blob>,
    /// The run's place among runs: as text, a later run's sorts after an earlier one's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: String,
    /// One entry for each stage instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: Vec<StageStatus>,
}

/// Stored content, compressed and split over Secrets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Blob {
    /// The SHA-256 of the content.
    pub hash: String,
    /// How many Secrets hold it.
    pub parts: u32,
}

/// How far a stage instance has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// The instance's name.
    pub name: String,
    /// The stage's name in the Pipeline.
    pub stage: String,
    /// As a run's phase, or Skipped.
    pub phase: Phase,
    /// Why it waits or ended, in one word.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The Service that it deploys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: String,
    /// The Environment that it deploys to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: String,
    /// The infrastructure that it deploys to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub infrastructure: String,
    /// The infrastructure's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The account that it deploys as.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: String,
    /// The images that it deploys, by artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: BTreeMap<String, String>,
    /// Whether it holds the lock on its release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds_lock: bool,
    /// When its first step could start.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub start_time: Option<Timestamp>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub completion_time: Option<Timestamp>,
    /// When it times out.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub deadline: Option<Timestamp>,
    /// Its steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<StepStatus>,
    /// Its rollback steps, once a rollback has begun.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback_steps: Vec<StepStatus>,
    /// The step that Reins adds to remove what a canary left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleanup_steps: Vec<StepStatus>,
}

/// How far a step has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepStatus {
    /// The step's name.
    pub name: String,
    /// As a run's phase, or Skipped.
    pub phase: Phase,
    /// Why it failed, in one word.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What it waits for, what it did, or why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// How many times it has started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Its results, read as <+steps.NAME.output.KEY>.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: BTreeMap<String, String>,
    /// When its last attempt started.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub start_time: Option<Timestamp>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub completion_time: Option<Timestamp>,
    /// When it times out, while it is active.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Time>")]
    pub deadline: Option<Timestamp>,
    /// Whether it has been told to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopping: bool,
    /// Whether it has begun to write to the target.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wrote: bool,
    /// Where the step resumes after a restart. Its content is private to Reins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<FreeForm>,
}
