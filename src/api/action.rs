//! The RunAction kind.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::ObjectName;
use super::{Conditions, Phase, Reason, is_default};

/// What to do to which run, and who says so. It cannot be changed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "RunAction", namespaced, status = "ActionStatus")]
#[kube(
    shortname = "ract",
    category = "reins",
    doc = "A RunAction is one person's order to a run, and its audit record."
)]
#[kube(printcolumn(name = "Run", type_ = "string", json_path = ".spec.runRef.name"))]
#[kube(printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"))]
#[kube(printcolumn(name = "By", type_ = "string", json_path = ".spec.by.user"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "an action's spec is immutable; create another action"},
    {"rule": "(self.action == 'Schedule') == has(self.at)", "message": "set at for Schedule, and only for Schedule"},
    {"rule": "self.action == 'Approve' || !has(self.inputs)", "message": "only Approve takes inputs"},
]))]
pub struct RunActionSpec {
    /// The run.
    #[serde_with(skip_apply)]
    pub run_ref: RunRef,
    /// What to do. RBAC must give the caller this word, in lower case, as a verb on the run.
    #[serde_with(skip_apply)]
    pub action: Action,
    /// STAGE or STAGE/STEP. It may be left out where only one fits.
    #[schemars(length(max = 256))]
    pub target: Option<String>,
    /// Refuse the action unless the target is at this attempt.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub attempt: Option<u32>,
    /// Refuse the action if the run or the target has moved on from this state.
    pub seen: Option<Seen>,
    /// Go ahead where the action would be refused with the reason NeedsConfirmation.
    pub confirm: bool,
    /// Why. Defer, BypassFreeze and Comment need it.
    #[schemars(length(max = 2000))]
    pub reason: String,
    /// For Schedule: when to start.
    pub at: Option<Timestamp>,
    /// For Approve: values for the approval's inputs.
    #[schemars(extend("maxProperties" = 50))]
    pub inputs: BTreeMap<String, String>,
    /// The caller. Admission checks it.
    #[serde_with(skip_apply)]
    pub by: Person,
}

/// The state in which an action was offered. Phases that have not ended count as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    /// The run's phase.
    pub run_phase: Phase,
    /// The target's phase.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Option<Phase>,
}

/// A run in the same namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRef {
    /// The run's name.
    #[schemars(with = "ObjectName")]
    pub name: String,
    /// The run's UID, so that another run of the same name is not meant.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub uid: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    /// The user name, as `kubectl auth whoami` shows it.
    #[schemars(length(min = 1, max = 320))]
    pub user: String,
    /// Those of the user's groups that an approval may ask for.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 200), inner(length(max = 320)))]
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Approve,
    Reject,
    Start,
    Schedule,
    Unschedule,
    Defer,
    Restore,
    Retry,
    Rollback,
    Pause,
    Resume,
    Cancel,
    MarkAsSuccess,
    Ignore,
    BypassFreeze,
    Comment,
}

impl Action {
    pub fn needs_reason(self) -> bool {
        matches!(self, Self::Defer | Self::BypassFreeze | Self::Comment)
    }
}

/// What came of the action.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionStatus {
    /// Applied or Refused. An action is judged once.
    pub phase: Option<ActionPhase>,
    /// What it did, or why it was refused and what would fit.
    pub message: String,
    /// The new run, if it made one.
    pub run: String,
    /// The new run's UID.
    pub run_uid: String,
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Ready once applied, and Stalled once refused.
    pub conditions: Conditions,
}

impl ActionStatus {
    pub fn needs_confirmation(&self) -> bool {
        self.conditions.0.iter().any(|condition| condition.reason == Reason::NeedsConfirmation.to_string())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ActionPhase {
    Applied,
    Refused,
}

/// An approval or a rejection, and who gave it.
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
    pub time: Timestamp,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}
